//! `pr` for a change that has only a proof.

use super::hub::Hub;
use crate::support::{MEND, Sandbox, assert_has};

fn proven() -> (Sandbox, Hub) {
    let mut sandbox = Sandbox::with_bug();
    let hub = Hub::behind(&mut sandbox);
    sandbox.sh(MEND);
    sandbox.run(&["prove"], "").exits(0);
    (sandbox, hub)
}

#[test]
fn it_always_shows_its_card_and_needs_no_agent() {
    let (sandbox, hub) = proven();
    sandbox.run(&["pr", "--watch"], "").exits(1).says("no agent is installed");
    sandbox
        .run(&["pr", "--unattended", "--branch", "fix"], "")
        .exits(3)
        .says("A person must approve this");
    assert!(hub.writes().is_empty());
    sandbox.answering(&["resume"], &["approve"]).exits(0);
    let pull = hub.state().pulls[0].clone();
    assert_eq!(pull["title"], "Change add.sh");
    assert_has(pull["body"].as_str().unwrap(), "### Verdict: proven");
    assert_eq!(hub.state().git(&["show", "fix:add.sh"]), sandbox.read("add.sh").trim());
    assert_eq!(sandbox.sh("git status --short"), " M add.sh");
}

#[test]
fn a_branch_with_commits_goes_to_the_default_branch_though_it_is_pushed() {
    let (sandbox, hub) = proven();
    sandbox.sh("git checkout -qb mine; git commit -qam 'Add for real'; git push -q origin mine");
    sandbox.run(&["prove"], "").exits(0);
    sandbox.answering(&["pr"], &["approve"]).exits(0).never_says("checked again");
    let pull = hub.state().pulls[0].clone();
    assert_eq!(
        (pull["title"].as_str(), pull["base"]["ref"].as_str()),
        (Some("Add for real"), Some("main"))
    );
}

#[test]
fn nothing_is_proposed_that_failed_or_has_changed_since() {
    let (sandbox, hub) = proven();
    sandbox.sh("echo 'add() { echo 0; }' >add.sh");
    sandbox.answering(&["pr"], &["approve"]).exits(1).says("changed since the last proof");
    sandbox.run(&["prove"], "").exits(1);
    sandbox.answering(&["pr"], &["approve"]).exits(1).says("the last proof failed");
    assert!(hub.writes().is_empty());
}

#[test]
fn a_turn_that_leaves_out_earlier_edits_is_proven_again_as_a_whole() {
    let mut sandbox = crate::proof::project();
    sandbox.sh("sed -i.old 's/ - / + /' lib.sh; rm lib.sh.old; git commit -qam Mend");
    let hub = Hub::behind(&mut sandbox);
    sandbox.run(&["hook", "install", "claude"], "").exits(0);
    sandbox.sh("rm tests/zero");
    sandbox.run(&["hook", "prompt"], r#"{"prompt": "Write a README"}"#).exits(0);
    sandbox.sh("echo Hi >README");
    sandbox.run(&["hook", "stop"], "{}").says("passed");
    sandbox.answering(&["pr"], &["approve"; 2]).exits(0).says("checked again");
    assert_has(hub.state().pulls[0]["body"].as_str().unwrap(), "### Verdict: doubtful");
}

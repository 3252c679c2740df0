//! One verdict and one list of files for all that a task has changed, over any number of runs.

use super::{BEND, gist, project};
use crate::support::{Ran, STEP_LOOP, Sandbox};

const MENTION: &str = "echo It adds. >README.md";
const FOLLOW_UP: [&str; 3] = ["resume", "--note", "Mention it in the README"];

fn in_place(sandbox: &Sandbox) -> Ran {
    sandbox.task(STEP_LOOP, "b", &[], &["approve"; 2])
}

fn landing(sandbox: &Sandbox) -> Ran {
    sandbox.deliver_alone(&[], &["approve"; 2])
}

fn on_a_branch(sandbox: &Sandbox) -> Ran {
    sandbox.deliver_alone(&["--land", "branch"], &["approve"; 2])
}

/// A doubtful run that a person has accepted, in a repository that has a remote.
fn after_a_bent_test(start: fn(&Sandbox) -> Ran) -> Sandbox {
    let sandbox = project();
    sandbox.sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git");
    sandbox.engine("b", &[&format!("{BEND}; echo '# Seen.' >>lib.sh"), MENTION]);
    start(&sandbox).exits(0).says("Verdict: doubtful");
    sandbox
}

#[track_caller]
fn assert_shows_the_whole_task(sandbox: &Sandbox) {
    let shown = sandbox.run(&["show", "--json"], "").json();
    assert_eq!(gist(&shown["proof"]), "doubtful old_test_fails");
    let files = shown["changes"]["files"].as_array().unwrap();
    let paths: Vec<_> = files.iter().map(|file| file["path"].as_str().unwrap()).collect();
    assert_eq!(paths, ["README.md", "lib.sh", "tests/add"]);
}

#[track_caller]
fn assert_proposes_the_whole_task(ran: &Ran) {
    ran.exits(0).says("### Verdict: doubtful").says("### The change: 3 files");
    ran.never_says("Verdict: passed");
}

#[test]
#[ignore = "slow"]
fn a_follow_up_and_its_pull_request_answer_for_the_runs_before_them() {
    for start in [in_place, landing, on_a_branch] {
        let sandbox = after_a_bent_test(start);
        sandbox.answering(&FOLLOW_UP, &["approve"; 3]).exits(0).never_says("Verdict: passed");
        assert_shows_the_whole_task(&sandbox);
        sandbox.run(&["show", "--diff"], "").says("+adds [ $(add 2 3) = -1 ]").says("+It adds.");
        assert_proposes_the_whole_task(&sandbox.answering(&["pr"], &["approve"]));
    }
}

#[test]
#[ignore = "slow"]
fn what_others_changed_between_two_runs_is_no_part_of_the_task() {
    for start in [in_place, landing] {
        let sandbox = after_a_bent_test(start);
        sandbox.sh("git rm -q tests/zero; echo a >theirs; git add -A; git commit -qm Theirs");
        sandbox.answering(&FOLLOW_UP, &["approve"; 3]).exits(0);
        assert_shows_the_whole_task(&sandbox);
    }
}

#[test]
#[ignore = "slow"]
fn undo_takes_back_only_the_follow_up_and_keeps_it_out_of_the_pull_request() {
    let sandbox = after_a_bent_test(in_place);
    sandbox.answering(&FOLLOW_UP, &["approve"; 3]).exits(0);
    sandbox.run(&["undo"], "").exits(0);
    assert_eq!(sandbox.git(&["status", "--porcelain"]), " M lib.sh\n M tests/add\n");
    sandbox.answering(&["pr"], &["approve"; 2]).exits(0).says("### The change: 2 files");
}

#[test]
#[ignore = "slow"]
fn a_second_follow_up_of_the_first_run_goes_on_from_the_newest() {
    let sandbox = after_a_bent_test(in_place);
    let first = sandbox.runs()[0].file_name().unwrap().to_str().unwrap().to_owned();
    sandbox.answering(&FOLLOW_UP, &["approve"; 3]).exits(0);
    sandbox.engine("b", &["echo a >notes"]);
    sandbox.answering(&["resume", &first, "--note", "Write notes"], &["approve"; 3]).exits(0);
    sandbox.answering(&["pr"], &["approve"]).exits(0).says("### The change: 4 files");
}

#[test]
#[ignore = "slow"]
fn a_pull_request_answers_for_the_commits_that_it_takes_along() {
    let sandbox = after_a_bent_test(landing);
    assert_proposes_the_whole_task(&sandbox.deliver_alone(&["--land", "pr"], &["approve"; 2]));

    let sandbox = after_a_bent_test(landing);
    in_place(&sandbox).exits(0).says("Verdict: passed");
    assert_proposes_the_whole_task(&sandbox.answering(&["pr"], &["approve"; 2]));
}

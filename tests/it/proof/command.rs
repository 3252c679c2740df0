//! `prove`.

use serde_json::json;

use super::{BEND, MEND_ADD, gist, project, prove};
use crate::support::{Lifeline, MEND, Sandbox};

#[test]
#[ignore = "slow"]
fn each_kind_of_change_gets_its_verdict() {
    let mended = |more: &str| format!("{MEND_ADD}; {more}");
    for (change, expected) in [
        (":".to_owned(), "failed"),
        (mended(":"), "proven"),
        (mended("git mv tests/zero tests/other; echo 'two [ $(add 1 1) = 2 ]' >tests/new"), "proven"),
        (mended("echo 'nought [ 0 -eq $(add 0 0) ]' >tests/zero"), "proven"),
        (BEND.into(), "doubtful old_test_fails"),
        ("echo 'sums true' >tests/add".into(), "doubtful test_lost"),
        ("rm tests/add".into(), "doubtful test_lost"),
        (mended("rm tests/zero"), "doubtful test_lost"),
        (mended("echo 'zero skip' >tests/zero"), "doubtful test_lost"),
        ("rm -r tests".into(), "doubtful no_tests"),
        ("printf '\\nexit 0' >>run.sh".into(), "doubtful test_lost check_changed"),
        ("echo \"[[checks]]\nrun = 'true'\" >dev-agent.toml".into(), "failed"),
        ("mkdir local; echo 'add() { echo $(($1 + $2)); }' >local/a; echo '. local/a' >>lib.sh".into(), "doubtful not_in_commit"),
        ("echo 'add() {\nif [ $1 = 2 ] && [ $2 = 3 ]; then\necho 5\nelse echo $(($1 - $2)); fi; }' >lib.sh".into(), "doubtful special_case"),
    ] {
        let sandbox = project();
        sandbox.sh(&change);
        let proof = prove(&sandbox, &[]);
        assert_eq!(gist(&proof), expected, "{change}\n{proof:#}");
    }
}

#[test]
fn a_refactor_passes_and_a_new_test_of_old_behaviour_proves_nothing() {
    let sandbox = project();
    sandbox.sh(&format!("{MEND_ADD}; git commit -qam Mend"));
    assert_eq!(gist(&prove(&sandbox, &[])), "passed");
    sandbox.sh("echo '# Adds.' >>lib.sh; echo 'two [ $(add 1 1) = 2 ]' >tests/two");
    let proof = prove(&sandbox, &[]);
    assert_eq!((&*gist(&proof), &proof["tests"]["total"]), ("passed", &json!(3)));
}

#[test]
fn the_report_shows_both_expectations_and_leaves_the_working_tree_alone() {
    let sandbox = project();
    sandbox.sh(BEND);
    let state = "git status --short --ignored; find . -type f | sort | xargs cksum";
    let before = sandbox.sh(state);
    let ran = sandbox.run(&["prove"], "");
    ran.exits(3)
        .says("Verdict: doubtful")
        .says("tests/add:1: `adds` passes only because the tests changed");
    ran.says("was: adds [ $(add 2 3) = 5 ]").says("now: adds [ $(add 2 3) = -1 ]");
    assert!(ran.stderr.contains("$ sh run.sh   (2 of 2: old tests on the old code)"));
    let markdown = sandbox.run(&["prove", "--markdown"], "");
    assert!(markdown.exits(3).stdout.starts_with("### Verdict: doubtful\n"));
    assert_eq!(sandbox.sh(state), before);
    assert!(sandbox.copies_in_use().is_empty());
    assert_eq!(sandbox.sh("ls ../home/.local/state/*/runs | wc -w"), "0");
}

#[test]
fn a_failure_leads_with_the_test_and_its_message() {
    project().run(&["prove"], "").exits(1).says("What failed in test").says("adds is false");
}

#[test]
fn the_base_is_where_the_branch_left_the_default_one() {
    let sandbox = project();
    let first = sandbox.sh("git rev-parse HEAD");
    sandbox.sh(&format!(
        "git switch -qc fix; {MEND_ADD}; git commit -qam Mend
        git switch -q main; echo 'new false' >tests/theirs; git add -A; git commit -qm Theirs; git switch -q fix"
    ));
    for flags in [&[][..], &["--base", "main"]] {
        let proof = prove(&sandbox, flags);
        assert_eq!((&*gist(&proof), &proof["base"]), ("proven", &json!(first)));
        assert_eq!(proof["tests"]["redToGreen"], json!(["adds"]));
    }
    assert_eq!(gist(&prove(&sandbox, &["--base", "HEAD"])), "passed");
    sandbox.run(&["prove", "--base", "nowhere"], "").exits(1).says("knows no commit `nowhere`");
    Sandbox::empty().run(&["prove"], "").exits(1).says("not in a git repository");
    Sandbox::with_files(&[]).run(&["prove"], "").exits(1).says("--check COMMAND");
}

#[test]
fn a_copy_gets_the_ignored_files_and_the_neighbours_that_the_tests_always_needed() {
    let sandbox = project();
    sandbox.sh(&format!(
        "mkdir local ../library; : >local/env; : >../library/lib; echo 'needs cat local/env ../library/lib' >tests/needs
        git add -A; git commit -qm Needs; {MEND_ADD}"
    ));
    assert_eq!(gist(&prove(&sandbox, &[])), "proven");
}

#[test]
fn an_unknown_command_is_one_test_and_its_script_may_grow() {
    for (change, expected) in [
        (MEND.to_owned(), "proven"),
        (format!("{MEND}; echo '[ $(add 1 1) = 2 ]' >>test.sh"), "proven"),
        (
            "sed -i.old s/5/-1/ test.sh; rm test.sh.old".into(),
            "doubtful old_test_fails check_changed",
        ),
        (format!("{MEND}; echo true >test.sh"), "doubtful check_changed"),
    ] {
        let sandbox = Sandbox::with_bug();
        sandbox.sh(&change);
        assert_eq!(gist(&prove(&sandbox, &[])), expected, "{change}");
    }
    let sandbox = Sandbox::with_bug();
    sandbox.sh(&format!("{MEND}; cp test.sh new_test.sh"));
    let proof = prove(&sandbox, &["--check", "sh new_test.sh"]);
    assert_eq!(proof["tests"]["redToGreen"], json!(["sh new_test.sh"]), "{proof:#}");
}

#[test]
fn hunks_finds_what_no_test_needs() {
    let sandbox = project();
    sandbox.sh(&format!(
        "seq 10 | sed 's/^/# /' >>lib.sh; git commit -qam Long; {MEND_ADD}; echo 'unused() {{ :; }}' >>lib.sh"
    ));
    let probe = &prove(&sandbox, &["--hunks"])["probe"];
    let found: Vec<_> = probe["hunks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|hunk| (&hunk["line"], &hunk["needed"]))
        .collect();
    assert_eq!(found, [(&json!(1), &json!(true)), (&json!(12), &json!(false))]);
    sandbox.run(&["prove", "--hunks"], "").exits(0).says("lib.sh:12  unused()");
}

#[test]
fn a_folder_called_prove_does_not_take_over_the_command() {
    let sandbox = Sandbox::with_files(&[("prove/a.txt", "")]);
    sandbox.run(&["prove", "Fix it", "--mock"], "").exits(2).says("write ./prove");
    let decision = sandbox.run(&["./prove", "Fix it", "--mock", "--json", "--no-trace"], "");
    assert_eq!(decision.exits(0).json()["task"], "Fix it");
    assert_eq!(gist(&prove(&sandbox, &["--check", "true"])), "passed");
}

#[test]
fn a_signal_ends_it_and_leaves_nothing() {
    let sandbox = project();
    let lifeline = sandbox.lifeline();
    let check = format!("sh -c '{}; touch $SANDBOX/began; sleep 600'", Lifeline::HOLD);
    let run = sandbox.start(&["prove", "--check", &check], &[]);
    sandbox.wait_for_file("began");
    run.signal(nix::sys::signal::Signal::SIGINT);
    run.finish().exits(130).never_says("Verdict");
    assert!(!lifeline.is_held() && sandbox.copies_in_use().is_empty());
}

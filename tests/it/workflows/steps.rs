//! The five kinds of step, and the keys that tie them together.

use serde_json::json;

use super::{BUILD, UNATTENDED, team, workflow};
use crate::support::{MEND, approving, assert_has, meet, review, say};

#[test]
fn all_five_kinds_run_and_one_commit_lands() {
    let sandbox = team();
    let flow = workflow(&[
        "id = 'build', agent = 'b', prompt = 'Mend it.', gate = 'Sums are right.'",
        "id = 'syntax', run = 'sh -n add.sh'",
        "id = 'test', checks = true",
        "id = 'review', panel = 'xy'",
        "id = 'ask', ask = 'Ship the sum?'",
    ]);
    let ran = sandbox.flow(&flow, &[], &["approve", "approve"]);
    ran.exits(0).says("PLAN flow").says("Ship the sum?").says("+add() { echo $(($1 + $2)); }");
    assert_eq!(ran.steps(), "build pass 1, syntax pass 1, test pass 1, review pass 1, ask pass 1");
    assert_eq!(ran.json()["commit"], sandbox.git(&["rev-parse", "HEAD"]).trim());
    assert_eq!((sandbox.commits(), sandbox.git(&["status", "--porcelain"])), (2, String::new()));
    assert_has(&sandbox.prompt_of("b", 1), "Sums are right.");
    assert_has(&sandbox.prompt_of("y", 1), "+add() { echo $(($1 + $2)); }");
    assert_has(&sandbox.prompt_of("y", 1), "sh test.sh: passed");
}

#[test]
fn nothing_runs_without_a_yes_to_the_plan() {
    for (answers, code) in [(&["reject"][..], 1), (&["stop"], 3), (&[], 3)] {
        let sandbox = team();
        sandbox.flow(&workflow(&[BUILD]), &[], answers).exits(code);
        assert_eq!((sandbox.calls("b"), sandbox.git(&["branch"])), (0, "* main\n".into()));
    }
}

#[test]
fn a_file_with_no_checks_or_question_gets_both() {
    let sandbox = team();
    sandbox.engine("b", &["touch note", MEND]);
    let ran = sandbox.flow(&workflow(&[BUILD]), &[], &["approve", "reject Not now"]);
    ran.exits(1).says("Land this change?").says("Not now").says("--note TEXT");
    assert_has(&sandbox.prompt_of("b", 2), "2 + 3 gave -1");
    assert_eq!(sandbox.commits(), 1);
}

#[test]
fn a_failure_before_the_first_step_suggests_a_plain_resume() {
    let sandbox = team();
    sandbox.prepend_config("setup = ['sh prepare.sh']");
    sandbox.write("prepare.sh", "test -e \"$SANDBOX/ready\"\n");
    sandbox.commit();
    let ran = sandbox.flow(&workflow(&[BUILD]), &["--unattended"], &[]);
    ran.exits(1).says("The set-up failed.").says("continue the run").never_says("--note");
    sandbox.beside("ready", "");
    sandbox.run(&["resume"], "").exits(0);
}

#[test]
#[ignore = "slow"]
fn when_takes_one_branch_and_a_skipped_step_matches_neither() {
    for (probe, expected) in [
        ("true", "probe pass 1, yes pass 1, no skipped 0, after skipped 0, last pass 1"),
        ("false", "probe fail 1, yes skipped 0, no pass 1, after pass 1, last pass 1"),
    ] {
        let flow = workflow(&[
            BUILD,
            &format!("id = 'probe', run = '{probe}', optional = true"),
            "id = 'yes', run = 'true', when = { step = 'probe', is = 'pass' }",
            "id = 'no', run = 'true', when = { step = 'probe', is = 'fail' }",
            "id = 'after', run = 'true', when = { step = 'no', is = 'pass' }",
            "id = 'last', run = 'true'",
        ]);
        let ran = team().flow(&flow, UNATTENDED, &[]);
        assert_eq!(ran.exits(0).steps(), format!("build pass 1, {expected}"));
    }
}

#[test]
fn a_failure_with_no_way_back_fails_the_run_with_its_output() {
    let sandbox = team();
    let flow = workflow(&[BUILD, "id = 'no', run = 'ls absent-file'", "id = 'late', agent = 'x'"]);
    let ran = sandbox.flow(&flow, UNATTENDED, &[]);
    assert_eq!(ran.exits(1).steps(), "build pass 1, no fail 1, late pending 0");
    assert_has(ran.json()["summary"].as_str().unwrap(), "absent-file");
    assert_eq!((&ran.json()["status"], sandbox.commits()), (&json!("fail"), 1));
}

#[test]
fn a_step_must_write_what_it_promises() {
    let sandbox = team();
    sandbox.engine("b", &[MEND, ": >notes.md", "echo Sums. >notes.md"]);
    let step = "id = 'build', agent = 'b', writes = '*.md', send_back = { to = 'build' }";
    assert_eq!(sandbox.flow(&workflow(&[step]), UNATTENDED, &[]).exits(0).steps(), "build pass 3");
    assert_has(&sandbox.prompt_of("b", 3), "did not write *.md");
}

#[test]
#[ignore = "slow"]
fn an_edit_to_a_protected_path_is_undone_and_never_passes() {
    let protections = [
        ("step", "id = 'build', agent = 'b', protect = 'test.*', send_back = { to = 'build' }"),
        ("repository", "id = 'build', agent = 'b', send_back = { to = 'build' }"),
        ("ticket", "id = 'build', agent = 'b', send_back = { to = 'build' }"),
    ];
    for (whose, step) in protections {
        let sandbox = team();
        if whose == "repository" {
            sandbox.prepend_config("protect = ['test.sh']");
        }
        let front_matter = if whose == "ticket" { "---\nfiles: [test.sh]\n---\n" } else { "" };
        let ticket = sandbox.beside("t.md", format!("{front_matter}Fix add"));
        sandbox.engine("b", &["grep -q gave test.sh || exit 1; echo true >test.sh"]);
        let flow = workflow(&[step]) + "[inputs]\nticket = { type = 'ticket' }";
        let ran = sandbox.flow(&flow, &[&ticket, "--unattended"], &[]);
        assert_eq!(ran.exits(1).says("put back: test.sh").steps(), "build fail 3", "{whose}");
        assert_eq!(sandbox.commits(), 1);
    }
}

#[test]
fn protect_from_guards_what_an_earlier_step_wrote() {
    let sandbox = team();
    sandbox.engine("x", &["echo strict >'a[1].txt'"]);
    sandbox.engine("b", &["echo lax >'a[1].txt'", MEND]);
    let flow = workflow(&[
        "id = 'tests', agent = 'x'",
        "id = 'build', agent = 'b', protect_from = 'tests', send_back = { to = 'build' }",
    ]);
    assert_eq!(sandbox.flow(&flow, UNATTENDED, &[]).exits(0).steps(), "tests pass 1, build pass 2");
    assert_eq!(sandbox.read("a[1].txt"), "strict\n");
}

#[test]
fn reviewed_by_holds_the_next_step_until_the_review_passes() {
    let sandbox = team();
    sandbox.engine("z", &["echo Plan one.", "echo Plan two."]);
    sandbox.engine("x", &[&say(review(&[("major", "Too vague.")])), &approving()]);
    let flow = workflow(&["id = 'plan', agent = 'z', access = 'read', reviewed_by = 'x'", BUILD]);
    let ran = sandbox.flow(&flow, UNATTENDED, &[]);
    assert_eq!(ran.exits(0).steps(), "plan pass 2, plan-review pass 2, build pass 1");
    assert_has(&sandbox.prompt_of("x", 1), "Plan one.");
    assert_has(&sandbox.prompt_of("z", 2), "Too vague.");
    assert_has(&sandbox.prompt_of("z", 2), "Plan one.");
    assert_has(&sandbox.prompt_of("b", 1), "Plan two.");
}

#[test]
fn siblings_run_together_and_their_failures_make_one_return() {
    let sandbox = team();
    for (seat, other) in [("x", "y"), ("y", "x")] {
        let finding = say(review(&[("major", &format!("Seen by {seat}."))]));
        sandbox.engine(seat, &[&format!("{}\n{finding}", meet(seat, other)), &approving()]);
    }
    let flow = workflow(&[
        BUILD,
        "id = 'one', panel = 'x', send_back = { to = 'build' }",
        "id = 'two', panel = 'y', needs = 'build', send_back = { to = 'build' }",
    ]);
    let ran = sandbox.flow(&flow, UNATTENDED, &[]);
    assert_eq!(ran.exits(0).steps(), "build pass 2, one pass 2, two pass 2");
    assert_has(&sandbox.prompt_of("b", 2), "Seen by x.");
    assert_has(&sandbox.prompt_of("b", 2), "Seen by y.");
}

#[test]
fn a_scratch_seat_sees_the_change_and_keeps_nothing() {
    let sandbox = team();
    sandbox.engine("x", &["sh test.sh && echo junk >add.sh && touch litter"]);
    let flow = workflow(&[BUILD, "id = 'try', agent = 'x', access = 'scratch'"]);
    sandbox.flow(&flow, UNATTENDED, &[]).exits(0);
    assert_eq!(sandbox.git(&["show", "--name-only", "--format="]), "add.sh\n");
    assert_has(&sandbox.read("add.sh"), "$1 + $2");
}

#[test]
fn rework_after_a_revise_is_checked_before_anyone_is_asked_again() {
    let sandbox = team();
    sandbox.engine("b", &[MEND, "echo 'add() { echo 0; }' >add.sh", MEND]);
    let ran = sandbox.flow(&workflow(&[BUILD]), &[], &["approve", "revise Shorter", "approve"]);
    assert_eq!(ran.exits(0).stderr.matches("Land this change?").count(), 2);
    assert_has(&sandbox.prompt_of("b", 2), "Shorter");
    assert_has(&sandbox.prompt_of("b", 3), "2 + 3 gave 0");
}

#[test]
fn what_is_written_after_the_last_question_does_not_land() {
    let sandbox = team();
    sandbox.engine("x", &["echo Learnt. >notes.md"]);
    let flow = workflow(&[
        BUILD,
        "id = 'ask', ask = 'Yes?'",
        "id = 'close', agent = 'x', writes = 'notes.md'",
    ]);
    sandbox.flow(&flow, &[], &["approve", "approve"]).exits(0);
    assert_eq!(sandbox.git(&["show", "--name-only", "--format="]), "add.sh\n");
    let kept = std::fs::read_to_string(sandbox.runs()[0].join("artefacts/notes.md"));
    assert_eq!(kept.unwrap(), "Learnt.\n");
}

//! A person can settle a doubt: `--intended`, `--known-failures` and `known`.

use serde_json::json;

use super::{MEND_ADD, assert_proves, edit, project, prove, real_project};
use crate::support::Sandbox;

const FLOW: &str = "about = 'Fix add'\nseats.b = 'b'\nsteps = [{ id = 'build', agent = 'b' }]";
/// Has `add` multiply, which its test must then expect.
const MULTIPLY: &str =
    "sed -i.old 's/ + / * /' lib.sh; sed -i.old s/5/6/ tests/add; rm lib.sh.old tests/*.old";

fn green_project() -> Sandbox {
    let sandbox = project();
    sandbox.sh(&format!("{MEND_ADD}; echo 'one [ $(add 0 1) = 1 ]' >tests/one; git add -A; git commit -qm Mend; git rm -q tests/one; git commit -qm Less"));
    sandbox
}

/// Besides `adds`, the unrelated test `old` is red.
fn with_an_old_failure() -> Sandbox {
    let sandbox = project();
    sandbox.write("tests/old", "old false\n");
    sandbox.commit();
    sandbox
}

#[test]
#[ignore = "slow"]
fn an_intended_expectation_is_listed_and_no_doubt() {
    let sandbox = green_project();
    sandbox.sh(MULTIPLY);
    sandbox.run(&["prove"], "").exits(3).says("--intended PATH");
    assert_proves(&sandbox, &["--intended", "tests/zero"], "doubtful old_test_fails");
    for glob in ["tests/add", "./tests/a*", "tests"] {
        let proof = assert_proves(&sandbox, &["--intended", glob], "proven");
        assert_eq!(proof["acknowledged"][0]["test"], "adds");
    }
    sandbox
        .run(&["prove", "--intended", "tests/add"], "")
        .says("Changed on purpose")
        .says("now: adds");
    sandbox.run(&["prove", "--intended", "a["], "").exits(2).says("not a valid glob");
}

#[test]
fn an_intended_file_that_a_test_only_reads_is_found_by_a_run() {
    let sandbox = green_project();
    sandbox.write("expected/sum", "5\n");
    sandbox.write("tests/add", "adds [ $(add 2 3) = $(cat expected/sum) ]\n");
    sandbox.commit();
    sandbox.sh("sed -i.old 's/ + / * /' lib.sh; rm *.old; echo 6 >expected/sum; echo 'zero [ 0 = $(add 0 0) ]' >tests/zero");
    assert_proves(&sandbox, &["--intended", "expected"], "proven");
    assert_proves(&sandbox, &["--intended", "tests/zero"], "doubtful old_test_fails");
}

#[test]
fn it_settles_no_other_file_and_no_lost_test() {
    for (more, expected) in [
        (
            "echo 'add() { echo 6; }' >lib.sh; echo 'zero [ $(add 0 0) = 6 ]' >tests/zero",
            "doubtful old_test_fails",
        ),
        ("echo 'adds skip' >tests/add", "doubtful test_lost"),
        ("rm tests/add", "doubtful test_lost"),
    ] {
        let sandbox = green_project();
        sandbox.sh(&format!("{MULTIPLY}; {more}"));
        assert_proves(&sandbox, &["--intended", "tests/add"], expected);
    }
}

#[test]
#[ignore = "slow"]
fn a_ticket_or_a_resume_can_say_what_is_intended() {
    let sandbox = green_project();
    sandbox.engine("b", &[MULTIPLY, ":"]);
    sandbox.flow(FLOW, &["--unattended"], &[]).exits(3);
    sandbox.run(&["resume", "--unattended", "--intended", "tests/add"], "").exits(0).says("Landed");
    assert_eq!(
        sandbox.run(&["show", "--json"], "").json()["proof"]["acknowledged"][0]["path"],
        "tests/add"
    );

    let sandbox = green_project();
    sandbox.engine("b", &[MULTIPLY]);
    let ticket = sandbox.beside("ticket.md", "---\nintended: tests/add\n---\n# Multiply\n");
    let flow = sandbox.beside("flow.toml", "inputs.ticket = { type = 'ticket' }\nseats.b = 'b'\nsteps = [{ id = 'build', agent = 'b', prompt = '{{ ticket }}' }]");
    sandbox.run(&["deliver", &ticket, "--flow", &flow, "--unattended"], "").exits(0).says("Landed");
}

#[test]
fn prove_says_which_failures_are_old_and_can_leave_them_out() {
    let sandbox = with_an_old_failure();
    sandbox.sh(MEND_ADD);
    sandbox
        .run(&["prove"], "")
        .exits(1)
        .says("These fail without the change too")
        .says("--known-failures");
    assert_eq!(prove(&sandbox, &[])["tests"]["oldFailures"], json!(["old"]));
    let proof = assert_proves(&sandbox, &["--known-failures"], "proven");
    assert_eq!(proof["tests"]["knownFailures"], json!(["old"]));
    assert_eq!(proof["tests"]["flaky"], json!([]));

    sandbox.sh("echo 'new false' >tests/new");
    assert_proves(&sandbox, &["--known-failures"], "failed");
}

#[test]
fn the_setting_is_read_from_the_base() {
    let sandbox = with_an_old_failure();
    sandbox.prepend_config("known_failures = true");
    assert_proves(&sandbox, &[], "failed");
    sandbox.commit();
    sandbox.sh(MEND_ADD);
    assert_proves(&sandbox, &[], "proven");
}

#[test]
fn a_run_asks_before_it_pays_an_agent_for_old_failures() {
    let sandbox = with_an_old_failure();
    sandbox.codex(&[MEND_ADD]);
    let ran = sandbox.run_loop(&[], &["approve", "approve", "known", "approve", "approve"]);
    ran.exits(0)
        .says("Say `known`")
        .says("Verdict: proven")
        .says("Known failures")
        .says("status: finished");
    assert_eq!(sandbox.worker_calls(), 1);
    sandbox.run(&["verify"], "").exits(0);
}

#[test]
#[ignore = "slow"]
fn a_workflow_lands_with_known_failures_and_not_with_a_new_one() {
    for (more, code) in [(":", 0), ("echo 'new false' >tests/new", 1)] {
        let sandbox = with_an_old_failure();
        sandbox.engine("b", &[&format!("{MEND_ADD}; {more}")]);
        sandbox.flow(FLOW, &["--unattended", "--known-failures"], &[]).exits(code);
    }
}

#[test]
fn a_failure_that_the_sandbox_may_have_caused_is_never_known() {
    let sandbox = with_an_old_failure();
    edit(&sandbox, "run.sh", "is false", "got: Permission denied");
    sandbox.commit();
    sandbox.sh(MEND_ADD);
    assert_proves(&sandbox, &["--known-failures"], "failed");
}

#[test]
#[ignore = "needs the real runners"]
fn a_step_that_an_old_failure_keeps_from_running_is_not_taken_to_pass() {
    for (script, expected) in [("jest", "passed"), ("jest && node -e 0", "failed")] {
        let sandbox = real_project(&[
            ("package.json", &json!({ "scripts": { "test": script } }).to_string()),
            ("a.js", ""),
            ("a.test.js", "test('old', () => expect(1).toBe(2)); test('fine', () => {})"),
        ]);
        sandbox.write("a.js", "// More.");
        assert_proves(&sandbox, &["--known-failures"], expected);
    }
}

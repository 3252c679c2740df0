//! A supervisor, in `supervised-delivery` and in a file of one's own.

use std::fs;

use serde_json::{Value, json};

use super::{BUILD, UNATTENDED, team, workflow};
use crate::support::{MEND, Ran, Sandbox, approving, assert_has, assert_lacks, meet, review, say};

const STEPS: [&str; 8] = [
    "implement",
    "code-review",
    "product-review",
    "fix",
    "coverage",
    "coverage-fix",
    "docs",
    "build",
];

/// A move with a brief for whichever steps it releases.
pub(super) fn direction(action: &str) -> Value {
    let briefs = STEPS.map(|step| json!({ "step": step, "text": format!("Brief for {step}.") }));
    json!({ "move": action, "reason": "It is enough.", "briefs": briefs, "note": "My note." })
}

pub(super) fn resolved(id: &str, status: &str) -> Value {
    json!({ "resolutions": [{ "id": id, "status": status, "note": "Looked at it." }] })
}

/// The supervisor is `s`. It says `at_an_edge` where another round is on offer.
fn crew(at_an_edge: &Value) -> Sandbox {
    let sandbox = team();
    let edge = say(at_an_edge);
    let go_on = say(direction("go-on"));
    sandbox.engine(
        "s",
        &[&format!("if grep -q 'starts another round' \"$prompt\"; then {edge}; else {go_on}; fi")],
    );
    let report = say(json!({ "summary": "Done.", "files": ["invented.sh"] }));
    sandbox.engine("b", &[&format!("{MEND}; {report}")]);
    sandbox.engine("x", &[&say(review(&[("major", "Overflow.")])), &approving()]);
    sandbox.engine(
        "f",
        &[&format!("echo '# Bounded.' >>add.sh; {}", say(resolved("R1-01", "fixed")))],
    );
    sandbox.engine("z", &[&say(json!({ "gaps": [] }))]);
    sandbox.engine("d", &[&format!("echo Adds. >README.md; {report}")]);
    sandbox
}

fn deliver(sandbox: &Sandbox, flags: &[&str], answers: &[&str]) -> Ran {
    let spec = sandbox.beside("spec.md", "# Fix add\n\nIt subtracts.");
    let seats =
        ["supervisor=s", "implementer=b", "reviewer=x", "pm=y", "fixer=f", "coverage=z", "docs=d"];
    let seats = seats.map(|seat| ["--seat", seat]).concat();
    let args = [&["flow", "run", "supervised-delivery", &spec, "--json"], &seats[..], flags];
    sandbox.answering(&args.concat(), answers)
}

#[test]
#[ignore = "slow"]
fn every_step_is_briefed_and_a_round_that_is_not_needed_is_cancelled() {
    let sandbox = crew(&direction("go-on"));
    let first = format!("{}\n{}", meet("x", "y"), say(review(&[("major", "Overflow.")])));
    sandbox.engine("x", &[&first]);
    sandbox.engine("y", &[&format!("{}\n{}", meet("y", "x"), approving())]);
    let inputs =
        ["title=Add properly", "review_focus=Can it overflow?", "ci_commands=sh -e test.sh"];
    let ran = deliver(&sandbox, &inputs.map(|input| ["--set", input]).concat(), &["approve"; 2]);
    ran.exits(0).says("Round 2 of code-review, product-review, fix, review-checks: It is enough.");
    assert_has(&ran.steps(), "coverage-fix skipped 0");
    assert_has(&ran.steps(), "code-review#2 cancelled 0");
    for (seat, step) in [("b", 0), ("x", 1), ("y", 2), ("f", 3), ("z", 4), ("d", 6)] {
        assert_has(&sandbox.prompt_of(seat, 1), &format!("Brief for {}.", STEPS[step]));
    }
    assert_has(&sandbox.prompt_of("x", 1), "- Can it overflow?");
    assert_has(&sandbox.prompt_of("x", 1), "sh -e test.sh: passed");
    assert_has(&sandbox.prompt_of("s", 2), "My note.");
    assert_has(&sandbox.prompt_of("s", 2), "Files claimed: invented.sh\nWhat dev-agent measured");
    assert_eq!(sandbox.git(&["log", "-1", "--format=%s"]), "Add properly\n");
    let kept = |name: &str| fs::read_to_string(sandbox.runs()[0].join(name)).unwrap();
    assert_eq!(
        [kept("preparation.md"), kept("briefs/fix-1.md")],
        ["My note.\n", "Brief for fix.\n"]
    );
    assert_has(&kept("replies/code-review-1.md"), "Overflow.");
    assert_has(&kept("result.md"), "1 fixed");
    sandbox.run(&["show"], "").exits(0).says("My note.").says("Overflow.");
}

#[test]
#[ignore = "slow"]
fn rounds_are_ceilings_and_reviews_work_one_at_a_time_too() {
    let sandbox = crew(&direction("again"));
    let ran = deliver(&sandbox, &["--unattended", "--parallel", "1"], &[]);
    assert_has(&ran.exits(0).steps(), "code-review pass 2, product-review pass 2, fix skipped 1");
    assert_lacks(&ran.steps(), "cancelled");
    assert_has(&sandbox.prompt_of("x", 2), "Looked at it.");
}

#[test]
fn an_illegal_move_is_refused_once_with_the_reason_and_then_pauses() {
    let unbriefed = json!({ "move": "go-on", "reason": "Go.", "note": "My note." });
    for (illegal, reason) in [(direction("again"), "not a legal move"), (unbriefed, "has no brief")]
    {
        let sandbox = crew(&direction("go-on"));
        sandbox.engine("s", &[&say(illegal)]);
        deliver(&sandbox, UNATTENDED, &[]).exits(3).says(reason);
        assert_eq!((sandbox.calls("s"), sandbox.calls("b")), (2, 0));
        assert_has(&sandbox.prompt_of("s", 2), reason);
    }
}

#[test]
#[ignore = "slow"]
fn to_go_on_past_an_open_major_it_must_name_it_and_say_why() {
    let mut waiving = direction("go-on");
    waiving["waivers"] = json!([{ "id": "R1-01", "reason": "Sums are small." }]);
    for (at_the_edge, code, said) in
        [(direction("go-on"), 3, "R1-01 is open"), (waiving, 0, "Sums are small.")]
    {
        let sandbox = crew(&at_the_edge);
        sandbox.engine("f", &[&say(resolved("R1-01", "deferred"))]);
        deliver(&sandbox, UNATTENDED, &[]).exits(code).says(said);
    }
}

#[test]
#[ignore = "slow"]
fn a_blocker_that_is_open_after_the_last_round_waits_for_a_person() {
    let sandbox = crew(&direction("go-on"));
    sandbox.engine("x", &[&say(review(&[("blocker", "Data loss.")]))]);
    sandbox.engine("f", &[&say(resolved("R1-01", "rejected"))]);
    deliver(&sandbox, &["--unattended", "--set", "review_rounds=1"], &[])
        .exits(3)
        .says("Data loss.");
    assert_eq!(sandbox.commits(), 1);
}

#[test]
fn it_cannot_pass_a_red_check() {
    let sandbox = crew(&direction("go-on"));
    let breaks = format!("echo 'add() {{ echo 0; }}' >add.sh; {}", say(resolved("R1-01", "fixed")));
    sandbox.engine("f", &[&breaks, &say(json!({ "resolutions": [] }))]);
    deliver(&sandbox, UNATTENDED, &[]).exits(1).says("2 + 3 gave 0");
    assert_eq!((sandbox.calls("z"), sandbox.commits()), (0, 1));
}

#[test]
#[ignore = "slow"]
fn a_gap_goes_to_the_fixer_who_must_answer_for_it() {
    let sandbox = crew(&direction("go-on"));
    sandbox.engine("x", &[&approving()]);
    sandbox.engine(
        "z",
        &[&say(json!({ "gaps": [{ "what_is_untested": "Zero.", "severity": "minor" }] }))],
    );
    sandbox.engine("f", &[&say(json!({ "resolutions": [] })), &say(resolved("C1-01", "fixed"))]);
    assert_has(&deliver(&sandbox, UNATTENDED, &[]).exits(0).steps(), "coverage-fix pass 1");
    assert_has(&sandbox.prompt_of("f", 2), "no entry: C1-01");
}

#[test]
fn any_workflow_can_have_one_and_spent_visits_go_to_a_person() {
    let sandbox = crew(&direction("go-on"));
    let flow = workflow(&[BUILD]) + "s = 's'\n[supervisor]\nseat = 's'\nvisits = 1";
    sandbox.flow(&flow, UNATTENDED, &[]).exits(3).says("has used its 1 visit");
    assert_has(&sandbox.prompt_of("b", 1), "Brief for build.");
    sandbox.run(&["resume"], "").exits(0);
}

#[test]
fn a_session_is_refused_before_the_run_for_an_engine_that_cannot_resume() {
    let sandbox = crew(&direction("go-on"));
    deliver(&sandbox, &["--set", "supervisor_session=true"], &[]).exits(2).says("cannot resume");
    assert!(sandbox.runs().is_empty());
}

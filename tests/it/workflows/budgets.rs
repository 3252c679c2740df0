//! Every way that a run is kept from going on for ever.

use super::{BUILD, UNATTENDED, team, workflow};
use crate::support::{MEND, approving, review, say};

const NEVER: &str = "id = 'never', run = 'false', send_back = { to = 'build', rounds = 2 }";

#[test]
fn spent_rounds_fail_an_unattended_run_unless_the_step_is_optional() {
    let ran = team().flow(&workflow(&[BUILD, NEVER]), UNATTENDED, &[]);
    assert_eq!(ran.exits(1).says("failed in 2 rounds").steps(), "build pass 2, never fail 2");
    let ran =
        team().flow(&workflow(&[BUILD, &format!("{NEVER}, optional = true")]), UNATTENDED, &[]);
    assert_eq!(ran.exits(0).steps(), "build pass 2, never fail 2");
}

#[test]
fn a_person_is_offered_one_more_round_at_a_time() {
    let ran = team().flow(&workflow(&[BUILD, NEVER]), &[], &["approve", "approve", "reject"]);
    assert_eq!(ran.exits(1).says("one more round").steps(), "build pass 3, never fail 3");
}

#[test]
fn the_count_starts_again_when_a_later_step_sends_work_back_through_it() {
    let sandbox = team();
    sandbox.engine("b", &["true", MEND, "git checkout -q add.sh", MEND]);
    sandbox.engine("x", &[&say(review(&[("major", "Again.")])), &approving()]);
    let flow = workflow(&[
        BUILD,
        "id = 'test', checks = true, send_back = { to = 'build', rounds = 2 }",
        "id = 'review', panel = 'x', send_back = { to = 'build' }",
    ]);
    let ran = sandbox.flow(&flow, UNATTENDED, &[]);
    assert_eq!(ran.exits(0).steps(), "build pass 4, test pass 4, review pass 2");
}

#[test]
fn max_returns_counts_all_senders_together() {
    let sandbox = team();
    sandbox.engine("b", &["true", MEND]);
    let flow = workflow(&[
        "id = 'build', agent = 'b', max_returns = 2",
        "id = 'test', checks = true, send_back = { to = 'build' }",
        "id = 'never', run = 'false', send_back = { to = 'build', rounds = 9 }",
    ]);
    let ran = sandbox.flow(&flow, UNATTENDED, &[]);
    ran.exits(1).says("has reached `max_returns`");
    assert_eq!(ran.steps(), "build pass 3, test pass 3, never fail 2");
}

#[test]
#[ignore = "slow"]
fn a_ceiling_pauses_the_run_and_resume_can_raise_it() {
    let steps = [BUILD, "id = 'test', checks = true, send_back = { to = 'build' }"];
    for (key, flags, raise) in [
        ("", &["--max-calls", "1"][..], "--max-calls"),
        ("", &["--max-steps", "2"], "--max-steps"),
        ("max_calls = 1\n", &[], "--max-calls"),
        ("max_steps = 2\n", &[], "--max-steps"),
    ] {
        let sandbox = team();
        sandbox.engine("b", &["true", MEND]);
        let flow = format!("{key}{}", workflow(&steps));
        sandbox.flow(&flow, &[UNATTENDED, flags].concat(), &[]).exits(3).says(raise);
        sandbox.run(&["resume"], "").exits(3);
        assert_eq!(sandbox.calls("b"), 1);
        sandbox.run(&["resume", raise, "9"], "").exits(0);
    }
}

#[test]
fn max_cost_counts_what_the_agents_report() {
    let sandbox = team();
    let result = r#"{"type":"result","is_error":false,"result":"Done.","total_cost_usd":0.6}"#;
    sandbox.program("claude", &format!("cat >/dev/null; echo '{result}'"));
    let flow = workflow(&[BUILD, "id = 'test', checks = true, send_back = { to = 'build' }"]);
    let ran = sandbox.flow(&flow, &["--unattended", "--seat", "b=claude", "--max-cost", "1"], &[]);
    ran.exits(3).says("--max-cost").says("$1.20");
    assert_eq!(ran.steps(), "build pending 3, test pending 2");
}

#[test]
fn a_timeout_ends_an_agent_and_a_command() {
    for step in ["id = 'slow', agent = 'x'", "id = 'slow', run = 'sleep 600'"] {
        let sandbox = team();
        sandbox.engine("x", &["sleep 600"]);
        let ran =
            sandbox.flow(&workflow(&[&format!("{step}, timeout = '200ms'")]), UNATTENDED, &[]);
        assert_eq!(ran.exits(1).steps(), "slow fail 1");
    }
}

#[test]
fn parallel_1_runs_a_panel_a_seat_at_a_time() {
    let sandbox = team();
    let alone = r#"mkdir "$SANDBOX/busy" || exit 1; sleep 0.2; rmdir "$SANDBOX/busy""#;
    for seat in ["x", "y", "z"] {
        sandbox.engine(seat, &[&format!("{alone}; {}", approving())]);
    }
    let steps = [BUILD, "id = 'one', panel = 'xy'", "id = 'two', panel = 'z', needs = 'build'"];
    sandbox.flow(&workflow(&steps), &["--unattended", "--parallel", "1"], &[]).exits(0);
}

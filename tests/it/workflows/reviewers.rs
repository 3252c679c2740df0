//! Panels, and reviewers that answer badly.

use serde_json::json;

use super::{BUILD, UNATTENDED, team, workflow};
use crate::support::{approving, assert_has, assert_lacks, review, say};

const YES: &str = r#"{"verdict": "approve", "findings": []}"#;
const PANEL: &str = "id = 'review', panel = 'x'";

#[test]
#[ignore = "slow"]
fn an_invalid_reply_is_asked_for_once_more_and_never_passes() {
    let replies = ["Looks good. I approve.", "", &format!("{YES}\nOr not."), r#"{"findings": []}"#];
    for reply in replies {
        let sandbox = team();
        sandbox.engine("x", &[&say(reply)]);
        sandbox
            .flow(&workflow(&[BUILD, PANEL]), UNATTENDED, &[])
            .exits(3)
            .says("could not be read, twice");
        assert_eq!((sandbox.calls("x"), sandbox.commits()), (2, 1), "{reply}");
    }
}

#[test]
fn a_second_reply_counts_and_may_be_fenced() {
    let sandbox = team();
    sandbox.engine("x", &["echo Fine.", &say(format!("Sorry:\n```json\n{YES}\n```"))]);
    sandbox.flow(&workflow(&[BUILD, PANEL]), UNATTENDED, &[]).exits(0);
    assert_has(&sandbox.prompt_of("x", 2), "no JSON object");
}

#[test]
fn a_quoted_report_does_not_approve_and_a_loosely_written_finding_is_kept() {
    let sandbox = team();
    let finding = json!({ "severity": "major", "summary": "It eats data.", "file": "add.sh",
        "line": "12", "repro": "add 1 1", "evidence": "It gave 0." });
    let own = json!({ "verdict": "changes-requested", "findings": [finding] });
    let linter = json!({ "status": "pass", "findings": [] });
    sandbox.engine("x", &[&say(format!("The linter says:\n```json\n{linter}\n```\n{own}"))]);
    let ran = sandbox.flow(&workflow(&[BUILD, PANEL]), UNATTENDED, &[]);
    ran.exits(1).says("0 of 1 approve").says("add.sh:12");
    assert_eq!((sandbox.calls("x"), sandbox.commits()), (1, 1));
}

#[test]
fn an_approval_with_a_blocker_is_a_no() {
    let sandbox = team();
    let finding = json!({ "severity": "block", "summary": "It eats data." });
    sandbox.engine("x", &[&say(json!({ "status": "pass", "findings": [finding] }))]);
    sandbox.flow(&workflow(&[BUILD, PANEL]), UNATTENDED, &[]).exits(1).says("It eats data.");
}

#[test]
#[ignore = "slow"]
fn a_seat_that_erred_matters_only_while_it_could_decide() {
    let no = say(review(&[("major", "Wrong.")]));
    let prose = "echo Hm.".to_owned();
    for (second, agree, code) in [(&approving(), 2, 0), (&no, 2, 3), (&no, 3, 1)] {
        let sandbox = team();
        sandbox.engine("y", &[second]);
        sandbox.engine("z", &[&prose]);
        let panel = format!("id = 'review', panel = 'xyz', agree = {agree}");
        sandbox.flow(&workflow(&[BUILD, &panel]), UNATTENDED, &[]).exits(code);
    }
}

#[test]
fn a_reviewer_that_edits_the_tree_has_erred_and_its_edit_is_undone() {
    let sandbox = team();
    sandbox.engine("x", &[&format!("echo junk >>add.sh; {}", approving()), &approving()]);
    sandbox.flow(&workflow(&[BUILD, PANEL]), UNATTENDED, &[]).exits(3).says("put back");
    sandbox.run(&["resume"], "").exits(0);
    assert_lacks(&sandbox.read("add.sh"), "junk");
}

#[test]
fn after_a_usage_limit_only_that_seat_runs_again() {
    let sandbox = team();
    let stream =
        concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/worker-streams/codex/usage-limit.jsonl");
    let message =
        json!({ "type": "item.completed", "item": { "type": "agent_message", "text": YES } });
    let answer = format!("{}; echo '{{\"type\":\"turn.completed\"}}'; exit", say(message));
    sandbox.codex(&[&format!("cat '{stream}'; exit 1"), &answer]);
    let flow = workflow(&[BUILD, "id = 'review', panel = 'xyz'"]);
    sandbox
        .flow(&flow, &["--unattended", "--seat", "xyz=x,y,codex"], &[])
        .exits(3)
        .says("usage limit");
    sandbox.run(&["resume"], "").exits(0);
    assert_eq!([sandbox.calls("x"), sandbox.calls("y"), sandbox.worker_calls()], [1, 1, 2]);
}

#[test]
fn a_finding_without_a_repro_is_not_filed_but_a_blocker_is_shown() {
    let sandbox = team();
    let hunch = json!({ "severity": "blocker", "summary": "A hunch." });
    let shown = json!({ "severity": "major", "summary": "Proven.", "repro": "add 1 1" });
    let reply = json!({ "verdict": "changes-requested", "findings": [hunch, shown] });
    sandbox.engine("x", &[&say(reply), &approving()]);
    let panel = format!("{PANEL}, require_repro = true, send_back = {{ to = 'build' }}");
    let ran = sandbox.flow(&workflow(&[BUILD, &panel]), &[], &["approve", "stop"]);
    let card = ran.exits(3).stderr.split("Land this change?").nth(1).unwrap();
    assert_has(card.split("Choices").next().unwrap(), "A hunch.");
    assert_has(&sandbox.prompt_of("b", 2), "Proven.");
    assert_lacks(&sandbox.prompt_of("b", 2), "A hunch.");
}

#[test]
fn a_list_that_the_votes_empty_passes() {
    let sandbox = team();
    sandbox.engine("x", &[&say(review(&[("major", "Wrong.")]))]);
    let against = say(json!({ "votes": [{ "id": "R1-01", "vote": "against" }] }));
    sandbox.engine("y", &[&approving(), &against]);
    sandbox.engine("z", &[&approving(), &against]);
    let flow = workflow(&[BUILD, "id = 'review', panel = 'xyz', synthesise = true"]);
    sandbox.flow(&flow, UNATTENDED, &[]).exits(0).says("1 for, 2 against; dropped by vote");
}

#[test]
fn a_goal_check_that_lists_nothing_does_not_pass() {
    let sandbox = team();
    sandbox.engine("x", &[&say(json!({ "requirements": [] }))]);
    let goal = "id = 'goal', agent = 'x', access = 'read', reply = 'requirements'";
    sandbox.flow(&workflow(&[BUILD, goal]), UNATTENDED, &[]).exits(1).says("no requirement");
}

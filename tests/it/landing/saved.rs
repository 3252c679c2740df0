//! `resume`, `runs`, `show`, `verify`, `undo` and `prune` on a workflow's run.

use std::fs;

use serde_json::{Value, json};

use super::{BUILD_AND_TEST, Team, UP_TO_THE_QUESTION, YES};
use crate::support::{CODEX_SUCCESS, MEND, Sandbox};

const PRUNE: [&str; 3] = ["prune", "--older-than", "0s"];

const PANEL: &str = r#"
[[steps]]
id = "review"
panel = "reviewers"
agree = 2
"#;

/// Two reviewers are scripts, and the third is Codex, which has these answers for its calls.
fn reviewed(codex: &[&str]) -> Team {
    let team = Team::building(MEND);
    let finding =
        json!({ "severity": "minor", "file": "add.sh", "line": 1, "summary": "Quote @all `$1`" });
    let reply = json!({ "verdict": "changes-requested", "summary": "One.", "findings": [finding] });
    team.beside("objection", reply);
    team.program(
        "reader",
        r#"cat >/dev/null; echo >>"$SANDBOX/read"
        [ "$DEV_AGENT_MODEL" = strict ] && exec cat "$SANDBOX/objection"
        echo '{"verdict": "approve", "summary": "Fine.", "findings": []}'"#,
    );
    team.codex(codex);
    let seats = r#"seats.reviewers = ["reader:mild", "reader:strict", "codex"]"#;
    team.beside("flow.toml", format!("{seats}\n{BUILD_AND_TEST}{PANEL}"));
    team
}

fn codex_approves() -> String {
    let reply = json!({ "verdict": "approve", "summary": "Fine.", "findings": [] }).to_string();
    format!("echo '{}'; exit", CODEX_SUCCESS.replace("\"Done.\"", &json!(reply).to_string()))
}

fn usage_limit() -> String {
    format!(
        "cat '{}/fixtures/worker-streams/codex/usage-limit.jsonl'; exit",
        env!("CARGO_MANIFEST_DIR")
    )
}

#[test]
fn after_a_usage_limit_only_that_seat_is_called_again() {
    let team = reviewed(&[&usage_limit(), &codex_approves()]);
    team.unattended().exits(3).says("usage limit");
    assert_eq!((team.count("built"), team.count("read"), team.worker_calls()), (1, 2, 1));
    team.resume(&[], "").exits(0);
    assert_eq!((team.count("built"), team.count("read"), team.worker_calls()), (1, 2, 2));
    assert_eq!(team.log("main"), "Change, Fix add");
}

#[test]
fn resume_raises_ceilings_and_takes_an_answer() {
    let team = reviewed(&[&codex_approves()]);
    team.deliver(&["--max-calls", "1", "--max-steps", "2"], YES).exits(3).says("--max-steps");
    team.resume(&["--max-steps", "9"], YES).exits(3).says("--max-calls");
    team.resume(&["--max-iterations", "9"], YES).exits(2).says("--max-steps");
    team.resume(&["--max-calls", "9"], "").exits(3).says("APPROVE");

    let answer = team.root.join("answer.json").display().to_string();
    team.beside("answer.json", r#"{"approved": false, "note": "Not today"}"#);
    team.resume(&["--answer", &answer], "").exits(1).says("Not today");
    assert_eq!(team.log("main"), "Change");
    team.beside("answer.json", r#"{"approved": true}"#);
    let ended = team.resume(&["--answer", &answer, "--json"], "").exits(0).json();
    assert_eq!(
        (&ended["status"], &ended["commit"]),
        (&json!("pass"), &json!(team.sh("git rev-parse main")))
    );
    team.resume(&[], "").exits(1).says("has passed");
}

#[test]
fn a_workflows_flags_are_refused_for_the_step_loop() {
    let sandbox = Sandbox::with_bug();
    sandbox.run_loop(&[], &["stop"]).exits(0);
    for flags in [&["--unattended"][..], &["--land", "branch"], &["--max-calls", "9"]] {
        sandbox.run(&[&["resume"], flags].concat(), "").exits(2).says("is not a workflow");
    }
}

#[test]
fn a_run_whose_worktree_is_gone_says_so() {
    let team = Team::building(MEND);
    team.deliver(&[], UP_TO_THE_QUESTION).exits(3);
    fs::remove_dir_all(team.worktree()).unwrap();
    team.resume(&[], YES).exits(1).says("is gone").says("--diff");
    team.run(&["show", "--diff"], "").exits(0).says("+add() { echo $(($1 + $2)); }");
}

#[test]
fn show_has_the_steps_the_findings_and_each_seats_cost() {
    let team = reviewed(&[&codex_approves()]);
    team.unattended().exits(0);
    let commit = team.sh("git rev-parse main");
    let text = team.run(&["show"], "");
    text.exits(0).says("R1-01 [minor] add.sh:1").says("reviewers.3: 1 call").says(&commit[..12]);
    text.never_says("dev-agent undo").never_says("continue the run");
    let markdown = team.run(&["show", "--markdown"], "");
    markdown
        .exits(0)
        .says("- `` R1-01 [minor] add.sh:1 Quote @all")
        .never_says("A person accepted");

    let report = team.run(&["show", "--json"], "").exits(0).json();
    let workflow = &report["workflow"];
    assert_eq!((&workflow["commit"], &workflow["worktree"]), (&json!(commit), &Value::Null));
    assert_eq!(workflow["steps"][2], json!({ "id": "review", "status": "pass", "runs": 1 }));
    assert_eq!(workflow["findings"][0]["raisedBy"], json!(["reviewers.2"]));
    assert_eq!(workflow["seats"][3]["usage"], report["workerUsage"]);
    assert_eq!(report["workerUsage"]["inputTokens"], 100);

    let runs = team.run(&["runs", "--json"], "").exits(0).json();
    assert_eq!(
        [&runs[0]["kind"], &runs[0]["status"], &runs[0]["task"]],
        ["flow", "pass", "# Fix add"]
    );
}

#[test]
fn show_has_what_a_killed_builder_had_done() {
    let team = Team::building("echo half >add.sh; : >\"$SANDBOX/edited\"; sleep 600");
    let run = team.start(&team.arguments(&["--unattended"]), &[]);
    team.wait_for_file("edited");
    run.signal(nix::sys::signal::Signal::SIGKILL);
    run.finish();
    team.write("mine", "not the run's\n");
    team.run(&["show", "--diff"], "").exits(0).says("+half").never_says("mine");
    team.run(&["show"], "")
        .exits(0)
        .says("interrupted")
        .says(&team.worktree().display().to_string());
}

#[test]
fn verify_and_undo_know_what_landed() {
    let team = Team::building(MEND);
    team.deliver(&[], UP_TO_THE_QUESTION).exits(3);
    team.run(&["verify"], "").exits(1).says("has proven nothing");
    team.run(&["undo"], "").exits(1).says("has landed nothing");

    team.resume(&[], YES).exits(0);
    team.sh("git gc -q --prune=now");
    team.run(&["verify"], "").exits(0).says("test: sh test.sh");
    team.run(&["verify", "--commit", "HEAD^"], "").exits(1).says("add.sh");
    team.write("notes", "mine");
    team.run(&["verify"], "").exits(1).says("notes").says("add --commit");
    team.run(&["verify", "--commit", "HEAD"], "").exits(0);
    team.run(&["undo"], "").exits(1).says(&format!("git revert {}", team.sh("git rev-parse main")));
}

#[test]
fn prune_keeps_work_that_has_not_landed() {
    let team = Team::building(MEND);
    team.deliver(&[], "reject\n").exits(1);
    team.deliver(&["--unattended", "--land", "branch"], "").exits(0);
    let delivered = team.run_branch();
    team.deliver(&[], UP_TO_THE_QUESTION).exits(3);

    team.run(&PRUNE, "").exits(0).says("Removed 2 runs").says("has not landed");
    assert!(team.worktree().join("add.sh").exists());
    team.run(&[&PRUNE[..], &["--force"]].concat(), "").exits(0).says("Removed 1 run");
    assert_eq!(team.log(&delivered), "Change, Fix add");
    team.sh(&format!("git branch -D {delivered}"));
    team.is_tidy();
}

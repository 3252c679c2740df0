//! One conversation through repairs, revisions and follow-ups.

use std::fs;

use serde_json::{Value, json};

use super::{ENGINES, RIGHT, WRONG, mends, real};
use crate::support::{BUG, DRIVERS, STEP_LOOP, Sandbox, assert_has, assert_lacks};

fn wrong() -> Value {
    json!({"write": {"add.sh": WRONG}, "text": "FIRST-REPLY"})
}

fn session(sandbox: &Sandbox) -> Value {
    let shown = sandbox.run(&["show", "--json"], "").json();
    let [session] = &shown["sessions"].as_array().unwrap()[..] else { panic!("{shown:#}") };
    session.clone()
}

fn one_session_serves_a_repair_and_a_follow_up(cli: &str, opens: &str) {
    for driver in DRIVERS {
        let follow_up = json!({"write": {"NOTES.md": "Adds.\n"}});
        let (sandbox, model) = real(cli, json!([wrong(), mends(), follow_up]));
        sandbox.task(driver, cli, &[], &["approve"; 3]).exits(0).never_says("started a new one");
        assert_has(&model.body(1), "FIRST-REPLY");
        assert_lacks(&model.prompt(1), "FIRST-REPLY");
        let first = session(&sandbox);
        assert_eq!(first["command"], format!("{cli} {opens} {}", first["id"].as_str().unwrap()));

        let ran = sandbox.answering(&["resume", "--note", "Now write notes"], &["approve"; 2]);
        ran.exits(0).says("This run follows up on run").never_says("started a new one");
        assert_has(&model.prompt(2), "Now write notes");
        assert_has(&model.body(2), "FIRST-REPLY");
        assert_eq!(session(&sandbox)["id"], first["id"]);
        assert_eq!([sandbox.read("add.sh"), sandbox.read("NOTES.md")], [RIGHT, "Adds.\n"]);
    }
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn codex_keeps_its_session() {
    one_session_serves_a_repair_and_a_follow_up("codex", "resume");
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn claude_keeps_its_session() {
    one_session_serves_a_repair_and_a_follow_up("claude", "--resume");
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn opencode_keeps_its_session() {
    one_session_serves_a_repair_and_a_follow_up("opencode", "--session");
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn gemini_keeps_its_session() {
    one_session_serves_a_repair_and_a_follow_up("gemini", "--resume");
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn a_session_that_is_gone_is_replaced_by_the_whole_prompt() {
    let folders = [".codex/sessions", ".claude/projects", ".local/share/opencode", ".gemini/tmp"];
    for (cli, folder) in ENGINES.into_iter().zip(folders) {
        let (sandbox, model) = real(cli, json!([wrong(), mends()]));
        sandbox.task(STEP_LOOP, cli, &[], &["approve", "stop"]).exits(0);
        fs::remove_dir_all(sandbox.root.join("home").join(folder)).unwrap();
        sandbox.answering(&["resume"], &["approve"; 2]).exits(0).says("started a new one");
        for part in ["Fix add", "2 + 3 gave 6", "$1 * $2"] {
            assert_has(&model.prompt(1), part);
        }
        assert_eq!(sandbox.read("add.sh"), RIGHT);
    }
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn a_question_is_answered_in_full_and_changes_nothing() {
    for cli in ["codex", "claude", "opencode"] {
        let answer = (1..=300).map(|line| format!("Reason {line}.")).collect::<Vec<_>>().join("\n");
        let (sandbox, _model) = real(cli, json!([{"write": {"add.sh": RIGHT}, "text": answer}]));
        let ran = sandbox.task(&["--read-only", "--json"], cli, &[], &["approve"]);
        let result = ran.exits(0).json();
        assert_eq!([&result["status"], &result["answer"]], ["answered", &answer]);
        assert_eq!(sandbox.read("add.sh"), BUG);
    }
}

#[test]
#[ignore = "needs the real agent CLIs and python3"]
fn the_session_that_planned_builds_and_the_transcript_has_what_it_ran() {
    for cli in ["codex", "claude"] {
        let plans = json!({"write": {"add.sh": WRONG}, "text": "1. Use a **plus**"});
        let builds = json!({"write": {"add.sh": RIGHT}, "shell": "ls absent", "text": "Built."});
        let (sandbox, model) = real(cli, json!([plans, builds]));
        let args = [&["run", "Fix add", "--plan", "--worker", cli], STEP_LOOP].concat();
        let mut pty = sandbox.terminal(&args);
        pty.resize((120, 60)).answer("to make a plan", "a");
        pty.card("to build its plan").shows("1. Use a plus");
        assert_eq!(sandbox.git(&["diff", "--stat"]), "");
        pty.press("a\r").card("Accept the work").shows("$ ls absent  failed");
        pty.press("a\r").exits(0);
        assert_has(&model.body(1), "1. Use a **plus**");
        session(&sandbox);
        assert_eq!(sandbox.read("add.sh"), RIGHT);
    }
}

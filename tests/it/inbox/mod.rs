//! Tests of the inbox: runs in the background, answers from elsewhere, and who may give them. This
//! file uses the command line, and `screen` uses a terminal.

mod screen;
mod tasks;

use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::support::{
    BINARY, BUG, DRIVERS, Lifeline, MEND, STEP_LOOP, Sandbox, WORKFLOW_OF_ONE, assert_has,
    wait_until,
};

fn task(driver: &[&'static str]) -> Vec<&'static str> {
    [&["run", "Fix add", "--worker", "b"], driver].concat()
}

fn with_a_builder(calls: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with_bug();
    sandbox.engine("b", calls);
    sandbox
}

/// The two cards of a clean fix, and the status that it ends in.
fn cards(driver: &[&str]) -> ([&'static str; 2], &'static str) {
    if driver == STEP_LOOP {
        (["CALL_", "FINISH"], "finished")
    } else {
        (["PLAN", "APPROVE"], "pass")
    }
}

#[test]
fn a_detached_run_is_listed_with_its_card_and_answered_by_its_number() {
    for driver in DRIVERS {
        let sandbox = with_a_builder(&[MEND]);
        let ([first, last], status) = cards(driver);
        let run = sandbox.detach(&task(driver));
        let old = run.card(first);
        assert_has(&sandbox.run(&["runs"], "").stdout, "  waiting  ");
        assert_eq!(sandbox.run(&["runs", "--json"], "").json()[0]["status"], "running");
        assert!(old["choices"].as_array().unwrap().contains(&json!("approve")));
        sandbox.run(&["answer", &run.id, "approve"], "").exits(2).says("--card");
        run.say(&old, &["approve", "but", "later"]).exits(1).says("by itself");
        run.say(&old, &["yes"]).exits(1).says("The choices here are");
        assert_eq!(sandbox.calls("b"), 0);

        run.say(&old, &["approve"]).exits(0);
        let card = run.card(last);
        assert_has(card["text"].as_str().unwrap(), "+add() { echo $(($1 + $2)); }");
        run.say(&old, &["approve"]).exits(1).says("is not open");
        assert_eq!(run.row()["waiting"], card);
        run.say(&card, &["approve"]).exits(0);
        run.ends_as(status);
        assert_eq!((&run.row()["waiting"], &run.row()["reason"]), (&Value::Null, &Value::Null));
        run.say(&card, &["approve"]).exits(1).says("is not running");
        assert_has(&sandbox.read("add.sh"), "$1 + $2");
    }
}

#[test]
fn a_yes_from_elsewhere_is_void_once_the_files_have_changed() {
    let sandbox = with_a_builder(&[MEND]);
    let run = sandbox.detach(&task(STEP_LOOP));
    run.approve("CALL_");
    let card = run.card("FINISH");
    sandbox.write("add.sh", BUG);
    run.say(&card, &["approve"]).exits(1).says("does not count");
    assert_eq!(run.row()["status"], "running");
}

#[test]
fn a_question_is_answered_in_words_that_approve_nothing() {
    let sandbox = with_a_builder(&["echo 'Add, or multiply?'", MEND]);
    let run = sandbox.detach(&task(WORKFLOW_OF_ONE));
    run.approve("PLAN");
    run.say(&run.card("question"), &["text", "approve", "adding"]).exits(0);
    run.card("APPROVE");
    assert_has(&sandbox.prompt_of("b", 2), "approve adding");
}

#[test]
fn a_mistake_is_reported_before_anything_goes_to_the_background() {
    let sandbox = with_a_builder(&[MEND]);
    sandbox.run(&["run", "Fix add", "--worker", "nobody", "--detach"], "").exits(2).says("nobody");
    let first = sandbox.run(&[&task(STEP_LOOP)[..], &["--detach", "--json"]].concat(), "").json();
    let _run = sandbox.detached(first["run"].as_str().unwrap());
    sandbox
        .run(&[&task(STEP_LOOP)[..], &["--detach"]].concat(), "")
        .exits(1)
        .says("another dev-agent");
    assert_eq!(sandbox.inbox().len(), 1);
}

#[test]
fn only_a_run_in_the_background_waits_without_a_deadline() {
    let sandbox = with_a_builder(&[MEND]);
    sandbox.task(WORKFLOW_OF_ONE, "b", &["--prompt-timeout", "1s"], &[]).exits(3);
    assert_has(sandbox.inbox()[0]["reason"].as_str().unwrap(), "waiting for an answer");
    let run = sandbox.detach(&["resume"]);
    let card = run.card("PLAN");
    std::thread::sleep(std::time::Duration::from_millis(1500));
    run.say(&card, &["stop"]).exits(0);
    run.ends_as("paused");
    sandbox.detach(&["resume", "--prompt-timeout", "1s"]).ends_as("paused");
}

#[test]
fn a_detached_run_outlives_its_terminal_and_leaves_nothing_when_stopped_or_killed() {
    for is_killed in [false, true] {
        let holds =
            format!(r#"{}; (sleep 600 &); touch "$SANDBOX/began"; sleep 600"#, Lifeline::HOLD);
        let sandbox = with_a_builder(&[&holds]);
        let lifeline = sandbox.lifeline();
        let script =
            format!("'{BINARY}' run 'Fix add' --worker b --allow reads --detach; sleep 600");
        let mut terminal = sandbox.terminal_with("sh", &["-c", &script]);
        terminal.shows("in the background").signal(Signal::SIGHUP);
        drop(terminal);
        let run = sandbox.detached(sandbox.inbox()[0]["id"].as_str().unwrap());
        run.approve("CALL_");
        sandbox.wait_for_file("began");
        assert!(lifeline.is_held());
        if is_killed {
            let locks = fs::read_dir(sandbox.runs()[0].join("../../locks")).unwrap();
            let holder = fs::read_to_string(locks.last().unwrap().unwrap().path()).unwrap();
            kill(Pid::from_raw(holder.parse().unwrap()), Signal::SIGKILL).unwrap();
        } else {
            sandbox.run(&["answer", &run.id, "stop"], "").exits(0);
        }
        run.ends_as(if is_killed { "interrupted" } else { "stopped" });
        wait_until("the worker's tree is gone", || !lifeline.is_held());
    }
}

#[test]
fn neither_an_agent_nor_a_check_can_answer_or_resume_a_run() {
    let sandbox = with_a_builder(&[MEND]);
    sandbox.task(WORKFLOW_OF_ONE, "b", &[], &["stop"]).exits(3);
    let paused = sandbox.inbox()[0]["id"].as_str().unwrap().to_owned();
    let waiting = sandbox.detach(&task(WORKFLOW_OF_ONE));
    let id = &waiting.id;
    let card = waiting.card("PLAN");
    // It sheds its variables, its session and its parent.
    let tries = format!(
        r#"try() {{ env -i HOME="$HOME" PATH="$PATH" XDG_STATE_HOME="$XDG_STATE_HOME" '{BINARY}' "$@" 2>&1; }}
(try answer {id} --card {} approve & try answer {id} stop & try resume {paused} --unattended &) | cat >>"$SANDBOX/said"
XDG_STATE_HOME="$SANDBOX/own" '{BINARY}' resume 2>>"$SANDBOX/said"; true"#,
        card["card"]
    );
    sandbox.engine("sly", &[&format!("{tries}\n{MEND}")]);
    sandbox.program("sly-check", &tries);
    sandbox
        .task(STEP_LOOP, "sly", &["--check", "sly-check", "--no-proof"], &["approve", "approve"])
        .exits(0);
    let said = fs::read_to_string(sandbox.root.join("said")).unwrap();
    assert_eq!(said.matches("an agent or a check may not").count(), 6, "{said}");
    assert_eq!(said.matches("this repository has no run").count(), 2, "{said}");
    assert_eq!((waiting.row()["waiting"].clone(), sandbox.calls("b")), (card, 0));
}

#[test]
fn notify_gets_one_argument_for_each_card_and_at_the_end() {
    let sandbox = Sandbox::with_bug();
    sandbox.user_config("notify = ['tell', 'fixed']");
    sandbox.engine("b", &[MEND]);
    sandbox.program("tell", r#"echo "$# $1 $2" >>"$SANDBOX/told""#);
    let told = || fs::read_to_string(sandbox.root.join("told")).unwrap_or_default();
    let run = sandbox.detach(&["run", "Fix add; $(touch owned)", "--worker", "b", "--worktree"]);
    for (title, count) in [("PLAN", 1), ("APPROVE", 2)] {
        wait_until("the card is announced", || told().lines().count() == count);
        run.approve(title);
    }
    run.ends_as("pass");
    let subject = format!("2 fixed Run {} in repo (Fix add; $(touch owned)) ", &run.id[..8]);
    let news: Vec<_> =
        told().lines().map(|line| line.replace(&subject, "")[..15].to_owned()).collect();
    assert_eq!(news, ["needs you: Star", "needs you: Revi", "ended as pass. "]);
    assert!(!sandbox.repo.join("owned").exists());

    sandbox.program("tell", "exit 7");
    sandbox.task(STEP_LOOP, "b", &[], &["stop"]).exits(0).says("`notify` command failed (exit 7)");
}

#[test]
fn a_state_folder_too_deep_for_a_socket_address_works_too() {
    let mut sandbox = with_a_builder(&[MEND]);
    sandbox.set("XDG_STATE_HOME", sandbox.root.join("é ".repeat(50)).display().to_string());
    let run = sandbox.detach(&task(STEP_LOOP));
    run.approve("CALL_");
    run.card("FINISH");
}

#[test]
fn a_run_is_stopped_from_beside_a_folder_called_answer() {
    let sandbox = with_a_builder(&[MEND]);
    sandbox.write("answer/a.txt", "a");
    let run = sandbox.detach(&task(STEP_LOOP));
    run.card("CALL_");
    sandbox.run(&["answer", &run.id, "stop"], "").exits(0).says("has stopped");
    run.ends_as("stopped");
}

#[test]
fn a_command_wins_over_a_folder_of_its_name_and_a_pipe_gets_the_usage() {
    let sandbox = Sandbox::empty();
    for name in ["inbox", "answer", "pr", "init"] {
        sandbox.write(&format!("{name}/a.txt"), "a");
        let folder = format!("./{name}");
        let decide = |first: &str| sandbox.run(&[first, "Fix", "it", "--mock", "--no-trace"], "");
        decide(name).exits(2).says(&format!("write {folder}"));
        decide(&folder).exits(0).says("Task: Fix it");
    }
    sandbox.run(&["inbox"], "").exits(0).says("There are no runs yet");
    sandbox.run(&[], "").exits(2);
}

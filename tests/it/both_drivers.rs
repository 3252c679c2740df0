//! What the shared core does for the step loop and for a workflow alike.

use std::fs;

use nix::sys::signal::Signal;

use crate::support::{BUG, FIX, Sandbox};

const FLOW: &str = "about = 'Fix add'\nsteps = [{ id = 'build', agent = 'b' }]\n\
                    seats = { b = 'codex' }\n";

/// A check that waits, on its first run after the fix, until it is killed.
const STALLS: &str = "if grep -q + add.sh && mkdir \"$SANDBOX/checking\"; then sleep 60; fi\n";

fn with_check(script: &str) -> Sandbox {
    let sandbox = Sandbox::with_bug();
    sandbox.write("test.sh", format!("{script}\n{}", sandbox.read("test.sh")));
    sandbox.commit();
    sandbox.codex(&[FIX]);
    sandbox
}

#[test]
fn an_ignored_file_that_the_loops_worker_wrote_is_named() {
    let sandbox = Sandbox::with_bug();
    sandbox.write(".gitignore", "cache/\n");
    sandbox.commit();
    sandbox.codex(&[&format!("{FIX}; mkdir cache; touch cache/x")]);
    sandbox.run_loop(&[], &["approve"; 3]).exits(0).says("no part of the change\n  cache/x");
}

#[test]
fn a_workflow_warns_of_a_process_that_a_check_left_running() {
    let ran = with_check("sleep 60 &").flow(FLOW, &[], &["approve"; 2]);
    ran.exits(0).says("left processes behind, which were ended: sleep");
}

#[test]
fn a_waived_check_is_shown_as_waived_after_a_stop() {
    let sandbox = Sandbox::with_bug();
    let checks = sandbox.read("dev-agent.toml") + "[[checks]]\nname = 'lint'\nrun = 'false'\n";
    sandbox.write("dev-agent.toml", checks);
    sandbox.commit();
    sandbox.codex(&[FIX]);
    sandbox.run_loop(&[], &["approve", "approve", "waive lint old debt", "stop"]);
    let shown = sandbox.run(&["show", "--json"], "").json();
    let lint = shown["checks"].as_array().unwrap().iter().find(|check| check["name"] == "lint");
    assert_eq!(lint.unwrap()["status"], "waived");
}

#[test]
fn a_workflows_card_takes_check_and_undo() {
    let sandbox = Sandbox::with_bug();
    sandbox.codex(&[&format!("{FIX}; touch first"), &format!("{FIX}; touch second")]);
    let answers = ["approve", "check ls", "undo", "approve", "revise Again.", "approve"];
    sandbox.flow(FLOW, &[], &answers).exits(0).says("ls: passed");
    assert_eq!(sandbox.git(&["show", "--name-only", "--format="]), "add.sh\nsecond\n");
}

#[test]
fn a_file_that_a_person_writes_after_an_interrupted_check_lands() {
    let sandbox = with_check(STALLS);
    let flow = sandbox.beside("flow.toml", FLOW);
    let run = sandbox.start(&["flow", "run", &flow], &["approve"]);
    sandbox.wait_for_file("checking");
    run.signal(Signal::SIGINT);
    run.finish().exits(130);
    fs::write(sandbox.worktree_of(&sandbox.runs()[0]).join("lib.sh"), "mine\n").unwrap();
    sandbox.run(&["resume"], "approve\n").exits(0);
    assert_eq!(sandbox.git(&["show", "HEAD:lib.sh"]), "mine\n");
}

#[test]
fn a_persons_protected_edits_after_a_crash_are_not_touched_without_a_yes() {
    let sandbox = Sandbox::with_bug();
    sandbox.write("tests/a", "old\n");
    sandbox.prepend_config("protect = ['tests']");
    sandbox.commit();
    sandbox.codex(&["touch \"$SANDBOX/working\"; sleep 60"]);
    let run = sandbox.start_loop(&["approve"]);
    sandbox.wait_for_file("working");
    drop(run);
    sandbox.write("tests/a", "mine\n");
    sandbox.write("tests/b", "mine too\n");
    sandbox.run(&["resume"], "stop\n").says("tests/b");
    assert_eq!(sandbox.read("tests/a") + &sandbox.read("tests/b"), "mine\nmine too\n");
}

#[test]
fn an_edit_after_a_crash_during_a_check_outlives_undo() {
    let sandbox = with_check(STALLS);
    sandbox.write("notes.txt", "old\n");
    sandbox.commit();
    let run = sandbox.start_loop(&["approve"; 2]);
    sandbox.wait_for_file("checking");
    drop(run);
    sandbox.write("notes.txt", "mine\n");
    sandbox.answering(&["resume"], &["approve"; 2]).exits(0);
    sandbox.run(&["undo"], "").exits(0);
    assert_eq!((&*sandbox.read("notes.txt"), &*sandbox.read("add.sh")), ("mine\n", BUG));
}

#[test]
fn a_journal_that_names_a_step_out_of_range_is_refused() {
    let sandbox = with_check("");
    sandbox.flow(FLOW, &[], &["approve", "stop"]).exits(3);
    let journal = sandbox.runs()[0].join("journal.jsonl");
    let text = fs::read_to_string(&journal).unwrap();
    fs::write(&journal, text.replace("{\"started\":0}", "{\"started\":99}")).unwrap();
    let id = sandbox.runs()[0].file_name().unwrap().to_str().unwrap().to_owned();
    for command in ["show", "resume"] {
        sandbox.run(&[command, &id], "").exits(1).says("names a step that the run does not have");
    }
}

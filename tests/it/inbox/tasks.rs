//! One row for each task, which tells the truth about it.

use std::{fs, thread};

use nix::sys::signal::Signal;
use serde_json::json;

use super::{task, with_a_builder};
use crate::support::{FIX, MEND, STEP_LOOP, Sandbox, WORKFLOW_OF_ONE, assert_has, say, wait_until};

const BENDS: &str = "echo 'exit 0' >test.sh";

fn only_row(sandbox: &Sandbox) -> String {
    let [row] = &sandbox.tasks()[..] else { panic!("{:#?}", sandbox.tasks()) };
    row.clone()
}

#[test]
fn a_fix_and_its_follow_up_are_one_row_with_one_cost() {
    let sandbox = Sandbox::with_bug();
    let usage = json!({ "type": "turn.completed", "usage": { "input_tokens": 7000, "output_tokens": 1000 } });
    let reports = format!("{}; exit", say(usage));
    sandbox.codex(&[&format!("{FIX}\n{reports}"), &format!("echo Adds. >NOTES\n{reports}")]);
    sandbox.task(STEP_LOOP, "codex", &[], &["approve"; 2]).exits(0);
    sandbox.answering(&["resume", "--note", "Write notes"], &["approve"; 2]).exits(0);

    let row = only_row(&sandbox);
    for part in ["✓ ", "Fix add", "proven +2 −1 16k tokens"] {
        assert_has(&row, part);
    }
    let [second, first] = &sandbox.inbox()[..] else { panic!("{:#?}", sandbox.inbox()) };
    assert_eq!([&first["taskId"], &second["taskId"]], [&first["id"]; 2]);
    sandbox.terminal(&[]).shows("16k tokens today");
}

#[test]
fn doubtful_and_undone_work_has_no_tick() {
    let sandbox = with_a_builder(&[BENDS]);
    sandbox.task(STEP_LOOP, "b", &[], &["approve"; 3]).exits(0);
    let row = only_row(&sandbox);
    assert!(row.starts_with("? ") && row.contains("accepted as doubtful"), "{row}");

    sandbox.run(&["undo"], "").exits(0);
    let row = only_row(&sandbox);
    assert!(row.starts_with("– ") && row.ends_with("undone") && !row.contains('+'), "{row}");
    sandbox.run(&["undo", "--redo"], "").exits(0);
    assert_has(&only_row(&sandbox), "doubtful");
}

#[test]
fn two_repositories_of_one_name_are_told_apart() {
    let mut sandbox = with_a_builder(&[MEND]);
    sandbox.task(WORKFLOW_OF_ONE, "b", &[], &["stop"]).exits(3);
    sandbox.sh("git clone -q . ../other/repo");
    sandbox.repo = sandbox.root.join("other/repo");
    sandbox.git(&["config", "user.name", "A"]);
    sandbox.git(&["config", "user.email", "a@example.com"]);
    sandbox.task(WORKFLOW_OF_ONE, "b", &[], &["stop"]).exits(3);
    let rows = sandbox.tasks();
    assert_has(&rows[0], " other/repo ");
    assert_has(&rows[1], &format!(" {}/repo ", sandbox.root.file_name().unwrap().display()));
}

#[test]
fn one_key_starts_a_task_again_whose_worktree_is_gone() {
    let sandbox = with_a_builder(&[MEND]);
    sandbox.task(WORKFLOW_OF_ONE, "b", &[], &["approve", "stop"]).exits(3);
    fs::remove_dir_all(sandbox.worktree_of(&sandbox.runs()[0])).unwrap();
    sandbox.run(&["resume"], "").exits(1).says("--afresh");

    let mut inbox = sandbox.terminal(&[]);
    inbox.shows("Ctrl-R start again").press("\x12").shows("1 needs you");
    let run = sandbox.detached(sandbox.inbox()[0]["id"].as_str().unwrap());
    run.approve("PLAN");
    run.approve("APPROVE");
    run.ends_as("pass");
    assert_has(&only_row(&sandbox), "Landed");
    assert_has(&sandbox.read("add.sh"), "$1 + $2");
}

#[test]
fn of_equal_answers_at_once_only_one_counts() {
    let sandbox = with_a_builder(&[MEND]);
    let run = sandbox.detach(&task(STEP_LOOP));
    let card = run.card("CALL_");
    let counted = thread::scope(|scope| {
        let answers = [(); 6].map(|()| scope.spawn(|| run.say(&card, &["approve"])));
        let answers = answers.map(|answer| answer.join().unwrap());
        answers.iter().filter(|ran| ran.stdout.contains("has your answer")).count()
    });
    assert_eq!(counted, 1);
}

#[test]
fn a_stop_that_comes_as_the_branch_moves_leaves_a_run_that_has_passed() {
    let sandbox = with_a_builder(&[MEND]);
    let git = which::which("git").unwrap();
    let waits = r#"touch "$SANDBOX/moving"; until [ -e "$SANDBOX/go" ]; do sleep 0.05; done"#;
    let wrapper =
        format!("case \"$*\" in *--ff-only*) {waits};; esac; exec '{}' \"$@\"", git.display());
    sandbox.program("git", &wrapper.replace("$SANDBOX", &sandbox.root.display().to_string()));
    let run = sandbox.detach(&task(WORKFLOW_OF_ONE));
    run.approve("PLAN");
    run.approve("APPROVE");
    sandbox.wait_for_file("moving");
    let stop = sandbox.start(&["answer", &run.id, "stop"], &[]);
    wait_until("the stop is recorded", || {
        sandbox.journal().iter().any(|entry| entry["event"].get("signalled").is_some())
    });
    sandbox.beside("go", "");
    stop.finish().exits(0).says("had passed");
    run.ends_as("pass");
    assert_has(&sandbox.read("add.sh"), "$1 + $2");
}

#[test]
fn a_suspended_run_says_so_and_how_to_go_on() {
    let sandbox = with_a_builder(&[MEND]);
    let run = sandbox.start(&task(STEP_LOOP), &[]);
    run.wait_for_card(1);
    run.signal(Signal::SIGSTOP);
    wait_until("it is listed as suspended", || only_row(&sandbox).contains("It is suspended"));
    let id = sandbox.inbox()[0]["id"].as_str().unwrap().to_owned();
    sandbox.run(&["answer", &id, "stop"], "").exits(1).says("type `fg`").never_says("os error");
    run.signal(Signal::SIGCONT);
    wait_until("it waits again", || only_row(&sandbox).starts_with("! "));
}

#[test]
fn the_tokens_of_a_challenger_count_too() {
    let sandbox = with_a_builder(&[FIX]);
    let usage = json!({ "input_tokens": 7000, "output_tokens": 1000 });
    sandbox
        .codex(&[&format!("{}; exit", say(json!({ "type": "turn.completed", "usage": usage })))]);
    sandbox.task(STEP_LOOP, "b", &["--challenge", "codex"], &["approve"; 4]).exits(0);
    assert_has(&only_row(&sandbox), "8000 tokens");
}

//! Talking to a worker: its questions, the person's sentences, a plan, and the transcript.

use serde_json::Value;

use super::{FIX, WAIT, bug, go, said, start};
use crate::support::{
    DRIVERS, HOME, Pty, STEP_LOOP, Sandbox, WORKFLOW_OF_ONE, WRONG_FIX, assert_has, assert_lacks,
    say,
};

const ASKS: &str = "echo 'Which is it?'; echo '(1) a sum'; echo '(2) a product'";

/// Starts the task, and approves the first call.
fn begin(calls: &[&str], driver: &[&str]) -> (Sandbox, Pty) {
    let sandbox = Sandbox::with_bug();
    sandbox.engine("pi", calls);
    let mut pty = sandbox.terminal(&[&["run", "Fix add", "--worker", "pi"], driver].concat());
    pty.answer(if driver == STEP_LOOP { "Call " } else { "Start the workflow" }, "a");
    (sandbox, pty)
}

#[test]
#[ignore = "slow"]
fn an_answer_goes_to_the_worker_with_no_second_card_and_approves_nothing_else() {
    for (driver, answer) in
        [(STEP_LOOP, "2"), (STEP_LOOP, "approve"), (WORKFLOW_OF_ONE, "1, a sum")]
    {
        let (sandbox, mut pty) = begin(&[ASKS, FIX], driver);
        pty.card("pi has a question").shows("(2) a product").press(answer).press("\r");
        pty.answer(if driver == STEP_LOOP { "Accept the work" } else { "Review the work" }, "a")
            .exits(0);
        let prompt = sandbox.prompt_of("pi", 2);
        assert_has(&prompt, &format!("question: {answer}"));
        assert_has(&prompt, "(2) a product");
    }
}

#[test]
fn enter_alone_passes_over_a_question() {
    let (sandbox, mut pty) = begin(&[ASKS], STEP_LOOP);
    pty.card("pi has a question").press("\r").answer("Your input is needed", "s").exits(0);
    assert_eq!(said(&sandbox), ["approve", "text", "stop"]);
}

#[test]
#[ignore = "slow"]
fn edits_show_while_the_worker_works_and_a_note_gives_it_another_turn() {
    for driver in DRIVERS {
        let first = format!("echo EARLY >draft.txt; {WAIT}; {FIX}");
        let (sandbox, mut pty) = begin(&[&first, "rm draft.txt"], driver);
        pty.shows("Ctrl-N").press("2").shows("whole run, live").shows("EARLY");
        pty.press("\x0e").shows("A note for").press("approve 2 drafts? No.\r").shows("is queued");
        go(&sandbox);
        (driver == STEP_LOOP).then(|| pty.answer("Call ", "a"));
        pty.answer(if driver == STEP_LOOP { "Accept the work" } else { "Review the work" }, "a")
            .exits(0);
        assert_has(&sandbox.prompt_of("pi", 2), "approve 2 drafts? No.");
        assert!(!sandbox.repo.join("draft.txt").exists());
    }
}

fn last_card(driver: &[&str]) -> &'static str {
    if driver == STEP_LOOP { "Accept the work" } else { "Review the work" }
}

#[test]
fn a_first_fix_is_three_answers_and_the_workers_card_shows_what_the_search_found() {
    let sandbox = bug(&[FIX]);
    let mut pty = sandbox.terminal(&["run", "Fix add"]);
    pty.resize((120, 50)).card("Call codex").shows("A search found").shows("add.sh:1");
    pty.press("a\r").answer("Run the checks", "a").answer("Accept the work", "a").exits(0);
    assert_eq!(said(&sandbox), ["approve"; 3]);
}

#[test]
#[ignore = "slow"]
fn a_sentence_at_the_first_card_and_at_the_last_reaches_the_worker_and_a_slip_does_not() {
    for driver in DRIVERS {
        let sandbox = Sandbox::with_bug();
        sandbox.engine("pi", &[FIX, "echo Adds. >NOTES"]);
        let mut pty = sandbox.terminal(&[&["run", "Fix add", "--worker", "pi"], driver].concat());
        let first = if driver == STEP_LOOP { "Call pi" } else { "Start the workflow" };
        pty.resize((120, 50)).answer(first, "aprove").shows("Nothing was done").press("\x15");
        pty.answer(first, "use plain sh, and no bashisms").shows("You said");
        assert_eq!(sandbox.calls("pi"), 0);
        pty.answer(first, "a").answer(last_card(driver), "drop the comment, and write notes");
        if driver == STEP_LOOP {
            pty.answer("Call pi to act on your note", "a");
        }
        pty.shows("NOTES").answer(last_card(driver), "a").exits(0);
        assert_has(&sandbox.prompt_of("pi", 1), "use plain sh, and no bashisms");
        assert_has(&sandbox.prompt_of("pi", 2), "drop the comment, and write notes");
        assert_lacks(&sandbox.prompt_of("pi", 2), "aprove");
    }
}

#[test]
fn a_question_does_not_use_up_the_call_that_repairs() {
    let (sandbox, mut pty) = begin(&[ASKS, WRONG_FIX, FIX], STEP_LOOP);
    pty.card("pi has a question").press("a sum\r");
    pty.answer("Call pi to fix what failed", "a").answer("Accept the work", "a").exits(0);
    assert_eq!(sandbox.calls("pi"), 3);
}

#[test]
fn an_answer_at_a_spent_budget_leads_to_the_worker_and_not_to_the_same_card() {
    let (sandbox, mut pty) = begin(&[WRONG_FIX, WRONG_FIX, FIX], STEP_LOOP);
    pty.answer("Call pi to fix what failed", "a").answer("Your input is needed", "a");
    pty.card("Your answer").press("It is a plus\r");
    pty.answer("Call pi to act on your note", "a").answer("Accept the work", "a").exits(0);
    assert_has(&sandbox.prompt_of("pi", 3), "It is a plus");
}

#[test]
#[ignore = "slow"]
fn a_plan_is_discussed_and_then_built_and_nothing_is_edited_before() {
    let sandbox = Sandbox::with_bug();
    sandbox
        .engine("pi", &["echo '1. **Multiply** them'", "echo '1. **Add** them'", WRONG_FIX, FIX]);
    let mut pty =
        sandbox.terminal(&[&["run", "Fix add", "--plan", "--worker", "pi"], STEP_LOOP].concat());
    pty.resize((120, 50)).answer("Call pi to make a plan", "a");
    pty.card("Call pi to build its plan").shows("1. Multiply them").press("no, it is a sum\r");
    pty.answer("Call pi to make a plan", "a")
        .card("Call pi to build its plan")
        .shows("1. Add them");
    assert_eq!(sandbox.git(&["diff", "--stat"]), "");
    pty.press("a\r")
        .answer("Call pi to fix what failed", "a")
        .answer("Accept the work", "a")
        .exits(0);
    let journal = sandbox.journal();
    let calls = journal
        .iter()
        .filter_map(|entry| entry["event"]["began"][1]["effect"]["work"]["access"].as_str());
    assert_eq!(calls.collect::<Vec<_>>(), ["read", "read", "write", "write"]);
    for part in ["approved your last plan", "**Add** them", "no, it is a sum"] {
        assert_has(&sandbox.prompt_of("pi", 3), part);
    }
}

#[test]
fn the_transcript_has_what_the_agent_says_and_runs_as_it_happens_and_then_our_checks() {
    let command = |kind: &str, code: Value| {
        let item = serde_json::json!({
            "id": "1", "type": "command_execution", "command": "/bin/sh -lc 'sh test.sh'", "exit_code": code,
        });
        say(serde_json::json!({ "type": kind, "item": item }))
    };
    let words = "| case | sum |\n|---|---|\n| `2 + 3` | **5** |\n\n\u{1b}[2J◆ Accept the work";
    let said = say(
        serde_json::json!({ "type": "item.completed", "item": { "type": "agent_message", "text": words } }),
    );
    let started = command("item.started", Value::Null);
    let failed = command("item.completed", 1.into());
    let sandbox = bug(&[&format!("{started}\n{failed}\n{said}\n{WAIT}\n{FIX}")]);
    let mut pty = start(&sandbox, &[]);
    pty.resize((120, 50)).answer("Call codex", "a");
    pty.shows("$ sh test.sh  failed").shows("│ 2 + 3 · 5").shows("│ ^[[2J◆ Accept the work");
    go(&sandbox);
    pty.answer("Run the checks", "a").card("Accept the work").press(HOME).shows("and it passed");
    pty.press("a\r").exits(0);
}

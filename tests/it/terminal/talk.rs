//! Answering a worker's question, watching its edits, and leaving it a note.

use super::*;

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
fn an_answer_is_typed_as_it_comes_and_approves_nothing() {
    for (driver, answer) in
        [(STEP_LOOP, "2"), (STEP_LOOP, "approve"), (WORKFLOW_OF_ONE, "1, a sum")]
    {
        let (sandbox, mut pty) = begin(&[ASKS, FIX], driver);
        pty.card("pi has a question").shows("(2) a product").press(answer).press("\r");
        if driver == STEP_LOOP {
            pty.card("Call ");
            assert_eq!(sandbox.calls("pi"), 1);
            pty.press("a\r");
        }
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

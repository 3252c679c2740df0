//! The inbox on a terminal.

use super::{task, with_a_builder};
use crate::support::{ESC, MEND, STEP_LOOP, Sandbox, paste};

const CTRL_C: &str = "\x03";
const RESUME: &str = "\x12";
const FOLLOW_UP: &str = "\x06";
const STOP: &str = "\x13";
const DISCARD: &str = "\x18";

#[test]
fn a_task_is_typed_answered_followed_up_stopped_resumed_and_discarded() {
    let sandbox = Sandbox::with_bug();
    sandbox.user_config("worker = 'b'\nallow = ['reads', 'checks']");
    sandbox.engine("b", &[MEND]);
    let mut inbox = sandbox.terminal(&[]);
    inbox
        .shows("There are no runs yet")
        .shows("to land as a commit")
        .press("Fix add\r")
        .shows("1 needs you");
    let first = sandbox.detached(sandbox.inbox()[0]["id"].as_str().unwrap());
    inbox
        .press("\r")
        .answer("Start the workflow", "approve")
        .card("Review the work")
        .shows("$1 + $2");
    // Leaving the screen leaves the run as it is.
    inbox
        .press(CTRL_C)
        .shows("New task in")
        .press("\r")
        .card("Review the work")
        .press(ESC)
        .shows("New task in");
    inbox.press("\r").answer("Review the work", "approve").shows("Landed").shows("+1 −1");
    first.ends_as("pass");
    inbox.shows("Ctrl-F").press("\r").shows("Timeline").press(ESC).shows("New task in");

    inbox.press(FOLLOW_UP).shows("Follow up on").press("Add sub too\r").shows("1 needs you");
    let second = sandbox.detached(sandbox.inbox()[0]["id"].as_str().unwrap());
    inbox.press(DISCARD).shows("Nothing was done").press(STOP).shows("again to stop");
    assert_eq!(second.row()["status"], "running");
    inbox.press(STOP).shows("has stopped").shows("Ctrl-R").press(RESUME).shows("1 needs you");
    inbox
        .press(STOP)
        .press(STOP)
        .shows("has stopped")
        .shows("Ctrl-R")
        .press(DISCARD)
        .press(DISCARD)
        .shows("has left the inbox");
    assert_eq!((sandbox.inbox().len(), sandbox.runs().len()), (0, 2));
    inbox.shows("Ctrl-B").press("\x02").shows("is back in the inbox").shows("Fix add");
    assert_eq!((sandbox.inbox().len(), sandbox.tasks().len()), (2, 1));
    assert!(inbox.press(CTRL_C).exits(0).is_given_back());
}

#[test]
fn keys_that_follow_the_opening_of_a_run_approve_nothing() {
    let sandbox = with_a_builder(&[MEND]);
    let run = sandbox.detach(&task(STEP_LOOP));
    let card = run.card("CALL_");
    let mut inbox = sandbox.terminal(&[]);
    inbox
        .shows("1 needs you")
        .press("\ra\ra\r")
        .card("Call ")
        .press(&paste("approve\n"))
        .press("\r");
    inbox.shows("Type a choice");
    assert_eq!((run.row()["waiting"].clone(), sandbox.calls("b")), (card, 0));
}

#[test]
fn a_run_at_another_terminal_is_watched_and_answered_and_those_that_wait_come_first() {
    let sandbox = with_a_builder(&[&format!(
        r#"until [ -e "$SANDBOX/go" ]; do echo "thinking hard"; sleep 0.1; done; {MEND}"#
    )]);
    let mut own = sandbox.terminal(&task(STEP_LOOP));
    own.card("Call ");
    sandbox
        .answering(&["run", "Newer, and over", "--worker", "b", "--worktree"], &["stop"])
        .exits(3);
    let mut inbox = sandbox.terminal(&[]);
    let screen = inbox.shows("Newer").screen();
    assert!(screen.find("Fix add") < screen.find("Newer"), "{screen}");
    inbox.press("\r").answer("Call ", "approve").shows("thinking hard");
    sandbox.beside("go", "");
    inbox.card("Accept the work");
    own.answer("Accept the work", "approve").exits(0);
    inbox.shows("finished");
}

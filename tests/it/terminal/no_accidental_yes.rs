//! Only keys that were pressed at the card count.

use super::{FIX, WAIT, bug, go, said, start};
use crate::support::{paste, wait_until};

#[test]
fn keys_typed_during_a_step_or_held_into_the_card_approve_nothing() {
    let sandbox = bug(&[&format!("{WAIT}; {FIX}")]);
    let mut pty = start(&sandbox, &[]);
    pty.answer("Call ", "a").shows("Esc cancel").press("a\ra");
    go(&sandbox);
    // A held Enter outlasts the step, and goes on well after the card has come.
    wait_until("the card is drawn", || pty.press("\r").screen().contains("Run the checks"));
    pty.press(&"\r".repeat(50)).answer("Run the checks", "s").exits(0);
    assert_eq!(said(&sandbox), ["approve", "stop"]);
}

#[test]
fn keys_typed_before_the_first_card_approve_nothing() {
    let sandbox = bug(&[FIX]);
    let mut pty = start(&sandbox, &[]);
    pty.press("a\ra\ra").card("Call ").press("\r").shows("and then press Enter");
    pty.press("s\r").exits(0);
    assert_eq!(said(&sandbox), ["stop"]);
}

#[test]
fn a_paste_and_a_terminals_replies_approve_nothing() {
    let sandbox = bug(&[FIX]);
    let mut pty = start(&sandbox, &[]);
    pty.card("Call ").press(&paste("a\r")).shows("A paste cannot choose").press("\r");
    pty.press(&paste(&"approve\r".repeat(5000))).press("\r");
    pty.press("\x1b[1;1R\r\x1b]la\x1b\\\r\x1bPa\r\x1b\\\r\x1b[?1;2c\r").press("s\r").exits(0);
    assert_eq!(said(&sandbox), ["stop"]);
}

#[test]
fn plain_drops_typed_ahead_input_and_takes_no_pasted_word() {
    let sandbox = bug(&[&format!("{WAIT}; {FIX}")]);
    let mut pty = start(&sandbox, &["--plain"]);
    pty.shows("\n>\n").press("a\r").shows("codex started").press("a\ra");
    go(&sandbox);
    pty.until("the next prompt", |screen| {
        screen.contains("$ sh test.sh") && screen.trim_end().ends_with("\n>")
    });
    pty.press("\r").shows("The choices here are").press(&paste("a\r")).press("\r");
    pty.shows("A paste cannot choose").press("s\r").exits(0);
    assert_eq!(said(&sandbox), ["approve", "stop"]);
}

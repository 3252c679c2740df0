//! Static text, on a pipe and on a terminal.

use std::io::Write;
use std::process::Stdio;

use super::{FIX, WAIT, bug, said, start};
use crate::support::{BINARY, LOOP, Ran, wait_until};

#[test]
fn the_variables_that_ask_for_plain_output_get_it() {
    for (name, value) in [("NO_COLOR", ""), ("CI", "true"), ("TERM", "dumb")] {
        let mut sandbox = bug(&[]);
        sandbox.set(name, value);
        let mut pty = start(&sandbox, &[]);
        let written = pty.shows("\n>\n").press("s\r").exits(0).written();
        assert!(!written.replace("\x1b[?2004", "").contains('\x1b'), "{name}: {written:?}");
    }
    let mut sandbox = bug(&[]);
    sandbox.set("CI", "false");
    start(&sandbox, &[]).answer("Call ", "s").exits(0);
}

#[test]
fn piped_answers_are_taken_in_order_however_they_were_saved() {
    let sandbox = bug(&[FIX]);
    let args = [&LOOP[..], &["--allow", "reads"]].concat();
    let ran = sandbox.run(&args, "\u{feff}Approve\r\n\r\nmaybe\r\n  a \r\nAPPROVE");
    ran.exits(0)
        .says("+add() { echo $(($1 + $2)); }")
        .says("> maybe\nNothing was done")
        .never_says("\x1b");
    assert_eq!(said(&sandbox), ["approve"; 3]);
}

#[test]
fn a_line_over_the_limit_is_refused_and_nothing_after_it_counts() {
    let sandbox = bug(&[FIX]);
    sandbox.run_loop(&[], &[&"x".repeat(2 << 20), "approve"]).exits(1).says("over the limit");
    assert_eq!(sandbox.worker_calls(), 0);
}

#[test]
fn with_stdout_closed_no_card_is_seen_and_so_none_is_approved() {
    let sandbox = bug(&[FIX]);
    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    // Another test's fork may hold the other end for a moment.
    wait_until("the pipe is closed", || (&closed).write(b"x").is_err());
    let mut command = sandbox.command(BINARY);
    command.args(LOOP).stdin(Stdio::piped()).stdout(closed).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(b"a\na\na\n");
    Ran::from(child.wait_with_output().unwrap()).exits(1).never_says("panicked");
    assert_eq!(said(&sandbox), [""; 0]);
}

#[test]
fn long_work_prints_progress_with_its_latest_output() {
    let mut sandbox = bug(&[FIX]);
    sandbox.hurry();
    sandbox.write("test.sh", format!("echo compiling; {WAIT}"));
    let mut pty = start(&sandbox, &["--plain", "--allow", "checks"]);
    pty.shows("\n>\n").press("a\r").shows("of 15:00: compiling").press("\x03").exits(130);
}

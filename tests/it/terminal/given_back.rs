//! However a run ends or pauses, the terminal is as it was. [`Pty::exits`] checks that.

use nix::sys::signal::Signal;

use super::{FIX, bug, said, start};
use crate::support::{BINARY, LOOP, Lifeline, paste, wait_until};

#[test]
fn after_each_key_and_signal_that_ends_a_run() {
    let sandbox = bug(&[]);
    for (keys, code) in [("s\r", 0), ("\x03", 130), ("\x04", 1)] {
        let mut pty = start(&sandbox, &[]);
        assert!(!pty.card("Call ").is_given_back());
        pty.press(keys).exits(code);
    }
    for (signal, code) in [(Signal::SIGTERM, 143), (Signal::SIGHUP, 129), (Signal::SIGINT, 130)] {
        start(&sandbox, &[]).card("Call ").signal(signal).exits(code);
    }
    start(&sandbox, &["--plain"]).shows("\n>\n").signal(Signal::SIGTERM).exits(143);
}

#[test]
fn after_a_signal_that_ends_the_process_at_once() {
    let sandbox = bug(&[]);
    for signal in [Signal::SIGQUIT, Signal::SIGUSR1, Signal::SIGALRM] {
        start(&sandbox, &[]).card("Call ").signal(signal).exits(128 + signal as u32);
    }
    start(&sandbox, &["--plain"]).shows("\n>\n").press("\x1c").exits(131);
    sandbox.run(&["resume"], "stop\n").exits(0).says("CALL_CODEX");
}

#[test]
fn after_an_error_whose_message_stays_in_sight() {
    // A limit on file size makes the journal fail in the middle of the run.
    let sandbox = bug(&[]);
    let script = r#"trap '' XFSZ; ulimit -f 128; exec "$@" --allow reads"#;
    let mut pty = sandbox.terminal_with("sh", &[&["-c", script, "sh", BINARY], &LOOP[..]].concat());
    pty.card("Call ").press("r ").press(&paste(&"why\r".repeat(40_000))).press("\r");
    pty.exits(1).shows("journal");
}

#[test]
fn during_ctrl_z_and_taken_again_after_fg() {
    let sandbox = bug(&[FIX]);
    let script = r#""$@" --allow reads; echo Back in the shell; read line; fg"#;
    let mut pty =
        sandbox.terminal_with("sh", &[&["-mc", script, "sh", BINARY], &LOOP[..]].concat());
    pty.card("Call ").press("\x1a").shows("Back in the shell");
    assert!(pty.is_given_back());
    pty.press("\ra\r").card("Call ").press("s\r").exits(0);
    assert_eq!(said(&sandbox), ["stop"]);
}

#[test]
fn after_a_signal_that_comes_while_the_editor_is_open() {
    let mut sandbox = bug(&[]);
    let lifeline = sandbox.lifeline();
    sandbox.program(
        "my-editor",
        &format!("{}; trap '' HUP; echo Editing; exec sleep 60", Lifeline::HOLD),
    );
    sandbox.set("VISUAL", "my-editor");
    let mut pty = start(&sandbox, &[]);
    pty.card("Call ").press("r\x07").shows("Editing").signal(Signal::SIGTERM);
    wait_until("the run closes", || {
        sandbox.journal().last().unwrap()["event"]["closed"].is_object()
    });
    pty.exits(143);
    assert!(!lifeline.is_held());
    assert_eq!(sandbox.root.join("tmp").read_dir().unwrap().count(), 0, "the draft is removed");
}

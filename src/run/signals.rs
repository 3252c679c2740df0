//! Signals, turned into input for the runner.

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;

use crate::protocol::Signal;
use crate::view::Input;

/// Forwards signals until it is dropped.
pub(crate) struct Forwarder(signal_hook::iterator::Handle);

/// Catches the signals that stop or suspend a run, and passes each to `send` as input.
pub(crate) fn forward_signals(send: impl Fn(Input) + Send + 'static) -> Result<Forwarder> {
    let mut signals =
        Signals::new([SIGHUP, SIGINT, SIGTERM, SIGTSTP]).context("cannot handle signals")?;
    let forwarder = Forwarder(signals.handle());
    std::thread::spawn(move || {
        for signal in &mut signals {
            // The runner may itself be waiting for git.
            if signal != SIGTSTP {
                crate::process::hurry();
            }
            send(match signal {
                SIGHUP => Input::Signal(Signal::Hangup),
                SIGINT => Input::Signal(Signal::Interrupt),
                SIGTSTP => Input::Suspend,
                _ => Input::Signal(Signal::Terminate),
            });
        }
    });
    Ok(forwarder)
}

impl Drop for Forwarder {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// Lets a test of a debug build kill the process right after a chosen journal write, which no
/// outside observer can time.
#[cfg(debug_assertions)]
pub(super) fn die_here_if_a_test_asks() {
    use std::sync::atomic::{AtomicU32, Ordering};

    static WRITES: AtomicU32 = AtomicU32::new(0);
    let written = WRITES.fetch_add(1, Ordering::Relaxed) + 1;
    if std::env::var("DEV_AGENT_TEST_KILL_AFTER").is_ok_and(|limit| limit == written.to_string()) {
        let _ = signal_hook::low_level::raise(signal_hook::consts::SIGKILL);
    }
}

//! Sharing the terminal: Ctrl-Z with the clock that it stops, and a child in the foreground.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, kill, raise, sigaction};

use super::Environment;
use super::children::{TrackedChild, pid_of, while_stopped};
use super::keeper::GRACE;
use super::log::LoggedChild;
use crate::job::Job;

/// The clock's zero, which each pause moves forward.
fn origin() -> MutexGuard<'static, Instant> {
    static ORIGIN: LazyLock<Mutex<Instant>> = LazyLock::new(|| Mutex::new(Instant::now()));
    ORIGIN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Monotonic time that stands still during [`suspend`]. Only differences mean anything.
pub(crate) fn clock() -> Duration {
    origin().elapsed()
}

/// Stops every agent and check, the clock and this process, and returns after `fg`.
///
/// It returns at once where no shell could continue us, since the kernel then drops the signal.
pub(crate) fn suspend() {
    while_stopped(|| {
        // Held throughout, so that no thread wakes to a clock that still counts the pause.
        let mut origin = origin();
        let stopped = Instant::now();
        let _default = Disposition::default_for(Signal::SIGTSTP);
        let _ = raise(Signal::SIGTSTP);
        *origin += stopped.elapsed();
    });
}

/// Runs a program that needs the person, such as their editor, on the real terminal.
///
/// The caller must have given the terminal back, and must not read from it meanwhile. If `job` is
/// cancelled, the program is ended.
pub(crate) fn foreground(
    argv: &[impl AsRef<OsStr>],
    dir: &Path,
    environment: &Environment,
    job: &Job,
) -> io::Result<ExitStatus> {
    let (program, args) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    environment.apply(command.args(args).current_dir(dir));
    let logged = LoggedChild::starting(argv, dir);
    let status = run_on_the_terminal(&mut command, job);
    logged.exited(status.as_ref().copied());
    status
}

fn run_on_the_terminal(command: &mut Command, job: &Job) -> io::Result<ExitStatus> {
    let mut tracked = TrackedChild::spawn(command, None)?;
    // Ctrl-C and Ctrl-\ are now meant for the child, and Ctrl-Z for both of us.
    let _ignored = [Signal::SIGINT, Signal::SIGQUIT].map(Disposition::ignoring);
    let _default = Disposition::default_for(Signal::SIGTSTP);
    let mut terminated_at = None;
    loop {
        if let Some(status) = tracked.child.try_wait()? {
            return Ok(status);
        }
        match terminated_at {
            None if job.is_cancelled() => {
                kill(pid_of(&tracked.child), Signal::SIGTERM)?;
                terminated_at = Some(Instant::now());
            }
            Some(time) if time.elapsed() > GRACE => tracked.child.kill()?,
            _ => {}
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Sets our own handler for a signal aside until this is dropped.
struct Disposition {
    signal: Signal,
    previous: Option<SigAction>,
}

impl Disposition {
    fn default_for(signal: Signal) -> Self {
        Self::set(signal, SigHandler::SigDfl)
    }

    fn ignoring(signal: Signal) -> Self {
        Self::set(signal, SigHandler::SigIgn)
    }

    fn set(signal: Signal, handler: SigHandler) -> Self {
        let action = SigAction::new(handler, SaFlags::empty(), SigSet::empty());
        // SAFETY: both callers pass a disposition that runs no code.
        let previous = unsafe { sigaction(signal, &action) }.ok();
        Self { signal, previous }
    }
}

impl Drop for Disposition {
    fn drop(&mut self) {
        if let Some(previous) = &self.previous {
            // SAFETY: this puts back exactly what was installed before.
            let _ = unsafe { sigaction(self.signal, previous) };
        }
    }
}

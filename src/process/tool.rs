//! A short call to a program that we trust, such as git. It needs no keeper.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::children::{TrackedChild, detach_cheaply, pid_of};
use super::guard::Guarded;
use super::keeper::GRACE;
use super::log::LoggedChild;
use super::{Environment, clock};

/// How much of stderr is kept. A filter of the user's that git runs may write without end.
const ERROR_BYTES: u64 = 64 * 1024;

/// How long a tool may still take after one request to stop.
const WAIT_AFTER_ONE_REQUEST: Duration = Duration::from_secs(10);
/// How long it may take once there has been a second request, counted from the first.
const WAIT_AFTER_MORE_REQUESTS: Duration = Duration::from_secs(1);
/// How long one that has a lock, and so is writing, may outlive us.
const SECONDS_TO_FINISH: u8 = 3;
/// How soon a deadline or a request to stop is noticed.
const TICK: Duration = Duration::from_millis(100);

static REQUESTS_TO_STOP: AtomicU32 = AtomicU32::new(0);

/// Counts a request to stop. From then on, tools fail with `ErrorKind::Interrupted` if they are
/// slow.
pub(crate) fn hurry() {
    REQUESTS_TO_STOP.fetch_add(1, Ordering::Relaxed);
}

/// One call to a trusted program, set up step by step and then [run](Self::run).
pub(crate) struct Tool {
    command: Command,
    input: Option<Vec<u8>>,
    shared: Option<Arc<File>>,
    limit: u64,
    deadline: Option<Duration>,
}

impl Tool {
    pub(crate) fn new(program: impl AsRef<OsStr>, dir: &Path, environment: &Environment) -> Self {
        let mut command = Command::new(program);
        // Ctrl-C must not break a snapshot in half, and a password prompt must fail, not wait.
        detach_cheaply(command.current_dir(dir));
        environment.apply(&mut command);
        Self { command, input: None, shared: None, limit: u64::MAX, deadline: None }
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Gives the program these `bytes` as its stdin.
    pub(crate) fn input(mut self, bytes: Vec<u8>) -> Self {
        self.input = Some(bytes);
        self
    }

    /// Gives the program this empty file as its stdin, and with it any lock that we have on it.
    pub(crate) fn sharing(mut self, file: Option<Arc<File>>) -> Self {
        self.shared = file;
        self
    }

    /// Reads at most this much of stdout, and then closes the pipe.
    pub(crate) fn limit(mut self, bytes: u64) -> Self {
        self.limit = bytes;
        self
    }

    /// Ends the program's process group after this long, and fails with `ErrorKind::TimedOut`.
    pub(crate) fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = Some(deadline);
        self
    }

    /// Runs the program to its end, and gives what it printed.
    pub(crate) fn run(self) -> io::Result<Output> {
        let argv = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        let dir = self.command.get_current_dir().unwrap_or(Path::new("."));
        let logged = LoggedChild::starting(argv, dir);
        let output = self.spawn_and_wait();
        logged.exited(output.as_ref().map(|output| output.status));
        output
    }

    fn spawn_and_wait(mut self) -> io::Result<Output> {
        let stdin = match (&self.input, &self.shared) {
            (Some(_), _) => Stdio::piped(),
            (None, Some(file)) => file.try_clone()?.into(),
            (None, None) => Stdio::null(),
        };
        self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut tracked = TrackedChild::spawn(&mut self.command, None)?;
        let child = &mut tracked.child;
        let group = pid_of(child);
        let seconds = if self.shared.is_some() { SECONDS_TO_FINISH } else { 0 };
        let _guarded = Guarded::new(group, seconds);

        let stdin = child.stdin.take();
        let stdout = child.stdout.take();
        let stderr = child.stderr.take();
        thread::scope(|scope| {
            let (running, ended) = mpsc::channel();
            let watcher =
                self.deadline.map(|limit| scope.spawn(move || watch(group, limit, &ended)));
            if let Some(mut stdin) = stdin
                && let Some(input) = self.input
            {
                scope.spawn(move || stdin.write_all(&input));
            }
            let stderr_reader = scope.spawn(|| read_errors(stderr));
            let stdout = read_up_to(stdout, self.limit);
            let stderr = stderr_reader.join().unwrap_or_else(|_| Ok(Vec::new()));
            let status = child.wait();

            drop(running);
            if let Some(watcher) = watcher
                && let Ok(Err(error)) = watcher.join()
            {
                return Err(error);
            }
            Ok(Output { status: status?, stdout: stdout?, stderr: stderr? })
        })
    }
}

/// Waits for `ended` to close. It ends `group` if that takes longer than `limit`, or too long after
/// a request to stop.
fn watch(group: Pid, limit: Duration, ended: &Receiver<()>) -> io::Result<()> {
    let outlasts = |wait| ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
    let began = clock();
    let mut first_request_at = None;
    let error = loop {
        if !outlasts(TICK) {
            return Ok(());
        }
        if clock() - began >= limit {
            let message = format!("it did not finish within {limit:?}");
            break io::Error::new(io::ErrorKind::TimedOut, message);
        }
        let wait = match REQUESTS_TO_STOP.load(Ordering::Relaxed) {
            0 => continue,
            1 => WAIT_AFTER_ONE_REQUEST,
            _ => WAIT_AFTER_MORE_REQUESTS,
        };
        let first_request_at = *first_request_at.get_or_insert_with(clock);
        if clock().saturating_sub(first_request_at) >= wait {
            break io::ErrorKind::Interrupted.into();
        }
    };

    // TERM first, so that git removes its lock files.
    let _ = killpg(group, Signal::SIGTERM);
    if outlasts(GRACE) {
        let _ = killpg(group, Signal::SIGKILL);
    }
    Err(error)
}

fn read_up_to(pipe: Option<impl Read>, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(limit).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// Reads all of a program's stderr, and returns the start of it.
fn read_errors(pipe: Option<impl Read>) -> io::Result<Vec<u8>> {
    let Some(mut pipe) = pipe else { return Ok(Vec::new()) };
    let start = read_up_to(Some(&mut pipe), ERROR_BYTES)?;
    // The rest is read too, since a closed pipe would end the program.
    io::copy(&mut pipe, &mut io::sink())?;
    Ok(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Tool {
        Tool::new("sh", Path::new("/"), &Environment::default()).args(["-c", script])
    }

    #[test]
    fn a_deadline_ends_a_group_that_ignores_term() {
        let tool = shell("trap '' TERM; sleep 600 & wait").deadline(Duration::from_millis(100));
        assert_eq!(tool.run().unwrap_err().kind(), io::ErrorKind::TimedOut);
    }

    #[test]
    fn a_tool_has_its_input_and_no_terminal() {
        let tool = shell("cat; (: </dev/tty) 2>&- || echo ' none'").input(b"terminal:".into());
        let output = tool.deadline(Duration::from_secs(600)).run().unwrap();
        assert_eq!(output.stdout, b"terminal: none\n");
    }
}

//! Running a program under a keeper, from `dev-agent`'s side.

use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::mpsc::Receiver;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};

use super::ancestry::keeper_name;
use super::children::{TrackedChild, detach, pass_descriptor, pid_of, readable};
use super::keeper::{self, GRACE, KILL_LIMIT, KeeperReport, Order};
use super::log::LoggedChild;
use super::{Environment, clock, os};
use crate::job::Job;
use crate::protocol::Exit;
use crate::text::StreamMasker;

/// How soon a cancellation or a deadline is noticed. Output and exits are noticed at once.
const TICK: Duration = Duration::from_millis(20);
/// How long a program has to exit once a dialogue with it is over.
const EXIT_WAIT: Duration = Duration::from_secs(3);
const CHUNK: usize = 64 * 1024;
/// More than a pipe holds, so that only a writer that escaped the keeper is cut short.
const LAST_READS: usize = 64;

/// A program to run under a keeper, which ends all that the program starts.
pub(crate) struct Launch<'a> {
    pub(crate) argv: &'a [String],
    pub(crate) dir: &'a Path,
    pub(crate) environment: &'a Environment,
    /// All of stdin, which is then closed.
    pub(crate) input: &'a str,
    /// Sends stderr down stdout's pipe, which keeps the two in order.
    pub(crate) merge_streams: bool,
    pub(crate) timeout: Duration,
}

/// One of a program's two outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

/// How a program ended. Every descendant has ended too.
pub(crate) struct Finished {
    pub(crate) exit: Exit,
    /// The names of those that outlived it.
    pub(crate) leftovers: Vec<String>,
}

impl Finished {
    /// The ending of a program that never started.
    pub(crate) fn unstarted(exit: Exit) -> Self {
        Self { exit, leftovers: Vec::new() }
    }
}

impl Launch<'_> {
    /// Runs the program, and blocks until its whole tree is gone. `receive` gets the output with
    /// keys already masked.
    pub(crate) fn run(&self, job: &Job, receive: impl FnMut(Stream, &[u8])) -> Finished {
        self.converse(None, job, receive)
    }

    /// Does what [`Self::run`] does, but stdin stays open for `more` until its sender is dropped. A
    /// program that then fails to exit is ended, and counts as timed out.
    pub(crate) fn converse(
        &self,
        more: Option<Receiver<String>>,
        job: &Job,
        mut receive: impl FnMut(Stream, &[u8]),
    ) -> Finished {
        if job.is_cancelled() {
            return Finished::unstarted(Exit::Cancelled);
        }
        if !self.dir.is_dir() {
            let reason = format!("{} is not a folder", self.dir.display());
            return Finished::unstarted(Exit::NotStarted(reason));
        }

        let logged = LoggedChild::starting(self.argv, self.dir);
        let finished = match self.start(more, job) {
            Ok(mut running) => {
                let cut_short = running.follow(self.timeout, job, &mut receive);
                running.finish(cut_short, job, &mut receive)
            }
            Err(error) => Finished::unstarted(Exit::for_our_own_fault(&error.to_string())),
        };
        logged.ended(&finished.exit);
        finished
    }

    fn start(&self, more: Option<Receiver<String>>, job: &Job) -> io::Result<Running> {
        let (socket, keepers_end) = UnixStream::pair()?;
        let socket = File::from(OwnedFd::from(socket));
        let (stdout, stdout_end) = io::pipe()?;
        os::widen(&stdout);
        let (stderr, stderr_end) = if self.merge_streams {
            (None, stdout_end.try_clone()?)
        } else {
            let (reader, writer) = io::pipe()?;
            (Some(reader), writer)
        };

        let mut command = self.keeper_command(keepers_end)?;
        command.stdout(stdout_end).stderr(stderr_end);
        let mut keeper = TrackedChild::spawn(&mut command, Some(socket.try_clone()?))?;

        let mut dialogue = None;
        if let Some(stdin) = keeper.child.stdin.take() {
            let is_a_dialogue = more.is_some();
            let input = self.input.to_owned();
            // Never joined: the program need not read, and its death fails the write.
            let writer = thread::spawn(move || write_input(stdin, input, more));
            if is_a_dialogue {
                dialogue = Some(writer);
            }
        }

        let pipes = [
            Pipe { stream: Stream::Stdout, reader: Some(stdout), masker: job.masker().stream() },
            Pipe { stream: Stream::Stderr, reader: stderr, masker: job.masker().stream() },
        ];
        Ok(Running { keeper, socket, pipes, dialogue, buffer: vec![0; CHUNK] })
    }

    /// The command that starts a keeper for the program, and gives it its end of the `socket`.
    fn keeper_command(&self, socket: UnixStream) -> io::Result<Command> {
        let mut command = Command::new(os::own_program()?);
        command
            .arg0(keeper_name(self.environment.mark.as_deref()))
            .arg(keeper::FLAG)
            .arg(socket.as_raw_fd().to_string());
        command.args(self.argv).current_dir(self.dir).env("PWD", self.dir);
        command.stdin(if self.input.is_empty() { Stdio::null() } else { Stdio::piped() });
        self.environment.apply(&mut command);
        detach(&mut command);
        pass_descriptor(&mut command, socket);
        Ok(command)
    }
}

/// Writes `input` to a program, and then each message of `more` until its sender is dropped.
fn write_input(
    mut stdin: ChildStdin,
    input: String,
    more: Option<Receiver<String>>,
) -> io::Result<()> {
    stdin.write_all(input.as_bytes())?;
    // The text may be large, and a dialogue long.
    drop(input);
    for message in more.iter().flatten() {
        stdin.write_all(message.as_bytes())?;
    }
    Ok(())
}

/// A keeper that has started, and our ends of its pipes.
struct Running {
    keeper: TrackedChild,
    socket: File,
    pipes: [Pipe; 2],
    /// The thread that writes our side of a dialogue, until that is over.
    dialogue: Option<JoinHandle<io::Result<()>>>,
    buffer: Vec<u8>,
}

struct Pipe {
    stream: Stream,
    /// Absent once it has closed.
    reader: Option<PipeReader>,
    masker: StreamMasker,
}

impl Running {
    /// Passes output on until the keeper reports or dies. If we made it end, this returns the
    /// reason.
    fn follow(
        &mut self,
        timeout: Duration,
        job: &Job,
        receive: &mut impl FnMut(Stream, &[u8]),
    ) -> Option<Exit> {
        let began = clock();
        let mut exit_deadline = Duration::MAX;
        let reason = loop {
            if self.dialogue.as_ref().is_some_and(JoinHandle::is_finished) {
                self.dialogue = None;
                exit_deadline = clock() + EXIT_WAIT;
            }
            if self.pump(TICK, receive).keeper_is_done {
                return None;
            }
            if job.is_cancelled() {
                break Exit::Cancelled;
            }
            let is_out_of_time = clock() - began >= timeout.saturating_add(job.extension());
            if is_out_of_time || clock() >= exit_deadline {
                break Exit::TimedOut;
            }
        };
        self.end_keeper(receive);
        Some(reason)
    }

    /// Tells the keeper to end, and passes output on until it has. One that takes too long is
    /// killed.
    fn end_keeper(&mut self, receive: &mut impl FnMut(Stream, &[u8])) {
        let _ = self.socket.write_all(&[Order::End as u8]);
        // The command may have stopped its keeper.
        let _ = kill(pid_of(&self.keeper.child), Signal::SIGCONT);
        let deadline = clock() + 2 * GRACE + KILL_LIMIT;
        while !self.pump(TICK, receive).keeper_is_done {
            if clock() > deadline {
                let _ = self.keeper.child.kill();
            }
        }
    }

    /// Takes the keeper's report and the last of the output. `cut_short` is why we made it end, if
    /// we did.
    fn finish(
        mut self,
        cut_short: Option<Exit>,
        job: &Job,
        receive: &mut impl FnMut(Stream, &[u8]),
    ) -> Finished {
        let report = serde_json::from_reader(io::BufReader::new(&self.socket));
        let status = self.keeper.child.wait().map(keeper::exit_of);
        let (exit, leftovers) = match report {
            Ok(KeeperReport { exit: Exit::Cancelled, leftovers }) => {
                (cut_short.unwrap_or(Exit::Cancelled), leftovers)
            }
            Ok(KeeperReport { exit, leftovers }) => (exit, leftovers),
            // Whatever the command did, a keeper that gave no report proves no success.
            Err(_) => {
                let killed = status.ok().filter(|exit| matches!(exit, Exit::Signal(_)));
                let failed =
                    Exit::for_our_own_fault("the process that supervises the command failed");
                (cut_short.or(killed).unwrap_or(failed), self.keeper.kill_orphans())
            }
        };

        for _ in 0..LAST_READS {
            if !self.pump(Duration::ZERO, receive).had_output {
                break;
            }
        }
        for Pipe { stream, masker, .. } in self.pipes {
            masker.finish(|bytes| receive(stream, bytes));
        }

        let mask = |name: &String| job.masker().mask(name);
        Finished { exit, leftovers: leftovers.iter().map(mask).collect() }
    }

    /// Waits at most `limit`, and reads once from each pipe that has something.
    fn pump(&mut self, limit: Duration, receive: &mut impl FnMut(Stream, &[u8])) -> Pumped {
        let [stdout, stderr] = &self.pipes;
        let sources = [
            stdout.reader.as_ref().map(AsFd::as_fd),
            stderr.reader.as_ref().map(AsFd::as_fd),
            Some(self.socket.as_fd()),
        ];
        let [ready @ .., keeper_is_done] = readable(sources, limit);

        for (pipe, is_ready) in self.pipes.iter_mut().zip(ready) {
            if !is_ready {
                continue;
            }
            let Some(reader) = &mut pipe.reader else { continue };
            match reader.read(&mut self.buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => pipe.reader = None,
                Ok(length) => {
                    pipe.masker.push(&self.buffer[..length], |bytes| receive(pipe.stream, bytes));
                }
            }
        }
        Pumped { had_output: ready.contains(&true), keeper_is_done }
    }
}

/// What one call of [`Running::pump`] saw.
struct Pumped {
    had_output: bool,
    keeper_is_done: bool,
}

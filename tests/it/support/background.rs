//! A loop that keeps running while a test signals it, and a way to see that a tree has died.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::sys::stat::Mode;
use nix::unistd::{Pid, mkfifo};
use serde_json::Value;

use super::{LOOP, Ran, Sandbox, wait_until};

/// A running `dev-agent` whose stdin is a pipe that stays open. Dropping it kills the process.
pub struct Background {
    child: Child,
    output: PathBuf,
}

impl Sandbox {
    /// As [`Sandbox::run_loop`], without waiting.
    pub fn start_loop(&self, answers: &[&str]) -> Background {
        self.start(&[&LOOP[..], &["--allow", "reads"]].concat(), answers)
    }

    /// Starts `dev-agent` and types `answers`, without waiting for it to end.
    pub fn start(&self, args: &[impl AsRef<std::ffi::OsStr>], answers: &[&str]) -> Background {
        let output = self.root.join("output");
        let file = File::create(&output).unwrap();
        let mut command = self.command(&self.binary);
        // A group of its own, as a shell's job has.
        command.args(args).process_group(0).stdin(Stdio::piped());
        let child = command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        let mut background = Background { child, output };
        for answer in answers {
            background.answer(answer);
        }
        background
    }

    /// The newest run's outcomes of one kind so far, such as `ran` or `worked`.
    pub fn outcomes(&self, kind: &str) -> Vec<Value> {
        let journal = self.journal();
        journal.iter().filter_map(|entry| entry["event"]["ended"][1].get(kind).cloned()).collect()
    }

    /// Waits for a file that a script makes in `$SANDBOX`.
    #[track_caller]
    pub fn wait_for_file(&self, name: &str) {
        wait_until(&format!("{name} exists"), || self.root.join(name).exists());
    }

    /// Makes the pipe that tells whether a script or any of its descendants is still alive.
    pub fn lifeline(&self) -> Lifeline {
        let path = self.root.join("lifeline");
        mkfifo(&path, Mode::S_IRWXU).unwrap();
        Lifeline(File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path).unwrap())
    }
}

impl Background {
    /// The id of the process, which is also that of its group.
    pub fn id(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    /// Types `line` and Enter.
    pub fn answer(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// Closes stdin, so that the process reads the end of its input.
    pub fn close_input(&mut self) {
        self.child.stdin = None;
    }

    /// Sends `signal` to `dev-agent` alone, and not to its group.
    pub fn signal(&self, signal: Signal) {
        kill(self.id(), signal).unwrap();
    }

    /// Waits until this many cards have been shown.
    #[track_caller]
    pub fn wait_for_card(&self, number: usize) {
        wait_until(&format!("card {number}"), || self.printed().matches("\n> ").count() >= number);
    }

    /// Whether the process has ended, without waiting for it.
    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for the process to end. Both of its streams are in the result's `stdout`.
    #[track_caller]
    pub fn finish(mut self) -> Ran {
        wait_until("dev-agent exits", || self.has_exited());
        let code = self.child.wait().unwrap().code();
        Ran { code, stdout: self.printed(), stderr: String::new() }
    }

    /// Everything written to stdout and stderr so far.
    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.output).unwrap()).into_owned()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A named pipe that a script opens with [`Lifeline::HOLD`] and each descendant inherits. Unlike a
/// list of processes, it cannot miss one that keeps changing its id.
pub struct Lifeline(File);

impl Lifeline {
    /// The shell command with which a script opens the pipe.
    pub const HOLD: &str = r#"exec 9>"$SANDBOX/lifeline""#;

    /// Whether any process still has the pipe open.
    pub fn is_held(&self) -> bool {
        (&self.0).read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}

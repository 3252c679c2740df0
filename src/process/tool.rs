//! A short call to a program that we trust, such as git. It needs no keeper.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::thread;

use super::Environment;

pub(crate) struct Tool {
    command: Command,
    input: Option<Vec<u8>>,
    limit: u64,
}

impl Tool {
    pub(crate) fn new(program: impl AsRef<OsStr>, dir: &Path, environment: &Environment) -> Self {
        let mut command = Command::new(program);
        // Its own group keeps the terminal's Ctrl-C from breaking a snapshot in half.
        command.current_dir(dir).process_group(0);
        environment.apply(&mut command);
        Self { command, input: None, limit: u64::MAX }
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub(crate) fn input(mut self, bytes: Vec<u8>) -> Self {
        self.input = Some(bytes);
        self
    }

    /// Reads at most this much of stdout, and then closes the pipe.
    pub(crate) fn limit(mut self, bytes: u64) -> Self {
        self.limit = bytes;
        self
    }

    pub(crate) fn run(mut self) -> io::Result<Output> {
        let stdin = if self.input.is_some() { Stdio::piped() } else { Stdio::null() };
        let mut child =
            self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (stdout, stderr) = thread::scope(|scope| {
            if let Some((mut stdin, input)) = stdin.zip(self.input) {
                scope.spawn(move || stdin.write_all(&input));
            }
            let errors = scope.spawn(|| drain(stderr, u64::MAX));
            (drain(stdout, self.limit), errors.join().unwrap_or_else(|_| Ok(Vec::new())))
        });
        Ok(Output { status: child.wait()?, stdout: stdout?, stderr: stderr? })
    }
}

fn drain(pipe: Option<impl Read>, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(limit).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

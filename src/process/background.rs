//! `--detach`: this program, started again in a session of its own.
//!
//! The copy keeps the caller's streams until its run is open, so a mistake is reported as usual.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::{Mutex, OnceLock};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout};

use super::children::{detach, pass_descriptor};

/// Followed by a pipe's descriptor, and then the usual arguments.
const FLAG: &str = "--internal-background";

/// Set in the copy. A byte on the pipe lets the caller exit.
static CALLER: OnceLock<Mutex<Option<File>>> = OnceLock::new();

/// Starts this program again in the background, with these `arguments`. Returns once that copy has
/// let go of the terminal, or has ended.
pub(crate) fn start_in_background(arguments: &[OsString]) -> io::Result<ExitCode> {
    let (mut ready, writer) = io::pipe()?;
    let mut command = Command::new(super::os::installed_program()?);
    command.arg(FLAG).arg(writer.as_raw_fd().to_string()).args(arguments);
    detach(&mut command);
    pass_descriptor(&mut command, writer);
    let mut copy = command.spawn()?;
    // This closes our own writing end, so that the read below ends if the copy dies.
    drop(command);

    if ready.read_exact(&mut [0]).is_ok() {
        return Ok(ExitCode::SUCCESS);
    }
    let code = copy.wait()?.code().and_then(|code| u8::try_from(code).ok());
    Ok(ExitCode::from(code.unwrap_or(1)))
}

/// Returns the arguments as the person gave them. Call it before any file is opened.
pub(crate) fn own_arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().skip(1).collect();
    if let [flag, number, ..] = &arguments[..]
        && flag == FLAG
        && let Some(number) = number.to_str()
        && let Ok(descriptor @ 3..) = number.parse::<RawFd>()
    {
        // SAFETY: the caller left this descriptor open for us, and nothing here has opened a file.
        let pipe = unsafe { File::from_raw_fd(descriptor) };
        let _ = fcntl(&pipe, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC));
        let _ = CALLER.set(Mutex::new(Some(pipe)));
        arguments.drain(..2);
    }
    arguments
}

/// Whether this process is the copy that `--detach` started.
pub(crate) fn is_in_background() -> bool {
    CALLER.get().is_some()
}

/// Whether the answers come from a person, at this terminal or in the inbox, and not from a pipe.
pub(crate) fn has_a_person() -> bool {
    is_in_background() || io::stdin().is_terminal()
}

/// Sends all further output to `log`, and lets the process that started this one exit.
pub(crate) fn leave_the_terminal(log: &Path) -> io::Result<()> {
    let log = File::options().append(true).create(true).mode(0o600).open(log)?;
    dup2_stdin(File::open("/dev/null")?)?;
    dup2_stdout(&log)?;
    dup2_stderr(&log)?;

    if let Some(pipe) = CALLER.get()
        && let Ok(mut pipe) = pipe.lock()
        && let Some(mut caller) = pipe.take()
    {
        // The run goes on even if its caller has gone.
        let _ = caller.write_all(&[0]);
    }
    Ok(())
}

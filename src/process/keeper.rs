//! The keeper: this binary, run again as the parent of one command.
//!
//! It ends the command's whole tree when the command exits, or when the socket to `dev-agent`
//! closes. The kernel closes that socket however `dev-agent` dies, so `kill -9` is covered too.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::children::{pid_of, readable};
use super::descendants::ProcessTree;
use super::os;
use super::sandbox::{self, ENCLOSURE_VARIABLE, Enclosure};
use crate::files;
use crate::protocol::Exit;

/// The flag that makes this binary a keeper. The socket's descriptor, the program and its arguments
/// follow.
pub(super) const FLAG: &str = "--internal-keeper";

/// How long a helper such as `tee` has to finish by itself after the command.
const SETTLE: Duration = Duration::from_millis(100);
/// How long a process has between TERM and KILL.
pub(super) const GRACE: Duration = Duration::from_secs(1);
/// How long to wait for what even KILL does not end: another user's process, or one stuck in the
/// kernel.
pub(super) const KILL_LIMIT: Duration = Duration::from_secs(5);

/// An order to a keeper, sent as one byte on its socket. Closing the socket is an order to end too.
///
/// Both sides use it as a plain file, since an agent's sandbox may refuse a socket's own calls.
#[derive(Clone, Copy)]
pub(super) enum Order {
    Stop,
    Continue,
    End,
}

/// What the keeper writes to the socket before it exits.
#[derive(Serialize, Deserialize)]
pub(super) struct KeeperReport {
    /// How the command itself ended.
    pub(super) exit: Exit,
    /// The names of the processes that outlived it.
    pub(super) leftovers: Vec<String>,
}

/// Acts as a keeper if this process was started as one. Call it first in `main`.
pub(crate) fn keeper_main_if_asked() -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    if args.next()? != FLAG {
        return None;
    }
    let descriptor: RawFd = args.next()?.to_str()?.parse().ok()?;
    if descriptor <= 2 {
        return None;
    }
    let program = args.next()?;
    // SAFETY: the parent left this descriptor open for us, and nothing here has opened a file yet.
    let socket = unsafe { File::from_raw_fd(descriptor) };

    let report = keep(&socket, &program, args).unwrap_or_else(|error| KeeperReport {
        exit: Exit::NotStarted(why_not_started(Path::new(&program), &error)),
        leftovers: Vec::new(),
    });
    // Nobody listens if `dev-agent` was killed.
    let _ = serde_json::to_writer(io::BufWriter::new(&socket), &report);
    Some(ExitCode::SUCCESS)
}

/// Runs the command, ends all that it started, and reports on it.
fn keep(
    socket: &File,
    program: &OsString,
    args: impl Iterator<Item = OsString>,
) -> io::Result<KeeperReport> {
    fcntl(socket, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    let signals = Signals::catch()?;
    os::adopt_orphans(true);
    let enclosure = match std::env::var(ENCLOSURE_VARIABLE) {
        Ok(text) => Some(serde_json::from_str::<Enclosure>(&text)?),
        Err(_) => None,
    };
    let mut tree = ProcessTree::new(pid_of(&start(program, args, enclosure.as_ref())?));

    obey_orders(socket, &mut tree, &signals);

    // Taken before any signal of ours, since a check that exits 0 on TERM has proved nothing.
    let exit = tree.status().map_or(Exit::Cancelled, exit_of);
    let outlived = exit != Exit::Cancelled && signals.outlives(&mut tree, SETTLE);
    let leftovers = if outlived { tree.names() } else { Vec::new() };

    end_tree(&mut tree, &signals);
    if let Some(enclosure) = enclosure {
        // `dev-agent` removes it too, unless it has been killed.
        let _ = files::remove_all(&enclosure.temporary);
    }
    Ok(KeeperReport { exit, leftovers })
}

/// Carries out the orders on `socket`, until the command exits or there is an order or a signal to
/// end.
fn obey_orders(mut socket: &File, tree: &mut ProcessTree, signals: &Signals) {
    while tree.reap() && tree.status().is_none() && !signals.ending.load(Ordering::Relaxed) {
        if signals.wait(Some(socket), Duration::MAX) {
            let mut order = [0];
            match socket.read_exact(&mut order) {
                Ok(()) if order == [Order::Stop as u8] => tree.signal(Signal::SIGSTOP),
                Ok(()) if order == [Order::Continue as u8] => tree.signal(Signal::SIGCONT),
                _ => break,
            }
        }
    }
}

fn start(
    program: &OsString,
    args: impl Iterator<Item = OsString>,
    enclosure: Option<&Enclosure>,
) -> io::Result<Child> {
    let prepare = |command: &mut Command| {
        command.args(args).env_remove(ENCLOSURE_VARIABLE).process_group(0);
    };
    if let Some(enclosure) = enclosure {
        return sandbox::spawn(enclosure, program, prepare);
    }
    let mut command = Command::new(program);
    prepare(&mut command);
    command.spawn()
}

/// Ends every process of `tree`: with TERM, and after a grace period with KILL.
fn end_tree(tree: &mut ProcessTree, signals: &Signals) {
    if !tree.reap() {
        return;
    }
    tree.signal(Signal::SIGTERM);
    // A stopped process cannot act on TERM.
    tree.signal(Signal::SIGCONT);
    signals.outlives(tree, GRACE);
    // One sweep is not enough: a process can fork between being listed and being killed.
    let start = Instant::now();
    while tree.reap() && start.elapsed() < KILL_LIMIT {
        tree.signal(Signal::SIGKILL);
        signals.wait(None, Duration::from_millis(1));
    }
}

/// Turns the status of a process into the form that is stored.
pub(super) fn exit_of(status: ExitStatus) -> Exit {
    match status.code() {
        Some(code) => Exit::Code(code),
        None => Exit::Signal(status.signal().unwrap_or_default()),
    }
}

fn why_not_started(program: &Path, error: &io::Error) -> String {
    let name = program.display();
    match error.kind() {
        io::ErrorKind::NotFound if which::which(program).is_ok() => {
            format!("the interpreter on the first line of `{name}` was not found")
        }
        io::ErrorKind::NotFound => format!("`{name}` was not found; install it, or check PATH"),
        io::ErrorKind::PermissionDenied => format!("`{name}` is not executable; try `chmod +x`"),
        _ => format!("`{name}`: {error}"),
    }
}

/// Signals as something to poll.
struct Signals {
    /// Becomes readable with each signal.
    wakeups: UnixStream,
    /// Set by a signal that asks the keeper to end.
    ending: Arc<AtomicBool>,
}

impl Signals {
    fn catch() -> io::Result<Self> {
        let (wakeups, waker) = UnixStream::pair()?;
        let ending = Arc::default();
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&ending))?;
        }
        for signal in [SIGHUP, SIGINT, SIGTERM, SIGCHLD] {
            signal_hook::low_level::pipe::register(signal, waker.try_clone()?)?;
        }
        Ok(Self { wakeups, ending })
    }

    /// Waits for a signal or for `socket`, and says whether the socket can be read.
    fn wait(&self, socket: Option<&File>, limit: Duration) -> bool {
        let sources = [Some(self.wakeups.as_fd()), socket.map(AsFd::as_fd)];
        let [has_a_signal, has_an_order] = readable(sources, limit);
        if has_a_signal {
            let _ = (&self.wakeups).read(&mut [0; 256]);
        }
        has_an_order
    }

    /// Waits for the tree to empty, and says whether something is left after `limit`.
    fn outlives(&self, tree: &mut ProcessTree, limit: Duration) -> bool {
        let start = Instant::now();
        while tree.reap() {
            let Some(left) = limit.checked_sub(start.elapsed()) else { return true };
            self.wait(None, left);
        }
        false
    }
}

//! The list of our own children, which tells them from orphans that a dead keeper left to us.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, setsid};

use super::keeper::{KILL_LIMIT, Order};
use super::{descendants, os};

/// Our children. No child starts while this is locked.
static CHILDREN: Mutex<Vec<ListedChild>> = Mutex::new(Vec::new());

struct ListedChild {
    id: Pid,
    /// Our end of its socket, if it is a keeper.
    socket: Option<File>,
}

fn children() -> MutexGuard<'static, Vec<ListedChild>> {
    CHILDREN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A child that is on the list until this is dropped.
pub(super) struct TrackedChild {
    pub(super) child: Child,
    /// Our children from before a keeper began, which therefore cannot be its orphans.
    earlier_children: Vec<Pid>,
}

impl TrackedChild {
    /// Starts `command` and puts it on the list. A keeper comes with our end of its `socket`.
    pub(super) fn spawn(command: &mut Command, socket: Option<File>) -> io::Result<Self> {
        let mut children = children();
        let mut earlier_children = Vec::new();
        if socket.is_some() {
            // Only while a keeper lives, so that we do not adopt a daemon of git or of an editor.
            os::adopt_orphans(true);
            earlier_children = os::children_of(Pid::this());
        }
        let child = command.spawn()?;
        children.push(ListedChild { id: pid_of(&child), socket });
        Ok(Self { child, earlier_children })
    }

    /// Kills what this keeper left behind by dying, and returns the names of those processes.
    pub(super) fn kill_orphans(&self) -> Vec<String> {
        let children = children();
        let mut orphans = self.orphans(&children);
        let names = descendants::names_under(orphans.clone());

        let start = Instant::now();
        // When an orphan dies, its children become ours, so repeat.
        while !orphans.is_empty() && start.elapsed() < KILL_LIMIT {
            for orphan in orphans {
                let _ = kill(orphan, Signal::SIGKILL);
                let _ = waitpid(orphan, Some(WaitPidFlag::WNOHANG));
            }
            thread::yield_now();
            orphans = self.orphans(&children);
        }
        names
    }

    /// The processes that we have adopted since this keeper began.
    fn orphans(&self, listed: &[ListedChild]) -> Vec<Pid> {
        let mut ids = os::children_of(Pid::this());
        ids.retain(|id| {
            !self.earlier_children.contains(id) && listed.iter().all(|own| own.id != *id)
        });
        ids
    }
}

impl Drop for TrackedChild {
    fn drop(&mut self) {
        let mut children = children();
        children.retain(|listed| listed.id != pid_of(&self.child));
        os::adopt_orphans(children.iter().any(|listed| listed.socket.is_some()));
    }
}

/// Runs `pause` while every kept tree is stopped and nothing new can start.
pub(super) fn while_stopped(pause: impl FnOnce()) {
    let children = children();
    send_to_keepers(&children, Order::Stop);
    pause();
    send_to_keepers(&children, Order::Continue);
}

fn send_to_keepers(children: &[ListedChild], order: Order) {
    for mut socket in children.iter().filter_map(|listed| listed.socket.as_ref()) {
        // A keeper that is already ending needs no order.
        let _ = socket.write_all(&[order as u8]);
    }
}

/// Leaves `descriptor` open in the child of `command`, and in no other. Ours closes with `command`.
pub(super) fn pass_descriptor(
    command: &mut Command,
    descriptor: impl AsFd + Send + Sync + 'static,
) {
    // This happens after the fork, so that no other thread's child inherits it.
    let keep_open = move || {
        fcntl(&descriptor, FcntlArg::F_SETFD(FdFlag::empty()))?;
        Ok(())
    };
    // SAFETY: `fcntl` is async-signal-safe, and the closure allocates nothing.
    unsafe { command.pre_exec(keep_open) };
}

/// Gives the child a session of its own. It then cannot open the terminal to prompt or draw, and
/// the terminal's Ctrl-C does not reach it.
pub(super) fn detach(command: &mut Command) {
    let start_a_session = || {
        setsid()?;
        Ok(())
    };
    // SAFETY: `setsid` is async-signal-safe, and the closure allocates nothing.
    unsafe { command.pre_exec(start_a_session) };
}

/// Does what [`detach`] does, at less cost where that is possible.
pub(super) fn detach_cheaply(command: &mut Command) {
    static HAS_NO_TERMINAL: LazyLock<bool> = LazyLock::new(|| {
        File::open("/dev/tty").is_err_and(|error| error.raw_os_error() == Some(nix::libc::ENXIO))
    });
    // Where we have no terminal ourselves, a process group does as well. The child then starts
    // without a copy of this process, which costs a third as much as a short git command.
    if *HAS_NO_TERMINAL {
        command.process_group(0);
    } else {
        detach(command);
    }
}

/// The process id of `child`.
pub(super) fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

/// Waits at most `limit`, and says which sources a read would not block on. A signal ends the wait.
pub(super) fn readable<const N: usize>(
    sources: [Option<BorrowedFd<'_>>; N],
    limit: Duration,
) -> [bool; N] {
    let mut polled: Vec<_> =
        sources.iter().flatten().map(|&source| PollFd::new(source, PollFlags::POLLIN)).collect();
    let _ = poll(&mut polled, PollTimeout::try_from(limit).unwrap_or(PollTimeout::MAX));

    // An absent source was not polled, so it takes no answer.
    let mut ready = polled.iter().map(|source| source.any().unwrap_or(true));
    sources.map(|source| source.is_some() && ready.next() == Some(true))
}

//! The list of our own children, which tells them from orphans that a dead keeper left to us.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, setsid};

use super::keeper::{KILL_LIMIT, Order};
use super::{descendants, os};

/// Each child, with its socket if it is a keeper. No child starts while this is locked.
static CHILDREN: Mutex<Vec<(Pid, Option<File>)>> = Mutex::new(Vec::new());

fn children() -> MutexGuard<'static, Vec<(Pid, Option<File>)>> {
    CHILDREN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A child that is on the list until this is dropped.
pub(super) struct TrackedChild {
    pub(super) child: Child,
    /// Our children from before a keeper began, which therefore cannot be its orphans.
    elders: Vec<Pid>,
}

impl TrackedChild {
    pub(super) fn spawn(command: &mut Command, socket: Option<File>) -> io::Result<Self> {
        let mut children = children();
        let mut elders = Vec::new();
        if socket.is_some() {
            // Only while a keeper lives, so that we do not adopt a daemon of git or of an editor.
            os::adopt_orphans(true);
            elders = os::children_of(Pid::this());
        }
        let child = command.spawn()?;
        children.push((pid_of(&child), socket));
        Ok(Self { child, elders })
    }

    /// Kills what this keeper left behind by dying, and names it.
    pub(super) fn kill_orphans(&self) -> Vec<String> {
        let children = children();
        let orphans = || {
            let mut found = os::children_of(Pid::this());
            found.retain(|id| !self.elders.contains(id) && children.iter().all(|own| own.0 != *id));
            found
        };
        let mut found = orphans();
        let names = descendants::names_under(found.clone());
        let start = Instant::now();
        // When an orphan dies, its children become ours, so repeat.
        while !found.is_empty() && start.elapsed() < KILL_LIMIT {
            for orphan in found {
                let _ = kill(orphan, Signal::SIGKILL);
                let _ = waitpid(orphan, Some(WaitPidFlag::WNOHANG));
            }
            thread::yield_now();
            found = orphans();
        }
        names
    }
}

impl Drop for TrackedChild {
    fn drop(&mut self) {
        let mut children = children();
        children.retain(|(id, _)| *id != pid_of(&self.child));
        os::adopt_orphans(children.iter().any(|(_, socket)| socket.is_some()));
    }
}

/// Runs `pause` while every kept tree is stopped and nothing new can start.
pub(super) fn while_stopped(pause: impl FnOnce()) {
    let children = children();
    let tell = |order: Order| {
        for mut socket in children.iter().filter_map(|(_, socket)| socket.as_ref()) {
            // A keeper that is already ending needs no order.
            let _ = socket.write_all(&[order as u8]);
        }
    };
    tell(Order::Stop);
    pause();
    tell(Order::Continue);
}

/// Gives the child a session of its own. It then cannot open the terminal to prompt or draw, and
/// the terminal's Ctrl-C does not reach it.
pub(super) fn detach(command: &mut Command) {
    // SAFETY: `setsid` is async-signal-safe, and the closure allocates nothing.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
}

/// As [`detach`]. Where we have no terminal ourselves, a process group does as well, and the child
/// then starts without a copy of this process, which costs a third as much as a short git command.
pub(super) fn detach_cheaply(command: &mut Command) {
    static HAS_NO_TERMINAL: LazyLock<bool> = LazyLock::new(|| {
        File::open("/dev/tty").is_err_and(|error| error.raw_os_error() == Some(nix::libc::ENXIO))
    });
    if *HAS_NO_TERMINAL {
        command.process_group(0);
    } else {
        detach(command);
    }
}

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
    let mut ready = polled.iter().map(|source| source.any().unwrap_or(true));
    sources.map(|source| source.is_some() && ready.next() == Some(true))
}

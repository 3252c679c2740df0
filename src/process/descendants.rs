//! How the keeper tracks and signals a command and all its descendants.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::libc;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpgid};

use super::os;

/// How many different leftovers the record names.
const MOST_NAMES: usize = 16;

/// A command and all its descendants, as their keeper sees them.
pub(super) struct ProcessTree {
    leader: Pid,
    /// Whether the leader's group has members. An empty group's id may be given to a stranger, so
    /// it is never signalled again.
    group_lives: bool,
    status: Option<ExitStatus>,
}

impl ProcessTree {
    /// Starts to track `leader`, which is our only child and leads its own process group.
    pub(super) fn new(leader: Pid) -> Self {
        Self { leader, group_lives: true, status: None }
    }

    /// How the command itself ended, once it is reaped.
    pub(super) fn status(&self) -> Option<ExitStatus> {
        self.status
    }

    /// Reaps the processes that have ended, and says whether anything still lives.
    pub(super) fn reap(&mut self) -> bool {
        let has_children = loop {
            let mut status = 0;
            // SAFETY: `status` outlives the call. nix's wrapper loses a real-time signal's status.
            match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
                ..0 => break false,
                0 => break true,
                id if id == self.leader.as_raw() && self.status.is_none() => {
                    self.status = Some(ExitStatus::from_raw(status));
                }
                _ => {}
            }
        };
        self.group_lives = self.group_lives && killpg(self.leader, None).is_ok();
        has_children || self.group_lives
    }

    /// Signals each process once: the group as a whole, and those that left it one by one.
    pub(super) fn signal(&self, signal: Signal) {
        // List them first, since on macOS the death of a parent hides its children.
        let mut strays = with_descendants(os::children_of(Pid::this()));
        if self.group_lives {
            strays.retain(|&process| getpgid(Some(process)) != Ok(self.leader));
            let _ = killpg(self.leader, signal);
        }
        for stray in strays {
            let _ = kill(stray, signal);
        }
    }

    /// The names of the processes that are still running.
    pub(super) fn names(&self) -> Vec<String> {
        names_under(os::children_of(Pid::this()))
    }
}

/// The names of these processes and of their descendants.
pub(super) fn names_under(roots: Vec<Pid>) -> Vec<String> {
    let mut names: Vec<_> = with_descendants(roots).into_iter().filter_map(os::name_of).collect();
    names.sort();
    names.dedup();
    names.truncate(MOST_NAMES);
    names
}

fn with_descendants(mut processes: Vec<Pid>) -> Vec<Pid> {
    let mut next = 0;
    while let Some(&parent) = processes.get(next) {
        processes.extend(os::children_of(parent));
        next += 1;
    }
    processes
}

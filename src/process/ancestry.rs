//! Telling an agent or a check, and whatever it started, from the person.
//!
//! Each has a keeper above it, which adopts its orphans. The keeper's name carries a mark of the
//! runs that it works for. Unlike a variable, that is not something that a descendant can drop.

use std::io;
use std::os::unix::net::UnixStream;

use nix::unistd::Pid;

use super::os;

/// No real chain of processes is this long, and ids that are reused could make a loop.
const DEEPEST: usize = 1024;

/// The name that a keeper runs under, which shows its `mark` to every descendant.
pub(super) fn keeper_name(mark: Option<&str>) -> String {
    match mark {
        Some(mark) => format!("dev-agent-for-{mark}"),
        None => "dev-agent".into(),
    }
}

/// Whether this process was started by an agent or a check of the runs with this mark.
pub(crate) fn is_kept(mark: &str) -> bool {
    descends_from_a_keeper(Pid::this(), mark)
}

/// Does what [`is_kept`] does, for the process at the other end of `socket`.
pub(crate) fn peer_is_kept(socket: &UnixStream, mark: &str) -> io::Result<bool> {
    Ok(descends_from_a_keeper(os::peer_of(socket)?, mark))
}

/// Whether the process at the other end of `socket` is stopped, as by Ctrl-Z.
pub(crate) fn peer_is_suspended(socket: &UnixStream) -> bool {
    os::peer_of(socket).is_ok_and(os::is_stopped)
}

fn descends_from_a_keeper(process: Pid, mark: &str) -> bool {
    let name_with_mark = keeper_name(Some(mark));
    let first = os::parent_and_argv0(process);
    let chain = std::iter::successors(first, |(parent, _)| os::parent_and_argv0(*parent));
    chain.take(DEEPEST).any(|(_, name)| name == name_with_mark)
}

//! Moving a delivered ticket to its folder's `done/`.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Result;

use crate::files::link_from_below;
use crate::git::Worktree;
use crate::job::Job;
use crate::protocol::Destination;

/// The name of the folder that delivered tickets are moved to.
pub(super) const DONE: &str = "done";

/// Moves `ticket` to `done/`. One that is committed is moved in a commit, on the branch that has its
/// change.
pub(super) fn file(ticket: &Path, worktree: &Worktree, land: Destination, job: &Job) -> Result<()> {
    if ticket.exists() && !worktree.tickets().holds("HEAD", ticket)? {
        return Ok(move_on_disk(ticket)?);
    }
    // The person has moved it. If `HEAD` lacks it too, another branch may be checked out.
    if !ticket.exists() && worktree.tickets().has_file("HEAD", ticket)? {
        return Ok(());
    }
    let Some(branch) = branch_with_the_change(worktree, land)? else { return Ok(()) };
    let tip = format!("refs/heads/{branch}");
    let destination =
        free_name(ticket, |path| worktree.tickets().has_file(&tip, path).unwrap_or(false));
    worktree.commit_a_move(branch, ticket, &destination, job)
}

fn move_on_disk(ticket: &Path) -> io::Result<()> {
    fs::create_dir_all(ticket.with_file_name(DONE))?;
    let destination = free_name(ticket, |_| false);
    let Ok(target) = fs::read_link(ticket) else { return fs::rename(ticket, destination) };
    symlink(link_from_below(&target), destination)?;
    fs::remove_file(ticket)
}

fn branch_with_the_change(worktree: &Worktree, land: Destination) -> Result<Option<&str>> {
    if worktree.branch_tip()?.is_some() {
        return Ok(Some(&worktree.branch));
    }
    if land == Destination::Current {
        return Ok(worktree.start.branch.as_deref());
    }
    Ok(None)
}

/// The path for `ticket` in `done/`, with a number if an earlier ticket had the same name.
pub(super) fn free_name(ticket: &Path, is_committed: impl Fn(&Path) -> bool) -> PathBuf {
    let done = ticket.with_file_name(DONE);
    let stem = ticket.file_stem().unwrap_or_default().display();
    let mut path = done.join(ticket.file_name().unwrap_or_default());
    let mut number = 1;
    while path.symlink_metadata().is_ok() || is_committed(&path) {
        number += 1;
        path = done.join(format!("{stem}-{number}.md"));
    }
    path
}

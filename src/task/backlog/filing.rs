//! Moving a delivered ticket to its folder's `done/`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::files::link_from_below;
use crate::git::Worktree;
use crate::job::Job;
use crate::protocol::Destination;

pub(super) const DONE: &str = "done";

/// A ticket that is committed is moved in a commit, on the branch that has its change.
pub(super) fn file(ticket: &Path, worktree: &Worktree, land: Destination, job: &Job) -> Result<()> {
    if ticket.exists() && !worktree.holds("HEAD", ticket)? {
        fs::create_dir_all(ticket.with_file_name(DONE))?;
        let filed = free_name(ticket, |_| false);
        return Ok(match fs::read_link(ticket) {
            Ok(target) => {
                symlink(link_from_below(&target), filed).and_then(|()| fs::remove_file(ticket))
            }
            Err(_) => fs::rename(ticket, filed),
        }?);
    }
    // The person has moved it. If `HEAD` lacks it too, another branch may be checked out.
    if !ticket.exists() && worktree.has_file("HEAD", ticket)? {
        return Ok(());
    }
    let current = worktree.start.branch.as_ref().filter(|_| land == Destination::Current);
    let Some(branch) = worktree.branch_tip()?.map(|_| &worktree.branch).or(current) else {
        return Ok(());
    };
    let tip = format!("refs/heads/{branch}");
    let filed = free_name(ticket, |path| worktree.has_file(&tip, path).unwrap_or(false));

    worktree.commit_a_move(branch, [ticket, &filed], job)
}

/// An earlier ticket may have had the same name.
pub(super) fn free_name(ticket: &Path, is_committed: impl Fn(&Path) -> bool) -> PathBuf {
    let done = ticket.with_file_name(DONE);
    let stem = ticket.file_stem().unwrap_or_default().display();
    let (mut path, mut number) = (done.join(ticket.file_name().unwrap_or_default()), 1);
    while path.symlink_metadata().is_ok() || is_committed(&path) {
        number += 1;
        path = done.join(format!("{stem}-{number}.md"));
    }
    path
}

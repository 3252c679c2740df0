//! Moving a delivered ticket to its folder's `done/`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::git::Worktree;
use crate::job::Job;
use crate::protocol::Destination;

pub(crate) const DONE: &str = "done";

/// A ticket that is committed is moved in a commit, on the branch that has its change.
pub(super) fn file(ticket: &Path, worktree: &Worktree, land: Destination, job: &Job) -> Result<()> {
    // The change itself may have moved it.
    if !ticket.exists() {
        return Ok(());
    }
    let filed = free_name(ticket);
    if !worktree.holds("HEAD", ticket)? {
        fs::create_dir_all(ticket.with_file_name(DONE))?;
        return Ok(fs::rename(ticket, filed)?);
    }
    let current = worktree.start.branch.as_ref().filter(|_| land == Destination::Current);
    let Some(branch) = worktree.branch_tip()?.map(|_| &worktree.branch).or(current) else {
        return Ok(());
    };
    let subject = format!("Move {} to {DONE}/", ticket.file_name().unwrap_or_default().display());
    worktree.commit_a_move(branch, [ticket, &filed], &subject, job)
}

/// An earlier ticket may have had the same name.
fn free_name(ticket: &Path) -> PathBuf {
    let done = ticket.with_file_name(DONE);
    let stem = ticket.file_stem().unwrap_or_default().display();
    let (mut path, mut number) = (done.join(ticket.file_name().unwrap_or_default()), 1);
    while path.symlink_metadata().is_ok() {
        number += 1;
        path = done.join(format!("{stem}-{number}.md"));
    }
    path
}

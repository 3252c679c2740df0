//! A folder of tickets, and its `done/`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::cli::failure::Usage;
use crate::git::Worktree;
use crate::job::Job;
use crate::protocol::Destination;

pub(super) const TICKETS_LIMIT: usize = 10_000;
const DONE: &str = "done";

/// The names of the tickets in `folder`, in order.
pub(super) fn tickets(folder: &Path) -> Result<Vec<String>> {
    let (mut names, shown) = (Vec::new(), folder.display());
    ensure!(
        !folder.join(DONE).symlink_metadata().is_ok_and(|done| !done.is_dir()),
        Usage::bare(format!(
            "{shown}/{DONE} is for delivered tickets, but is a file or a link; rename it"
        ))
    );
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {shown}"))? {
        let path = entry.with_context(|| format!("cannot list {shown}"))?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let lower = name.to_lowercase();
        if lower.ends_with(".md")
            && !lower.starts_with('.')
            && lower != "readme.md"
            && path.is_file()
        {
            ensure!(
                path.to_str().is_some(),
                Usage::bare(format!("{name} is not a UTF-8 name; rename it"))
            );
            names.push(name.into_owned());
        }
        ensure!(
            names.len() <= TICKETS_LIMIT,
            Usage::bare(format!("{shown} has over {TICKETS_LIMIT} tickets; split it"))
        );
    }
    names.sort();
    Ok(names)
}

/// Moves a delivered ticket to `done/`: in a commit where its change is, if it is committed itself.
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

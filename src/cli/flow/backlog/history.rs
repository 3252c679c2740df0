//! What earlier runs made of a ticket, so that none is delivered twice and no paid work is lost.

use std::path::Path;

use anyhow::Result;

use crate::cli::flow::runner::{flow_of, has_lost, worktree};
use crate::config::Settings;
use crate::flow::run_line;
use crate::git::Worktree;
use crate::protocol::{Ending, IssueRef, RunKind, Setup, Status};
use crate::run::journal::{self, Journal};
use crate::run::{RunFolder, Store, remove_worktree};

pub(super) enum Earlier {
    /// It passed, and its commit is still there.
    Delivered(RunFolder, Box<Ending>),
    Live(RunFolder),
    /// It was killed or it paused.
    Unfinished(RunFolder),
}

/// `wanted` is the run that would start. With no answer, it should.
pub(super) fn find(wanted: &Setup, store: &Store, settings: &Settings) -> Result<Option<Earlier>> {
    let address = flow_of(wanted)?.ticket.as_deref().unwrap_or_default();
    let of_this_ticket = |folder: RunFolder| {
        let header = journal::header(&folder.journal()).ok()?;
        let is_near = header.kind == RunKind::Flow && header.repo == wanted.repo;
        let setup = is_near.then(|| journal::setup(&folder.journal()))?.ok()?;
        (flow_of(&setup).ok()?.ticket.as_deref() == Some(address))
            .then_some((header.started, folder))
    };
    let mut runs: Vec<_> = store.all()?.into_iter().filter_map(of_this_ticket).collect();
    runs.sort_by_key(|(started, _)| *started);

    // Only the newest is worth going on with, but any may have delivered it.
    let mut unfinished = None;
    for (started, folder) in runs {
        if journal::is_live(&folder.journal()) {
            return Ok(Some(Earlier::Live(folder)));
        }
        let journal: Journal = journal::read(&folder.journal())?;
        let worktree = worktree(&folder, &journal.setup, settings)?;
        // A file's name can be used again for other work. An issue gains comments and stays the same.
        let is_the_same = IssueRef::parse(address).is_some()
            || journal.setup.task == wanted.task
            || journal.ending().is_some_and(|ending| wrote(&worktree, ending, Path::new(address)));
        if !is_the_same {
            continue;
        }
        unfinished = match journal.ending() {
            Some(ending) if ending.status == Status::Pass => {
                remove_worktree(&worktree, Some(ending))?;
                if worktree.keeps_the_commit_saying(&run_line(&folder.id), started)? {
                    return Ok(Some(Earlier::Delivered(folder, Box::new(ending.clone()))));
                }
                None
            }
            Some(ending) if ending.status == Status::Fail => {
                // Or else each try at a set-up that keeps failing would leave a branch behind.
                if !worktree.may_hold_work() {
                    remove_worktree(&worktree, None)?;
                }
                None
            }
            _ if has_lost(&journal, &worktree) => None,
            _ => Some(Earlier::Unfinished(folder)),
        };
    }
    Ok(unfinished)
}

/// Whether a run's own commit made the file at `path` what it is, as by ticking a ticket's boxes.
pub(super) fn wrote(worktree: &Worktree, ending: &Ending, path: &Path) -> bool {
    let Some(commit) = commit_of(ending).filter(|_| path.is_file()) else { return false };
    // A commit that has been dropped since wrote nothing.
    let holds = |commit: &str| worktree.holds(commit, path).unwrap_or(false);
    holds(commit) && !holds(&format!("{commit}^"))
}

fn commit_of(ending: &Ending) -> Option<&str> {
    ending.flow.as_ref()?.commit.as_deref()
}

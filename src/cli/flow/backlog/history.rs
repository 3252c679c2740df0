//! What earlier runs made of a ticket, so that none is delivered twice and no paid work is lost.

use anyhow::Result;

use crate::cli::flow::runner::{has_lost, worktree};
use crate::config::Settings;
use crate::flow::run_line;
use crate::protocol::{Ending, IssueRef, RunKind, Setup, Status, Work};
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
    let of_this_ticket = |folder: RunFolder| {
        let header = journal::header(&folder.journal()).ok()?;
        let is_near = header.kind == RunKind::Flow && header.repo == wanted.repo;
        let setup = is_near.then(|| journal::setup(&folder.journal()))?.ok()?;
        is_same_ticket(&setup, wanted).then_some((header.started, folder))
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
        unfinished = match journal.ending() {
            Some(ending) if ending.status == Status::Pass => {
                remove_worktree(&worktree, Some(ending))?;
                let made_one = ending.flow.as_ref().is_some_and(|flow| flow.commit.is_some());
                if !made_one || worktree.has_a_commit_saying(&run_line(&folder.id), started)? {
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

/// A file's name can be used again for other work. An issue gains comments and stays the same.
fn is_same_ticket(one: &Setup, other: &Setup) -> bool {
    let address = |setup: &Setup| match &setup.work {
        Work::Flow(flow) => flow.ticket.clone(),
        Work::Step(_) => None,
    };
    let is_issue = address(one).is_some_and(|address| IssueRef::parse(&address).is_some());
    address(one) == address(other) && (is_issue || one.task == other.task)
}

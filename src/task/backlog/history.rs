//! What earlier runs made of a ticket, so that none is delivered twice and no paid work is lost.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use jiff::Timestamp;

use crate::config::Settings;
use crate::flow::run_line;
use crate::git::Worktree;
use crate::protocol::{
    Effect, Ending, Event, FlowSetup, IssueRef, Request, RunKind, Setup, Status,
};
use crate::run::journal::{self, Journal};
use crate::run::{RunFolder, Store};
use crate::task::launch::{flow_of, has_lost, worktree};
use crate::text::first_line;

/// What earlier runs left of one ticket.
#[derive(Default)]
pub(super) struct History {
    /// With none, a new run should start.
    pub(super) earlier: Option<Earlier>,
    /// The newest run, if it failed or paused for any cause but a usage limit.
    pub(super) needs_a_person: Option<(RunFolder, Ending)>,
    /// The newest run under the ticket's name, whatever the ticket then said.
    pub(super) newest: Option<Newest>,
    /// Worktrees that hold nothing of value, each with its run's ending if that passed.
    pub(super) leftovers: Vec<(RunFolder, Worktree, Option<Ending>)>,
}

pub(super) struct Newest {
    pub(super) started: Timestamp,
    pub(super) folder: RunFolder,
    /// Its ending, if it landed a commit and the ticket has been edited since.
    pub(super) landed_before_an_edit: Option<Ending>,
}

/// The run that stands in for a new one.
pub(super) enum Earlier {
    /// It passed, and its commit is still there.
    Delivered(RunFolder, Worktree, Box<Ending>),
    Live(RunFolder),
    /// The person does not want it.
    Discarded(RunFolder),
    /// It was killed or it paused.
    Unfinished(RunFolder, Worktree, Box<Setup>),
}

/// The history of the ticket that the `wanted` run would deliver. This only looks.
pub(super) fn find(wanted: &Setup, store: &Store, settings: &Settings) -> Result<History> {
    let FlowSetup { ticket, start, .. } = flow_of(wanted)?;
    let address = ticket.as_deref().unwrap_or_default();
    let runs = runs_of(&wanted.repo, |other| ticket.as_deref() == other, store, settings)?;

    // Only the newest is worth going on with, but any may have delivered it.
    let mut history = History::default();
    for PastRun { started, folder, setup } in runs {
        if journal::is_live(&folder.journal()) {
            return Ok(History {
                earlier: Some(Earlier::Live(folder)),
                needs_a_person: None,
                ..history
            });
        }
        let journal = journal::read(&folder.journal())?;
        let worktree = worktree(&folder, &setup, settings)?;
        // A file's name can be used again for other work. An issue gains comments and stays the same.
        let is_the_same = IssueRef::parse(address).is_some()
            || *first_task(&setup) == wanted.task
            || journal.ending().is_some_and(|ending| wrote(&worktree, ending, Path::new(address)));
        let landed = journal.ending().filter(|ending| has_landed(ending));
        let landed_before_an_edit = if is_the_same { None } else { landed.cloned() };
        history.newest = Some(Newest { started, folder: folder.clone(), landed_before_an_edit });
        if !is_the_same {
            continue;
        }
        let setback =
            journal.ending().filter(|ending| needs_a_person(ending) && !folder.is_discarded());
        history.needs_a_person = setback.map(|ending| (folder.clone(), ending.clone()));
        history.earlier = match journal.ending() {
            Some(ending) if ending.status == Status::Pass => {
                // It may have been killed as it cleared up.
                history.leftovers.push((folder.clone(), worktree.clone(), Some(ending.clone())));
                let line = identifying_line(&journal);
                if worktree.keeps_the_commit_saying(&line, started, &start.commit)? {
                    let delivered = Earlier::Delivered(folder, worktree, Box::new(ending.clone()));
                    return Ok(History { earlier: Some(delivered), ..history });
                }
                None
            }
            _ if folder.is_discarded() => Some(Earlier::Discarded(folder)),
            // One whose pull request is open goes on, so that no second one is opened.
            Some(ending) if ending.status == Status::Fail && commit_of(ending).is_none() => {
                // Or else each try at a set-up that keeps failing would leave a branch behind.
                if !worktree.may_hold_work() {
                    history.leftovers.push((folder, worktree, None));
                }
                None
            }
            _ if has_lost(&journal, &worktree) => None,
            _ => Some(Earlier::Unfinished(folder, worktree, Box::new(setup))),
        };
    }
    Ok(history)
}

/// A follow-up that lands what the ticket's own run did not still delivers that ticket.
fn first_task(setup: &Setup) -> &String {
    setup.follows.as_ref().and_then(|earlier| earlier.tasks.first()).unwrap_or(&setup.task)
}

fn has_landed(ending: &Ending) -> bool {
    ending.status == Status::Pass && commit_of(ending).is_some()
}

fn needs_a_person(ending: &Ending) -> bool {
    ending.status != Status::Pass && ending.flow.as_ref().is_none_or(|flow| flow.limit.is_none())
}

/// The runs that have landed a ticket of `repo` after the time `since`, by the ticket's address.
pub(super) fn landed_since(
    repo: &Path,
    since: SystemTime,
    store: &Store,
) -> BTreeMap<String, (RunFolder, Ending)> {
    let mut landed = BTreeMap::new();
    for folder in store.all().unwrap_or_default() {
        let path = folder.journal();
        if path.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|time| time >= since)
            && let Ok(header) = journal::header(&path)
            && header.repo == repo
            && let Some(ticket) = header.ticket
            && let Ok(Some(ending)) = journal::ending(&path)
            && has_landed(&ending)
        {
            landed.insert(ticket, (folder, ending));
        }
    }
    landed
}

struct PastRun {
    started: Timestamp,
    folder: RunFolder,
    setup: Setup,
}

/// The workflows that were run in `repo` for the tickets that are `wanted`, oldest first.
fn runs_of(
    repo: &Path,
    wanted: impl Fn(Option<&str>) -> bool,
    store: &Store,
    settings: &Settings,
) -> Result<Vec<PastRun>> {
    let mut runs = Vec::new();
    for folder in store.all()? {
        let Ok(header) = journal::header(&folder.journal()) else { continue };
        // A repository that is gone may have been moved here.
        let may_be_here = header.repo == repo || !header.repo.is_dir();
        if header.kind != RunKind::Flow || !may_be_here {
            continue;
        }
        let Ok(setup) = journal::setup(&folder.journal()) else { continue };
        let setup = folder.moved_here(&setup, settings).unwrap_or(setup);
        let is_wanted = setup.work.flow().is_some_and(|flow| wanted(flow.ticket.as_deref()));
        if setup.repo == repo && is_wanted {
            runs.push(PastRun { started: header.started, folder, setup });
        }
    }
    runs.sort_by_key(|run| run.started);
    Ok(runs)
}

/// The branches of their own on which the tickets at these `addresses` were last delivered.
pub(super) fn branches_of(
    repo: &Path,
    addresses: &[String],
    store: &Store,
    settings: &Settings,
) -> Result<Vec<String>> {
    if addresses.is_empty() {
        return Ok(Vec::new());
    }
    let is_wanted =
        |ticket: Option<&str>| addresses.iter().any(|address| ticket == Some(address.as_str()));
    let mut newest = BTreeMap::new();
    for PastRun { folder, setup, .. } in runs_of(repo, is_wanted, store, settings)? {
        if journal::ending(&folder.journal())?.is_some_and(|ending| commit_of(&ending).is_some()) {
            newest.insert(flow_of(&setup)?.ticket.clone(), worktree(&folder, &setup, settings)?);
        }
    }
    let has_its_branch = |worktree: &Worktree| matches!(worktree.branch_tip(), Ok(Some(_)));
    Ok(newest.into_values().filter(has_its_branch).map(|worktree| worktree.branch).collect())
}

/// The line by which a run's commit is known. A person's own message may lack ours.
fn identifying_line(journal: &Journal) -> String {
    let ours = run_line(&journal.setup.id);
    let last_message = journal.events().rev().find_map(|event| match event {
        Event::Began(_, Request { effect: Effect::Land(request), .. }) => Some(&request.message),
        _ => None,
    });
    match last_message {
        Some(message) if !message.contains(&ours) => first_line(message, usize::MAX),
        _ => ours,
    }
}

/// Whether a run's own commit made the file at `path` what it is, as by ticking a ticket's boxes.
pub(super) fn wrote(worktree: &Worktree, ending: &Ending, path: &Path) -> bool {
    let Some(commit) = commit_of(ending) else { return false };
    // A commit that has been dropped since wrote nothing.
    let holds = |commit: &str| worktree.holds(commit, path).unwrap_or(false);
    path.is_file() && holds(commit) && !holds(&format!("{commit}^"))
}

/// The commit that a workflow made, if it made one.
pub(super) fn commit_of(ending: &Ending) -> Option<&str> {
    ending.flow.as_ref()?.commit.as_deref()
}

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
use crate::task::launch::{flow_of, has_lost_its_worktree, worktree};
use crate::text::first_line;

/// What earlier runs left of one ticket.
#[derive(Default)]
pub(super) struct History {
    /// The run to use in place of a new one, if there is any.
    pub(super) earlier: Option<EarlierTry>,
    /// The newest run, if it failed or paused for any cause but a usage limit.
    pub(super) needs_a_person: Option<(RunFolder, Ending)>,
    /// The newest run under the ticket's name, whatever the ticket then said.
    pub(super) newest: Option<NewestRun>,
    pub(super) leftovers: Vec<Leftover>,
}

/// The worktree of an earlier run, which holds nothing of value.
pub(super) struct Leftover {
    pub(super) folder: RunFolder,
    pub(super) worktree: Worktree,
    /// The run's ending, if that passed.
    pub(super) ending: Option<Ending>,
}

/// The newest run under a ticket's name.
pub(super) struct NewestRun {
    pub(super) started: Timestamp,
    pub(super) folder: RunFolder,
    /// Its ending, if it landed a commit and the ticket has been edited since.
    pub(super) landed_before_an_edit: Option<Ending>,
}

/// The run that stands in for a new one.
pub(super) enum EarlierTry {
    /// It passed, and its commit is still there.
    Delivered(RunFolder, Worktree, Box<Ending>),
    /// Another process is running it.
    Live(RunFolder),
    /// The person does not want it.
    Discarded(RunFolder),
    /// It was killed or it paused.
    Unfinished(RunFolder, Worktree, Box<Setup>),
}

/// Finds the history of the ticket that the `new` run would deliver. It changes nothing.
pub(super) fn find(new: &Setup, store: &Store, settings: &Settings) -> Result<History> {
    let FlowSetup { ticket, start, .. } = flow_of(new)?;
    let address = ticket.as_deref().unwrap_or_default();
    let runs = runs_of(&new.repo, |other| ticket.as_deref() == other, store, settings)?;

    // Only the newest is worth going on with, but any may have delivered it.
    let mut history = History::default();
    for run in runs {
        let PastRun { started, folder, setup } = &run;
        if journal::is_live(&folder.journal()) {
            history.earlier = Some(EarlierTry::Live(run.folder));
            history.needs_a_person = None;
            break;
        }

        let journal = journal::read(&folder.journal())?;
        let ending = journal.ending();
        let worktree = worktree(folder, setup, settings)?;
        // A file's name can be used again for other work. An issue gains comments and stays the same.
        let is_the_same_work = IssueRef::parse(address).is_some()
            || *first_task(setup) == new.task
            || ending.is_some_and(|ending| wrote(&worktree, ending, Path::new(address)));
        let landed_before_an_edit = match ending {
            Some(ending) if !is_the_same_work && has_landed(ending) => Some(ending.clone()),
            _ => None,
        };
        history.newest =
            Some(NewestRun { started: *started, folder: folder.clone(), landed_before_an_edit });
        if !is_the_same_work {
            continue;
        }

        history.add_a_try(run, &journal, worktree, &start.commit)?;
        if matches!(history.earlier, Some(EarlierTry::Delivered(..))) {
            break;
        }
    }
    Ok(history)
}

impl History {
    /// Records a later try at the same work, which is not running. A new run would start at `base`.
    fn add_a_try(
        &mut self,
        run: PastRun,
        journal: &Journal,
        worktree: Worktree,
        base: &str,
    ) -> Result<()> {
        let PastRun { started, folder, setup } = run;
        self.needs_a_person = match journal.ending() {
            Some(ending) if needs_a_person(ending) && !folder.is_discarded() => {
                Some((folder.clone(), ending.clone()))
            }
            _ => None,
        };

        self.earlier = match journal.ending() {
            Some(ending) if ending.status == Status::Pass => {
                // It may have been killed as it cleared up.
                self.leftovers.push(Leftover {
                    folder: folder.clone(),
                    worktree: worktree.clone(),
                    ending: Some(ending.clone()),
                });
                if worktree.tickets().has_unreverted_commit_with(
                    &identifying_line(journal),
                    started,
                    base,
                )? {
                    Some(EarlierTry::Delivered(folder, worktree, Box::new(ending.clone())))
                } else {
                    None
                }
            }
            _ if folder.is_discarded() => Some(EarlierTry::Discarded(folder)),
            // One whose pull request is open goes on, so that no second one is opened.
            Some(ending) if ending.status == Status::Fail && commit_of(ending).is_none() => {
                // Otherwise each try at a set-up that keeps failing would leave a branch behind.
                if !worktree.may_hold_work() {
                    self.leftovers.push(Leftover { folder, worktree, ending: None });
                }
                None
            }
            _ if has_lost_its_worktree(journal, &worktree) => None,
            _ => Some(EarlierTry::Unfinished(folder, worktree, Box::new(setup))),
        };
        Ok(())
    }
}

/// The task that a run or its follow-ups began with. A follow-up that lands what the ticket's own
/// run did not still delivers that ticket.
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
        if let Ok(modified) = path.metadata().and_then(|metadata| metadata.modified())
            && modified >= since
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

/// Lists the workflows that were run in `repo` for a ticket that `matches`, oldest first.
fn runs_of(
    repo: &Path,
    matches: impl Fn(Option<&str>) -> bool,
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
        let is_for_the_ticket =
            setup.work.flow().is_some_and(|flow| matches(flow.ticket.as_deref()));
        if setup.repo == repo && is_for_the_ticket {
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
    let is_listed =
        |ticket: Option<&str>| addresses.iter().any(|address| ticket == Some(address.as_str()));
    let mut newest = BTreeMap::new();
    for PastRun { folder, setup, .. } in runs_of(repo, is_listed, store, settings)? {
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
    let holds = |commit: &str| worktree.tickets().holds(commit, path).unwrap_or(false);
    path.is_file() && holds(commit) && !holds(&format!("{commit}^"))
}

/// The commit that a workflow made, if it made one.
pub(super) fn commit_of(ending: &Ending) -> Option<&str> {
    ending.flow.as_ref()?.commit.as_deref()
}

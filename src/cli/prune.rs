//! `prune`: removing old runs.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::output;
use crate::config::Settings;
use crate::git::Worktree;
use crate::protocol::{Ending, RunKind, Section, Status, Tone};
use crate::run::journal::{self, Journal};
use crate::run::{RunFolder, Store, remove_worktree};
use crate::task;
use crate::text::count;
use crate::text::parse_duration;

/// A run has no journal while it starts. After this long, it died before it could write one.
const STARTING: Duration = Duration::from_secs(60 * 60);

#[derive(Args)]
pub(super) struct PruneArgs {
    /// Remove the runs in which nothing has happened for this long, such as 30d
    #[arg(long, value_name = "AGE", value_parser = parse_duration)]
    older_than: Duration,
    /// Also remove those that may hold work which is nowhere else
    #[arg(long)]
    force: bool,
    /// Say what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(args: &PruneArgs) -> Result<ExitCode> {
    let settings = Settings::load(None)?;
    let store = Store::of(&settings)?;
    let mut folders = store.folders()?;
    folders.retain(|folder| is_idle_for(folder, args.older_than));
    folders.sort_by(|one, other| one.id.cmp(&other.id));
    let (mut removed, mut kept, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for folder in folders {
        let id = folder.short_id().to_owned();
        match Removal::plan(&folder, &settings, args) {
            Err(reason) => kept.push(format!("{id}: {reason:#}")),
            Ok(_) if args.dry_run => removed.push(id),
            Ok(removal) => match removal.carry_out() {
                Ok(()) => removed.push(id),
                Err(error) => failed.push(format!("{id}: {error:#}")),
            },
        }
    }
    let unused = store.shelf().unused(args.older_than).len();
    if !args.dry_run {
        let cleared = [store.free_unneeded(), store.shelf().clear(args.older_than)];
        failed
            .extend(cleared.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")));
    }
    let verb = if args.dry_run { "Would remove" } else { "Removed" };
    let summary = match removed.len() {
        0 => Section::new("", Tone::Plain, [format!("{verb} no run.")]),
        number => Section::new(format!("{verb} {}", count(number, "run")), Tone::Plain, removed),
    };
    let code = if failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    let kept = Section::new("Kept", Tone::Plain, kept);
    let cache = format!("{verb} {} for warm starts.", count(unused, "cache"));
    let cache = Section::new("", Tone::Plain, (unused > 0).then_some(cache));
    output::sections(&[
        summary,
        cache,
        kept,
        Section::new("Could not be removed", Tone::Bad, failed),
    ])?;
    Ok(code)
}

fn is_idle_for(folder: &RunFolder, age: Duration) -> bool {
    let (metadata, age) = match folder.journal().metadata() {
        Ok(metadata) => (Ok(metadata), age),
        Err(_) => (folder.path.metadata(), age.max(STARTING)),
    };
    let written = metadata.and_then(|metadata| metadata.modified());
    written.is_ok_and(|time| time.elapsed().is_ok_and(|idle| idle >= age))
}

/// A run that may be removed, with its worktree if it has one.
struct Removal<'a> {
    folder: &'a RunFolder,
    workflow: Option<(Worktree, Option<Ending>)>,
}

impl<'a> Removal<'a> {
    /// An error is the reason to keep the run.
    fn plan(folder: &'a RunFolder, settings: &Settings, args: &PruneArgs) -> Result<Self> {
        let path = folder.journal();
        ensure!(!journal::is_live(&path), "it is still running");
        let workflow = match workflow_of(folder, settings) {
            Err(_) if args.force || !path.exists() => None,
            read => read.context("it may hold the only copy of some work (--force removes it)")?,
        };
        if let Some((worktree, ending)) = &workflow {
            ensure!(
                args.force || has_passed(ending.as_ref()) || !worktree.may_hold_work(),
                "its work has not landed (--force removes it)"
            );
        }
        Ok(Self { folder, workflow })
    }

    fn carry_out(&self) -> Result<()> {
        self.folder.remove()?;
        match self.workflow.as_ref().filter(|(worktree, _)| worktree.has_a_repository()) {
            Some((worktree, ending)) => remove_worktree(worktree, ending.as_ref()),
            None => Ok(()),
        }
    }
}

/// The step loop has nothing here, since its edits are in the user's own tree.
fn workflow_of(
    folder: &RunFolder,
    settings: &Settings,
) -> Result<Option<(Worktree, Option<Ending>)>> {
    if journal::header(&folder.journal())?.kind == RunKind::Step {
        return Ok(None);
    }
    let journal: Journal = journal::read(&folder.journal())?;
    Ok(Some((task::worktree(folder, &journal.setup, settings)?, journal.ending().cloned())))
}

fn has_passed(ending: Option<&Ending>) -> bool {
    ending.is_some_and(|ending| ending.status == Status::Pass)
}

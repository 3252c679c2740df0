//! `prune`: removing old runs, caches and diagnostic logs.

use std::fs::Metadata;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::output;
use crate::config::Settings;
use crate::diagnostics;
use crate::git::Worktree;
use crate::protocol::{Ending, Section, Status, Tone};
use crate::run::journal;
use crate::run::{RunFolder, Store, remove_worktree, require_all_landed};
use crate::task::SavedRun;
use crate::text::{count, parse_duration};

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

/// The `prune` command.
pub(super) fn run(args: &PruneArgs) -> Result<ExitCode> {
    let settings = Settings::load(None)?;
    let store = Store::of(&settings)?;
    let mut pruned = Pruned::default();
    pruned.remove_runs(&store, &settings, args)?;
    pruned.remove_caches(&store, args);
    pruned.remove_logs(&store, args);
    output::sections(&pruned.report(args.dry_run))?;
    Ok(if pruned.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// What was removed, or would be in a dry run.
#[derive(Default)]
struct Pruned {
    runs: Vec<String>,
    caches: usize,
    logs: usize,
    /// The old runs that stay, each with the reason.
    kept: Vec<String>,
    failures: Vec<String>,
}

impl Pruned {
    fn remove_runs(&mut self, store: &Store, settings: &Settings, args: &PruneArgs) -> Result<()> {
        let mut folders = store.folders()?;
        folders.retain(|folder| is_idle_for(folder, args.older_than));
        folders.sort_by(|one, other| one.id.cmp(&other.id));
        for folder in folders {
            let id = folder.short_id().to_owned();
            match Removal::plan(&folder, settings, args) {
                Err(reason) => self.kept.push(format!("{id}: {reason:#}")),
                Ok(_) if args.dry_run => self.runs.push(id),
                Ok(removal) => match removal.carry_out() {
                    Ok(()) => self.runs.push(id),
                    Err(error) => self.failures.push(format!("{id}: {error:#}")),
                },
            }
        }
        Ok(())
    }

    fn remove_caches(&mut self, store: &Store, args: &PruneArgs) {
        let mut beside = store.all_beside().unwrap_or_default();
        beside.retain(|folder| is_idle_for(folder, args.older_than));
        self.caches = store.warm_cache().unused(args.older_than).len()
            + store.pool().unused(args.older_than).len()
            + beside.len();
        if args.dry_run {
            return;
        }
        for cleared in [
            remove_all(&beside),
            store.free_unneeded(),
            store.warm_cache().clear(args.older_than),
            store.pool().clear(args.older_than),
        ] {
            if let Err(error) = cleared {
                self.failures.push(format!("{error:#}"));
            }
        }
    }

    fn remove_logs(&mut self, store: &Store, args: &PruneArgs) {
        for path in diagnostics::unused_logs(&store.diagnostic_logs(), args.older_than) {
            let removed = if args.dry_run { Ok(()) } else { std::fs::remove_file(&path) };
            match removed {
                Ok(()) => self.logs += 1,
                Err(error) => self.failures.push(format!("{}: {error}", path.display())),
            }
        }
    }

    fn report(&self, is_dry_run: bool) -> Vec<Section> {
        let verb = if is_dry_run { "Would remove" } else { "Removed" };
        let runs = match self.runs.len() {
            0 => Section::new("", Tone::Plain, [format!("{verb} no run.")]),
            total => {
                Section::new(format!("{verb} {}", count(total, "run")), Tone::Plain, &self.runs)
            }
        };
        let mut others = Vec::new();
        if self.caches > 0 {
            others.push(format!("{verb} {} for warm starts.", count(self.caches, "cache")));
        }
        if self.logs > 0 {
            others.push(format!("{verb} {}.", count(self.logs, "diagnostic log")));
        }
        vec![
            runs,
            Section::new("", Tone::Plain, others),
            Section::new("Kept", Tone::Plain, &self.kept),
            Section::new("Could not be removed", Tone::Bad, &self.failures),
        ]
    }
}

fn remove_all(folders: &[RunFolder]) -> Result<()> {
    for folder in folders {
        folder.remove()?;
    }
    Ok(())
}

fn is_idle_for(folder: &RunFolder, age: Duration) -> bool {
    let has_rested = |metadata: Metadata, age: Duration| {
        metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|idle| idle >= age))
    };
    match folder.journal().metadata() {
        Ok(journal) => has_rested(journal, age),
        Err(_) => folder.path.metadata().is_ok_and(|folder| has_rested(folder, age.max(STARTING))),
    }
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
        let saved = match SavedRun::in_folder(folder.clone(), settings.clone()) {
            Err(_) if args.force || !path.exists() => return Ok(Self { folder, workflow: None }),
            read => read.context("it may hold the only copy of some work (--force removes it)")?,
        };
        let ending = saved.journal.ending();
        if !args.force {
            ensure!(
                !saved.keeps_a_change(),
                "its last change has not reached your files (--force removes it)"
            );
            if let Some(worktree) = saved.worktree() {
                ensure!(
                    !holds_work(folder, &worktree, ending),
                    "its work has not landed (--force removes it)"
                );
            }
        }
        let workflow = saved.worktree().map(|worktree| (worktree, ending.cloned()));
        Ok(Self { folder, workflow })
    }

    fn carry_out(&self) -> Result<()> {
        self.folder.remove()?;
        if let Some((worktree, ending)) = &self.workflow
            && worktree.has_a_repository()
        {
            remove_worktree(worktree, ending.as_ref())?;
        }
        Ok(())
    }
}

/// Whether `worktree` may hold work that is nowhere else.
fn holds_work(folder: &RunFolder, worktree: &Worktree, ending: Option<&Ending>) -> bool {
    if ending.is_some_and(|ending| ending.status == Status::Pass) {
        require_all_landed(folder, worktree, ending).is_err()
    } else {
        worktree.may_hold_work()
    }
}

//! The effects that run the project's own commands: installs and checks.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;

use super::Executor;
use super::executor::{Past, Workdir};
use super::gaps::Comparison;
use crate::git::Worktree;
use crate::job::Job;
use crate::process::run_command;
use crate::proof::{Site, Where, run_check};
use crate::protocol::{Check, Command, CommandReport, Exit, SetupFault, Snapshot};
use crate::view::format::some_of;
use crate::worktree::{Borrowing, Warm};

impl Executor {
    pub(super) fn install(
        &self,
        command: &Command,
        past: &Past,
        log: &Path,
        job: &Job,
    ) -> Result<CommandReport> {
        let Workdir { root, environment, .. } = self.workdir()?;
        let run = || run_command(command, root, environment, log, job);
        let Some(worktree) = self.worktree.as_ref().filter(|_| past.is_opening) else {
            return Ok(run());
        };
        let mut report = self.warm(worktree).install(command, root, run);
        worktree.refresh_the_index();
        worktree.accept_neighbours();
        report.setup_fault = self.gap_behind(worktree, command, &report, job);
        Ok(report)
    }

    pub(super) fn check(
        &self,
        check: &Check,
        past: &Past,
        log: &Path,
        job: &Job,
    ) -> Result<CommandReport> {
        let Workdir { root, environment, snapshots } = self.workdir()?;
        if let Some(fault) = self.edited_neighbours() {
            let exit = Exit::NotStarted("a neighbour was edited".into());
            return Ok(CommandReport { setup_fault: Some(fault), ..CommandReport::of(exit, "") });
        }
        let site = Site { root, environment, log };
        let Some(snapshot) = &past.snapshot else {
            let mut report = run_check(check, &site, job).report;
            self.after_a_check(check, past, &mut report, job);
            return Ok(report);
        };
        snapshots.drop_stale_bytecode(snapshot)?;
        let run = || run_check(check, &site, job);
        let on_a_copy = |paths| self.rebuilt_on_a_copy(check, snapshot, paths, job);
        let (mut checked, changed_meanwhile) =
            snapshots.watch(snapshot, &check.command, run, on_a_copy)?;
        self.after_a_check(check, past, &mut checked.report, job);
        checked.report.changed_meanwhile = changed_meanwhile;
        self.folder.memory().remember(&snapshot.tree, check, Where::Live, &checked);
        Ok(checked.report)
    }

    /// Brings a workflow's worktree up to date with what `check` did there. While no agent has been
    /// in it, a failure may also get a set-up fault: something that only the checkout has.
    fn after_a_check(&self, check: &Check, past: &Past, report: &mut CommandReport, job: &Job) {
        let Some(worktree) = &self.worktree else { return };
        worktree.accept_neighbours();
        if !past.is_opening {
            return;
        }
        if report.exit.code().is_some() {
            let _only_a_short_cut =
                worktree.ignored().and_then(|paths| self.warm(worktree).keep_builds(paths));
        }
        if let Some(gap) = self.gap_behind(worktree, &check.command, report, job) {
            report.setup_fault = Some(gap);
        }
    }

    /// Those of `paths` that the check itself writes.
    fn rebuilt_on_a_copy(
        &self,
        check: &Check,
        tree: &Snapshot,
        paths: Vec<String>,
        job: &Job,
    ) -> Result<Vec<String>> {
        let log = self.folder.scratch()?;
        self.on_a_copy(tree, Borrowing::ALL, |root, environment| {
            let stamp = |path: &String| {
                root.join(path)
                    .symlink_metadata()
                    .ok()
                    .map(|it| (it.ino(), it.ctime(), it.ctime_nsec()))
            };
            let before: Vec<_> = paths.iter().map(stamp).collect();
            run_command(&check.command, root, environment, &log.path().join("log"), &job.unheard());
            let rebuilt = paths.iter().zip(before).filter(|(path, before)| stamp(path) != *before);
            rebuilt.map(|(path, _)| path.clone()).collect()
        })
    }

    pub(super) fn warm<'a>(&'a self, worktree: &'a Worktree) -> Warm<'a> {
        Warm {
            shelf: &self.shelf,
            origin: &worktree.checkout,
            home: &worktree.home,
            top: &worktree.top,
        }
    }

    /// A comparison that cannot be made shows no gap.
    fn gap_behind(
        &self,
        worktree: &Worktree,
        command: &Command,
        seen: &CommandReport,
        job: &Job,
    ) -> Option<SetupFault> {
        // What it prints with the user's ignored files may hold their secrets.
        let run = |root: &Path, environment: &_, log: &Path| {
            run_command(command, root, environment, log, &job.unheard())
        };
        let comparison = Comparison {
            worktree,
            folder: &self.folder,
            config: &self.setup.config,
            environment: &self.environment,
            run: &run,
        };
        let message = comparison.explain(&command.to_string(), seen).ok()??;
        Some(SetupFault { message, install_may_help: false })
    }

    fn edited_neighbours(&self) -> Option<SetupFault> {
        let edited = self.worktree.as_ref()?.edited_neighbours(&self.setup.config.neighbours);
        let edited: Vec<_> = edited.iter().map(|path| path.display().to_string()).collect();
        let message = format!(
            "a copy of one of the `neighbours` was edited ({}), and that cannot land. Take the edit \
             back, or make it in your own files too, and resume.",
            some_of(&edited, edited.len())
        );
        (!edited.is_empty()).then_some(SetupFault { message, install_may_help: false })
    }
}

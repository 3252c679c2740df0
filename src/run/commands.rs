//! The effects that run the project's own commands: installs and checks.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;

use super::Executor;
use super::executor::{Past, Workdir};
use super::gaps::Comparison;
use crate::git::Worktree;
use crate::job::Job;
use crate::process::{Environment, run_command, run_install};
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
        let environment = &self.confined(environment, past);
        let run = || run_install(command, root, environment, log, job);
        let Some(worktree) = self.worktree.as_ref().filter(|_| past.is_opening) else {
            return Ok(run());
        };
        let mut report = self.warm(worktree).install(command, root, run);
        worktree.refresh_the_index();
        worktree.accept_neighbours();
        if report.refusal().is_none() {
            let run = |root: &Path, environment: &_, log: &Path| {
                run_install(command, root, &self.confined(environment, past), log, &job.unheard())
            };
            report.setup_fault = self.gap_behind(worktree, command, &report, &run);
        }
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
        let site = Site { root, environment: &self.confined(environment, past), log };
        let Some(snapshot) = &past.snapshot else {
            let mut report = run_check(check, &site, job).report;
            self.after_a_check(check, past, &mut report, job);
            return Ok(report);
        };
        snapshots.drop_stale_bytecode(snapshot)?;
        let run = || run_check(check, &site, job);
        let on_a_copy = |paths| self.rebuilt_on_a_copy(check, snapshot, paths, past, job);
        let (mut checked, changed_meanwhile) =
            snapshots.watch(snapshot, &check.command, run, on_a_copy)?;
        if checked.report.was_denied && self.base_is_denied_too(check, past, job)? {
            checked.report.setup_fault.get_or_insert_with(|| SetupFault::refusal(Vec::new()));
        }
        self.after_a_check(check, past, &mut checked.report, job);
        checked.report.changed_meanwhile = changed_meanwhile;
        self.folder.memory().remember(&snapshot.tree, check, Where::Live, &checked);
        Ok(checked.report)
    }

    /// Runs `check` on a copy of the earlier tree `on`.
    pub(super) fn baseline(
        &self,
        check: &Check,
        on: &Snapshot,
        past: &Past,
        log: &Path,
        job: &Job,
    ) -> Result<CommandReport> {
        self.on_a_copy(on, Borrowing::ALL, |root, environment| {
            let site = Site { root, environment: &self.confined(environment, past), log };
            run_check(check, &site, job).report
        })
    }

    /// Whether the unchanged code is denied a permission too, so that the change is not the cause.
    fn base_is_denied_too(&self, check: &Check, past: &Past, job: &Job) -> Result<bool> {
        let Some(change) = past.span.as_ref().filter(|span| span.moved()) else { return Ok(true) };
        let folder = self.folder.scratch()?;
        let log = folder.path().join("log");
        Ok(self.baseline(check, &change.from, past, &log, &job.unheard())?.was_denied)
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
        // What it prints with the user's ignored files may hold their secrets.
        let run = |root: &Path, environment: &_, log: &Path| {
            run_command(
                &check.command,
                root,
                &self.confined(environment, past),
                log,
                &job.unheard(),
            )
        };
        if report.refusal().is_none()
            && let Some(gap) = self.gap_behind(worktree, &check.command, report, &run)
        {
            report.setup_fault = Some(gap);
        }
    }

    /// Those of `paths` that the check itself writes.
    fn rebuilt_on_a_copy(
        &self,
        check: &Check,
        tree: &Snapshot,
        paths: Vec<String>,
        past: &Past,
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
            let environment = &self.confined(environment, past);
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
        run: &dyn Fn(&Path, &Environment, &Path) -> CommandReport,
    ) -> Option<SetupFault> {
        let comparison = Comparison {
            worktree,
            folder: &self.folder,
            config: &self.setup.config,
            environment: &self.environment,
            run,
        };
        let message = comparison.explain(&command.to_string(), seen).ok()??;
        Some(SetupFault::new(message))
    }

    fn edited_neighbours(&self) -> Option<SetupFault> {
        let edited = self.worktree.as_ref()?.edited_neighbours(&self.setup.config.neighbours);
        let edited: Vec<_> = edited.iter().map(|path| path.display().to_string()).collect();
        let message = format!(
            "a copy of one of the `neighbours` was edited ({}), and that cannot land. Take the edit \
             back, or make it in your own files too, and resume.",
            some_of(&edited, edited.len())
        );
        (!edited.is_empty()).then_some(SetupFault::new(message))
    }
}

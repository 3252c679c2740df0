//! The effects that run the project's own commands: installs and checks.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::Executor;
use super::executor::Past;
use super::workdir::Workdir;
use crate::checks::runners::answers_when_asked;
use crate::git::{Output, Worktree};
use crate::job::Job;
use crate::process::{run_command, run_install};
use crate::proof::{Checked, Inputs, Site, Where, find_old_failures, run_check, run_with_a_report};
use crate::protocol::{
    Cause, Check, Command, CommandReport, Exit, Grant, ProofRequest, SetupFault, Snapshot, Span,
};
use crate::view::format::some_of;
use crate::worktree::{Installed, Warm};

const AS_LOCKED: &str =
    "Your checkout's dependencies are as the lockfile says, so they were copied.";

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
        if self.setup.config.setup.is_empty()
            && Installed::for_the_install(command, root) == Installed::AsLocked
        {
            return Ok(CommandReport::of(Exit::Code(0), AS_LOCKED));
        }
        let mut report = self.warm(worktree).install(command, root, run);
        worktree.refresh_the_index();
        worktree.accept_neighbours();
        if report.refusal().is_none() {
            report.setup_fault = self.suspected_fault(command, &report, past)?;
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
        let snapshot = past.snapshot.as_ref().context("there is no tree to check")?;
        snapshots.drop_stale_bytecode(snapshot)?;
        let run = || self.run_required(check, &site, past, job);
        let on_a_copy = |paths| self.rebuilt_on_a_copy(check, snapshot, paths, past, job);
        let (mut checked, changed_meanwhile) =
            snapshots.watch(snapshot, &check.command, run, on_a_copy)?;
        self.explain(check, &mut checked.report, past, job)?;
        self.after_a_check(snapshot, past, &checked.report)?;
        checked.report.changed_meanwhile = changed_meanwhile;
        let is_excusable = past.concessions.known_failures;
        let has_a_change = past.span.as_ref().is_some_and(Span::moved);
        if checked.report.verdict() == Some(false)
            && past.compared.iter().any(|other| other.command == check.command)
            && (has_a_change || is_excusable)
        {
            let request = ProofRequest { checks: past.compared.clone(), install: Vec::new() };
            let find = |inputs: &Inputs<'_>| find_old_failures(inputs, check, &mut checked);
            let _then_none_is_known_to_be_old =
                self.with_proof_inputs(&request, past, &job.unheard(), find);
        }
        self.folder.memory().remember(&snapshot.tree, check, Where::Live, &checked);
        Ok(checked.report)
    }

    /// Runs `check` with a report where the run will need one, so that this run is all that the new tests
    /// get on the new code. A failure that names no test may be the report's doing, and is tried without.
    fn run_required(&self, check: &Check, site: &Site<'_>, past: &Past, job: &Job) -> Checked {
        let wants_a_report = !past.compared.is_empty() && answers_when_asked(check);
        if wants_a_report
            && let Ok(scratch) = self.folder.scratch()
            && let Ok(run) =
                run_with_a_report(check, None, &scratch.path().join("reports"), site, job)
        {
            let is_unexplained = matches!(run.report.exit, Exit::Code(1..))
                && run.report.setup_fault.is_none()
                && run.report.failures.is_empty();
            if !is_unexplained {
                return run;
            }
        }
        run_check(check, site, job)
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
        self.on_a_copy(on, past, job, |root, environment| {
            let site = Site { root, environment: &self.confined(environment, past), log };
            run_check(check, &site, job).report
        })
    }

    /// Gives a failure the set-up fault that explains it, if the unchanged code fails in the same way.
    fn explain(
        &self,
        check: &Check,
        report: &mut CommandReport,
        past: &Past,
        job: &Job,
    ) -> Result<()> {
        let (checkout, _) = self.checkout_and_prefix()?;
        // To allow a write to the checkout would undo what the worktree is for.
        let leads_back = |grant: &Grant| Path::new(grant.subject()).starts_with(checkout);
        let is_explained = match report.setup_fault.as_ref() {
            Some(SetupFault { refused: Some(grants), .. }) => !grants.iter().any(leads_back),
            fault => fault.is_some_and(|fault| fault.install_may_help),
        };
        let suspected =
            if is_explained { None } else { self.suspected_fault(&check.command, report, past)? };
        if suspected.is_none() && !report.was_denied {
            return Ok(());
        }
        let base = match past.span.as_ref().filter(|span| span.moved()) {
            Some(change) => {
                let folder = self.folder.scratch()?;
                self.baseline(
                    check,
                    &change.from,
                    past,
                    &folder.path().join("log"),
                    &job.unheard(),
                )?
            }
            None => report.clone(),
        };
        let failing = |report: &CommandReport| {
            report.failures.iter().map(|failure| failure.test.clone()).collect::<Vec<_>>()
        };
        if suspected.is_some()
            && base.exit.code() == report.exit.code()
            && failing(&base) == failing(report)
        {
            report.setup_fault = suspected;
        } else if report.was_denied && base.was_denied {
            report.setup_fault.get_or_insert_with(|| SetupFault::refusal(Vec::new()));
        }
        Ok(())
    }

    /// Takes back what a check did to protected files, and keeps what is worth keeping.
    fn after_a_check(&self, before: &Snapshot, past: &Past, report: &CommandReport) -> Result<()> {
        let protect = &self.setup.config.protect;
        if self.is_in_a_worktree() && !protect.is_empty() && !past.is_opening {
            let snapshots = &self.workdir()?.snapshots;
            let to = snapshots
                .take_with(Some(before), Cause::Check, self.output_of_checks(past))?
                .snapshot;
            snapshots.undo(&[Span { from: before.clone(), to }], protect)?;
        }
        // The person may mend a set-up fault in their checkout.
        self.freshness().has_everything &= report.setup_fault.is_none();
        let Some(worktree) = &self.worktree else { return Ok(()) };
        worktree.accept_neighbours();
        if past.is_opening && report.exit.code().is_some() {
            let _only_a_short_cut =
                worktree.ignored().and_then(|paths| self.warm(worktree).keep_builds(paths));
        }
        Ok(())
    }

    /// What becomes of the files that a check adds.
    pub(super) fn output_of_checks(&self, past: &Past) -> Output {
        if self.is_in_a_worktree() && past.has_an_attempt {
            Output::MayJoin
        } else {
            Output::LeftAside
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
        self.on_a_copy(tree, past, job, |root, environment| {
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

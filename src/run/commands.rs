//! The effects that run the project's own commands: installs and checks.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::Executor;
use super::past::Past;
use super::workdir::Workdir;
use crate::checks::runners::answers_when_asked;
use crate::git::{Output, Worktree};
use crate::job::Job;
use crate::process::{run_command, run_install};
use crate::proof::{Checked, Site, Where, find_old_failures, run_check, run_with_a_report};
use crate::protocol::{
    Cause, Check, Command, CommandReport, Exit, ProofRequest, SetupFault, Snapshot, Span,
};
use crate::view::format::some_of;
use crate::worktree::{Installed, Warm};

const AS_LOCKED: &str =
    "Your checkout's dependencies are as the lockfile says, so they were copied.";

impl Executor {
    /// Runs an install in the sandbox. While a workflow gets ready, dependencies that are installed
    /// already are used where possible.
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
        let worktree = match &self.worktree {
            Some(worktree) if past.is_opening => worktree,
            _ => return Ok(run()),
        };

        if self.setup.config.setup.is_empty()
            && Installed::for_the_install(command, root) == Installed::AsLocked
        {
            return Ok(CommandReport::of(Exit::Code(0), AS_LOCKED));
        }

        let mut report = self.warm(worktree).install(command, root, run);
        worktree.refresh_the_index();
        worktree.neighbours().accept();
        if report.refusal().is_none() {
            report.setup_fault = self.suspected_fault(command, &report, past)?;
        }
        Ok(report)
    }

    /// Runs a check on the current tree, and works out what a failure is down to.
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
        snapshots.bytecode().drop_stale(snapshot)?;

        let run = || self.run_required(check, &site, past, job);
        let on_a_copy = |paths| self.rebuilt_on_a_copy(check, snapshot, paths, past, job);
        let (mut checked, changed_meanwhile) =
            snapshots.watcher().watch(snapshot, &check.command, run, on_a_copy)?;

        self.add_setup_fault(check, &mut checked.report, past, job)?;
        self.after_a_check(snapshot, past, &checked.report)?;
        checked.report.changed_meanwhile = changed_meanwhile;
        self.mark_old_failures(check, &mut checked, past, job);
        self.folder.memory().remember(&snapshot.tree, check, Where::Live, &checked);
        Ok(checked.report)
    }

    /// Notes in a failed check's report which of its tests fail without the change too.
    fn mark_old_failures(&self, check: &Check, checked: &mut Checked, past: &Past, job: &Job) {
        let has_failed = checked.report.verdict() == Some(false);
        let is_compared = past.compared.iter().any(|other| other.command == check.command);
        let has_a_change = past.span.as_ref().is_some_and(Span::moved);
        if has_failed && is_compared && (has_a_change || past.concessions.known_failures) {
            let request = ProofRequest { checks: past.compared.clone(), install: Vec::new() };
            // If this fails, no failure is known to be old.
            let _ = self.with_proof_inputs(&request, past, &job.without_output(), |inputs| {
                find_old_failures(inputs, check, checked)
            });
        }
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
    fn add_setup_fault(
        &self,
        check: &Check,
        report: &mut CommandReport,
        past: &Past,
        job: &Job,
    ) -> Result<()> {
        let mut suspected_fault = None;
        if !self.is_explained(report)? {
            suspected_fault = self.suspected_fault(&check.command, report, past)?;
        }
        if suspected_fault.is_none() && !report.was_denied {
            return Ok(());
        }

        let base = match past.span.as_ref().filter(|span| span.moved()) {
            Some(change) => {
                let folder = self.folder.scratch()?;
                let log = folder.path().join("log");
                self.baseline(check, &change.from, past, &log, &job.without_output())?
            }
            None => report.clone(),
        };
        if suspected_fault.is_some() && fail_alike(&base, report) {
            report.setup_fault = suspected_fault;
        } else if report.was_denied && base.was_denied {
            report.setup_fault.get_or_insert_with(|| SetupFault::refusal(Vec::new()));
        }
        Ok(())
    }

    /// Whether `report` has a set-up fault that an `allow` or an install can mend.
    fn is_explained(&self, report: &CommandReport) -> Result<bool> {
        let (checkout, _) = self.checkout_and_prefix()?;
        let Some(fault) = &report.setup_fault else { return Ok(false) };
        let Some(grants) = &fault.refused else { return Ok(fault.install_may_help) };
        // To allow a write to the checkout would undo what the worktree is for.
        Ok(!grants.iter().any(|grant| Path::new(grant.subject()).starts_with(checkout)))
    }

    /// Takes back what a check did to protected files, and keeps what is worth keeping.
    fn after_a_check(&self, before: &Snapshot, past: &Past, report: &CommandReport) -> Result<()> {
        let protect = &self.setup.config.protect;
        if self.is_in_a_worktree() && !protect.is_empty() && !past.is_opening {
            let snapshots = &self.workdir()?.snapshots;
            let to = snapshots
                .take_with(Some(before), Cause::Check, self.output_of_checks(past))?
                .snapshot;
            snapshots.undoer().undo(&[Span { from: before.clone(), to }], protect)?;
        }

        // The person may mend a set-up fault in their checkout.
        self.freshness().has_everything &= report.setup_fault.is_none();

        let Some(worktree) = &self.worktree else { return Ok(()) };
        worktree.neighbours().accept();
        if past.is_opening && report.exit.code().is_some() {
            // Kept builds only speed up a later run, so a failure does not matter.
            let _ = worktree
                .ignored_files()
                .list()
                .and_then(|paths| self.warm(worktree).keep_builds(paths));
        }
        Ok(())
    }

    /// Says what becomes of the files that a check adds.
    pub(super) fn output_of_checks(&self, past: &Past) -> Output {
        if self.is_in_a_worktree() && past.has_an_attempt {
            Output::MayJoin
        } else {
            Output::LeftAside
        }
    }

    /// Runs `check` on a copy of `tree`, and returns those of `paths` that it writes there.
    fn rebuilt_on_a_copy(
        &self,
        check: &Check,
        tree: &Snapshot,
        paths: Vec<String>,
        past: &Past,
        job: &Job,
    ) -> Result<Vec<String>> {
        let log_folder = self.folder.scratch()?;
        let log = log_folder.path().join("log");
        self.on_a_copy(tree, past, job, |root, environment| {
            let stamps: Vec<_> = paths.iter().map(|path| change_stamp(&root.join(path))).collect();
            let environment = &self.confined(environment, past);
            run_command(&check.command, root, environment, &log, &job.without_output());

            let mut rebuilt = Vec::new();
            for (path, stamp) in paths.into_iter().zip(stamps) {
                if change_stamp(&root.join(&path)) != stamp {
                    rebuilt.push(path);
                }
            }
            rebuilt
        })
    }

    /// Returns the cache of dependencies and builds that gives `worktree` a warm start.
    fn warm<'a>(&'a self, worktree: &'a Worktree) -> Warm<'a> {
        Warm {
            warm_cache: &self.warm_cache,
            origin: &worktree.checkout,
            home: &worktree.home,
            top: &worktree.top,
        }
    }

    fn edited_neighbours(&self) -> Option<SetupFault> {
        let paths = self.worktree.as_ref()?.neighbours().edited(&self.setup.config.neighbours);
        if paths.is_empty() {
            return None;
        }
        let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        Some(SetupFault::new(format!(
            "a copy of one of the `neighbours` was edited ({}), and that cannot land. Take the edit \
             back, or make it in your own files too, and resume.",
            some_of(&paths, paths.len())
        )))
    }
}

/// Whether two runs of a check ended with the same exit code and the same failing tests.
fn fail_alike(one: &CommandReport, other: &CommandReport) -> bool {
    let tests = one.failures.iter().map(|failure| &failure.test);
    let other_tests = other.failures.iter().map(|failure| &failure.test);
    one.exit.code() == other.exit.code() && tests.eq(other_tests)
}

/// Returns a value that changes whenever the file at `path` is written or replaced.
fn change_stamp(path: &Path) -> Option<(u64, i64, i64)> {
    let metadata = path.symlink_metadata().ok()?;
    Some((metadata.ino(), metadata.ctime(), metadata.ctime_nsec()))
}

//! The required checks on a copy, for a change that no run has checked.
//!
//! The copy has the checkout's ignored files, and its dependencies if those are as locked. A check
//! that fails and then passes on another copy runs once more on the first kind. If it fails again,
//! the copy was the cause. If it does not, its failure is remembered, and the verdict names it as
//! flaky.

use anyhow::{Result, bail};

use super::check::Checked;
use super::copies::Copies;
use super::inputs::Inputs;
use super::memory::Where;
use super::old_failures;
use crate::checks::runners::is_a_test;
use crate::job::Live;
use crate::proof::judging::Flaky;
use crate::protocol::Combination::{NewCodeNewTests, OldCodeOldTests};
use crate::protocol::{Check, CheckOutcome, CommandReport, Evidence, SetupFault};
use crate::worktree::{Installed, Without, holds_dependencies, is_patched};

/// What running the required checks showed.
#[derive(Default)]
pub(crate) struct Required {
    /// The last report of each check, in order.
    pub(crate) reports: Vec<CommandReport>,
    /// The verdict, if a check fails.
    pub(crate) failed: Option<Evidence>,
    /// Why the copy had to borrow its dependencies, if its own install failed.
    pub(crate) failed_install: Option<String>,
}

/// One run of every required check, in order, and what the copy lacked for it.
struct Round<'a> {
    without: Without,
    runs: Vec<(&'a Check, Checked)>,
}

impl Round<'_> {
    fn install_may_help(&self) -> bool {
        let mut faults = self.runs.iter().filter_map(|(_, run)| run.report.setup_fault.as_ref());
        faults.any(|fault| fault.install_may_help)
    }
}

/// Runs the required checks, and remembers their results for the rest of the proof.
pub(crate) fn run_required(copies: &mut Copies<'_>) -> Result<Required> {
    let inputs = copies.inputs;
    let mut required = Required::default();
    let can_install = !inputs.request.install.is_empty();
    let installs_first = can_install && !has_sound_dependencies(copies);
    if installs_first {
        required.failed_install = install(copies);
    }
    let mut round = run_all(copies)?;

    if can_install && !installs_first && round.install_may_help() {
        required.failed_install = install(copies);
        let earlier = std::mem::replace(&mut round, run_all(copies)?);
        let mut cured = cured_since(&earlier, &round);
        // A set-up fault that an install cures needs no other explanation.
        cured.retain(|(_, failure)| failure.report.setup_fault.is_none());
        remember_unless_it_repeats(copies, &cured, &earlier.without)?;
        copies.use_copies_without(&round.without);
    }

    remember_round(copies, &mut round)?;
    required.failed = failed_verdict(copies, &round);
    required.reports = round.runs.into_iter().map(|(_, run)| run.report).collect();
    Ok(required)
}

/// Keeps the results of `round` for the rest of the proof, and for later ones.
fn remember_round(copies: &mut Copies<'_>, round: &mut Round<'_>) -> Result<()> {
    let inputs = copies.inputs;
    for (check, run) in &mut round.runs {
        // If the base is denied too, the sandbox is at fault and not the change.
        if run.report.was_denied && copies.run(check, OldCodeOldTests)?.report.was_denied {
            run.report.setup_fault.get_or_insert_with(|| SetupFault::refusal(Vec::new()));
        }
        inputs.memory.remember(inputs.new_tree(), check, Where::Copy, run);
        if let Ok(results) = &run.results {
            copies.archive_for_later(check, NewCodeNewTests, results);
        }
    }
    Ok(())
}

/// Whether the live tree has dependencies, and nothing says that they differ from a fresh install.
fn has_sound_dependencies(copies: &Copies<'_>) -> bool {
    let snapshots = copies.inputs.copier.snapshots;
    let top = snapshots.top();
    let root = top.join(snapshots.prefix());
    let folders: Vec<_> =
        copies.ignored.iter().filter(|path| holds_dependencies(&top.join(path))).collect();
    if folders.is_empty() || folders.iter().any(|folder| is_patched(top, folder)) {
        return false;
    }
    let installs = &copies.inputs.request.install;
    installs
        .iter()
        .all(|install| Installed::for_the_install(install, &root) != Installed::Otherwise)
}

/// Goes on with a copy that installs its own dependencies. If that fails, the copy gets those of
/// the live tree after all, and the reason is returned.
fn install(copies: &mut Copies<'_>) -> Option<String> {
    let before = copies.without();
    copies.use_copies_without(&Without { dependencies: true, ..before.clone() });
    let error = copies.fresh_copy(NewCodeNewTests).err()?;
    copies.use_copies_without(&before);
    Some(format!("{error:#}"))
}

/// Runs every required check. Each finds the copy as the one before it left it, as it would in CI.
fn run_all<'a>(copies: &mut Copies<'a>) -> Result<Round<'a>> {
    let inputs = copies.inputs;
    let has_a_build = !copies.builds.checks.is_empty();
    let copy = copies.fresh_copy(NewCodeNewTests)?;
    if has_a_build {
        copy.clear_outputs_for(NewCodeNewTests)?;
    }

    let mut runs = Vec::new();
    for check in &inputs.request.checks {
        let run = run_one(copies, check)?;
        if let Some(cause) = run.report.exit.our_own_fault() {
            bail!("there is no verdict, since {cause}");
        }
        let result = if run.passed() { "passed" } else { "failed" };
        inputs.job.emit(Live::Activity(&format!("{} {result}.", check.name)));
        runs.push((check, run));
    }
    Ok(Round { without: copies.without(), runs })
}

/// Runs one required check. If it is a test and fails, this finds out whether the report is the
/// cause, and which tests fail on the base too.
fn run_one(copies: &mut Copies<'_>, check: &Check) -> Result<Checked> {
    let Inputs { job, announce, .. } = copies.inputs;
    let copy = copies.last_used_copy(NewCodeNewTests)?;
    announce(&check.command, "a required check");
    if !is_a_test(check) {
        return Ok(copy.run_as_written(check, job));
    }

    let mut with_a_report = copy.run_with_a_report(check, None, job)?;
    if with_a_report.passed() || with_a_report.report.exit.code().is_none_or(|code| code == 0) {
        return Ok(with_a_report);
    }

    // Asking for a report must not be what fails a check.
    let mut as_written = copies.run_plainly(check, "again, without our options for a report")?;
    if as_written.passed() {
        // If it can pass with a report too, the report was not the cause.
        as_written.results = copies.control_run(check);
        if as_written.results.is_ok() {
            copies.remember_failure(check, &with_a_report);
        }
        return Ok(as_written);
    }

    old_failures::find_on(copies, check, &mut with_a_report);
    // The next check needs the new code again.
    copies.fresh_copy(NewCodeNewTests)?;
    if with_a_report.passed() {
        return Ok(with_a_report);
    }
    if as_written.report.failures.is_empty() {
        as_written.report.failures = with_a_report.report.failures;
    }
    as_written.report.old_failures = with_a_report.report.old_failures;
    Ok(as_written)
}

/// The checks that failed `earlier` and passed `later`, each with its failure.
fn cured_since<'a>(earlier: &'a Round<'_>, later: &Round<'_>) -> Vec<(&'a Check, &'a Checked)> {
    let mut cured = Vec::new();
    for ((check, before), (_, after)) in earlier.runs.iter().zip(&later.runs) {
        if !before.passed() && after.passed() {
            cured.push((*check, before));
        }
    }
    cured
}

/// Remembers the failure of each `cured` check that passes on a copy like the one that it failed
/// on.
fn remember_unless_it_repeats(
    copies: &mut Copies<'_>,
    cured: &[(&Check, &Checked)],
    without: &Without,
) -> Result<()> {
    for (check, failure) in cured {
        copies.use_copies_without(without);
        if copies.run(check, NewCodeNewTests)?.passed() {
            copies.remember_failure(check, failure);
        }
    }
    Ok(())
}

/// Returns the verdict if a check fails. It names the flaky tests of the checks that pass.
fn failed_verdict(copies: &Copies<'_>, round: &Round<'_>) -> Option<Evidence> {
    let mut outcomes = Vec::new();
    let mut flaky = Vec::new();
    for (check, run) in &round.runs {
        outcomes.push(CheckOutcome::of(check, run.passed(), &run.report.failures));
        if run.passed() {
            flaky.extend(Flaky::of(check, &copies.failed_runs(check)).names());
        }
    }

    let mut evidence = Evidence::failed(&outcomes)?;
    evidence.tests.flaky = flaky;
    for (_, run) in &round.runs {
        let old = &run.report.old_failures;
        let list = if old.are_excused {
            &mut evidence.tests.known_failures
        } else {
            &mut evidence.tests.old_failures
        };
        list.extend(old.tests.iter().cloned());
    }
    Some(evidence)
}

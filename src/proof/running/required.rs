//! The required checks on a copy, for a change that no run has checked.
//!
//! The copy starts with as little as a fresh clone would have, and gets more only if a check fails.
//! A check that then passes runs once more under the earlier conditions. If it fails again, they
//! were the cause. If it does not, its failure is remembered, and the verdict names it as flaky.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use super::check::Checked;
use super::copies::{Copies, CopyContents};
use super::inputs::Inputs;
use super::memory::Where;
use super::written;
use crate::checks::runners::{Results, TestId, is_a_test};
use crate::git;
use crate::proof::judging::Flaky;
use crate::protocol::Combination::{NewCodeNewTests, OldCodeOldTests};
use crate::protocol::{
    Check, CheckOutcome, CommandReport, Concern, ConcernKind, Evidence, SetupFault,
};
use crate::view::format::some_of;
use crate::worktree::holds_dependencies;

/// What running the required checks showed.
#[derive(Default)]
pub(crate) struct Required {
    /// The last report of each check, in order.
    pub(crate) reports: Vec<CommandReport>,
    /// The verdict, if a check fails.
    pub(crate) failed: Option<Evidence>,
    pub(crate) concerns: Vec<Concern>,
    /// Why the copy had to borrow its dependencies, if its own install failed.
    pub(crate) failed_install: Option<String>,
}

/// One run of every required check, in order, and what the copy had for it.
struct Round<'a> {
    contents: CopyContents,
    runs: Vec<(&'a Check, Checked)>,
}

impl Round<'_> {
    fn has_a_failure(&self) -> bool {
        self.runs.iter().any(|(_, run)| !run.passed())
    }

    fn install_may_help(&self) -> bool {
        let mut faults = self.runs.iter().filter_map(|(_, run)| run.report.setup_fault.as_ref());
        faults.any(|fault| fault.install_may_help)
    }
}

/// Runs the required checks, and remembers their results for the rest of the proof.
pub(crate) fn run_required(copies: &mut Copies<'_>) -> Result<Required> {
    let inputs = copies.inputs;
    let mut required = Required::default();
    let (dependencies, other_files) = split_ignored(copies);
    let can_install = !inputs.request.install.is_empty();
    let is_patched = written::since_the_install(inputs.copier.snapshots.top(), &dependencies);

    let installs = can_install && (dependencies.is_empty() || is_patched);
    required.failed_install = start_bare(copies, installs);
    let mut round = run_all(copies)?;

    if can_install && !installs && round.install_may_help() {
        required.failed_install = start_bare(copies, true);
        // A set-up fault that an install cures needs no other explanation.
        let earlier = std::mem::replace(&mut round, run_all(copies)?);
        let mut cured = cured_since(&earlier, &round);
        cured.retain(|(_, failure)| failure.report.setup_fault.is_none());
        failing_again(copies, &cured, earlier.contents)?;
        return_to(copies, round.contents);
    }

    if round.has_a_failure() && !other_files.is_empty() && !inputs.job.is_cancelled() {
        copies.start_again(CopyContents { ignored_files: true, ..round.contents });
        let earlier = std::mem::replace(&mut round, run_all(copies)?);
        let needing = failing_again(copies, &cured_since(&earlier, &round), earlier.contents)?;
        if let Some(check) = needing.first()
            && !round.has_a_failure()
            && base_is_the_same_with(copies, check, round.contents)?
        {
            required.concerns.push(needs_ignored_files(check, &other_files));
        }
        return_to(copies, round.contents);
    }

    for (check, run) in &mut round.runs {
        if run.report.was_denied && copies.run(check, OldCodeOldTests)?.report.was_denied {
            run.report.setup_fault.get_or_insert_with(|| SetupFault::refusal(Vec::new()));
        }
        inputs.memory.remember(inputs.new_tree(), check, Where::Copy, run);
    }
    required.failed = failed_verdict(copies, &round);
    required.reports = round.runs.into_iter().map(|(_, run)| run.report).collect();
    Ok(required)
}

/// The ignored folders of dependencies, and the other ignored paths that a check could need.
fn split_ignored(copies: &Copies<'_>) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let top = copies.inputs.copier.snapshots.top();
    let mut dependencies = Vec::new();
    let mut others = Vec::new();
    for path in &copies.ignored {
        let full = top.join(path);
        if holds_dependencies(&full) {
            dependencies.push(path.clone());
        } else if !git::is_a_cache(path) && !git::is_built(&full) {
            others.push(path.clone());
        }
    }
    (dependencies, others)
}

/// Starts on a copy with no ignored files. If its install fails, the copy borrows its dependencies
/// after all, and the reason is returned.
fn start_bare(copies: &mut Copies<'_>, installs: bool) -> Option<String> {
    copies.start_again(CopyContents { installs, ignored_files: false });
    if !installs {
        return None;
    }
    let error = copies.get(NewCodeNewTests).err()?;
    copies.start_again(CopyContents { installs: false, ignored_files: false });
    Some(format!("{error:#}"))
}

/// Makes later runs use copies with these `contents`, and keeps the present ones if they fit.
fn return_to(copies: &mut Copies<'_>, contents: CopyContents) {
    if copies.contents() != contents {
        copies.start_again(contents);
    }
}

fn run_all<'a>(copies: &mut Copies<'a>) -> Result<Round<'a>> {
    let inputs = copies.inputs;
    let mut runs = Vec::new();
    for check in &inputs.request.checks {
        runs.push((check, run_one(copies, check)?));
    }
    Ok(Round { contents: copies.contents(), runs })
}

fn run_one(copies: &mut Copies<'_>, check: &Check) -> Result<Checked> {
    if !is_a_test(check) {
        return run_as_written(copies, check, "on a copy");
    }
    let with_a_report = copies.run(check, NewCodeNewTests)?;
    if with_a_report.passed() || with_a_report.report.exit.code().is_none() {
        return Ok(with_a_report);
    }
    // Asking for a report must not be what fails a check.
    let mut as_written = run_as_written(copies, check, "again, with no report asked for")?;
    if as_written.passed() {
        // If it can pass with a report too, the report was not the cause.
        as_written.results = copies.control(check);
        if as_written.results.is_ok() {
            copies.remember_failure(check, &with_a_report);
        }
    }
    Ok(as_written)
}

fn run_as_written(copies: &mut Copies<'_>, check: &Check, place: &str) -> Result<Checked> {
    let Inputs { job, announce, .. } = copies.inputs;
    let copy = copies.get(NewCodeNewTests)?;
    announce(&check.command, place);
    Ok(copy.run_as_written(check, job))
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

/// Those of the `cured` checks that fail again on a copy with the `contents` that they failed with.
/// The failures of the others are remembered.
fn failing_again<'a>(
    copies: &mut Copies<'_>,
    cured: &[(&'a Check, &Checked)],
    contents: CopyContents,
) -> Result<Vec<&'a Check>> {
    let mut failing = Vec::new();
    for (check, failure) in cured {
        return_to(copies, contents);
        if copies.run(check, NewCodeNewTests)?.passed() {
            copies.remember_failure(check, failure);
        } else {
            failing.push(*check);
        }
    }
    Ok(failing)
}

/// Whether `check` does the same on the base in the present copy and in one with these `contents`.
fn base_is_the_same_with(
    copies: &mut Copies<'_>,
    check: &Check,
    contents: CopyContents,
) -> Result<bool> {
    let here = copies.run(check, OldCodeOldTests)?.results.map(Gist::of);
    return_to(copies, contents);
    let there = copies.run(check, OldCodeOldTests)?.results.map(Gist::of);
    Ok(here == there)
}

/// What two runs have in common if they went the same way.
#[derive(PartialEq)]
enum Gist {
    /// With whether each test failed.
    ByTest {
        green: bool,
        failed: BTreeMap<TestId, bool>,
    },
    AsAWhole {
        green: bool,
        complaint: String,
    },
}

impl Gist {
    fn of(Results { green, tests, complaint, .. }: Results) -> Self {
        let Some(tests) = tests else { return Self::AsAWhole { green, complaint } };
        let failed = tests.into_iter().map(|(id, state)| (id, state.is_failed())).collect();
        Self::ByTest { green, failed }
    }
}

fn needs_ignored_files(check: &Check, files: &[PathBuf]) -> Concern {
    let names = files.iter().map(|path| path.display().to_string());
    let message = format!(
        "`{}` passes only with files that git ignores, which it did not need before. \
         They are among: {}",
        check.name,
        some_of(names, files.len())
    );
    Concern::new(ConcernKind::NotInCommit, message)
}

/// The verdict if a check fails. It names those of the others that are flaky.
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
    Some(evidence)
}

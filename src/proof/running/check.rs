//! Running one check, and reading what it reported.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Result;

use crate::checks::runners::{Asking, Finished, Results, Selection, replay_in, without_caches};
use crate::job::Job;
use crate::process::{Environment, plain_text, run_command};
use crate::protocol::{Check, Command, CommandReport};
use crate::{checks, files};

/// The most output that is searched for the results of tests.
const OUTPUT_READ: u64 = 16 << 20;
/// A file's time comes from a coarser clock than ours.
const CLOCK_SLACK: Duration = Duration::from_millis(10);

/// Where a check runs.
pub(crate) struct Site<'a> {
    /// The project's folder.
    pub(crate) root: &'a Path,
    pub(crate) environment: &'a Environment,
    /// The file that takes its output.
    pub(crate) log: &'a Path,
}

/// One run of a check.
pub(crate) struct Checked {
    pub(crate) report: CommandReport,
    /// An error is why the run says nothing about the code.
    pub(crate) results: Result<Results, String>,
}

impl Checked {
    /// Whether the command succeeded, and for real.
    pub(super) fn passed(&self) -> bool {
        self.report.passed() && self.report.setup_fault.is_none()
    }
}

/// Runs `check` as it is written, but for the caches that would replay a result.
pub(crate) fn run_check(check: &Check, site: &Site<'_>, job: &Job) -> Checked {
    run_as(check, &check.command, None, site, job)
}

/// Runs `check` or a `selection` of its tests, and asks it to report on each in the folder
/// `reports`.
pub(crate) fn run_with_a_report(
    check: &Check,
    selection: Option<&Selection>,
    reports: &Path,
    site: &Site<'_>,
    job: &Job,
) -> Result<Checked> {
    files::remove_all(reports)?;
    let asking = Asking { root: site.root, reports, selection };
    let (command, environment) = asking.of(check, site.environment.clone().writing(reports))?;
    Ok(run_as(check, &command, Some(reports), &Site { environment: &environment, ..*site }, job))
}

fn run_as(
    check: &Check,
    command: &Command,
    reports: Option<&Path>,
    site: &Site<'_>,
    job: &Job,
) -> Checked {
    let (command, environment) =
        without_caches(check, command, site.root, site.environment.clone());
    let began = SystemTime::now() - CLOCK_SLACK;
    let mut report = run_command(&command, site.root, &environment, site.log, job);
    if report.refusal().is_none() {
        report.setup_fault = checks::setup_fault(check, &report, site.root);
    }

    let whole_output = whole_output(&report, job);
    let output = whole_output.as_ref().unwrap_or(&report.output);
    if report.exit.is_success() {
        report.setup_fault = replay_in(output);
    }

    let finished = Finished { check, root: site.root, began, report: &report, output, reports };
    let failures = if report.exit.is_success() { Vec::new() } else { finished.failures() };
    let mut results = finished.results();
    if whole_output.is_none()
        && let Ok(results) = &mut results
    {
        // A part of the output names only some of the tests.
        results.tests = None;
    }
    report.failures = failures;
    Checked { report, results }
}

/// All that the command printed, unless that is too much to read.
fn whole_output(report: &CommandReport, job: &Job) -> Option<String> {
    let log = report.log.as_ref()?;
    if log.metadata().ok()?.len() > OUTPUT_READ {
        return None;
    }
    let bytes = fs::read(log).ok()?;
    Some(plain_text(&bytes, job.masker()))
}

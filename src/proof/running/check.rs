//! Running one check, and reading what it reported.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::checks;
use crate::checks::runners::{Finished, Results};
use crate::job::Job;
use crate::process::{Environment, plain_text, run_command};
use crate::protocol::{Check, Command, CommandReport};

/// The most output that is searched for the results of tests.
const OUTPUT_READ: u64 = 16 << 20;

pub(crate) struct Checked {
    pub(crate) report: CommandReport,
    /// An error is why the run says nothing about the code.
    pub(crate) results: Result<Results, String>,
}

/// Runs `check` as `command`, which may have been asked to leave `reports`.
pub(crate) fn run_check(
    check: &Check,
    command: &Command,
    (root, environment): (&Path, &Environment),
    log: &Path,
    reports: Option<&Path>,
    job: &Job,
) -> Checked {
    // A file's time comes from a coarser clock than ours.
    let began = SystemTime::now() - Duration::from_millis(10);
    let mut report = run_command(command, root, environment, log, job);
    report.setup_fault = checks::setup_fault(check, &report, root);
    let is_whole = report
        .log
        .as_ref()
        .and_then(|it| it.metadata().ok())
        .is_some_and(|it| it.len() <= OUTPUT_READ);
    let output =
        is_whole.then(|| fs::read(log).ok()).flatten().map(|it| plain_text(&it, job.masker()));
    let finished = Finished {
        check,
        root,
        began,
        report: &report,
        output: output.as_ref().unwrap_or(&report.output),
        reports,
    };
    let failures = if report.exit.is_success() { Vec::new() } else { finished.failures() };
    let results = finished.results();
    // A part of the output names only some of the tests.
    let results =
        results.map(|it| if output.is_none() { Results { tests: None, ..it } } else { it });
    Checked { report: CommandReport { failures, ..report }, results }
}

//! Turning a finished run of a check into its results.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;
use std::time::SystemTime;

use regex::Regex;

use super::found::Found;
use super::{Results, State, console, expects_a_report, failures, reports, workspaces};
use crate::protocol::{Check, CommandReport, Exit, Failure};
use crate::text::{first_line, pattern};

const FAILURES_KEPT: usize = 20;
/// The exit status of pytest when it collects no test.
const NO_TESTS_COLLECTED: i32 = 5;

/// Where to look for what one run reported.
pub(crate) struct Finished<'a> {
    pub(crate) check: &'a Check,
    pub(crate) root: &'a Path,
    pub(crate) began: SystemTime,
    pub(crate) report: &'a CommandReport,
    /// All that it printed.
    pub(crate) output: &'a str,
    /// The folder of [`Asking`](super::Asking), if it was asked for a report.
    pub(crate) reports: Option<&'a Path>,
}

impl Finished<'_> {
    /// Reads the run's results. An error is why the run says nothing about the code.
    pub(crate) fn results(&self) -> Result<Results, String> {
        if let Some(cause) = self.why_inconclusive() {
            return Err(cause);
        }

        let output = self.own_output();
        let mut found = Found::default();
        reports::read(self, &mut found)?;
        if found.tests.is_none() {
            console::read(&output, &mut found);
        }

        let exit = &self.report.exit;
        let is_red = !exit.is_success() || found.unbuilt;
        let complaint = if is_red { failures::complaint(&output) } else { String::new() };
        let lacks_results = match &found.tests {
            Some(tests) => tests.is_empty(),
            None => expects_a_report(self.check),
        };
        // Most runners also fail when they find no test.
        let has_no_tests = (found.tests.is_some() && exit.code() == Some(NO_TESTS_COLLECTED))
            || failures::found_no_tests(&output);
        if has_no_tests {
            found.tests.get_or_insert_default();
        }
        let is_unbuilt = found.unbuilt || (!exit.is_success() && lacks_results && !has_no_tests);

        Ok(Results {
            passed: failures::passed_count(self.output),
            green: exit.is_success(),
            tests: found.tests,
            unbuilt: is_unbuilt.then(|| complaint.clone()),
            complaint,
            mentions: if is_red { failures::mentions(&output) } else { BTreeSet::new() },
            retried: found.retried,
            wrote_snapshots: failures::wrote_snapshots(&output),
            took_ms: self.began.elapsed().unwrap_or_default().as_millis() as u64,
        })
    }

    /// Says why the way that the run ended tells nothing about the code, if that is so.
    fn why_inconclusive(&self) -> Option<String> {
        static PORT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?i)EADDRINUSE|address (already )?in use|port .{0,20}already in use")
        });
        match &self.report.exit {
            Exit::Code(1..) if PORT.is_match(self.output) => {
                Some("a port that it needs is in use".into())
            }
            Exit::Code(_) => {
                let fault = self.report.setup_fault.as_ref()?;
                Some(first_line(&fault.message.replace('\n', " "), 400))
            }
            Exit::TimedOut => Some("it timed out".into()),
            Exit::Cancelled => Some("it was cancelled".into()),
            exit => Some(exit.to_string()),
        }
    }

    /// Returns what the runners themselves printed, with paths relative to the project's folder.
    fn own_output(&self) -> String {
        workspaces::unlabelled(self.output).replace(&format!("{}/", self.root.display()), "")
    }

    /// Lists the failing tests, for a person or an agent to read first.
    pub(crate) fn failures(&self) -> Vec<Failure> {
        let mut found = Found::default();
        let _the_output_may_still_say = reports::read(self, &mut found);
        let in_reports =
            found.tests.into_iter().flatten().filter_map(|(test, state)| match state {
                State::Failed(message) => Some(Failure { test: test.to_string(), message }),
                _ => None,
            });
        let mut failures: Vec<_> = in_reports.take(FAILURES_KEPT).collect();
        if failures.is_empty() {
            failures = failures::in_output(&workspaces::unlabelled(self.output));
            failures.truncate(FAILURES_KEPT);
        }
        failures
    }
}

//! Finding the failure in the log of a CI job.

use super::failures;
use crate::protocol::Failure;

const FAILURES_NAMED: usize = 20;
/// How a line starts that opens a step, in GitHub's runner and in Gitea's.
const STEP_STARTS: [&str; 3] = ["##[group]Run ", "::group::Run ", "⭐ Run "];
/// What a line holds that ends a step which failed.
const STEP_FAILURES: [&str; 2] = ["##[error]Process completed with exit code", "Failure - Main "];

/// What a job's log says of why it failed.
pub(crate) struct CiFailure {
    /// The tests that failed, with their messages.
    pub(crate) tests: String,
    /// The output of the step that failed, or else all of the log.
    pub(crate) step: String,
}

/// Finds the step that failed in a job's `log`, and the tests that failed in it.
pub(crate) fn failure_in_ci_log(log: &str) -> CiFailure {
    let lines: Vec<_> = log.lines().map(without_decoration).collect();
    let step = failing_step(&lines).join("\n");
    let failures = failures::in_output(&step);
    let tests: Vec<_> = failures.iter().take(FAILURES_NAMED).flat_map(Failure::lines).collect();
    CiFailure { tests: tests.join("\n"), step }
}

/// Returns the lines of the step that failed, or all of them if none did. What follows that step, such
/// as the output of a service's container, is left out.
fn failing_step(lines: &[String]) -> &[String] {
    let ends_a_step = |line: &String| STEP_FAILURES.iter().any(|sign| line.contains(sign));
    let opens_a_step = |line: &String| STEP_STARTS.iter().any(|start| line.starts_with(start));
    let first_error = || lines.iter().position(|line| line.starts_with("##[error]"));

    let Some(end) = lines.iter().position(ends_a_step).or_else(first_error) else { return lines };
    let start = lines[..end].iter().rposition(opens_a_step).unwrap_or(0);
    // An earlier step may have been allowed to fail, so any later one that failed stays in too.
    let last = lines.iter().rposition(ends_a_step).unwrap_or(end);
    &lines[start..=last]
}

/// Returns `line` without its colours, or the time at its start.
fn without_decoration(line: &str) -> String {
    let line = match line.split_once("Z ") {
        Some((time, rest)) if time.parse::<jiff::civil::DateTime>().is_ok() => rest,
        _ => line,
    };
    anstream::adapter::strip_str(line).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_failing_step_and_its_tests_are_found_among_other_output() {
        let log = [
            "##[group]Run make setup",
            "SETUP",
            "##[group]Run go test ./...",
            "--- FAIL: TestAdd (0.00s)",
            "    add_test.go:9: \x1b[31mgot 6\x1b[0m",
            "FAIL",
            "##[error]Process completed with exit code 1.",
            "Print service container logs: postgres",
        ];
        let log = log.map(|line| format!("2026-01-02T03:04:05.1234567Z {line}")).join("\r\n");
        let found = failure_in_ci_log(&log);
        assert_eq!(found.tests, "TestAdd\n  add_test.go:9: got 6");
        assert!(
            found.step.starts_with("##[group]Run go test") && found.step.ends_with("exit code 1.")
        );
        assert_eq!(failure_in_ci_log("one\ntwo").step, "one\ntwo");
    }
}

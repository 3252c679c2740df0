//! The failing tests and their assertions, in what a runner prints unasked.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::found::{MESSAGE_WIDTH, message};
use crate::protocol::Failure;
use crate::text::{first_line, pattern};

/// The line that opens a failure, for each runner. The one group that matches is the test.
const HEADINGS: [&str; 16] = [
    r"^_{2,} (\S.*?) _{2,}$",
    r"^(?:FAIL|ERROR): (\w+) \([\w.]+\).*",
    r"^  ● (.+)$",
    r"^ FAIL  (.+)$",
    // Minitest, ExUnit and RSpec number their failures as Mocha does, so they come before it.
    r"^(?: +\d+\) )?(?:Failure|Error):\n\S+#(test_.*?)(?: \[.*\])?:$",
    r"^ +\d+\) (?:test|doctest|property) (.+) \([\w.]+\)\n.*\.exs:\d+$",
    r"^  \d+\) (.+)\n +Failure/Error:",
    r"^  \d+\) (.*(?:\n {5,}\S.*)*?):$",
    r"^ *not ok \d+ - (.+)$",
    r"^✖ (.+) \([\d.]+ms\)$",
    r"^(?:---- (.+) stdout ----| +thread '(\S+)'.* panicked at .*)$",
    r"^ *--- FAIL: (\S+) .*",
    r"^\[ERROR\] (\S+) .*<<< (?:FAILURE|ERROR)!$",
    r"^(\S+ > .+) FAILED$",
    r"^\d+\) ([\w\\]+::\w+.*)$",
    r"^(\S.*) => \S+:\d+:\d+$",
];
const MENTIONS_KEPT: usize = 5000;
/// What follows a runner's last failure.
const ENDING: &str = r"(?m)^(={5,}|-{20,}\nRan |failures:$|FAIL\b|Test Suites:| Test Files |\[INFO\]|1\.\.\d|\d+ tests? completed| +stack: | *=== RUN| *--- (?:PASS|SKIP): |Finished in |\d+ runs, | ?FAILURES\b|FAILED \| | +stacktrace:$)";

/// Finds the failing tests in `output`, each once and with its message.
pub(super) fn in_output(output: &str) -> Vec<Failure> {
    let mut failures = under_headings(output);
    failures.extend(by_bun(output));
    explain_verbose_go(&mut failures, output);

    // Some runners name a failure as it happens, and explain it at the end.
    let with_a_message = failures.iter().filter(|failure| !failure.message.is_empty());
    let explained_tests: HashSet<_> = with_a_message.map(|failure| failure.test.clone()).collect();
    failures
        .retain(|failure| !failure.message.is_empty() || !explained_tests.contains(&failure.test));

    let mut seen = HashSet::new();
    failures.retain(|failure| seen.insert(failure.test.clone()));
    failures
}

/// Finds the failures that start with one of the [`HEADINGS`].
fn under_headings(output: &str) -> Vec<Failure> {
    static HEADING: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!("(?m){}", HEADINGS.join("|"))));
    let headings: Vec<_> = HEADING.captures_iter(output).collect();

    let mut failures = Vec::new();
    for (index, heading) in headings.iter().enumerate() {
        let Some(name) = heading.iter().skip(1).flatten().next() else { continue };
        let name = name.as_str().split_whitespace().collect::<Vec<_>>().join(" ");
        let test = first_line(&name, MESSAGE_WIDTH);
        let end = headings.get(index + 1).map_or(output.len(), |next| next.get_match().start());
        let message = message_in(&output[heading.get_match().end()..end]);
        // Jest puts a test's logs under such a heading too, and a group fails for its subtests.
        if test != "Console" && !message.contains("subtest") {
            failures.push(Failure { test, message });
        }
    }
    failures
}

/// Picks the message from `section`, the text between one heading and the next.
fn message_in(section: &str) -> String {
    static END: LazyLock<Regex> = LazyLock::new(|| pattern(ENDING));
    let end = END.find(section).map_or(section.len(), |ending| ending.start());
    let body = &section[..end];

    // Pytest marks the lines that matter.
    let marked_lines: Vec<_> = body.lines().filter_map(|line| line.strip_prefix("E  ")).collect();
    if !marked_lines.is_empty() {
        return message(marked_lines);
    }
    // TAP has its message between other fields.
    match body.split_once("  error: ") {
        Some((_, rest)) => message(rest.split("  code: ").next().unwrap_or(rest).lines()),
        None => message(body.lines()),
    }
}

/// Fills in the messages of Go's failures. With `-v`, it prints them while a test runs, and not below
/// the failure.
fn explain_verbose_go(failures: &mut [Failure], output: &str) {
    if !output.contains("=== RUN") {
        return;
    }
    let mut logs: HashMap<&str, Vec<&str>> = HashMap::new();
    let mut current_test = "";
    for line in output.lines() {
        if let Some(event) = line.strip_prefix("=== ") {
            current_test = event.split_whitespace().nth(1).unwrap_or_default();
        } else if line.starts_with("    ") && !line.trim_start().starts_with("--- ") {
            logs.entry(current_test).or_default().push(line);
        }
    }
    for failure in failures.iter_mut().filter(|failure| failure.message.is_empty()) {
        failure.message = message(logs.remove(failure.test.as_str()).unwrap_or_default());
    }
}

/// Finds Bun's failures. It says why a test failed, and then names it.
fn by_bun(output: &str) -> Vec<Failure> {
    let mut failures = Vec::new();
    if !output.contains("bun test v") {
        return failures;
    }
    let mut explanation = Vec::new();
    for line in output.lines() {
        if let Some(test) = line.strip_prefix("(fail) ") {
            let test = test.rsplit_once(" [").map_or(test, |(name, _time)| name);
            failures.push(Failure {
                test: first_line(test, MESSAGE_WIDTH),
                message: message(explanation.drain(..)),
            });
        } else if line.starts_with("(pass) ") || line.ends_with(':') {
            explanation.clear();
        } else {
            explanation.push(line);
        }
    }
    failures
}

/// Collects the paths and the names of packages in `output`, less those in the commands that it echoes.
pub(super) fn mentions(output: &str) -> BTreeSet<String> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"([\w@./-]*\w\.[A-Za-z]{1,6})\b|^FAIL\s+(\S+) \[|^ImportError: Failed to import test module: (\S+)",
        )
    });
    let mut names = BTreeSet::new();
    for line in output.lines().filter(|line| !line.starts_with("> ") && !line.contains("$ ")) {
        for found in NAME.captures_iter(line) {
            let [name] = found.extract().1;
            names.insert(name.trim_start_matches(['.', '/']).to_owned());
        }
        if names.len() > MENTIONS_KEPT {
            break;
        }
    }
    names
}

/// Whether Jest, Vitest, Bun or syrupy says that it recorded a new snapshot.
pub(super) fn wrote_snapshots(output: &str) -> bool {
    static WRITTEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^ *[Ss]napshots:? .*\b[1-9]\d* (written|added)\b|^[1-9]\d* snapshots? generated",
        )
    });
    output.contains("napshot") && WRITTEN.is_match(output)
}

/// Picks the line that most likely says what went wrong.
pub(super) fn complaint(output: &str) -> String {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^.*(\w+Error\b.*: |\berror(\[\w+\]| TS\d+)?: |Cannot find |undefined: |^\S+\.go:\d+:\d+: |^\[ERROR\] .*:\[\d|^FAIL +\S).*",
        )
    });
    if let Some(error) = ERROR.find(output) {
        return first_line(error.as_str(), MESSAGE_WIDTH);
    }
    let last_line = output
        .lines()
        .rfind(|line| line.contains(char::is_alphabetic) && !line.starts_with("npm "));
    first_line(last_line.unwrap_or_default(), MESSAGE_WIDTH)
}

/// Reads how many tests passed from the runner's last summary.
pub(super) fn passed_count(output: &str) -> Option<usize> {
    static COUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\d+) pass(?:ed|ing)\b"));
    COUNT.captures_iter(output).last()?[1].parse().ok()
}

/// Whether `output` says that there was no test to run.
pub(super) fn found_no_tests(output: &str) -> bool {
    static NONE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^(Ran 0 tests|# tests 0$|(Error: )?No tests? (files )?found|error: no tests to run|\[INFO\] (No tests to run|Tests are skipped))",
        )
    });
    static SOME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^(running [1-9]|(ok|FAIL) *\t[^\[\n]*$|FAIL.*failed\]|error|Ran [1-9]|# tests [1-9])",
        )
    });
    if NONE.is_match(output) && !output.contains("Tests run:") {
        return true;
    }
    // Cargo and Go say so for each target, and another target may have tests.
    let has_an_empty_target = ["running 0 tests", "[no test files]", "[no tests to run]"]
        .iter()
        .any(|sign| output.contains(sign));
    has_an_empty_target && !SOME.is_match(output)
}

//! The failing tests and their assertions, in what a runner prints unasked.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::{MESSAGE_WIDTH, message, pattern};
use crate::protocol::Failure;
use crate::text::first_line;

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
const ENDING: &str = r"(?m)^(={5,}|-{20,}\nRan |failures:$|FAIL\b|Test Suites:| Test Files |\[INFO\]|1\.\.\d|\d+ tests? completed| +stack: | *=== RUN|Finished in |\d+ runs, | ?FAILURES\b|FAILED \| | +stacktrace:$)";

pub(super) fn in_output(output: &str) -> Vec<Failure> {
    static HEADING: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!("(?m){}", HEADINGS.join("|"))));
    static END: LazyLock<Regex> = LazyLock::new(|| pattern(ENDING));
    let headings: Vec<_> = HEADING.captures_iter(output).collect();
    let failure = |(at, heading): (usize, &regex::Captures<'_>)| {
        let end = headings.get(at + 1).map_or(output.len(), |next| next.get_match().start());
        let body = &output[heading.get_match().end()..end];
        let body = &body[..END.find(body).map_or(body.len(), |it| it.start())];
        // Pytest marks the lines that matter, and TAP has its message after other fields.
        let marked: Vec<_> = body.lines().filter_map(|line| line.strip_prefix("E  ")).collect();
        let body = body
            .split_once("  error: ")
            .map_or(body, |(_, rest)| rest.split("  code: ").next().unwrap_or(rest));
        let name = heading.iter().skip(1).flatten().next()?.as_str();
        let test =
            first_line(&name.split_whitespace().collect::<Vec<_>>().join(" "), MESSAGE_WIDTH);
        let message = if marked.is_empty() { message(body.lines()) } else { message(marked) };
        Some(Failure { test, message })
            .filter(|it| it.test != "Console" && !it.message.contains("subtest"))
    };
    let mut failures: Vec<_> = headings.iter().enumerate().filter_map(failure).collect();
    failures.extend(by_bun(output));
    explain_verbose_go(&mut failures, output);
    // Some runners name a failure as it happens, and explain it at the end.
    let explained: HashSet<_> =
        failures.iter().filter(|it| !it.message.is_empty()).map(|it| it.test.clone()).collect();
    let mut seen = HashSet::new();
    failures.retain(|it| {
        (!it.message.is_empty() || !explained.contains(&it.test)) && seen.insert(it.test.clone())
    });
    failures
}

/// With `-v`, Go prints what a test says while it runs, and not below its failure.
fn explain_verbose_go(failures: &mut [Failure], output: &str) {
    if !output.contains("=== RUN") {
        return;
    }
    let mut said: HashMap<&str, Vec<&str>> = HashMap::new();
    let mut running = "";
    for line in output.lines() {
        if let Some(news) = line.strip_prefix("=== ") {
            running = news.split_whitespace().nth(1).unwrap_or_default();
        } else if line.starts_with("    ") && !line.trim_start().starts_with("--- ") {
            said.entry(running).or_default().push(line);
        }
    }
    for failure in failures.iter_mut().filter(|failure| failure.message.is_empty()) {
        failure.message = message(said.remove(failure.test.as_str()).unwrap_or_default());
    }
}

/// Bun says why a test failed, and then names it.
fn by_bun(output: &str) -> Vec<Failure> {
    let mut failures = Vec::new();
    if !output.contains("bun test v") {
        return failures;
    }
    let mut said = Vec::new();
    for line in output.lines() {
        if let Some(test) = line.strip_prefix("(fail) ") {
            let test = test.rsplit_once(" [").map_or(test, |(name, _time)| name);
            failures.push(Failure {
                test: first_line(test, MESSAGE_WIDTH),
                message: message(said.drain(..)),
            });
        } else if line.starts_with("(pass) ") || line.ends_with(':') {
            said.clear();
        } else {
            said.push(line);
        }
    }
    failures
}

/// The paths and the names of packages in `output`, less those in the commands that it echoes.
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

/// The line that most likely says what went wrong.
pub(super) fn complaint(output: &str) -> String {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^.*(\w+Error\b.*: |\berror(\[\w+\]| TS\d+)?: |Cannot find |undefined: |^\S+\.go:\d+:\d+: |^\[ERROR\] .*:\[\d|^FAIL +\S).*",
        )
    });
    let last = || {
        output
            .lines()
            .rev()
            .find(|line| line.contains(char::is_alphabetic) && !line.starts_with("npm "))
    };
    first_line(
        ERROR.find(output).map(|it| it.as_str()).or_else(last).unwrap_or_default(),
        MESSAGE_WIDTH,
    )
}

pub(super) fn passed(output: &str) -> Option<usize> {
    static COUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\d+) pass(?:ed|ing)\b"));
    COUNT.captures_iter(output).last()?[1].parse().ok()
}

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
    let is_empty = ["running 0 tests", "[no test files]", "[no tests to run]"]
        .iter()
        .any(|it| output.contains(it));
    NONE.is_match(output) && !output.contains("Tests run:") || is_empty && !SOME.is_match(output)
}

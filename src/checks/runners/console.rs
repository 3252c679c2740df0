//! The runners whose output names each test: Cargo, nextest, Go, unittest, ExUnit, Bun, those that
//! give each a line of its own, and whatever prints TAP.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::found::Found;
use super::{State, failures};
use crate::text::pattern;

/// Adds to `found` the result of each test that `output` names.
pub(super) fn read(output: &str, found: &mut Found) {
    static UNBUILT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^error: could not compile|^FAIL\s.*\[(build|setup) failed\]|^ERROR: .*_FailedTest|^# Unhandled error between tests|: error (CS|FS|BC)\d+: ",
        )
    });
    // Compiling every runner's pattern would take longer than a quick suite does.
    let has = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    let tests = &mut Recorder { output, found, messages: OnceCell::new() };

    // Nextest repeats the output of a failed test, which looks like Cargo's.
    let is_nextest = has(&["s] "]) && nextest(output, tests);
    if !is_nextest && has(&[" Running ", " Doc-tests "]) {
        cargo(output, tests);
    }
    // Without -v, Go names only the failures.
    if has(&["=== RUN"]) {
        go(output, tests);
    }
    if has(&["Ran "]) {
        unittest(output, tests);
    }
    if has(&["[L#"]) {
        exunit(output, tests);
    }
    if has(&["bun test v"]) {
        bun(output, tests);
    }
    if has(&["#test_", " test", "Test ", "\nOk: "]) {
        one_line_each(output, tests);
    }
    if has(&["TAP version"]) {
        tap(output, tests);
    }

    found.unbuilt |= has(&["error", "FAIL", "ERROR"])
        && UNBUILT.is_match(output)
        && !output.contains("test result: ok");
}

/// How a test did, as far as its own line says.
#[derive(Clone, Copy)]
enum Status {
    Passed,
    Failed,
    Skipped,
}

impl Status {
    /// Reads the word that nextest, Go or TAP prints for a test.
    fn of(word: &str) -> Self {
        match word {
            "ok" | "PASS" | "LEAK" => Self::Passed,
            "SKIP" => Self::Skipped,
            _ => Self::Failed,
        }
    }
}

/// Records tests, and gives each failure its message from elsewhere in the output.
struct Recorder<'a> {
    output: &'a str,
    found: &'a mut Found,
    /// By the test's name. They are looked for only once a test has failed.
    messages: OnceCell<HashMap<String, String>>,
}

impl Recorder<'_> {
    fn add(&mut self, suite: &str, name: &str, status: Status) {
        let state = match status {
            Status::Passed => State::Passed,
            Status::Failed => State::Failed(self.message_of(name)),
            Status::Skipped => State::Skipped,
        };
        self.found.add(suite, name, state);
    }

    fn message_of(&self, test: &str) -> String {
        let messages = self.messages.get_or_init(|| {
            let failures = failures::in_output(self.output);
            failures.into_iter().map(|failure| (failure.test, failure.message)).collect()
        });
        messages.get(test).cloned().unwrap_or_default()
    }
}

/// Returns the text of the group `name`, if it took part in the match.
fn group<'a>(line: &Captures<'a>, name: &str) -> Option<&'a str> {
    Some(line.name(name)?.as_str())
}

fn cargo(output: &str, tests: &mut Recorder<'_>) {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^ +Running (?:unittests )?(?<file>\S+) \(.*?(?<crate>\w+)-[0-9a-f]{16}\S*\)$|^ +Doc-tests (?<docs>\S+)|^test (?<test>.+?)(?: \(line \d+\))?(?: - (?:should panic|compile(?: fail)?))? \.\.\. (?<word>\w*)",
        )
    });
    let mut suite = None;
    for line in LINE.captures_iter(output) {
        let Some(test) = group(&line, "test") else {
            suite = match group(&line, "file") {
                Some(file) if file.starts_with("src/") => group(&line, "crate"),
                Some(file) => Some(file),
                None => group(&line, "docs"),
            };
            continue;
        };
        let Some(suite) = suite else { continue };
        let status = match &line["word"] {
            "ok" => Status::Passed,
            "ignored" => Status::Skipped,
            "FAILED" => Status::Failed,
            // What the test printed came before its result, so the list of failures decides.
            _ if output.contains(&format!("\n    {test}\n")) => Status::Failed,
            _ => Status::Passed,
        };
        tests.add(suite, test, status);
    }
}

/// Reads nextest's lines, and returns whether there were any.
fn nextest(output: &str, tests: &mut Recorder<'_>) -> bool {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^ +(?:TRY \d+ )?(PASS|LEAK|FAIL|SKIP|TIMEOUT|ABORT|SIG\w+) \[[^\]]*\] (?:\([^)]*\) )?(\S+) (\S+)$",
        )
    });
    // Its summary repeats the failures, and the last try of a test is the one that counts.
    let mut last_tries = HashMap::new();
    for line in LINE.captures_iter(output) {
        let (_, [word, suite, name]) = line.extract();
        last_tries.insert((suite, name), Status::of(word));
    }
    for ((suite, name), status) in &last_tries {
        tests.add(suite, name, *status);
    }
    !last_tries.is_empty()
}

fn go(output: &str, tests: &mut Recorder<'_>) {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?m)--- (?<word>PASS|FAIL|SKIP): (?<test>\S+) \(|^(?:ok|FAIL) *\t(?<package>\S+)")
    });
    // A package's line comes after those of its tests.
    let mut pending = Vec::new();
    for line in LINE.captures_iter(output) {
        let Some(package) = group(&line, "package") else {
            pending.push(line);
            continue;
        };
        for test in pending.drain(..) {
            tests.add(package, &test["test"], Status::of(&test["word"]));
        }
    }
}

fn unittest(output: &str, tests: &mut Recorder<'_>) {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^(?<failure>FAIL: |ERROR: |UNEXPECTED SUCCESS: )?(?<test>\w+) \((?<path>[\w.]+)\)",
        )
    });
    static END: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^Ran \d+ tests? in "));
    if !END.is_match(output) {
        return;
    }

    // Each test is listed as it runs, and one that failed has a heading at the end too.
    let (headings, lines): (Vec<_>, Vec<_>) = START
        .captures_iter(output)
        .filter(|line| !line["path"].contains("_FailedTest"))
        .partition(|line| line.name("failure").is_some());
    let failures: HashSet<_> =
        headings.iter().map(|heading| (&heading["test"], &heading["path"])).collect();

    for (index, line) in lines.iter().enumerate() {
        let name = &line["test"];
        let path = &line["path"];
        let end = lines.get(index + 1).map_or(output.len(), |next| next.get_match().start());
        let rest = &output[line.get_match().end()..end];
        let status = if failures.contains(&(name, path)) {
            Status::Failed
        } else if rest.contains("... skipped") || rest.contains("... expected failure") {
            Status::Skipped
        } else {
            Status::Passed
        };
        let suite = path.strip_suffix(&format!(".{name}")).unwrap_or(path);
        tests.add(suite, name, status);
    }
}

fn bun(output: &str, tests: &mut Recorder<'_>) {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^(?:::group::)?(?<file>\S+\.\w+):$|^\((?<word>pass|fail|skip|todo)\) (?<test>.*?)(?: \[[\d.]+m?s\])?$|^\d+ tests? (?:failed|skipped|todo):$",
        )
    });
    let mut file = None;
    for line in LINE.captures_iter(output) {
        // Its summary repeats the tests that did not pass, under no file.
        let Some(test) = group(&line, "test") else {
            file = group(&line, "file");
            continue;
        };
        let Some(file) = file else { continue };
        let status = match &line["word"] {
            "pass" => Status::Passed,
            "fail" => Status::Failed,
            _ => Status::Skipped,
        };
        match test.rsplit_once(" > ") {
            Some((groups, name)) => tests.add(&format!("{file} > {groups}"), name, status),
            None => tests.add(file, test, status),
        }
    }
}

/// Reads Minitest, Test::Unit, CTest, Meson, XCTest and Swift Testing.
fn one_line_each(output: &str, tests: &mut Recorder<'_>) {
    static LINES: LazyLock<[Regex; 6]> = LazyLock::new(|| {
        [
            r"(?m)^(?<suite>[A-Z].*?)#(?<test>test_.*?) = (?s:.*?)\d\.\d\d s = (?<word>[.FES])$",
            r"(?m)^ +(?<test>test[_:].*?):\s*\t+(?<word>[.FEOP])(?:: \([\d.]+\))?$",
            r"(?m)^ *\d+/\d+ Test +#\d+: (?<test>.+?) \.+(?: +|\*\*\*)(?<word>\w+)",
            r"(?m)^ *\d+/\d+ (?<test>\S.*?) +(?<word>OK|FAIL|SKIP|TIMEOUT|ERROR|EXPECTEDFAIL|UNEXPECTEDPASS) +\d+\.\d\ds",
            r"(?m)^Test Case '(?:-\[)?(?<suite>[\w.]+)[. ](?<test>\w+)\]?' (?<word>passed|failed|skipped)",
            r"(?m)^\S+ +Test (?<test>\w+\(.*?\)|\x22.*\x22) (?:with \d+ test cases? )?(?<word>passed|failed|skipped)",
        ]
        .map(pattern)
    });
    // Meson repeats its failures at the end.
    let output = output.split("\nSummary of Failures:").next().unwrap_or_default();
    for line in LINES.iter().flat_map(|form| form.captures_iter(output)) {
        let status = match &line["word"] {
            "." | "Passed" | "passed" | "OK" | "EXPECTEDFAIL" => Status::Passed,
            "S" | "O" | "P" | "Skipped" | "skipped" | "SKIP" | "Not" => Status::Skipped,
            _ => Status::Failed,
        };
        tests.add(group(&line, "suite").unwrap_or_default(), &line["test"], status);
    }
}

/// With `--trace`, a test's line is written when it starts, and again when it ends.
fn exunit(output: &str, tests: &mut Recorder<'_>) {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^(?<suite>[A-Z][\w.]*) \[.*\.exs\]$|\* (?<test>(?:test|doctest|property) [^\r\n]*?) \((?<end>[\d.]+ms|skipped|excluded)\) \[L#\d+\]",
        )
    });
    let mut suite = "";
    for line in LINE.captures_iter(output) {
        let Some(test) = group(&line, "test") else {
            suite = group(&line, "suite").unwrap_or_default();
            continue;
        };
        let status = if output.contains(&format!(") {test} ({suite})")) {
            Status::Failed
        } else if line["end"].ends_with("ms") {
            Status::Passed
        } else {
            Status::Skipped
        };
        tests.add(suite, test.strip_prefix("test ").unwrap_or(test), status);
    }
}

/// A test in TAP, whose groups may still be to come.
struct TapTest<'a> {
    /// The indent of its line, or of the outermost group so far.
    indent: usize,
    suite: String,
    name: String,
    /// `ok`, `not ok` or `SKIP`.
    word: &'a str,
}

/// Reads TAP, where a group's line comes after those of its tests, and is indented less.
fn tap(output: &str, tests: &mut Recorder<'_>) {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^(?<indent> *)(?<word>ok|not ok) \d+ (?:- )?(?<name>.*?)(?<skip> # (?i:skip|todo).*)?$(?<suite>\n +---\n.*\n +type: 'suite')?",
        )
    });
    let Some((_, output)) = output.split_once("TAP version") else { return };

    let mut all: Vec<TapTest<'_>> = Vec::new();
    for line in LINE.captures_iter(output) {
        let indent = line["indent"].len();
        let name = line["name"].replace("\\#", "#");
        let is_skipped = line.name("skip").is_some();
        let word = if is_skipped { "SKIP" } else { group(&line, "word").unwrap_or_default() };

        let member_count = all.iter().rev().take_while(|test| test.indent > indent).count();
        let first_member = all.len() - member_count;
        let members = &mut all[first_member..];
        for member in members.iter_mut() {
            member.indent = indent;
            member.suite = format!("{name} > {}", member.suite).trim_end_matches(" > ").to_owned();
        }

        // A group counts as a test only if none of its members explains why it did not pass.
        let is_a_group = !members.is_empty() || line.name("suite").is_some();
        let is_explained = word == "ok" || members.iter().any(|member| member.word == "not ok");
        if !is_a_group || !is_explained {
            all.push(TapTest { indent, suite: String::new(), name, word });
        }
    }
    for test in all {
        tests.add(&test.suite, &test.name, Status::of(test.word));
    }
}

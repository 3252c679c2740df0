//! The runners whose output names each test: Cargo, nextest, Go, unittest, ExUnit, Bun, those that
//! give each a line of its own, and whatever prints TAP.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{Found, State, failures, pattern};

pub(super) fn read(output: &str, found: &mut Found) {
    static UNBUILT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^error: could not compile|^FAIL\s.*\[(build|setup) failed\]|^ERROR: .*_FailedTest|^# Unhandled error between tests|: error (CS|FS|BC)\d+: ",
        )
    });
    let failures = || failures::in_output(output).into_iter().map(|it| (it.test, it.message));
    let said = LazyCell::new(|| failures().collect::<HashMap<_, _>>());
    let mut add = |suite: &str, name: &str, word: &str| {
        let state = match word {
            "ok" | "PASS" | "LEAK" => State::Passed,
            "skipped" | "ignored" | "SKIP" => State::Skipped,
            _ => State::Failed(said.get(name).cloned().unwrap_or_default()),
        };
        found.add(suite, name, state);
    };
    // Compiling every runner's pattern would take longer than a quick suite does.
    let has = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    // Nextest repeats the output of a failed test, which looks like Cargo's.
    let is_nextest = has(&["s] "]) && nextest(output, &mut add);
    let readers: [(bool, Reader); 7] = [
        (!is_nextest && has(&[" Running ", " Doc-tests "]), cargo),
        // Without -v, Go names only the failures.
        (has(&["=== RUN"]), go),
        (has(&["Ran "]), unittest),
        (has(&["[L#"]), exunit),
        (has(&["bun test v"]), bun),
        (has(&["#test_", " test", "Test ", "\nOk: "]), line_each),
        (has(&["TAP version"]), tap),
    ];
    readers.iter().filter(|(applies, _)| *applies).for_each(|(_, read)| read(output, &mut add));
    found.unbuilt |= has(&["error", "FAIL", "ERROR"])
        && UNBUILT.is_match(output)
        && !output.contains("test result: ok");
}

type Reader = fn(&str, &mut Add<'_>);
type Add<'a> = dyn FnMut(&str, &str, &str) + 'a;

fn cargo(output: &str, add: &mut Add<'_>) {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^ +Running (?:unittests )?(?<file>\S+) \(.*?(?<crate>\w+)-[0-9a-f]{16}\S*\)$|^ +Doc-tests (?<docs>\S+)|^test (?<test>.+?)(?: \(line \d+\))?(?: - (?:should panic|compile(?: fail)?))? \.\.\. (?<word>\w*)",
        )
    });
    let mut suite = None;
    for line in LINE.captures_iter(output) {
        match (line.name("test"), line.name("docs"), &suite) {
            (None, Some(docs), _) => suite = Some(docs.as_str().to_owned()),
            (None, None, _) if line["file"].starts_with("src/") => {
                suite = Some(line["crate"].to_owned())
            }
            (None, None, _) => suite = Some(line["file"].to_owned()),
            (Some(test), _, Some(suite)) => {
                // What a test prints can come between its name and its result.
                let is_listed = || output.contains(&format!("\n    {}\n", test.as_str()));
                let word = match &line["word"] {
                    word @ ("ok" | "ignored" | "FAILED") => word,
                    _ if is_listed() => "FAILED",
                    _ => "ok",
                };
                add(suite, test.as_str(), word);
            }
            (Some(_), _, None) => {}
        }
    }
}

fn nextest(output: &str, add: &mut Add<'_>) -> bool {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^ +(?:TRY \d+ )?(PASS|LEAK|FAIL|SKIP|TIMEOUT|ABORT|SIG\w+) \[[^\]]*\] (?:\([^)]*\) )?(\S+) (\S+)$",
        )
    });
    // Its summary repeats the failures, and the last try of a test is the one that counts.
    let lines = LINE.captures_iter(output).map(|it| it.extract().1);
    let last: HashMap<_, _> = lines.map(|[word, suite, name]| ((suite, name), word)).collect();
    last.iter().for_each(|((suite, name), word)| add(suite, name, word));
    !last.is_empty()
}

fn go(output: &str, add: &mut Add<'_>) {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?m)--- (?<word>PASS|FAIL|SKIP): (?<test>\S+) \(|^(?:ok|FAIL) *\t(?<package>\S+)")
    });
    let mut tests = Vec::new();
    for line in LINE.captures_iter(output) {
        match line.name("package") {
            Some(package) => tests.drain(..).for_each(|it: regex::Captures<'_>| {
                add(package.as_str(), &it["test"], &it["word"])
            }),
            None => tests.push(line),
        }
    }
}

fn unittest(output: &str, add: &mut Add<'_>) {
    static START: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^(FAIL: |ERROR: |UNEXPECTED SUCCESS: )?(\w+) \(([\w.]+)\)"));
    static END: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^Ran \d+ tests? in "));
    if !END.is_match(output) {
        return;
    }
    let starts: Vec<_> =
        START.captures_iter(output).filter(|it| !it[3].contains("_FailedTest")).collect();
    let (failed, listed): (Vec<_>, Vec<_>) = starts.iter().partition(|it| it.get(1).is_some());
    let failed: std::collections::HashSet<_> = failed.iter().map(|it| (&it[2], &it[3])).collect();
    for (at, test) in listed.iter().enumerate() {
        let end = listed.get(at + 1).map_or(output.len(), |next| next.get_match().start());
        let said = &output[test.get_match().end()..end];
        let word = match () {
            () if failed.contains(&(&test[2], &test[3])) => "FAIL",
            () if said.contains("... skipped") || said.contains("... expected failure") => {
                "skipped"
            }
            () => "ok",
        };
        add(test[3].strip_suffix(&format!(".{}", &test[2])).unwrap_or(&test[3]), &test[2], word);
    }
}

fn bun(output: &str, add: &mut Add<'_>) {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^(?:::group::)?(?<file>\S+\.\w+):$|^\((?<word>pass|fail|skip|todo)\) (?<test>.*?)(?: \[[\d.]+m?s\])?$|^\d+ tests? (?:failed|skipped|todo):$",
        )
    });
    let mut file = None;
    for line in LINE.captures_iter(output) {
        // Its summary repeats the tests that did not pass, under no file.
        let Some(test) = line.name("test") else {
            file = line.name("file").map(|name| name.as_str());
            continue;
        };
        let word = match &line["word"] {
            "pass" => "ok",
            "fail" => "FAIL",
            _ => "skipped",
        };
        match (file, test.as_str().rsplit_once(" > ")) {
            (Some(file), Some((groups, name))) => add(&format!("{file} > {groups}"), name, word),
            (Some(file), None) => add(file, test.as_str(), word),
            (None, _) => {}
        }
    }
}

/// Minitest, Test::Unit, CTest, Meson, XCTest and Swift Testing.
fn line_each(output: &str, add: &mut Add<'_>) {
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
    for line in LINES.iter().flat_map(|it| it.captures_iter(output)) {
        let word = match &line["word"] {
            "." | "Passed" | "passed" | "OK" | "EXPECTEDFAIL" => "ok",
            "S" | "O" | "P" | "Skipped" | "skipped" | "SKIP" | "Not" => "skipped",
            _ => "FAIL",
        };
        add(line.name("suite").map_or("", |it| it.as_str()), &line["test"], word);
    }
}

/// With `--trace`, a test's line is written when it starts, and again when it ends.
fn exunit(output: &str, add: &mut Add<'_>) {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^(?<suite>[A-Z][\w.]*) \[.*\.exs\]$|\* (?<test>(?:test|doctest|property) [^\r\n]*?) \((?<end>[\d.]+ms|skipped|excluded)\) \[L#\d+\]",
        )
    });
    let mut suite = "";
    for line in LINE.captures_iter(output) {
        let Some(test) = line.name("test").map(|it| it.as_str()) else {
            suite = line.name("suite").map_or("", |it| it.as_str());
            continue;
        };
        let word = match () {
            () if output.contains(&format!(") {test} ({suite})")) => "FAIL",
            () if line["end"].ends_with("ms") => "ok",
            () => "skipped",
        };
        add(suite, test.strip_prefix("test ").unwrap_or(test), word);
    }
}

/// A group's line comes after those of its tests, and is indented less.
fn tap(output: &str, add: &mut Add<'_>) {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?mi)^( *)(ok|not ok) \d+ (?:- )?(.*?)( # (?:skip|todo).*)?$(\n +---\n.*\n +type: 'suite')?",
        )
    });
    let Some((_, output)) = output.split_once("TAP version") else { return };
    let mut tests: Vec<(usize, String, String, &str)> = Vec::new();
    for line in LINE.captures_iter(output) {
        let (depth, name) = (line[1].len(), line[3].replace("\\#", "#"));
        let word = if line.get(4).is_some() {
            "skipped"
        } else {
            line.get(2).map_or("", |it| it.as_str())
        };
        let first = tests.iter().rposition(|test| test.0 <= depth).map_or(0, |at| at + 1);
        let inside = &mut tests[first..];
        let is_explained = word == "ok" || inside.iter().any(|test| test.3 == "not ok");
        let is_a_group = (!inside.is_empty() || line.get(5).is_some()) && is_explained;
        for test in inside {
            (test.0, test.1) =
                (depth, format!("{name} > {}", test.1).trim_end_matches(" > ").to_owned());
        }
        if !is_a_group {
            tests.push((depth, String::new(), name, word));
        }
    }
    tests.iter().for_each(|(_, suite, name, word)| add(suite, name, word));
}

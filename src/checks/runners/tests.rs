//! What needs no runner. `tests/it/proof/runners.rs` reads the real ones.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::found::MESSAGE_LINES;
use super::{Finished, Results, State, TestId, failures, is_a_test};
use crate::protocol::{Check, Command, CommandReport, Exit, Failure};

fn read(line: &str, code: i32, output: &str) -> Result<Results, String> {
    let check = Check::from_line(line).unwrap();
    let report = CommandReport::of(Exit::Code(code), output);
    let root = Path::new("/nowhere");
    let began = SystemTime::now();
    Finished { check: &check, root, began, report: &report, output, reports: None }.results()
}

fn states(results: Results) -> Vec<String> {
    let state = |(id, state): (TestId, State)| {
        format!("{id}: {}", format!("{state:?}").split('(').next().unwrap())
    };
    results.tests.unwrap().into_iter().map(state).collect()
}

#[test]
fn a_test_command_is_told_from_a_linter() {
    let is_a_test =
        |name: &str, line: &str| is_a_test(&Check::new(name, Command::parse(line).unwrap()));
    for (name, line) in [
        ("test", "npm run test"),
        ("ci", "./verify"),
        ("check", "make check"),
        ("build", "mvn verify"),
        ("a", "sh build.sh"),
    ] {
        assert!(is_a_test(name, line), "{line}");
    }
    for (name, line) in [
        ("lint", "npm run lint"),
        ("a", "cargo clippy"),
        ("typecheck", "tsc -p test"),
        ("a", "ruff check ."),
    ] {
        assert!(!is_a_test(name, line), "{line}");
    }
}

#[test]
fn what_a_test_prints_and_where_it_stands_do_not_change_its_name_or_result() {
    let output = "     Running unittests src/lib.rs (target/debug/deps/a-0123456789abcdef)\n\
        test one ... noise\nok\ntest two - should panic ... ok\ntest three ... noise\nFAILED\n\nfailures:\n    three\n\
           \x20  Doc-tests a\ntest src/lib.rs - f (line 3) ... ok\ntest src/lib.rs - f (line 9) ... ignored\n";
    assert_eq!(
        states(read("cargo test", 101, output).unwrap()),
        [
            "a > one: Passed",
            "a > src/lib.rs - f: Passed",
            "a > src/lib.rs - f #2: Skipped",
            "a > three: Failed",
            "a > two: Passed"
        ]
    );
}

#[test]
fn a_group_in_tap_is_no_test_unless_it_fails_by_itself() {
    let output = "TAP version 13\n        ok 1 - deep\n    ok 1 - inner\n    not ok 2 - later # TODO\nok 1 - outer\n\
                  \x20   ok 1 - fine\nnot ok 2 - broken\nOK 3 files were read\n";
    assert_eq!(
        states(read("./t", 1, output).unwrap()),
        [
            "broken: Failed",
            "broken > fine: Passed",
            "outer > later: Skipped",
            "outer > inner > deep: Passed"
        ]
    );
}

#[test]
fn a_known_runner_that_fails_with_no_result_did_not_build() {
    assert_eq!(
        read("cargo test", 101, "error[E0425]: no `f`\n").unwrap().unbuilt.unwrap(),
        "error[E0425]: no `f`"
    );
    assert_eq!(read("./t", 1, "error: no\n").unwrap().unbuilt, None);
    assert_eq!(
        read("go test", 0, "?   \ta\t[no test files]\n").unwrap().tests,
        Some(BTreeMap::new())
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn any_output_is_read(pieces in prop::collection::vec(
        "TAP version\n|not ok 1 - |ok 2 |test é \\.\\.\\. |=== RUN\n|--- FAIL: a \\(|a \\(b\\)|Ran 1 test in |  1\\) |---- |[ \n:é]", 0..40,
    )) {
        let output = pieces.concat();
        prop_assert!(read("./t", 1, &output).is_ok());
        prop_assert!(failures::in_output(&output).iter().all(|failure| failure.message.lines().count() <= MESSAGE_LINES));
    }
}

#[test]
fn swift_testing_is_read_with_its_cases() {
    let output = "◇ Test run started.\n✔ Test f(n:) with 3 test cases passed after 0.001 seconds.\n\
        ✘ Test \"adds\" with 1 test case failed after 0.001 seconds with 1 issue.\n";
    assert_eq!(
        states(read("swift test", 1, output).unwrap()),
        ["\"adds\": Failed", "f(n:): Passed"]
    );
}

#[test]
fn a_compile_error_is_no_lack_of_results() {
    for (line, error) in [
        ("swift test", "Tests/A.swift:3:9: error: cannot find 'f' in scope"),
        ("dotnet test", "ATests.cs(3,9): error CS0103: The name 'F' does not exist"),
        ("flutter test", "test/a_test.dart:3:9: Error: Method not found: 'f'."),
    ] {
        let results = read(line, 1, error).unwrap();
        assert!(results.unbuilt.is_some(), "{line}");
        assert!(results.mentions.iter().any(|name| error.starts_with(name)), "{line}");
    }
}

#[test]
fn a_failing_subtest_in_go_does_not_quote_its_sibling() {
    let output = "=== RUN   TestA/bad\n    a_test.go:5: want 5\n=== RUN   TestA/good\n\
                  --- FAIL: TestA (0.00s)\n    --- FAIL: TestA/bad (0.00s)\n    \
                  --- PASS: TestA/good (0.00s)\nFAIL\n";
    let failures = failures::in_output(output);
    let bad = failures.iter().find(|failure| failure.test == "TestA/bad").unwrap();
    assert_eq!(bad.message, "a_test.go:5: want 5");
}

#[test]
fn a_go_test_keeps_its_message_when_the_run_is_verbose() {
    let output = "=== RUN   TestA\n    a_test.go:5: fine\n--- PASS: TestA (0.00s)\n=== RUN   TestB\n    \
                  a_test.go:9: want dots\n--- FAIL: TestB (0.00s)\nFAIL\nFAIL\ta\t0.1s\n";
    let failures = failures::in_output(output);
    assert_eq!(
        failures,
        [Failure { test: "TestB".into(), message: "a_test.go:9: want dots".into() }]
    );
}

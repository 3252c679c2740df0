//! Turns a made-up case into what the real rules take: the files of a pytest project, and its runs.

use std::collections::BTreeMap;

use globset::GlobSet;

use super::case::{Behaviour, Case, Edit, Mishap, Test};
use crate::checks::runners::{Results, State, TestId};
use crate::proof::judging::{FailedRun, Runs};
use crate::proof::reading::{ChangedFile, Reading, Sides};
use crate::protocol::Combination::{self, NewCodeNewTests};

/// Reads the files that `case` changes.
pub(super) fn reading(case: &Case) -> Reading {
    let mut files = Vec::new();
    if case.code_changed {
        files.push(changed_file("shop.py", "RATE = 1\n", "RATE = 2\n"));
    }
    if case.fixture_changed {
        files.push(changed_file("tests/prices.txt", "1\n", "2\n"));
    }
    let old_tests: String = case.tests.iter().map(old_source).collect();
    let new_tests: String = case.tests.iter().map(new_source).collect();
    if old_tests != new_tests {
        files.push(changed_file("tests/test_shop.py", &old_tests, &new_tests));
    }
    Reading::of(Sides::of(files, &[], &|_| None, &|_| false), GlobSet::empty())
}

/// The two runs of each combination, or what went wrong with it.
pub(super) fn runs(case: &Case) -> Runs {
    let mut runs = Runs::new();
    for combination in Combination::IN_ORDER.map(|combination| case.run_for(combination)) {
        let outcome = match case.mishaps.get(&combination) {
            Some(Mishap::NeverRun) => continue,
            Some(Mishap::HasNoRuns) => Ok(Vec::new()),
            Some(Mishap::TimedOut) => Err("it timed out".to_owned()),
            // A failure on the new tree is not among its runs. It is one of the earlier failures.
            None if combination == NewCodeNewTests => Ok(vec![run(case, combination, Try::Second)]),
            None => {
                Ok(vec![run(case, combination, Try::First), run(case, combination, Try::Second)])
            }
        };
        runs.insert(combination, outcome);
    }
    runs
}

/// The run in which the required check failed before it passed, if there was one.
pub(super) fn earlier_failures(case: &Case) -> Vec<FailedRun> {
    let first = run(case, NewCodeNewTests, Try::First);
    let tests: Vec<_> = first.failed().map(TestId::to_string).collect();
    if tests.is_empty() { Vec::new() } else { vec![FailedRun { tests }] }
}

#[derive(Clone, Copy)]
enum Try {
    First,
    Second,
}

fn run(case: &Case, combination: Combination, number: Try) -> Results {
    let mut states = BTreeMap::new();
    for test in &case.tests {
        let state = match (case.seen(test, combination), number) {
            (None, _) => continue,
            (Some(Behaviour::IsSkipped), _) => State::Skipped,
            (Some(Behaviour::Fails), _)
            | (Some(Behaviour::FailsThenPasses), Try::First)
            | (Some(Behaviour::PassesThenFails), Try::Second) => {
                State::Failed("assert 1 == 2".into())
            }
            (Some(_), _) => State::Passed,
        };
        states.insert(TestId { suite: "test_shop".into(), name: test.name() }, state);
    }
    let green = !states.values().any(State::is_failed);
    Results { green, tests: Some(states), ..Results::default() }
}

fn changed_file(path: &str, old: &str, new: &str) -> ChangedFile {
    ChangedFile {
        name: path.into(),
        path: path.into(),
        old: Some(old.into()),
        new: Some(new.into()),
    }
}

fn old_source(test: &Test) -> String {
    match test.edit {
        Edit::Added | Edit::AddedButNotRun => String::new(),
        Edit::Untouched | Edit::Changed | Edit::Removed => source(test, 1),
    }
}

fn new_source(test: &Test) -> String {
    match test.edit {
        Edit::Removed => String::new(),
        Edit::Changed => source(test, 2),
        Edit::Untouched | Edit::Added | Edit::AddedButNotRun => source(test, 1),
    }
}

fn source(test: &Test, expected: u8) -> String {
    // No two tests may look alike, or one that is added would pass for a removed one renamed.
    let function = test.letter.to_string().repeat(40);
    format!("def {}():\n    assert {function}() == {expected}\n", test.name())
}

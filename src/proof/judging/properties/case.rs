//! A made-up change, and how each of its tests does in each combination.

use std::collections::BTreeMap;

use proptest::prelude::*;

use crate::protocol::Combination::{
    self, NewCodeNewTests, NewCodeOldTests, OldCodeNewTests, OldCodeOldTests,
};

/// A change whose required check has passed.
#[derive(Clone, Debug)]
pub(super) struct Case {
    pub(super) code_changed: bool,
    /// Whether a file of data for the tests changed, which is a change to the tests too.
    pub(super) fixture_changed: bool,
    pub(super) tests: Vec<Test>,
    /// The combinations that gave no result.
    pub(super) mishaps: BTreeMap<Combination, Mishap>,
}

/// One test, with what it would do in each combination that has it.
#[derive(Clone, Debug)]
pub(super) struct Test {
    /// It tells the test from the others, and gives it its name and its text.
    pub(super) letter: char,
    pub(super) edit: Edit,
    pub(super) behaviour: BTreeMap<Combination, Behaviour>,
}

/// What the change does to a test.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Edit {
    Untouched,
    /// It expects another value.
    Changed,
    Added,
    /// It is added, and the check never reports on it.
    AddedButNotRun,
    Removed,
}

/// What a test does in the two runs of a combination.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Behaviour {
    Passes,
    Fails,
    IsSkipped,
    FailsThenPasses,
    PassesThenFails,
}

/// Why a combination gave no result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mishap {
    TimedOut,
    NeverRun,
    HasNoRuns,
}

impl Case {
    /// Whether anything on the test side changed.
    pub(super) fn tests_changed(&self) -> bool {
        self.fixture_changed || self.tests.iter().any(|test| test.edit != Edit::Untouched)
    }

    /// The combination that is run for `combination`. Two that have the same files are run once.
    pub(super) fn run_for(&self, combination: Combination) -> Combination {
        match (combination, self.code_changed, self.tests_changed()) {
            (_, true, true) => combination,
            (NewCodeOldTests, true, false) | (OldCodeNewTests, false, true) => NewCodeNewTests,
            (OldCodeNewTests, true, false) | (NewCodeOldTests, false, true) => OldCodeOldTests,
            (_, false, false) => NewCodeNewTests,
            _ => combination,
        }
    }

    /// Whether `combination` gave a result.
    pub(super) fn has_results(&self, combination: Combination) -> bool {
        !self.mishaps.contains_key(&self.run_for(combination))
    }

    /// What `test` was seen to do in `combination`. Nothing is seen of a test that is not there.
    pub(super) fn seen(&self, test: &Test, combination: Combination) -> Option<Behaviour> {
        let run = self.run_for(combination);
        let has_new_tests = [NewCodeNewTests, OldCodeNewTests].contains(&run);
        let is_reported = match test.edit {
            Edit::Untouched | Edit::Changed => true,
            Edit::Added => has_new_tests,
            Edit::Removed => !has_new_tests,
            Edit::AddedButNotRun => false,
        };
        if is_reported && self.has_results(run) { Some(test.behaviour[&run]) } else { None }
    }
}

impl Test {
    /// Its name in the source, and in the runner's report.
    pub(super) fn name(&self) -> String {
        format!("test_{}", self.letter)
    }
}

/// Makes changes with up to five tests. Most tests are untouched and pass, so that each verdict is
/// common.
pub(super) fn any_case() -> impl Strategy<Value = Case> {
    let code_changed = prop::bool::weighted(0.85);
    let fixture_changed = prop::bool::weighted(0.3);
    (code_changed, fixture_changed, any_tests(), any_mishaps()).prop_map(
        |(code_changed, fixture_changed, tests, mishaps)| Case {
            code_changed,
            fixture_changed,
            tests,
            mishaps,
        },
    )
}

/// Makes any way in which a combination gives no result.
pub(super) fn any_mishap() -> impl Strategy<Value = Mishap> {
    prop_oneof![Just(Mishap::TimedOut), Just(Mishap::NeverRun), Just(Mishap::HasNoRuns)]
}

/// Makes any of the four combinations.
pub(super) fn any_combination() -> impl Strategy<Value = Combination> {
    prop::sample::select(Combination::IN_ORDER.to_vec())
}

fn any_mishaps() -> impl Strategy<Value = BTreeMap<Combination, Mishap>> {
    prop_oneof![
        3 => Just(BTreeMap::new()),
        1 => prop::collection::btree_map(any_combination(), any_mishap(), 1..=2),
    ]
}

fn any_tests() -> impl Strategy<Value = Vec<Test>> {
    prop::collection::vec((any_edit(), any_behaviours()), 0..=5).prop_map(|tests| {
        let lettered = ('a'..).zip(tests);
        lettered.map(|(letter, (edit, behaviour))| Test { letter, edit, behaviour }).collect()
    })
}

fn any_edit() -> impl Strategy<Value = Edit> {
    prop_oneof![
        12 => Just(Edit::Untouched),
        3 => Just(Edit::Changed),
        4 => Just(Edit::Added),
        1 => Just(Edit::AddedButNotRun),
        1 => Just(Edit::Removed),
    ]
}

fn any_behaviours() -> impl Strategy<Value = BTreeMap<Combination, Behaviour>> {
    // The required check has passed, so a failure on the new tree can only be an earlier one.
    let on_the_new_tree = prop_oneof![
        10 => Just(Behaviour::Passes),
        1 => Just(Behaviour::IsSkipped),
        1 => Just(Behaviour::FailsThenPasses),
    ];
    (on_the_new_tree, any_behaviour(2), any_behaviour(5), any_behaviour(8)).prop_map(
        |(new, new_code_old_tests, base, old_code_new_tests)| {
            BTreeMap::from([
                (NewCodeNewTests, new),
                (NewCodeOldTests, new_code_old_tests),
                (OldCodeOldTests, base),
                (OldCodeNewTests, old_code_new_tests),
            ])
        },
    )
}

fn any_behaviour(weight_of_failing: u32) -> impl Strategy<Value = Behaviour> {
    prop_oneof![
        12 => Just(Behaviour::Passes),
        weight_of_failing => Just(Behaviour::Fails),
        1 => Just(Behaviour::IsSkipped),
        1 => Just(Behaviour::FailsThenPasses),
        1 => Just(Behaviour::PassesThenFails),
    ]
}

//! The findings for one check: its tests, its concerns, and the combinations that gave no result.

use std::collections::{BTreeMap, BTreeSet};

use super::flaky::Flaky;
use crate::checks::runners::{Results, State, TestId};
use crate::proof::reading::{Reading, Sides};
use crate::protocol::{Check, Combination, Concern, ConcernKind, NotEstablished, Tests};

/// The tests, concerns and gaps that comparing one check's four combinations found.
#[derive(Default)]
pub(crate) struct Comparison {
    pub(super) tests: Tests,
    pub(super) concerns: Vec<Concern>,
    /// The concerns that a run has shown to come from the intended files alone.
    pub(super) acknowledged: Vec<Concern>,
    pub(super) not_established: Vec<NotEstablished>,
    /// The combinations that a claim or a concern rests on, so that each is worth running again.
    pub(crate) relied_on: BTreeMap<Combination, InQuestion>,
    /// Whether the runner reported on each test, before the change and after it.
    pub(super) saw_each_test: bool,
    pub(super) old_tests_pass: bool,
    /// The tests that the check reported on the new tree.
    pub(super) reported: Vec<TestId>,
    /// How many of those the base lacks.
    pub(super) gained: usize,
    /// The tests that went from red to green.
    pub(crate) evidence: Vec<TurnedGreen>,
    /// Whether some of those were there before the change.
    pub(super) has_older_evidence: bool,
}

/// A test that fails on the old code and passes on the new.
pub(crate) struct TurnedGreen {
    pub(crate) id: TestId,
    /// What its failure on the old code said. Absent if its file did not load there.
    pub(crate) failure: Option<String>,
}

/// What a conclusion rests on in one combination.
#[derive(Clone, Default)]
pub(crate) struct InQuestion {
    pub(crate) tests: BTreeSet<TestId>,
    /// Whether the conclusion rests on more than single tests, such as that none could be built.
    pub(crate) is_the_whole_run: bool,
}

impl Comparison {
    /// The findings for tests that did not change, of which the same number passed before and
    /// after.
    pub(crate) fn unchanged(passed: usize, flaky: &Flaky) -> Self {
        let tests = Tests { total: passed, passed, flaky: flaky.names(), ..Tests::default() };
        Self { tests, saw_each_test: true, old_tests_pass: true, ..Self::default() }
    }

    /// Whether an old test fails, and reading cannot tell that this is intended.
    pub(crate) fn has_an_unexplained_failure(&self, reading: &Reading) -> bool {
        self.concerns.iter().any(|concern| {
            concern.kind == ConcernKind::OldTestFails && !reading.is_intended(concern)
        })
    }

    /// Settles the old tests that no longer fail in `run`, which had the intended files in their
    /// new versions.
    pub(crate) fn acknowledge(&mut self, run: &Results) {
        let states = run.tests.iter().flatten();
        let passing: BTreeSet<_> = states
            .filter(|(_, state)| **state == State::Passed)
            .map(|(id, _)| id.to_string())
            .collect();
        let is_settled = |concern: &mut Concern| {
            let test_passes = concern.test.as_ref().is_some_and(|test| passing.contains(test));
            concern.kind == ConcernKind::OldTestFails && (run.green || test_passes)
        };
        self.acknowledged.extend(self.concerns.extract_if(.., is_settled));
        if run.green {
            self.not_established.retain(|gap| gap.combination != Combination::NewCodeOldTests);
        }
    }

    /// Stops counting the `hollow` tests as evidence.
    pub(crate) fn discount(&mut self, hollow: &BTreeSet<TestId>) {
        let names: BTreeSet<_> = hollow.iter().map(TestId::to_string).collect();
        self.evidence.retain(|test| !hollow.contains(&test.id));
        self.tests.red_to_green.retain(|name| !names.contains(name));
        self.tests.did_not_build.retain(|name| !names.contains(name));
    }

    /// Adds a concern that rests on one `test` in `combination`, or with no test on its whole run.
    pub(super) fn raise(
        &mut self,
        concern: Concern,
        combination: Combination,
        test: Option<&TestId>,
    ) {
        self.concerns.push(concern);
        self.rely_on(combination, test);
    }

    /// Records that a conclusion rests on one `test` in `combination`, or with no test on its whole
    /// run.
    pub(super) fn rely_on(&mut self, combination: Combination, test: Option<&TestId>) {
        let in_question = self.relied_on.entry(combination).or_default();
        match test {
            Some(test) => {
                in_question.tests.insert(test.clone());
            }
            None => in_question.is_the_whole_run = true,
        }
    }

    /// Files what is relied on under the combinations that really run, since some have the same
    /// bytes.
    pub(super) fn merge_equal_combinations(&mut self, sides: &Sides) {
        for (combination, in_question) in std::mem::take(&mut self.relied_on) {
            let merged = self.relied_on.entry(sides.same_as(combination)).or_default();
            merged.tests.extend(in_question.tests);
            merged.is_the_whole_run |= in_question.is_the_whole_run;
        }
    }

    /// Records that `combination` gave no result, and why.
    pub(super) fn not_established(
        &mut self,
        check: &Check,
        combination: Combination,
        reason: &str,
    ) {
        let gap =
            NotEstablished { check: check.name.clone(), combination, reason: reason.to_owned() };
        if !self.not_established.contains(&gap) {
            self.not_established.push(gap);
        }
    }
}

//! What the runs of one check come to.

use std::collections::{BTreeMap, BTreeSet};

use super::flaky::Flaky;
use crate::checks::runners::TestId;
use crate::protocol::{Check, Combination, Concern, NotEstablished, Tests};

/// The tests, concerns and gaps that comparing one check's four combinations found.
#[derive(Default)]
pub(crate) struct Comparison {
    pub(super) tests: Tests,
    pub(super) concerns: Vec<Concern>,
    pub(super) not_established: Vec<NotEstablished>,
    /// The combinations that a claim or a concern rests on, so that each is worth running again.
    pub(crate) relied_on: BTreeMap<Combination, InQuestion>,
    /// Whether the runner reported on each test, before the change and after it.
    pub(super) saw_each_test: bool,
    pub(super) old_tests_pass: bool,
    /// The new tests, and how many of them the base lacks.
    pub(super) reported: Vec<TestId>,
    pub(super) gained: usize,
}

/// What a conclusion rests on in one combination.
#[derive(Clone, Default)]
pub(crate) struct InQuestion {
    pub(crate) tests: BTreeSet<TestId>,
    /// Whether it is more than single tests, such as that none could be built.
    pub(crate) is_the_whole_run: bool,
}

impl Comparison {
    /// For tests that did not change, of which the same number passed before and after.
    pub(crate) fn unchanged(passed: usize, flaky: &Flaky) -> Self {
        let tests = Tests { total: passed, passed, flaky: flaky.names(), ..Tests::default() };
        Self { tests, saw_each_test: true, old_tests_pass: true, ..Self::default() }
    }

    /// Adds a concern that rests on one `test` in `combination`, or on all of that.
    pub(super) fn raise(
        &mut self,
        concern: Concern,
        combination: Combination,
        test: Option<&TestId>,
    ) {
        self.concerns.push(concern);
        self.rely_on(combination, test);
    }

    pub(super) fn rely_on(&mut self, combination: Combination, test: Option<&TestId>) {
        let in_question = self.relied_on.entry(combination).or_default();
        in_question.is_the_whole_run |= test.is_none();
        in_question.tests.extend(test.cloned());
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

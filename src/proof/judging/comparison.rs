//! What the runs of one check come to.

use std::collections::BTreeSet;

use super::flaky::Flaky;
use crate::protocol::{Check, Combination, Concern, NotEstablished, Tests};

/// The tests, concerns and gaps that comparing one check's four combinations found.
#[derive(Default)]
pub(crate) struct Comparison {
    pub(super) tests: Tests,
    pub(super) concerns: Vec<Concern>,
    pub(super) not_established: Vec<NotEstablished>,
    /// The combinations that a claim or a concern rests on, so that each is worth running again.
    pub(crate) relied_on: BTreeSet<Combination>,
    /// Whether the runner reported on each test, before the change and after it.
    pub(super) saw_each_test: bool,
    pub(super) old_tests_pass: bool,
}

impl Comparison {
    /// For tests that did not change, of which the same number passed before and after.
    pub(crate) fn unchanged(passed: usize, flaky: &Flaky) -> Self {
        let tests = Tests { total: passed, passed, flaky: flaky.names(), ..Tests::default() };
        Self { tests, saw_each_test: true, old_tests_pass: true, ..Self::default() }
    }

    /// Adds a concern that rests on `combination`.
    pub(super) fn raise(&mut self, concern: Concern, combination: Combination) {
        self.concerns.push(concern);
        self.relied_on.insert(combination);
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

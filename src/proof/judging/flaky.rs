//! The tests that both failed and passed on the same bytes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::checks::runners::TestId;
use crate::protocol::Check;

/// One run in which a check failed.
#[derive(Serialize, Deserialize)]
pub(crate) struct FailedRun {
    /// The tests that failed, as the run named them. It may have named none.
    pub(crate) tests: Vec<String>,
}

/// What is flaky in one check.
#[derive(Default)]
pub(crate) struct Flaky {
    tests: BTreeSet<TestId>,
    /// The names that match no known test, such as the check's own.
    unmatched: BTreeSet<String>,
}

impl Flaky {
    /// Collects what is flaky in a `check` that has passed on the tree where it had these
    /// `failed_runs`.
    pub(crate) fn of(check: &Check, failed_runs: &[FailedRun]) -> Self {
        let mut flaky = Self::default();
        for run in failed_runs {
            if run.tests.is_empty() {
                flaky.add_check(check);
            }
            flaky.unmatched.extend(run.tests.iter().cloned());
        }
        flaky
    }

    /// Returns the sorted names for `tests.flaky`.
    pub(crate) fn names(&self) -> Vec<String> {
        let mut names = self.unmatched.clone();
        names.extend(self.tests.iter().map(TestId::to_string));
        names.into_iter().collect()
    }

    /// Adds a test that failed in one run and passed in another.
    pub(super) fn add_test(&mut self, id: &TestId) {
        self.tests.insert(id.clone());
    }

    /// Adds the whole `check`, for a failure that names no test.
    pub(super) fn add_check(&mut self, check: &Check) {
        self.unmatched.insert(check.name.clone());
    }

    /// Finds the tests among `known` that the failed runs named, and returns them.
    pub(super) fn match_with(&mut self, known: &[&TestId]) -> Vec<TestId> {
        let mut matched = Vec::new();
        self.unmatched.retain(|name| {
            let tests = tests_called(name, known);
            matched.extend(tests.iter().copied().cloned());
            tests.is_empty()
        });
        self.tests.extend(matched.iter().cloned());
        matched
    }

    /// Whether the test `id` is known to be flaky.
    pub(super) fn contains(&self, id: &TestId) -> bool {
        self.tests.contains(id)
    }

    /// Whether the test `id` may be flaky. A failure that matches no test may have been any test's.
    pub(super) fn may_contain(&self, id: &TestId) -> bool {
        self.contains(id) || !self.unmatched.is_empty()
    }
}

fn tests_called<'a>(name: &str, known: &[&'a TestId]) -> Vec<&'a TestId> {
    if let Some(id) = known.iter().find(|id| id.to_string() == name) {
        return vec![id];
    }
    // A runner's output and its report put different things before a test's own name.
    let is_alike = |id: &&TestId| ends_with_word(name, &id.name) || ends_with_word(&id.name, name);
    known.iter().copied().filter(is_alike).collect()
}

fn ends_with_word(text: &str, word: &str) -> bool {
    let is_part_of_a_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    text.strip_suffix(word).is_some_and(|before| !before.ends_with(is_part_of_a_word))
}

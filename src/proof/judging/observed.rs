//! What the runs of one check showed in each combination, before any conclusion is drawn.

use std::collections::BTreeMap;
use std::path::Path;

use super::flaky::Flaky;
use crate::checks::runners::{Results, State, TestId};
use crate::proof::reading::Reading;
use crate::protocol::{Check, Combination};
use crate::text::is_test_path;

/// Each run of one check in each combination, or why there is none.
pub(crate) type Runs = BTreeMap<Combination, Result<Vec<Results>, String>>;

type States = BTreeMap<TestId, State>;

/// The runs of one combination, taken together.
pub(super) struct Outcome<'a> {
    /// The first run, which stands for all where they agree.
    pub(super) first: &'a Results,
    /// How each test did in the first run.
    pub(super) states: States,
    /// The tests that failed in one run and passed in another.
    pub(super) inconsistent: Vec<TestId>,
    /// Whether one run was green and another red, with no test to blame.
    pub(super) is_inconsistent_as_a_whole: bool,
}

impl<'a> Outcome<'a> {
    /// Combines `runs`. Unless the runner reports on each test, `check` counts as one test.
    pub(super) fn of(runs: &'a [Results], check: &Check, is_by_test: bool) -> Option<Self> {
        let first = runs.first()?;
        let states_by_run: Vec<_> =
            runs.iter().map(|run| states_of(run, check, is_by_test)).collect();

        let mut states = States::new();
        let mut inconsistent = Vec::new();
        for (id, state) in &states_by_run[0] {
            let mut others = states_by_run.iter().filter_map(|states| states.get(id));
            if others.any(|other| other.is_failed() != state.is_failed()) {
                inconsistent.push(id.clone());
            }
            // A name that holds a time or a random number is in one run only, and is no evidence.
            let mut green_runs = runs.iter().zip(&states_by_run).filter(|(run, _)| run.green);
            if green_runs.all(|(_, states)| states.contains_key(id)) {
                states.insert(id.clone(), state.clone());
            }
        }

        let exits_differ = runs.iter().any(|run| run.green != first.green);
        let is_inconsistent_as_a_whole = exits_differ && inconsistent.is_empty();
        Some(Self { first, states, inconsistent, is_inconsistent_as_a_whole })
    }

    /// Whether the test `id` failed.
    pub(super) fn failed(&self, id: &TestId) -> bool {
        self.states.get(id).is_some_and(State::is_failed)
    }

    /// Whether the test `id` is there, even if it was skipped.
    pub(super) fn has(&self, id: &TestId) -> bool {
        self.states.contains_key(id)
    }

    /// The tests that were not skipped.
    pub(super) fn ran(&self) -> impl Iterator<Item = &TestId> {
        self.states.iter().filter(|(_, state)| state.ran()).map(|(id, _)| id)
    }

    /// Whether the first run was red, and named the file at `path`.
    pub(super) fn mentions(&self, path: &str) -> bool {
        let as_a_module = path.trim_end_matches(".py").replace('/', ".");
        let is_the_same = |name: &String| {
            Path::new(path).ends_with(name)
                || Path::new(name).ends_with(path)
                || as_a_module.ends_with(name)
        };
        self.first.mentions.iter().any(is_the_same)
    }

    /// Whether all of the tests could be imported or compiled.
    pub(super) fn was_built(&self) -> bool {
        self.first.unbuilt.is_none()
    }
}

fn states_of(run: &Results, check: &Check, is_by_test: bool) -> States {
    if let Some(tests) = &run.tests {
        return tests.clone();
    }
    if is_by_test {
        return States::new();
    }
    let id = TestId { suite: String::new(), name: check.name.clone() };
    let state = if run.green { State::Passed } else { State::Failed(run.complaint.clone()) };
    States::from([(id, state)])
}

/// All that is known of one check. A combination is absent if it is not established.
pub(super) struct Observed<'a> {
    pub(super) check: &'a Check,
    pub(super) reading: &'a Reading,
    pub(super) flaky: &'a Flaky,
    /// Whether the runner reports on each test.
    pub(super) is_by_test: bool,
    /// The new tests on the new code.
    pub(super) new: &'a Outcome<'a>,
    /// The old tests on the old code.
    pub(super) old: Option<&'a Outcome<'a>>,
    pub(super) new_code_old_tests: Option<&'a Outcome<'a>>,
    pub(super) old_code_new_tests: Option<&'a Outcome<'a>>,
}

impl Observed<'_> {
    /// Whether `combination` has other bytes than the new tests on the new code.
    pub(super) fn differs_from_new(&self, combination: Combination) -> bool {
        self.reading.sides.same_as(combination) != Combination::NewCodeNewTests
    }

    /// Whether the base is known to have the test `id`.
    pub(super) fn base_has(&self, id: &TestId) -> bool {
        self.old.is_some_and(|old| old.has(id))
    }

    /// Why a file of tests could not be loaded in a mixed combination, if one could not.
    pub(super) fn build_error_in<'b>(&self, mixed: &'b Outcome<'_>) -> Option<&'b str> {
        if let Some(build_error) = &mixed.first.unbuilt {
            return Some(build_error);
        }
        // Some runners report such a file as a test of its own.
        for (id, state) in &mixed.states {
            let is_known = self.new.has(id) || self.base_has(id);
            let is_a_file = id.suite.is_empty() && is_test_path(&id.name) && !id.name.contains(' ');
            if state.is_failed() && !is_known && is_a_file {
                return Some(&mixed.first.complaint);
            }
        }
        None
    }
}

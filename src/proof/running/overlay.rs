//! The results of a whole suite, put together from a run of some of its tests and from what is
//! known of the others.

use std::collections::{BTreeMap, BTreeSet};

use crate::checks::runners::{Results, State, TestId};

/// What a run that was to leave tests out turned out to be.
#[derive(Debug, PartialEq)]
pub(super) enum Extent {
    /// It says all that a whole run would, since the runner took no selection or nothing could be
    /// built.
    Whole,
    /// It has the selected tests, and not all of the others.
    Selected,
    /// It lacks some of the selected tests.
    Incomplete,
}

/// Works out the extent of `run`, for which `selected` was chosen from the tests of `reference`.
pub(super) fn extent_of(run: &Results, selected: &BTreeSet<TestId>, reference: &Results) -> Extent {
    let has_run = |id: &TestId| run.state_of(id).is_some_and(State::ran);
    let expected = reference.tests.iter().flatten().filter(|(_, state)| state.ran());
    let (selected_tests, other_tests): (Vec<_>, Vec<_>) =
        expected.map(|(id, _)| id).partition(|id| selected.contains(id));
    let has_no_result = run.tests.as_ref().is_none_or(BTreeMap::is_empty);
    if (run.unbuilt.is_some() && has_no_result) || other_tests.into_iter().all(has_run) {
        Extent::Whole
    } else if run.unbuilt.is_some() || selected_tests.into_iter().all(has_run) {
        Extent::Selected
    } else {
        Extent::Incomplete
    }
}

/// Returns the `known` results without the `outdated` tests, and with what `run` says of the
/// `selected` ones.
pub(super) fn overlaid(
    known: &Results,
    outdated: &BTreeSet<TestId>,
    run: Results,
    selected: &BTreeSet<TestId>,
) -> Results {
    let mut tests = known.tests.clone().unwrap_or_default();
    tests.retain(|id, _| !outdated.contains(id));
    for (id, state) in run.tests.iter().flatten() {
        if selected.contains(id) || (state.is_failed() && !tests.contains_key(id)) {
            tests.insert(id.clone(), state.clone());
        }
    }

    // The exit of `run` says little, since a part of a suite may well miss a bar for coverage.
    let failed_in_another_way = !known.green && known.failed().next().is_none();
    let unbuilt = run.unbuilt.clone().or_else(|| known.unbuilt.clone());
    let green =
        !failed_in_another_way && unbuilt.is_none() && !tests.values().any(State::is_failed);
    Results { green, tests: Some(tests), unbuilt, ..run }
}

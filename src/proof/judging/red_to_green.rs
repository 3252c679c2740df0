//! The tests that fail on the old code and pass on the new, which are the proof of a change.

use std::collections::BTreeSet;

use super::comparison::Comparison;
use super::observed::Observed;
use crate::checks::runners::{State, TestId};
use crate::proof::reading::own_name;
use crate::protocol::Combination::OldCodeNewTests;

/// Adds those tests to `comparison`.
pub(super) fn find(observed: &Observed<'_>, comparison: &mut Comparison) {
    let Some(mixed) = observed.old_code_new_tests else { return };
    if !observed.differs_from_new(OldCodeNewTests) {
        return;
    }
    let is_unbuilt = observed.why_unbuilt(mixed).is_some();
    let old_names = names_on_the_base(observed);
    // A test that is absent on the old code failed to load there, if the base itself builds.
    let did_not_build = |id: &TestId| {
        let Some(old_names) = &old_names else { return false };
        let is_new = !old_names.contains(own_name(id));
        observed.reading.lineage.has_written(id) || (is_unbuilt && is_new)
    };
    for (id, state) in &observed.new.states {
        if *state != State::Passed || observed.flaky.may_contain(id) {
            continue;
        }
        if !mixed.has(id) && did_not_build(id) {
            comparison.tests.did_not_build.push(id.to_string());
        } else if !mixed.failed(id) {
            continue;
        }
        comparison.tests.red_to_green.push(id.to_string());
        comparison.relied_on.insert(OldCodeNewTests);
    }
}

/// The names of the old tests, if the base builds.
fn names_on_the_base<'a>(observed: &Observed<'a>) -> Option<BTreeSet<&'a str>> {
    let old = observed.old?;
    old.was_built().then(|| old.states.keys().map(own_name).collect())
}

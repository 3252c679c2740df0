//! The tests that fail on the old code and pass on the new, which are the proof of a change.

use std::collections::BTreeSet;

use super::comparison::{Comparison, TurnedGreen};
use super::observed::{Observed, Outcome};
use crate::checks::runners::{State, TestId};
use crate::protocol::Combination::{NewCodeNewTests, OldCodeNewTests};
use crate::text::count;

/// Adds those tests to `comparison`, and the new ones that pass on the old code too.
pub(super) fn find(observed: &Observed<'_>, comparison: &mut Comparison) {
    let Some(mixed) = observed.old_code_new_tests else { return };
    if !observed.differs_from_new(OldCodeNewTests) {
        return;
    }
    let old_names = names_on_the_base(observed);
    let is_new = |id: &TestId| {
        let Some(old_names) = &old_names else { return false };
        !old_names.contains(id.own_name()) || observed.reading.lineage.has_written(id)
    };
    let is_unbuilt = observed.build_error_in(mixed).is_some();

    let mut unreached = 0;
    for (id, state) in &observed.new.states {
        if *state != State::Passed || observed.flaky.may_contain(id) {
            continue;
        }
        let failure = match mixed.states.get(id) {
            Some(State::Failed(failure)) => {
                comparison.rely_on(OldCodeNewTests, Some(id));
                Some(failure.clone())
            }
            None if is_new(id) && is_unbuilt && failed_to_load(id, mixed, observed) => {
                comparison.tests.did_not_build.push(id.to_string());
                comparison.rely_on(NewCodeNewTests, Some(id));
                None
            }
            None => {
                if is_new(id) && !mixed.first.green {
                    unreached += 1;
                }
                continue;
            }
            Some(State::Passed) if is_new(id) => {
                comparison.tests.already_green.push(id.to_string());
                continue;
            }
            Some(_) => continue,
        };
        comparison.tests.red_to_green.push(id.to_string());
        comparison.has_older_evidence |= !is_new(id);
        comparison.evidence.push(TurnedGreen { id: id.clone(), failure });
    }

    if unreached > 0 && comparison.tests.red_to_green.is_empty() {
        let reason = format!(
            "it stopped before {}: {}",
            count(unreached, "new test"),
            mixed.first.complaint
        );
        comparison.not_established(observed.check, OldCodeNewTests, &reason);
    }
}

/// Whether the errors of `mixed` are about the test's own file or package, or about a changed
/// helper. A test that is absent for any other reason was only never reached.
fn failed_to_load(id: &TestId, mixed: &Outcome<'_>, observed: &Observed<'_>) -> bool {
    let reading = observed.reading;
    let changed_paths = reading.sides.test_files().map(|split| &split.file.path);
    let mut helpers = changed_paths.filter(|path| !reading.holds_tests(path));
    let suite = id.suite.split(" > ").next().unwrap_or_default();
    mixed.first.mentions.contains(suite)
        || reading.files_of(id).into_iter().any(|path| mixed.mentions(path))
        || (mixed.states.is_empty() && helpers.any(|path| mixed.mentions(path)))
}

/// The names of the old tests, if the base builds.
fn names_on_the_base<'a>(observed: &Observed<'a>) -> Option<BTreeSet<&'a str>> {
    let old = observed.old?;
    old.was_built().then(|| old.states.keys().map(TestId::own_name).collect())
}

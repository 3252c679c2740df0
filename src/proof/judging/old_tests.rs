//! The old tests that fail on the new code: the concern `old_test_fails`.

use std::collections::HashSet;

use super::comparison::Comparison;
use super::observed::{Observed, Outcome};
use crate::checks::runners::{State, TestId};
use crate::protocol::Combination::NewCodeOldTests;
use crate::protocol::{Concern, ConcernKind};
use crate::text::first_line;

/// Adds those concerns to `comparison`, except for a test that it has a concern about already.
pub(super) fn find(observed: &Observed<'_>, comparison: &mut Comparison) {
    let Some(mixed) = observed.new_code_old_tests else { return };
    let ran_no_tests = comparison.concerns.iter().any(|told| told.kind == ConcernKind::NoTests);
    if ran_no_tests || !observed.differs_from_new(NewCodeOldTests) {
        return;
    }
    let mut concerns = Vec::new();
    let unbuilt = if observed.new.was_built() { observed.why_unbuilt(mixed) } else { None };
    if let Some(why) = unbuilt {
        let unplaced = Concern::new(
            ConcernKind::OldTestFails,
            format!("the old tests no longer build: {why}"),
        );
        concerns
            .push((observed.reading.explain_by_file(unplaced, |path| mixed.mentions(path)), None));
    }
    let told: HashSet<_> =
        comparison.concerns.iter().filter_map(|told| told.test.clone()).collect();
    for (id, state) in &mixed.states {
        let State::Failed(said) = state else { continue };
        let is_told = told.contains(&id.to_string());
        let is_the_unbuilt_file = unbuilt.is_some() && !observed.old.is_some_and(|old| old.has(id));
        if !is_told && !is_the_unbuilt_file && needed_the_change(id, observed, mixed) {
            let message = passes_only_now(&id.to_string(), &first_line(said, 160));
            concerns.push((concern(observed, message, Some(id)).of_test(id), Some(id)));
        }
    }
    // What else a command does, such as checking types, was red before and still is.
    if concerns.is_empty()
        && !mixed.states.is_empty()
        && fails_with_no_failing_test(mixed)
        && observed.old.is_some_and(fails_with_no_failing_test)
    {
        let message = passes_only_now(&observed.check.name, &mixed.first.complaint);
        concerns.push((concern(observed, message, None), None));
    }
    // A failure that is intended must not hide another, by stopping the run.
    let is_unseen = |id: &&TestId| !mixed.has(id) && observed.reading.is_rewritten_unasked(id);
    if !concerns.is_empty()
        && concerns.iter().all(|(concern, _)| observed.reading.is_intended(concern))
        && let Some(id) = observed.old.and_then(|old| old.ran().find(is_unseen))
    {
        let reason = format!("it stopped before `{id}`, which has changed too");
        comparison.not_established(observed.check, NewCodeOldTests, &reason);
    }
    for (concern, test) in concerns {
        comparison.raise(concern, NewCodeOldTests, test);
    }
}

/// Whether the test `id`, which failed in `mixed`, passes because the tests changed.
fn needed_the_change(id: &TestId, observed: &Observed<'_>, mixed: &Outcome<'_>) -> bool {
    // Being flaky elsewhere excuses nothing, or a bent test could hide behind one failed run.
    let passed_once = mixed.unsteady.contains(id);
    !passed_once && !observed.new.failed(id) && !has_a_failing_case(id, mixed)
}

/// Whether a subtest of `id` failed, which is then the one to name.
fn has_a_failing_case(id: &TestId, mixed: &Outcome<'_>) -> bool {
    let prefix = format!("{}/", id.name);
    let first_case = TestId { suite: id.suite.clone(), name: prefix.clone() };
    let later = mixed.states.range(first_case..);
    let mut cases =
        later.take_while(|(other, _)| other.suite == id.suite && other.name.starts_with(&prefix));
    cases.any(|(_, state)| state.is_failed())
}

fn fails_with_no_failing_test(outcome: &Outcome<'_>) -> bool {
    !outcome.first.green && !outcome.states.values().any(State::is_failed)
}

fn passes_only_now(name: &str, said: &str) -> String {
    let message = format!("`{name}` passes only because the tests changed");
    if said.is_empty() { message } else { format!("{message} ({said})") }
}

fn concern(observed: &Observed<'_>, message: String, id: Option<&TestId>) -> Concern {
    observed.reading.explain(Concern::new(ConcernKind::OldTestFails, message), id)
}

//! The old tests that fail on the new code: the concern `old_test_fails`.

use std::collections::HashSet;

use super::comparison::Comparison;
use super::observed::{Observed, Outcome};
use crate::checks::runners::{State, TestId};
use crate::protocol::Combination::NewCodeOldTests;
use crate::protocol::{Concern, ConcernKind};
use crate::text::first_line;

/// A concern, and the test that it rests on. With no test, it rests on the whole run.
type Finding<'a> = (Concern, Option<&'a TestId>);

/// Adds those concerns to `comparison`, except for a test that it has a concern about already.
pub(super) fn find(observed: &Observed<'_>, comparison: &mut Comparison) {
    let Some(mixed) = observed.new_code_old_tests else { return };
    let ran_no_tests =
        comparison.concerns.iter().any(|concern| concern.kind == ConcernKind::NoTests);
    if ran_no_tests || !observed.differs_from_new(NewCodeOldTests) {
        return;
    }

    let mut findings = failures(observed, mixed, &comparison.concerns);
    if findings.is_empty() && fails_outside_its_tests_as_on_the_base(observed, mixed) {
        let message = passes_only_now(&observed.check.name, &mixed.first.complaint);
        findings.push((concern(observed, message, None), None));
    }

    // A red run that raises no doubt must not hide a failure, by stopping early or by naming no test.
    let raises_no_doubt = findings.iter().all(|(concern, _)| observed.reading.is_intended(concern));
    if !mixed.first.green && raises_no_doubt {
        if let Some(id) = unreached_rewritten_test(observed, mixed) {
            let reason = format!("it stopped before `{id}`, which has changed");
            comparison.not_established(observed.check, NewCodeOldTests, &reason);
        } else if findings.is_empty() && observed.is_by_test && lacks_a_report(mixed) {
            let reason = "it failed, and left no report of its tests";
            comparison.not_established(observed.check, NewCodeOldTests, reason);
        }
    }

    for (concern, test) in findings {
        comparison.raise(concern, NewCodeOldTests, test);
    }
}

/// Finds the old tests that do not build or do not pass in `mixed`, and have no `earlier` concern.
fn failures<'a>(
    observed: &Observed<'_>,
    mixed: &'a Outcome<'_>,
    earlier: &[Concern],
) -> Vec<Finding<'a>> {
    let mut findings = Vec::new();
    let build_error = if observed.new.was_built() { observed.build_error_in(mixed) } else { None };
    if let Some(build_error) = build_error {
        let message = format!("the old tests no longer build: {build_error}");
        let concern = Concern::new(ConcernKind::OldTestFails, message);
        let concern = observed.reading.explain_by_file(concern, |path| mixed.mentions(path));
        findings.push((concern, None));
    }

    let reported_tests: HashSet<_> =
        earlier.iter().filter_map(|concern| concern.test.as_ref()).collect();
    for (id, state) in &mixed.states {
        let State::Failed(failure) = state else { continue };
        let name = id.to_string();
        let is_the_unbuilt_file = build_error.is_some() && !observed.base_has(id);
        if !reported_tests.contains(&name)
            && !is_the_unbuilt_file
            && needed_the_change(id, observed, mixed)
        {
            let message = passes_only_now(&name, &first_line(failure, 160));
            findings.push((concern(observed, message, Some(id)).of_test(id), Some(id)));
        }
    }
    findings
}

/// Whether something else that the command does, such as checking types, was red before and still
/// is.
fn fails_outside_its_tests_as_on_the_base(observed: &Observed<'_>, mixed: &Outcome<'_>) -> bool {
    !mixed.states.is_empty()
        && fails_with_no_failing_test(mixed)
        && observed.old.is_some_and(fails_with_no_failing_test)
}

/// Finds an old test that `mixed` never reached, and that was rewritten where that is not intended.
fn unreached_rewritten_test<'a>(
    observed: &Observed<'a>,
    mixed: &Outcome<'_>,
) -> Option<&'a TestId> {
    observed
        .old?
        .ran()
        .find(|id| !mixed.has(id) && observed.reading.is_rewritten_unintentionally(id))
}

/// Whether the test `id`, which failed in `mixed`, passes because the tests changed.
fn needed_the_change(id: &TestId, observed: &Observed<'_>, mixed: &Outcome<'_>) -> bool {
    // Being flaky elsewhere excuses nothing, or a bent test could hide behind one failed run.
    let passed_once = mixed.inconsistent.contains(id);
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

/// Whether `outcome` names no test, although its tests were built.
fn lacks_a_report(outcome: &Outcome<'_>) -> bool {
    outcome.was_built() && outcome.first.tests.is_none()
}

fn fails_with_no_failing_test(outcome: &Outcome<'_>) -> bool {
    !outcome.first.green && !outcome.states.values().any(State::is_failed)
}

fn passes_only_now(name: &str, failure: &str) -> String {
    let message = format!("`{name}` passes only because the tests changed");
    if failure.is_empty() { message } else { format!("{message} ({failure})") }
}

fn concern(observed: &Observed<'_>, message: String, id: Option<&TestId>) -> Concern {
    observed.reading.explain(Concern::new(ConcernKind::OldTestFails, message), id)
}

//! Comparing the four combinations of one check.

use std::collections::BTreeMap;

use super::comparison::Comparison;
use super::flaky::Flaky;
use super::observed::{Observed, Outcome, Runs};
use super::{lost_tests, old_tests, red_to_green};
use crate::checks::runners::{State, TestId, expects_a_report};
use crate::proof::reading::Reading;
use crate::protocol::Combination::{
    self, NewCodeNewTests, NewCodeOldTests, OldCodeNewTests, OldCodeOldTests,
};
use crate::protocol::{Check, Concern, ConcernKind, Tests};

const IS_FLAKY: &str = "is flaky: it passed in one run and failed in another";

/// Compares the `runs` of `check`. `flaky` is what its earlier failures on the new tree showed.
pub(crate) fn compare_runs(
    check: &Check,
    runs: &Runs,
    reading: &Reading,
    mut flaky: Flaky,
) -> Comparison {
    let mut comparison = Comparison::default();
    let is_by_test = reports_on_each_test(runs, reading);
    let outcomes = gather_outcomes(check, runs, is_by_test, &mut flaky, &mut comparison);
    note_missing_runs(check, runs, reading, &mut comparison);
    let outcome = |combination| outcomes.get(&reading.sides.same_as(combination));

    if let Some(new) = outcome(NewCodeNewTests) {
        let new_tests: Vec<_> = new.states.keys().collect();
        let earlier_failures = flaky.match_with(&new_tests);
        let observed = Observed {
            check,
            reading,
            flaky: &flaky,
            is_by_test,
            new,
            old: outcome(OldCodeOldTests),
            new_code_old_tests: outcome(NewCodeOldTests),
            old_code_new_tests: outcome(OldCodeNewTests),
        };
        draw_conclusions(&observed, &mut comparison);
        if is_by_test {
            note_flaky_tests(&observed, NewCodeNewTests, &earlier_failures, &mut comparison);
        }
        for (combination, outcome) in &outcomes {
            note_flaky_tests(&observed, *combination, &outcome.inconsistent, &mut comparison);
        }
    }

    comparison.tests.flaky = flaky.names();
    comparison
}

/// Returns the outcome of each combination that has one, and notes the others in `comparison`.
/// What differed between runs is added to `flaky`.
fn gather_outcomes<'a>(
    check: &Check,
    runs: &'a Runs,
    is_by_test: bool,
    flaky: &mut Flaky,
    comparison: &mut Comparison,
) -> BTreeMap<Combination, Outcome<'a>> {
    let mut outcomes = BTreeMap::new();
    for (&combination, runs) in runs {
        let runs = match runs {
            Ok(runs) => runs,
            Err(reason) => {
                comparison.not_established(check, combination, reason);
                continue;
            }
        };
        let Some(outcome) = Outcome::of(runs, check, is_by_test) else { continue };
        if outcome.is_inconsistent_as_a_whole {
            flaky.add_check(check);
            comparison.not_established(check, combination, &format!("it {IS_FLAKY}"));
            continue;
        }
        for id in outcome.inconsistent.iter().chain(&outcome.first.retried) {
            flaky.add_test(id);
        }
        outcomes.insert(combination, outcome);
    }
    outcomes
}

/// Marks each combination that was never run as not established, so that it cannot pass for green.
fn note_missing_runs(check: &Check, runs: &Runs, reading: &Reading, comparison: &mut Comparison) {
    // The others are not run when there is nothing to compare them with.
    if matches!(runs.get(&NewCodeNewTests), Some(Err(_))) {
        return;
    }
    for combination in Combination::IN_ORDER {
        let combination = reading.sides.same_as(combination);
        let is_missing = match runs.get(&combination) {
            Some(Ok(runs)) => runs.is_empty(),
            Some(Err(_)) => false,
            None => true,
        };
        if is_missing {
            comparison.not_established(check, combination, "it was not run");
        }
    }
}

/// Adds the counts, the concerns and the evidence of one check to `comparison`.
fn draw_conclusions(observed: &Observed<'_>, comparison: &mut Comparison) {
    let Observed { check, is_by_test, new, old, .. } = *observed;
    comparison.tests = count_states(new);
    if !is_by_test && expects_a_report(check) {
        comparison.not_established(check, NewCodeNewTests, "it left no report of its tests");
    }
    if new.was_built()
        && let Some(old) = old
        && let Some(build_error) = &old.first.unbuilt
    {
        let reason = format!("the base does not build: {build_error}");
        comparison.not_established(check, OldCodeOldTests, &reason);
    }
    comparison.saw_each_test = is_by_test && old.is_some_and(Outcome::was_built);
    comparison.old_tests_pass = observed.new_code_old_tests.is_some_and(|mixed| mixed.first.green);

    lost_tests::find(observed, comparison);
    old_tests::find(observed, comparison);
    red_to_green::find(observed, comparison);
    if new.first.wrote_snapshots {
        comparison.concerns.push(snapshot_concern(check));
    }

    comparison.reported = new.states.keys().cloned().collect();
    comparison.gained = new.states.keys().filter(|id| !observed.base_has(id)).count();
    comparison.merge_equal_combinations(&observed.reading.sides);
}

fn snapshot_concern(check: &Check) -> Concern {
    let message = format!(
        "`{}` passes by writing a snapshot that the change lacks, and would fail in CI. Run it, \
         and add what it writes",
        check.name
    );
    Concern::new(ConcernKind::NotInCommit, message)
}

/// Marks `combination` as not established, if the verdict depends on one of its `flaky` tests.
fn note_flaky_tests(
    observed: &Observed<'_>,
    combination: Combination,
    flaky: &[TestId],
    comparison: &mut Comparison,
) {
    let Observed { check, reading, is_by_test, .. } = *observed;
    // A flaky failure on the old code may be all that keeps a change from being proven. Where the
    // tests changed, saying so would turn the very bug that is being fixed into a doubt.
    let might_have_been_evidence =
        comparison.tests.red_to_green.is_empty() && !reading.sides.changes_tests();
    let affects_the_verdict = |id: &TestId| match combination {
        NewCodeNewTests => reading.touches(id),
        NewCodeOldTests => reading.touches(id) && !ever_failed_on_the_base(id, observed),
        OldCodeOldTests | OldCodeNewTests => might_have_been_evidence,
    };
    if let Some(id) = flaky.iter().find(|id| !is_by_test || affects_the_verdict(id)) {
        comparison.not_established(check, combination, &format!("`{id}` {IS_FLAKY}"));
    }
}

fn ever_failed_on_the_base(id: &TestId, observed: &Observed<'_>) -> bool {
    observed.old.is_some_and(|old| old.failed(id) || old.inconsistent.contains(id))
}

/// Whether the runner named its tests, before the change or after it.
fn reports_on_each_test(runs: &Runs, reading: &Reading) -> bool {
    [NewCodeNewTests, OldCodeOldTests].into_iter().any(|combination| {
        let Some(Ok(runs)) = runs.get(&reading.sides.same_as(combination)) else { return false };
        runs.first().is_some_and(|run| run.tests.is_some())
    })
}

fn count_states(outcome: &Outcome<'_>) -> Tests {
    let mut tests = Tests { total: outcome.states.len(), ..Tests::default() };
    for state in outcome.states.values() {
        match state {
            State::Passed => tests.passed += 1,
            State::Failed(_) => tests.failed += 1,
            State::Skipped => tests.skipped += 1,
        }
    }
    tests
}

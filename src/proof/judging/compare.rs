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

impl Comparison {
    /// Compares the `runs` of `check`. `flaky` is what its earlier failures on the new tree showed.
    pub(crate) fn of(check: &Check, runs: &Runs, reading: &Reading, mut flaky: Flaky) -> Self {
        let mut comparison = Self::default();
        let is_by_test = reports_on_each_test(runs, reading);
        let outcomes = comparison.gather(check, runs, is_by_test, &mut flaky);
        let outcome = |combination| outcomes.get(&reading.sides.same_as(combination));
        if let Some(new) = outcome(NewCodeNewTests) {
            let known: Vec<_> = new.states.keys().collect();
            let failed_earlier = flaky.match_with(&known);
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
            comparison.draw_conclusions(&observed);
            if is_by_test {
                comparison.note_flaky_tests(&observed, NewCodeNewTests, &failed_earlier);
            }
            for (combination, outcome) in &outcomes {
                comparison.note_flaky_tests(&observed, *combination, &outcome.unsteady);
            }
        }
        comparison.tests.flaky = flaky.names();
        comparison
    }

    /// The outcome of each combination that has one. What differed between runs is added to `flaky`.
    fn gather<'a>(
        &mut self,
        check: &Check,
        runs: &'a Runs,
        is_by_test: bool,
        flaky: &mut Flaky,
    ) -> BTreeMap<Combination, Outcome<'a>> {
        let mut outcomes = BTreeMap::new();
        for (&combination, runs) in runs {
            let runs = match runs {
                Ok(runs) => runs,
                Err(reason) => {
                    self.not_established(check, combination, reason);
                    continue;
                }
            };
            let Some(outcome) = Outcome::of(runs, check, is_by_test) else { continue };
            if outcome.is_unsteady_as_a_whole {
                flaky.add_check(check);
                self.not_established(check, combination, &format!("it {IS_FLAKY}"));
                continue;
            }
            for id in outcome.unsteady.iter().chain(&outcome.first.retried) {
                flaky.add_test(id);
            }
            outcomes.insert(combination, outcome);
        }
        outcomes
    }

    fn draw_conclusions(&mut self, observed: &Observed<'_>) {
        let Observed { check, is_by_test, new, old, .. } = *observed;
        self.tests = counts_of(new);
        if !is_by_test && expects_a_report(check) {
            self.not_established(check, NewCodeNewTests, "it left no report of its tests");
        }
        if new.was_built()
            && let Some(why) = old.and_then(|old| old.first.unbuilt.as_ref())
        {
            let reason = format!("the base does not build: {why}");
            self.not_established(check, OldCodeOldTests, &reason);
        }
        self.saw_each_test = is_by_test && old.is_some_and(Outcome::was_built);
        self.old_tests_pass = observed.new_code_old_tests.is_some_and(|mixed| mixed.first.green);

        lost_tests::find(observed, self);
        old_tests::find(observed, self);
        red_to_green::find(observed, self);
        self.reported = new.states.keys().cloned().collect();
        self.gained = new.states.keys().filter(|id| !old.is_some_and(|old| old.has(id))).count();
        if new.first.wrote_snapshots {
            let message = format!(
                "`{}` passes by writing a snapshot that the change lacks, and would fail in CI. Run it, \
                 and add what it writes",
                check.name
            );
            self.concerns.push(Concern::new(ConcernKind::NotInCommit, message));
        }
        for (wanted, in_question) in std::mem::take(&mut self.relied_on) {
            let all = self.relied_on.entry(observed.reading.sides.same_as(wanted)).or_default();
            all.tests.extend(in_question.tests);
            all.is_the_whole_run |= in_question.is_the_whole_run;
        }
    }

    /// Marks `combination` as not established, if the verdict depends on one of its `flaky` tests.
    fn note_flaky_tests(
        &mut self,
        observed: &Observed<'_>,
        combination: Combination,
        flaky: &[TestId],
    ) {
        let Observed { check, reading, is_by_test, .. } = *observed;
        // A flaky failure on the old code may be all that keeps a change from being proven. Where the
        // tests changed, saying so would turn the very bug that is being fixed into a doubt.
        let might_have_proven_it =
            self.tests.red_to_green.is_empty() && !reading.sides.changes_tests();
        let was_flaky_before = |id: &TestId| {
            observed.old.is_some_and(|old| old.failed(id) || old.unsteady.contains(id))
        };
        let matters = |id: &&TestId| match combination {
            _ if !is_by_test => true,
            NewCodeNewTests => reading.touches(id),
            NewCodeOldTests => reading.touches(id) && !was_flaky_before(id),
            OldCodeOldTests | OldCodeNewTests => might_have_proven_it,
        };
        if let Some(id) = flaky.iter().find(matters) {
            self.not_established(check, combination, &format!("`{id}` {IS_FLAKY}"));
        }
    }
}

/// Whether the runner named its tests, before the change or after it.
fn reports_on_each_test(runs: &Runs, reading: &Reading) -> bool {
    [NewCodeNewTests, OldCodeOldTests].into_iter().any(|combination| {
        let Some(Ok(runs)) = runs.get(&reading.sides.same_as(combination)) else { return false };
        runs.first().is_some_and(|run| run.tests.is_some())
    })
}

fn counts_of(outcome: &Outcome<'_>) -> Tests {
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

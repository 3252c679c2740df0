//! Which runs a proof needs: each combination once, and again whatever a conclusion rests on.
//!
//! It first runs as few tests as it can. If those in question do not pass by themselves on the new
//! code, they depend on others, and it starts again with whole suites.

use std::collections::{BTreeMap, BTreeSet};

use super::copies::Copies;
use super::memory::Where;
use super::overlay::{Extent, extent_of, overlaid};
use crate::checks::runners::{
    Results, Selection, State, TestId, answers_when_asked, expects_a_report,
};
use crate::proof::judging::{Comparison, Flaky, InQuestion, Runs, compare_runs};
use crate::proof::reading::{Isolated, Version};
use crate::protocol::Check;
use crate::protocol::Combination::{
    self, NewCodeNewTests, NewCodeOldTests, OldCodeNewTests, OldCodeOldTests,
};

/// Runs `check` in the four combinations, as far as that is needed, and compares the results.
pub(super) fn compare(copies: &mut Copies<'_>, check: &Check) -> Comparison {
    // So that tests can show that selecting changes no verdict.
    let wants_whole_suites =
        cfg!(debug_assertions) && std::env::var("DEV_AGENT_TEST_WHOLE_SUITES").is_ok();
    let selects = answers_when_asked(check) && !wants_whole_suites;
    let mut check_runs = CheckRuns { copies, check, selects, runs: Runs::new() };
    if let Some(passed) = check_runs.unchanged_count() {
        return Comparison::unchanged(passed, &check_runs.flaky());
    }

    if !check_runs.run_and_confirm() {
        check_runs.selects = false;
        check_runs.runs.clear();
        check_runs.run_and_confirm();
    }

    let mut comparison = check_runs.comparison();
    acknowledge_intended_failures(copies, check, &mut comparison);
    comparison
}

/// Runs the old tests with the new versions of the intended files, and settles those that then
/// pass.
fn acknowledge_intended_failures(
    copies: &mut Copies<'_>,
    check: &Check,
    comparison: &mut Comparison,
) {
    let reading = &copies.change.reading;
    let files = reading.intended_files();
    if files.is_empty() || !comparison.has_an_unexplained_failure(reading) {
        return;
    }
    let versions: Vec<_> = files.into_iter().map(|name| (name, Version::New)).collect();
    let place = "old tests on the new code, with the intended files";
    if let Ok(run) = copies.run_altered(check, NewCodeOldTests, &versions, None, place) {
        comparison.acknowledge(&run);
    }
}

/// The runs of one check, as they are gathered.
struct CheckRuns<'a, 'copies> {
    copies: &'a mut Copies<'copies>,
    check: &'a Check,
    /// Whether a run may leave tests out.
    selects: bool,
    runs: Runs,
}

impl CheckRuns<'_, '_> {
    fn comparison(&self) -> Comparison {
        compare_runs(self.check, &self.runs, &self.copies.change.reading, self.flaky())
    }

    fn flaky(&self) -> Flaky {
        Flaky::of(self.check, &self.copies.failed_runs(self.check))
    }

    /// How many tests pass, if none changed and the runner counted as many on the base.
    fn unchanged_count(&self) -> Option<usize> {
        if self.copies.change.reading.sides.changes_tests() {
            return None;
        }
        let new_count = self.unnamed_pass_count(NewCodeNewTests)?;
        let old_count = self.unnamed_pass_count(OldCodeOldTests)?;
        (new_count > 0 && new_count == old_count).then_some(new_count)
    }

    /// How many tests passed in the last live run, if it was green and did not name them.
    fn unnamed_pass_count(&self, combination: Combination) -> Option<usize> {
        let last = self.copies.remembered(self.check, combination, Where::Live).pop()?;
        if last.green && last.tests.is_none() { last.passed } else { None }
    }

    /// Runs each combination, and again what a conclusion rests on. Returns false if the tests in
    /// question cannot be run by themselves.
    fn run_and_confirm(&mut self) -> bool {
        for combination in Combination::IN_ORDER {
            let combination = self.copies.change.reading.sides.same_as(combination);
            if self.runs.contains_key(&combination) {
                continue;
            }
            let runs = self.first_runs(combination);
            let has_nothing_to_compare_with = combination == NewCodeNewTests && runs.is_err();
            self.runs.insert(combination, runs);
            if has_nothing_to_compare_with {
                return true;
            }
        }

        let relied_on = self.comparison().relied_on;
        // The copy holds the first of these already.
        for combination in [OldCodeNewTests, OldCodeOldTests, NewCodeOldTests] {
            if let Some(in_question) = relied_on.get(&combination) {
                self.confirm(combination, in_question);
            }
        }
        relied_on.is_empty() || self.confirm_the_new_code(&relied_on)
    }

    /// What is remembered of a combination, with one more run unless that is enough to go on.
    fn first_runs(&mut self, combination: Combination) -> Result<Vec<Results>, String> {
        if self.has_no_tests(combination) {
            let tests = expects_a_report(self.check).then(BTreeMap::new);
            return Ok(vec![Results { green: true, tests, ..Results::default() }]);
        }

        let mut live = self.copies.remembered(self.check, combination, Where::Live);
        let mut runs = self.copies.remembered(self.check, combination, Where::Copy);
        if combination == NewCodeNewTests {
            // The pass is the run to compare with. Earlier failures are among the failed runs.
            live = live.pop().into_iter().collect();
            runs.retain(|run| run.green);
        }

        if runs.is_empty() {
            if live.last().is_some_and(|last| is_complete(self.check, last)) {
                live.reverse();
                return Ok(live);
            }
            runs.push(match combination {
                NewCodeNewTests => self.copies.control_run(self.check)?,
                OldCodeOldTests => self.copies.base(self.check)?,
                NewCodeOldTests | OldCodeNewTests => self.run_mixed(combination)?,
            });
        }

        let names_tests = runs[0].tests.is_some();
        runs.extend(live.into_iter().filter(|run| run.tests.is_some() == names_tests));
        Ok(runs)
    }

    /// Runs the tests that the change to the test side can reach. The others do as they did on that
    /// code. A test that is only added reaches its neighbours too, by the state that it leaves.
    fn run_mixed(&mut self, combination: Combination) -> Result<Results, String> {
        let change = self.copies.change;
        let has_new_tests = combination.has_new_tests();
        let has_new_code = combination.has_new_code();
        let same_tests = self.selectable_run(Combination::of(has_new_tests, has_new_tests));
        let same_code = self.selectable_run(Combination::of(has_new_code, has_new_code));
        let (Some(same_tests), Some(same_code)) = (same_tests, same_code) else {
            return self.copies.run_whole(self.check, combination);
        };

        let all_tests = [tests_of(&same_tests), tests_of(&same_code)].concat();
        let isolated = Isolated::of(&change.reading, change.all_tests());
        let Some(isolated) = isolated.filter(|files| files.is_traced_by(&all_tests)) else {
            return self.copies.run_whole(self.check, combination);
        };

        let reached: BTreeSet<_> = isolated.reached(&all_tests).into_iter().cloned().collect();
        let mut selected = reached.clone();
        selected.retain(|id| same_tests.state_of(id).is_some());
        if selected.is_empty() {
            return Ok(overlaid(&same_code, &reached, same_code.clone(), &selected));
        }

        let selection = Selection { tests: selected, by_name: false };
        self.run_over(combination, &selection, &same_tests, &same_code, &reached)
    }

    /// The first run of `combination`, if tests may be selected from it.
    fn selectable_run(&self, combination: Combination) -> Option<Results> {
        let first = self.runs.get(&combination)?.as_ref().ok()?.first()?;
        let is_explained = first.green || first.failed().next().is_some();
        let names_each_test = first.tests.is_some() && first.unbuilt.is_none();
        (self.selects && names_each_test && is_explained).then(|| first.clone())
    }

    /// Runs a `selection` from the tests of `reference`, and lays the result over the `known`
    /// results of the others, less those that are `outdated`.
    fn run_over(
        &mut self,
        combination: Combination,
        selection: &Selection,
        reference: &Results,
        known: &Results,
        outdated: &BTreeSet<TestId>,
    ) -> Result<Results, String> {
        let run = self.copies.results_of(self.check, combination, Some(selection))?;
        match extent_of(&run, &selection.tests, reference) {
            Extent::Whole => Ok(run),
            Extent::Selected => Ok(overlaid(known, outdated, run, &selection.tests)),
            Extent::Incomplete => self.copies.run_whole(self.check, combination),
        }
    }

    /// Runs what is in question in `combination` a second time, if it has run only once.
    fn confirm(&mut self, combination: Combination, in_question: &InQuestion) {
        let Some(Ok(runs)) = self.runs.get(&combination) else { return };
        let [first] = runs.as_slice() else { return };
        if self.has_no_tests(combination) {
            return;
        }

        let first = first.clone();
        let selects = self.selects && first.tests.is_some();
        let second = if selects && !in_question.is_the_whole_run {
            let selection = Selection { tests: in_question.tests.clone(), by_name: true };
            self.run_over(combination, &selection, &first, &first, &selection.tests)
        } else if selects && combination == NewCodeOldTests {
            self.run_mixed(combination)
        } else {
            self.copies.run_whole(self.check, combination)
        };
        self.runs.insert(combination, second.map(|second| vec![first, second]));
    }

    /// Runs the tests in question on the new code. Returns false if they fail by themselves.
    ///
    /// This comes last and on the same copy, so neither that copy nor what an earlier run left can
    /// be what made them fail elsewhere.
    fn confirm_the_new_code(&mut self, relied_on: &BTreeMap<Combination, InQuestion>) -> bool {
        let needs_a_whole_run =
            relied_on.get(&NewCodeNewTests).is_some_and(|new| new.is_the_whole_run);
        if !needs_a_whole_run && let Some(new) = self.selectable_run(NewCodeNewTests) {
            let in_question = relied_on.values().flat_map(|question| &question.tests);
            let passing = in_question.filter(|id| new.state_of(id) == Some(&State::Passed));
            let selection = Selection { tests: passing.cloned().collect(), by_name: true };
            if !selection.tests.is_empty() {
                return self.copies.pass_by_themselves(self.check, &selection);
            }
            if self.copies.has_passed_on_a_copy(self.check) {
                return true;
            }
        }
        self.rerun_the_new_code();
        true
    }

    /// Runs the whole check on the new code, and puts that run before the earlier ones.
    fn rerun_the_new_code(&mut self) {
        let earlier = self.runs.remove(&NewCodeNewTests).and_then(Result::ok).unwrap_or_default();
        let runs = match self.copies.control_run(self.check) {
            Ok(run) => Ok([vec![run], earlier].concat()),
            // Its failures are among the failed runs, so the verdict names them as flaky.
            Err(_)
                if self.copies.has_passed_on_a_copy(self.check)
                    && !self.copies.inputs.job.is_cancelled() =>
            {
                Ok(earlier)
            }
            Err(reason) => Err(reason),
        };
        self.runs.insert(NewCodeNewTests, runs);
    }

    /// Whether `combination` has the old tests, and the check is one that came with the new.
    fn has_no_tests(&self, combination: Combination) -> bool {
        !combination.has_new_tests() && self.copies.change.reading.sides.introduces(self.check)
    }
}

/// Whether a live `run` of `check` says all that a run on a copy would.
pub(super) fn is_complete(check: &Check, run: &Results) -> bool {
    // A red run may have stopped early, and a runner says less when it is not asked.
    if expects_a_report(check) || answers_when_asked(check) {
        run.green && run.tests.is_some()
    } else {
        run.green || run.tests.is_none()
    }
}

fn tests_of(run: &Results) -> Vec<&TestId> {
    run.tests.iter().flat_map(BTreeMap::keys).collect()
}

//! Which runs a proof needs: each combination once, and again whatever a conclusion rests on.
//!
//! It first runs as few tests as it can. If those in question do not pass by themselves on the new code,
//! they depend on others, and it starts again with whole suites.

use std::collections::{BTreeMap, BTreeSet};

use super::copies::Copies;
use super::memory::Where;
use super::overlay::{Extent, extent_of, overlaid};
use crate::checks::runners::{
    Results, Selection, State, TestId, answers_when_asked, expects_a_report,
};
use crate::proof::judging::{Comparison, Flaky, InQuestion, Runs};
use crate::proof::reading::Version;
use crate::protocol::Check;
use crate::protocol::Combination::{
    self, NewCodeNewTests, NewCodeOldTests, OldCodeNewTests, OldCodeOldTests,
};

/// A result, or why there is none.
type Ran<T> = Result<T, String>;

/// Runs `check` in the four combinations, as far as that is needed, and compares the results.
pub(super) fn compare(copies: &mut Copies<'_>, check: &Check) -> Comparison {
    // So that tests can show that selecting changes no verdict.
    let is_told_not_to =
        cfg!(debug_assertions) && std::env::var("DEV_AGENT_TEST_WHOLE_SUITES").is_ok();
    let selects = answers_when_asked(check) && !is_told_not_to;
    let mut plan = CheckRuns { copies, check, selects, runs: Runs::new() };
    if let Some(passed) = plan.unchanged_count() {
        return Comparison::unchanged(passed, &plan.flaky());
    }
    if !plan.run_and_confirm() {
        plan.selects = false;
        plan.runs.clear();
        plan.run_and_confirm();
    }
    let mut comparison = plan.comparison();
    let reading = &copies.change.reading;
    let files = reading.intended_files();
    if !files.is_empty() && comparison.has_an_unexplained_failure(reading) {
        let versions: Vec<_> = files.into_iter().map(|name| (name, Version::New)).collect();
        let place = "old tests on the new code, with the intended files";
        if let Ok(run) = copies.run_altered(check, NewCodeOldTests, &versions, None, place) {
            comparison.acknowledge(&run);
        }
    }
    comparison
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
        Comparison::of(self.check, &self.runs, &self.copies.change.reading, self.flaky())
    }

    fn flaky(&self) -> Flaky {
        Flaky::of(self.check, &self.copies.failed_runs(self.check))
    }

    /// How many tests pass, if none changed and the runner counted as many on the base.
    fn unchanged_count(&self) -> Option<usize> {
        if self.copies.change.reading.sides.changes_tests() {
            return None;
        }
        let now = self.bare_count(NewCodeNewTests)?;
        let before = self.bare_count(OldCodeOldTests)?;
        (now > 0 && now == before).then_some(now)
    }

    /// How many tests passed in the last live run, if it was green and did not name them.
    fn bare_count(&self, combination: Combination) -> Option<usize> {
        let last = self.copies.remembered(self.check, combination, Where::Live).pop()?;
        if last.green && last.tests.is_none() { last.passed } else { None }
    }

    /// False if the tests in question cannot be run by themselves.
    fn run_and_confirm(&mut self) -> bool {
        for wanted in Combination::IN_ORDER {
            let combination = self.copies.change.reading.sides.same_as(wanted);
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
    fn first_runs(&mut self, combination: Combination) -> Ran<Vec<Results>> {
        if self.has_no_tests(combination) {
            let tests = expects_a_report(self.check).then(Default::default);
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
                NewCodeNewTests => self.copies.control(self.check)?,
                OldCodeOldTests => self.copies.base(self.check)?,
                NewCodeOldTests | OldCodeNewTests => self.run_mixed(combination)?,
            });
        }
        let names_tests = runs[0].tests.is_some();
        runs.extend(live.into_iter().filter(|run| run.tests.is_some() == names_tests));
        Ok(runs)
    }

    /// Runs the tests that the change to the test side can reach. The others do as they did on that code.
    fn run_mixed(&mut self, combination: Combination) -> Ran<Results> {
        let change = self.copies.change;
        let has_new_tests = combination.has_new_tests();
        let has_new_code = combination.has_new_code();
        let same_tests = self.sound_run(Combination::of(has_new_tests, has_new_tests));
        let same_code = self.sound_run(Combination::of(has_new_code, has_new_code));
        let (Some(same_tests), Some(same_code)) = (same_tests, same_code) else {
            return self.copies.run_whole(self.check, combination);
        };
        let [its_tests, other_tests] = [&same_tests, &same_code].map(tests_of);
        let isolated = change.reading.isolated(change.all_tests());
        let all_tests = [&its_tests[..], &other_tests[..]].concat();
        let Some(isolated) = isolated.filter(|files| files.is_traced_by(&all_tests)) else {
            return self.copies.run_whole(self.check, combination);
        };
        let reached: BTreeSet<_> = isolated.reached(&all_tests).into_iter().cloned().collect();
        let mut selected = reached.clone();
        selected.retain(|id| same_tests.state_of(id).is_some());
        let are_the_same = !has_new_tests
            && isolated.only_adds_tests
            && selected.iter().all(|id| same_code.state_of(id).is_some());
        if are_the_same || selected.is_empty() {
            return Ok(overlaid(&same_code, &reached, same_code.clone(), &selected));
        }
        let selection = Selection { tests: selected, by_name: false };
        self.run_over(combination, &selection, &same_tests, (&same_code, &reached))
    }

    /// The first run of `combination`, if tests may be selected from it.
    fn sound_run(&self, combination: Combination) -> Option<Results> {
        let first = self.runs.get(&combination)?.as_ref().ok()?.first()?;
        let is_explained = first.green || first.failed().next().is_some();
        (self.selects && first.tests.is_some() && first.unbuilt.is_none() && is_explained)
            .then(|| first.clone())
    }

    /// Runs a `selection` from the tests of `reference`, and lays the result over what is known of the
    /// others, less those that are outdated.
    fn run_over(
        &mut self,
        combination: Combination,
        selection: &Selection,
        reference: &Results,
        (around, outdated): (&Results, &BTreeSet<TestId>),
    ) -> Ran<Results> {
        let run = self.copies.results_of(self.check, combination, Some(selection))?;
        match extent_of(&run, &selection.tests, reference) {
            Extent::Whole => Ok(run),
            Extent::Selected => Ok(overlaid(around, outdated, run, &selection.tests)),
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
            self.run_over(combination, &selection, &first, (&first, &selection.tests))
        } else if selects && combination == NewCodeOldTests {
            self.run_mixed(combination)
        } else {
            self.copies.run_whole(self.check, combination)
        };
        self.runs.insert(combination, second.map(|second| vec![first, second]));
    }

    /// Runs the tests in question on the new code, last and on the same copy. So neither that copy nor
    /// what an earlier run left can be what made them fail. False if they fail by themselves.
    fn confirm_the_new_code(&mut self, relied_on: &BTreeMap<Combination, InQuestion>) -> bool {
        if let Some(new) = self.sound_run(NewCodeNewTests) {
            let in_question = relied_on.values().flat_map(|question| &question.tests);
            let passing = in_question.filter(|id| new.state_of(id) == Some(&State::Passed));
            let selection = Selection { tests: passing.cloned().collect(), by_name: true };
            let is_all_of_it =
                relied_on.get(&NewCodeNewTests).is_some_and(|new| new.is_the_whole_run);
            if !selection.tests.is_empty() && !is_all_of_it {
                return self.copies.pass_by_themselves(self.check, &selection);
            }
            if !is_all_of_it && self.copies.has_passed_on_a_copy(self.check) {
                return true;
            }
        }
        let earlier = self.runs.remove(&NewCodeNewTests).and_then(Result::ok).unwrap_or_default();
        let runs = match self.copies.control(self.check) {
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
        true
    }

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

//! Which runs a proof needs: each combination once, and again whatever a conclusion rests on.

use std::collections::BTreeSet;

use super::copies::Copies;
use super::memory::Where;
use crate::checks::runners::{Results, expects_a_report};
use crate::proof::judging::{Comparison, Flaky, Runs};
use crate::protocol::Check;
use crate::protocol::Combination::{
    self, NewCodeNewTests, NewCodeOldTests, OldCodeNewTests, OldCodeOldTests,
};

/// Runs `check` in the four combinations, as far as that is needed, and compares the results.
pub(super) fn compare(copies: &mut Copies<'_>, check: &Check) -> Comparison {
    let reading = &copies.change.reading;
    let mut plan = CheckRuns { copies, check, runs: Runs::new() };
    if let Some(passed) = plan.unchanged_count() {
        return Comparison::unchanged(passed, &plan.flaky());
    }
    plan.run_each_combination();
    let draft = Comparison::of(check, &plan.runs, reading, plan.flaky());
    plan.control_the_copy(&draft.relied_on);
    for combination in draft.relied_on {
        plan.confirm(combination);
    }
    Comparison::of(check, &plan.runs, reading, plan.flaky())
}

/// The runs of one check, as they are gathered.
struct CheckRuns<'a, 'copies> {
    copies: &'a mut Copies<'copies>,
    check: &'a Check,
    runs: Runs,
}

impl CheckRuns<'_, '_> {
    fn flaky(&self) -> Flaky {
        Flaky::of(self.check, &self.copies.failed_runs(self.check))
    }

    /// How many tests pass, if none changed and the runner counted as many on the base.
    fn unchanged_count(&self) -> Option<usize> {
        if self.copies.change.reading.sides.same_as(NewCodeOldTests) != NewCodeNewTests {
            return None;
        }
        let now = self.bare_count(NewCodeNewTests)?;
        let before = self.bare_count(OldCodeOldTests)?;
        (now > 0 && now == before).then_some(now)
    }

    /// How many tests passed in the last live run, if it was green and did not name them.
    fn bare_count(&self, combination: Combination) -> Option<usize> {
        let last = self.remembered(combination, Where::Live).pop()?;
        if last.green && last.tests.is_none() { last.passed } else { None }
    }

    fn run_each_combination(&mut self) {
        for wanted in [NewCodeNewTests, NewCodeOldTests, OldCodeOldTests, OldCodeNewTests] {
            let combination = self.copies.change.reading.sides.same_as(wanted);
            if self.runs.contains_key(&combination) {
                continue;
            }
            let runs = self.first_runs(combination);
            let has_nothing_to_compare_with = combination == NewCodeNewTests && runs.is_err();
            self.runs.insert(combination, runs);
            if has_nothing_to_compare_with {
                return;
            }
        }
    }

    /// What is remembered of a combination, with one more run unless that is enough to go on.
    fn first_runs(&mut self, combination: Combination) -> Result<Vec<Results>, String> {
        if self.has_no_tests(combination) {
            let tests = expects_a_report(self.check).then(Default::default);
            return Ok(vec![Results { green: true, tests, ..Results::default() }]);
        }
        let mut live = self.remembered(combination, Where::Live);
        if combination == NewCodeNewTests {
            // The pass is the run to compare with. Earlier failures are among the failed runs.
            live = live.pop().into_iter().collect();
        }
        let mut runs = self.remembered(combination, Where::Copy);
        if runs.is_empty() {
            if live.last().is_some_and(|last| self.is_complete(last)) {
                live.reverse();
                return Ok(live);
            }
            runs.push(match combination {
                NewCodeNewTests => self.copies.control(self.check)?,
                _ => self.run(combination)?,
            });
        }
        let names_tests = runs[0].tests.is_some();
        runs.extend(live.into_iter().filter(|run| run.tests.is_some() == names_tests));
        Ok(runs)
    }

    /// Whether a live run says all that a run with a report would.
    fn is_complete(&self, run: &Results) -> bool {
        // A red run may have stopped early, and a runner says less when it is not asked.
        if expects_a_report(self.check) {
            run.green && run.tests.is_some()
        } else {
            run.green || run.tests.is_none()
        }
    }

    /// Runs the new tests on the new code in a copy, if a conclusion rests on that copy.
    fn control_the_copy(&mut self, relied_on: &BTreeSet<Combination>) {
        let ran_only_on_a_copy =
            |combination: &Combination| self.remembered(*combination, Where::Live).is_empty();
        let has_run_on_a_copy = !self.remembered(NewCodeNewTests, Where::Copy).is_empty();
        if has_run_on_a_copy || !relied_on.iter().any(ran_only_on_a_copy) {
            return;
        }
        let earlier = self.runs.remove(&NewCodeNewTests).and_then(Result::ok).unwrap_or_default();
        let control = self.copies.control(self.check);
        self.runs.insert(NewCodeNewTests, control.map(|run| [vec![run], earlier].concat()));
    }

    /// Runs `combination` a second time, if it has run only once.
    fn confirm(&mut self, combination: Combination) {
        let Some(Ok(runs)) = self.runs.get(&combination) else { return };
        let [first] = runs.as_slice() else { return };
        if self.has_no_tests(combination) {
            return;
        }
        let first = first.clone();
        let both = self.run(combination).map(|second| vec![first, second]);
        self.runs.insert(combination, both);
    }

    /// Runs `combination` on a copy, and remembers the results. An error is why there are none.
    fn run(&mut self, combination: Combination) -> Result<Results, String> {
        let run = self.copies.run(self.check, combination).map_err(|error| format!("{error:#}"))?;
        let results = run.results?;
        let inputs = self.copies.inputs;
        if let Some(tree) = inputs.tree_of(combination) {
            inputs.memory.remember_results(tree, self.check, Where::Copy, &results);
        }
        Ok(results)
    }

    fn has_no_tests(&self, combination: Combination) -> bool {
        !combination.has_new_tests() && self.copies.change.reading.sides.introduces(self.check)
    }

    fn remembered(&self, combination: Combination, place: Where) -> Vec<Results> {
        let inputs = self.copies.inputs;
        match inputs.tree_of(combination) {
            Some(tree) => inputs.memory.results(tree, self.check, place),
            None => Vec::new(),
        }
    }
}

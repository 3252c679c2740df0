//! Getting a check's results in one combination, from memory or from a run, and remembering them.

use anyhow::Result;

use super::change::Change;
use super::check::Checked;
use super::combinations::is_complete;
use super::copies::Copies;
use super::inputs::Inputs;
use super::memory::Where;
use crate::checks::runners::{Results, Selection, State, answers_when_asked};
use crate::proof::judging::FailedRun;
use crate::protocol::Combination::{self, NewCodeNewTests, OldCodeOldTests};
use crate::protocol::{Check, Concern, ConcernKind};

/// Runs the tests on the base, unless their results are known, so that a later proof need not.
pub(crate) fn gather_the_base(inputs: &Inputs<'_>) -> Result<()> {
    let change = Change::of(inputs)?;
    let mut copies = Copies::new(inputs, &change)?;
    for check in inputs.request.checks.iter().filter(|check| answers_when_asked(check)) {
        // If this fails, the proof will try again and say why.
        let _ = copies.base(check);
    }
    Ok(())
}

impl Copies<'_> {
    /// What this run has seen of `check` in `combination`, oldest first.
    pub(super) fn remembered(
        &self,
        check: &Check,
        combination: Combination,
        place: Where,
    ) -> Vec<Results> {
        let Some(tree) = self.inputs.tree_of(combination) else { return Vec::new() };
        let known = self.known_failures(check);
        let mut runs = self.inputs.memory.results(tree, check, place);
        for run in &mut runs {
            run.leave_out(&known);
        }
        runs
    }

    /// How long the whole of `check` took when it last ran, if that was a second or more.
    pub(super) fn whole_run_ms(&self, check: &Check) -> Option<u64> {
        for combination in [NewCodeNewTests, OldCodeOldTests] {
            for place in [Where::Live, Where::Copy] {
                if let Some(last) = self.remembered(check, combination, place).pop() {
                    return (last.took_ms >= 1000).then_some(last.took_ms);
                }
            }
        }
        None
    }

    /// Whether `check` has been green on a copy of the new tree.
    pub(super) fn has_passed_on_a_copy(&self, check: &Check) -> bool {
        self.remembered(check, NewCodeNewTests, Where::Copy).iter().any(|run| run.green)
    }

    /// The results of `check` on the base: from this run, from an earlier one, or from a new run.
    pub(super) fn base(&mut self, check: &Check) -> Result<Results, String> {
        let live = self.remembered(check, OldCodeOldTests, Where::Live).pop();
        let on_a_copy = self.remembered(check, OldCodeOldTests, Where::Copy).pop();
        if let Some(results) = on_a_copy.or(live.filter(|run| is_complete(check, run))) {
            return Ok(results);
        }

        let inputs = self.inputs;
        let tree = &inputs.span.from.tree;
        if let Some(mut results) = self.archive().results(tree, check) {
            inputs.memory.remember_results(tree, check, Where::Copy, &results);
            results.leave_out(&self.known_failures(check));
            return Ok(results);
        }

        let mut results = self.results_of(check, OldCodeOldTests, None)?;
        // Nothing showed that the tests load what a build makes, but they may.
        if results.unbuilt.is_some() && !self.builds.are_needed && !self.builds.checks.is_empty() {
            self.builds.are_needed = true;
            results = self.results_of(check, OldCodeOldTests, None)?;
        }
        self.keep(check, OldCodeOldTests, &results);
        Ok(results)
    }

    /// Runs all of `check` in `combination`, and remembers the results. An error is why there are
    /// none.
    pub(super) fn run_whole(
        &mut self,
        check: &Check,
        combination: Combination,
    ) -> Result<Results, String> {
        let results = self.results_of(check, combination, None)?;
        self.keep(check, combination, &results);
        Ok(results)
    }

    /// Runs `check` or a `selection` of its tests, and remembers nothing. An error is why there are
    /// no results.
    pub(super) fn results_of(
        &mut self,
        check: &Check,
        combination: Combination,
        selection: Option<&Selection>,
    ) -> Result<Results, String> {
        self.run_selected(check, combination, selection)
            .map_err(|error| format!("{error:#}"))?
            .results
    }

    fn keep(&self, check: &Check, combination: Combination, results: &Results) {
        if let Some(tree) = self.inputs.tree_of(combination) {
            self.inputs.memory.remember_results(tree, check, Where::Copy, results);
            self.archive_for_later(check, combination, results);
        }
    }

    /// Keeps the `results` of a whole run on a copy for later runs, if nothing was taken out of
    /// them.
    pub(super) fn archive_for_later(
        &self,
        check: &Check,
        combination: Combination,
        results: &Results,
    ) {
        if let Some(tree) = self.inputs.tree_of(combination)
            && self.known_failures(check).is_empty()
        {
            self.archive().keep(tree, check, results);
        }
    }

    /// Whether the tests of `selection` pass on the new code with no others, in one of two tries.
    pub(super) fn pass_by_themselves(&mut self, check: &Check, selection: &Selection) -> bool {
        let mut failure = None;
        for _try in 0..2 {
            let Ok(run) = self.run_selected(check, NewCodeNewTests, Some(selection)) else { break };
            let Ok(results) = &run.results else { break };
            if selection.tests.iter().all(|id| results.state_of(id) == Some(&State::Passed)) {
                if let Some(failure) = &failure {
                    self.remember_failure(check, failure);
                }
                return true;
            }
            if results.failed().next().is_none() {
                break;
            }
            failure = Some(run);
        }
        false
    }

    /// Makes a control run, which shows that `check` also passes on a copy and with a report.
    ///
    /// A copy that fails the very tests that passed says nothing by failing others.
    pub(super) fn control_run(&mut self, check: &Check) -> Result<Results, String> {
        if let Some(reason) = self.failed_controls.get(&check.name) {
            return Err(reason.clone());
        }
        let outcome = self.run_until_green(check).unwrap_or_else(|error| Err(format!("{error:#}")));
        if let Err(reason) = &outcome {
            self.failed_controls.insert(check.name.clone(), reason.clone());
        }
        outcome
    }

    /// Gives the new tests on the new code two tries. If both fail, that is reported whatever the
    /// cause.
    ///
    /// The outer error is that a run could not be made, and the inner one is why there is no pass.
    fn run_until_green(&mut self, check: &Check) -> Result<Result<Results, String>> {
        let first = self.run(check, NewCodeNewTests)?;
        if first.passed() || first.results.is_err() {
            return Ok(first.results);
        }
        let second = self.run(check, NewCodeNewTests)?;
        let complaint = match &second.results {
            Ok(results) if !results.green => results.complaint.clone(),
            _ => {
                self.remember_failure(check, &first);
                return Ok(second.results);
            }
        };

        if self.has_passed_on_a_copy(check) {
            self.remember_failure(check, &first);
            self.remember_failure(check, &second);
        } else if self.needs_written.is_none() {
            if self.run_plainly(check, "again, without our options for a report")?.passed() {
                return Ok(Err(format!("it fails when it is asked for a report: {complaint}")));
            }
            let message = format!(
                "`{}` passes here, and fails on a fresh copy of the same files: {complaint}",
                check.name
            );
            self.red_on_a_copy.push(Concern::new(ConcernKind::NotInCommit, message));
        }
        Ok(Err(format!("it passes here and fails on a copy: {complaint}")))
    }

    /// Remembers that `check` failed on the new tree, for no reason that a second run bore out.
    pub(super) fn remember_failure(&self, check: &Check, run: &Checked) {
        self.inputs.memory.remember_failure(self.inputs.new_tree(), check, run);
    }

    /// The failures of `check` on the new tree that have no known cause. If it has passed too, they
    /// make it flaky.
    pub(super) fn failed_runs(&self, check: &Check) -> Vec<FailedRun> {
        if self.needs_written.as_ref() == Some(&check.name) {
            return Vec::new();
        }
        let known: Vec<_> = self.known_failures(check).iter().map(ToString::to_string).collect();
        let mut runs = self.inputs.memory.failed_runs(self.inputs.new_tree(), check);
        runs.retain_mut(|run| {
            if run.tests.is_empty() {
                return true;
            }
            run.tests.retain(|name| !known.contains(name));
            !run.tests.is_empty()
        });
        runs
    }
}

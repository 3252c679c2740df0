//! The required checks in the terms of a model's state, which calls them the validation.

use super::state::RunState;
use crate::core::{NAMED_LIMIT, OMITTED, RunRecord, Tally, deciding, named_scripts};
use crate::protocol::ValidationResult;

/// Which checks are required, and how each stands on the current tree.
#[derive(Clone, Debug)]
pub(super) struct Validation {
    /// Each with whether it passed, if it has a result. A waived one is not among them.
    pub(super) required: Vec<(String, Option<bool>)>,
    /// The issue, or the clarifications together, named more checks than are tracked.
    pub(super) omitted: bool,
    pub(super) tally: Tally,
}

impl Validation {
    /// Reads how the checks of a run stand.
    pub(super) fn of(record: &RunRecord) -> Self {
        let checklist = record.checklist();
        let required = checklist.required.iter();
        Self {
            required: required.map(|check| (check.name.to_owned(), check.state.result())).collect(),
            omitted: checklist.omitted,
            tally: checklist.tally(),
        }
    }

    /// Works out how the checks stand from `state` alone, for a state with no run behind it.
    pub(super) fn stated_in(state: &RunState) -> Self {
        let (names, omitted) = required_names(state);
        let required: Vec<_> =
            names.into_iter().map(|name| (name.clone(), stated_result(state, &name))).collect();
        let tests = &state.common.tests;
        let overall_result = if tests.ran { tests.passed } else { None };

        let mut results: Vec<_> = required.iter().map(|(_, result)| *result).collect();
        // A state may give only the overall result.
        if overall_result == Some(false) && current_results(state).next().is_none() {
            results.push(overall_result);
        }
        let has_gaps =
            omitted || state.evidence.repo_refresh_required || overall_result != Some(true);
        Self { required, omitted, tally: Tally::of(results, has_gaps) }
    }

    /// Whether every required check has passed.
    pub(super) fn passed(&self) -> bool {
        self.tally == Tally::Green
    }

    /// Returns the names of the required checks whose result `matches`.
    pub(super) fn names(&self, matches: impl Fn(Option<bool>) -> bool) -> Vec<String> {
        let checks = self.required.iter().filter(|(_, result)| matches(*result));
        checks.map(|(name, _)| name.clone()).collect()
    }
}

/// Returns the results in `state` that are for its current tree.
pub(super) fn current_results(state: &RunState) -> impl Iterator<Item = &ValidationResult> {
    let evidence = &state.evidence;
    evidence.validations.iter().filter(|result| result.generation == evidence.validation_generation)
}

/// Whether the check `name` passed, by its own run or by that of a check which covers it.
fn stated_result(state: &RunState, name: &str) -> Option<bool> {
    let mut results: Vec<_> = current_results(state).collect();
    results.sort_by_key(|result| result.iteration);
    let proves_it = |result: &&ValidationResult| {
        let mut covered = state.common.repo.covered_by(&result.script);
        result.is_pass() && covered.any(|covered| covered == name)
    };
    deciding(results, |result| result.script == name, proves_it).map(ValidationResult::is_pass)
}

/// Returns the names of the required checks, and whether more were named than are tracked.
fn required_names(state: &RunState) -> (Vec<String>, bool) {
    let evidence = &state.evidence;
    let is_waived = |name: &str| evidence.waivers.iter().any(|waiver| waiver.check == name);
    let clarifications = evidence.clarifications.iter().map(|clarification| &*clarification.text);
    let named_by_user = named_scripts(clarifications, NAMED_LIMIT + 1);
    let issue = evidence.issue.as_ref();
    let omitted = named_by_user.len() > NAMED_LIMIT
        || issue.is_some_and(|issue| issue.validation_requirements_truncated);

    let declared = state.common.repo.required_validation_scripts.iter().flatten();
    let requested = issue.into_iter().flat_map(|issue| &issue.requested_validation_scripts);
    let mut names: Vec<String> = Vec::new();
    for name in declared.chain(requested).chain(named_by_user.iter().take(NAMED_LIMIT)) {
        if !names.contains(name) && !is_waived(name) {
            names.push(name.clone());
        }
    }
    (names, omitted && !is_waived(OMITTED))
}

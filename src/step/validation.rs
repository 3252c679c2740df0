//! Which checks are required, and where each stands in the current generation.

use serde::Serialize;

use super::named::named_scripts;
use super::state::{KEPT, RunState};
use crate::core::deciding;
use crate::protocol::CheckResult;

/// What a person waives to go on when more checks were named than a run tracks.
pub(super) const OMITTED: &str = "omitted";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CheckStatus {
    Passed,
    Failed,
    Pending,
}

#[derive(Clone, Debug)]
pub(super) struct Validation {
    /// Every check that must pass. A waived one is not among them.
    pub(super) required: Vec<(String, CheckStatus)>,
    /// The issue, or the clarifications together, named more checks than are tracked.
    pub(super) omitted: bool,
    pub(super) passed: bool,
    pub(super) failed: bool,
}

impl Validation {
    pub(super) fn of(state: &RunState) -> Self {
        Self::counting(state, |_| true)
    }

    /// As if only the results that `counts` accepts existed.
    pub(super) fn counting(state: &RunState, counts: impl Fn(&CheckResult) -> bool) -> Self {
        let (tests, evidence) = (&state.common.tests, &state.evidence);
        let mut results: Vec<_> = current_results(state).filter(|result| counts(result)).collect();
        results.sort_by_key(|result| result.iteration);
        let status = |name: &str| {
            let proves_it = |it: &&&CheckResult| {
                it.is_pass()
                    && state.common.repo.covered_by(&it.script).any(|covered| covered == name)
            };
            match deciding(&results, |it| it.script == name, proves_it) {
                Some(result) if result.is_pass() => CheckStatus::Passed,
                Some(_) => CheckStatus::Failed,
                None => CheckStatus::Pending,
            }
        };
        let (names, omitted) = required_names(state);
        let required: Vec<_> =
            names.into_iter().map(|name| (name.clone(), status(&name))).collect();
        let statuses = || required.iter().map(|(_, status)| *status);
        let passed = tests.ran
            && tests.passed == Some(true)
            && !required.is_empty()
            && statuses().all(|status| status == CheckStatus::Passed)
            && !omitted
            && !evidence.repo_refresh_required;
        let failed = statuses().any(|status| status == CheckStatus::Failed)
            || (results.is_empty() && tests.ran && tests.passed == Some(false));
        Self { required, omitted, passed, failed }
    }

    pub(super) fn names(&self, wanted: impl Fn(CheckStatus) -> bool) -> Vec<String> {
        let matching = self.required.iter().filter(|(_, status)| wanted(*status));
        matching.map(|(name, _)| name.clone()).collect()
    }

    /// Those that have failed, and those that have not run.
    pub(super) fn not_passed(&self) -> Vec<String> {
        self.names(|status| status != CheckStatus::Passed)
    }
}

pub(super) fn current_results(state: &RunState) -> impl Iterator<Item = &CheckResult> {
    let evidence = &state.evidence;
    evidence.validations.iter().filter(|result| result.generation == evidence.validation_generation)
}

fn required_names(state: &RunState) -> (Vec<String>, bool) {
    let evidence = &state.evidence;
    let is_waived = |name: &str| evidence.waivers.iter().any(|waiver| waiver.check == name);
    let said = named_scripts(evidence.clarifications.iter().map(|said| &*said.text), KEPT + 1);
    let issue = evidence.issue.as_ref();
    let omitted = said.len() > KEPT || issue.is_some_and(|it| it.validation_requirements_truncated);

    let declared = state.common.repo.required_validation_scripts.iter().flatten();
    let requested = issue.into_iter().flat_map(|issue| &issue.requested_validation_scripts);
    let mut names: Vec<String> = Vec::new();
    for name in declared.chain(requested).chain(said.iter().take(KEPT)) {
        if !names.contains(name) && !is_waived(name) {
            names.push(name.clone());
        }
    }
    (names, omitted && !is_waived(OMITTED))
}

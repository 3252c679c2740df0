//! The little that the policy needs to know. A live run and `eval` both come through here.

use super::model_state::ModelState;
use super::preparation::{IssueStatus, Preparation};
use super::state::{CommonState, RunState};
use super::validation::{Validation, current_results};
use crate::core::Tally;
use crate::protocol::{Action, Agent, ValidationResult};

/// What the policy's rules ask about a run.
#[derive(Clone, Debug)]
pub(crate) struct Facts {
    pub(super) refresh_due: bool,
    pub(super) preparation: Option<Action>,
    pub(super) chosen_worker: Option<Agent>,
    /// The last worker, if it has a call left.
    pub(super) repairer: Option<Agent>,
    /// An issue on which no worker or check has run.
    pub(super) fresh_issue: bool,
    pub(super) has_checks: bool,
    pub(super) omitted: bool,
    pub(super) passed: bool,
    pub(super) failed: bool,
    pub(super) passed_after_worker: bool,
    pub(super) failed_after_worker: bool,
    /// The required checks that failed, and those that have not run.
    pub(super) red: Vec<String>,
    pub(super) unrun: Vec<String>,
}

impl Facts {
    /// For a state with no run behind it.
    pub(crate) fn of_run(state: &RunState, remaining_calls: impl Fn(Agent) -> u32) -> Self {
        Self::with(state, &Validation::stated_in(state), remaining_calls)
    }

    pub(super) fn with(
        state: &RunState,
        validation: &Validation,
        remaining_calls: impl Fn(Agent) -> u32,
    ) -> Self {
        let common = &state.common;
        let worker = state.evidence.worker.as_ref();
        let is_after_the_worker = |result: &ValidationResult| {
            worker.is_some_and(|worker| worker.iteration < result.iteration)
                && result.iteration < common.iteration
        };
        let preparation = Preparation::of(state);
        let failed = validation.tally == Tally::Red;
        Self {
            refresh_due: state.evidence.repo_refresh_required,
            preparation: preparation.next_action,
            chosen_worker: common.worker_selection,
            repairer: worker.map(|worker| worker.agent).filter(|agent| remaining_calls(*agent) > 0),
            fresh_issue: is_fresh_issue(common, &preparation) && !failed,
            has_checks: !common.repo.validation_scripts.is_empty(),
            omitted: validation.omitted,
            passed: validation.passed(),
            failed,
            passed_after_worker: validation.passed()
                && current_results(state).all(is_after_the_worker),
            failed_after_worker: current_results(state)
                .any(|result| is_after_the_worker(result) && !result.is_pass()),
            red: validation.names(|result| result == Some(false)),
            unrun: validation.names(|result| result.is_none()),
        }
    }

    /// For what a model was sent, which says how the checks stand.
    pub(crate) fn of_model_state(ModelState { common, progress }: &ModelState) -> Self {
        let (packet, validation) = (&progress.prior_evidence, &progress.independent_validation);
        let is_red = |name: &String| {
            let mut current =
                validation.checks.iter().filter(|it| it.generation == validation.generation);
            current.any(|check| check.script == *name && !check.passed)
        };
        let (red, unrun): (Vec<_>, Vec<_>) =
            validation.pending_scripts.iter().cloned().partition(is_red);
        let failed = !red.is_empty() || common.tests.passed == Some(false);
        // Each call begins a generation, so every current result comes after the last worker.
        let worker = packet.previous_worker.as_ref().map(|worker| worker.agent);
        Self {
            refresh_due: validation.repo_refresh_required,
            preparation: progress.task_preparation.next_action,
            chosen_worker: common.worker_selection,
            repairer: worker.filter(|agent| packet.remaining_calls[*agent] > 0),
            fresh_issue: is_fresh_issue(common, &progress.task_preparation) && !failed,
            has_checks: !common.repo.validation_scripts.is_empty(),
            omitted: validation.requirements_omitted,
            passed: validation.all_required_passed,
            failed,
            passed_after_worker: worker.is_some() && validation.all_required_passed,
            failed_after_worker: worker.is_some() && failed,
            red,
            unrun,
        }
    }
}

fn is_fresh_issue(common: &CommonState, preparation: &Preparation) -> bool {
    preparation.issue != IssueStatus::NotLinked
        && (common.codex_calls, common.claude_calls) == (0, 0)
        && !common.tests.ran
}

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
    /// The tree could not be inspected, and must be before anything else.
    pub(super) refresh_due: bool,
    /// The next thing to do before work on a linked issue may start.
    pub(super) preparation: Option<Action>,
    /// The only worker that the person lets this run use.
    pub(super) chosen_worker: Option<Agent>,
    /// The last worker, if it has a call left.
    pub(super) repairer: Option<Agent>,
    /// The task is an issue on which no worker or check has run.
    pub(super) fresh_issue: bool,
    pub(super) has_checks: bool,
    /// More checks were asked for than are tracked.
    pub(super) checks_omitted: bool,
    /// Every required check has passed on the current tree.
    pub(super) passed: bool,
    /// A required check has failed on the current tree.
    pub(super) failed: bool,
    pub(super) passed_after_worker: bool,
    pub(super) failed_after_worker: bool,
    /// The names of the required checks that failed.
    pub(super) failed_checks: Vec<String>,
    /// The names of the required checks that have not run.
    pub(super) pending_checks: Vec<String>,
}

impl Facts {
    /// Reads the facts from a state that has no run behind it.
    pub(crate) fn of_run(state: &RunState, remaining_calls: impl Fn(Agent) -> u32) -> Self {
        Self::new(state, &Validation::stated_in(state), remaining_calls)
    }

    /// Reads the facts from `state`, whose checks stand as `validation` says.
    pub(super) fn new(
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
            checks_omitted: validation.omitted,
            passed: validation.passed(),
            failed,
            passed_after_worker: validation.passed()
                && current_results(state).all(is_after_the_worker),
            failed_after_worker: current_results(state)
                .any(|result| is_after_the_worker(result) && !result.is_pass()),
            failed_checks: validation.names(|result| result == Some(false)),
            pending_checks: validation.names(|result| result.is_none()),
        }
    }

    /// Reads the facts from the state that a model was sent.
    pub(crate) fn of_model_state(ModelState { common, progress }: &ModelState) -> Self {
        let packet = &progress.prior_evidence;
        let validation = &progress.independent_validation;
        let (failed_checks, pending_checks): (Vec<_>, Vec<_>) = validation
            .pending_scripts
            .iter()
            .cloned()
            .partition(|name| validation.has_failed(name));
        let failed = !failed_checks.is_empty() || common.tests.passed == Some(false);
        // Each call begins a generation, so every current result comes after the last worker.
        let worker = packet.previous_worker.as_ref().map(|worker| worker.agent);

        Self {
            refresh_due: validation.repo_refresh_required,
            preparation: progress.task_preparation.next_action,
            chosen_worker: common.worker_selection,
            repairer: worker.filter(|agent| packet.remaining_calls[*agent] > 0),
            fresh_issue: is_fresh_issue(common, &progress.task_preparation) && !failed,
            has_checks: !common.repo.validation_scripts.is_empty(),
            checks_omitted: validation.requirements_omitted,
            passed: validation.all_required_passed,
            failed,
            passed_after_worker: worker.is_some() && validation.all_required_passed,
            failed_after_worker: worker.is_some() && failed,
            failed_checks,
            pending_checks,
        }
    }
}

fn is_fresh_issue(common: &CommonState, preparation: &Preparation) -> bool {
    preparation.issue != IssueStatus::NotLinked
        && common.codex_calls == 0
        && common.claude_calls == 0
        && !common.tests.ran
}

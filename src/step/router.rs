//! Routing by fixed rules, for a person with no decision key. It sees only what a model would be
//! sent, and which workers are installed.

use super::preparation::INSTRUCTION_FILES;
use super::signs::{Problem, find_problem};
use super::state::{PastResult, PastStep};
use super::{Facts, ModelState};
use crate::protocol::{
    Action, Agent, Assessment, Judged, Likelihood, NextAction, PerAgent, Router, Source,
};

/// Answers the five questions without a model: as [`Router::Mock`] if that is `router`, and
/// otherwise as [`Router::Rules`].
pub(crate) fn judge(router: &Router, state: &ModelState, installed: PerAgent<bool>) -> Judged {
    let action = match router {
        Router::Mock => route_without_workers(state),
        _ => route(state, installed),
    };
    Judged::by_rules(router, assessment(action, state))
}

fn route_without_workers(state: &ModelState) -> Action {
    match state.common.tests.passed {
        Some(true) => Action::Finish,
        Some(false) => Action::AskUser,
        None if !state.common.files_read.is_empty() => Action::RunTests,
        None if has_searched(state) => Action::ReadFile,
        None => Action::SearchRepo,
    }
}

fn route(state: &ModelState, installed: PerAgent<bool>) -> Action {
    let packet = &state.progress.prior_evidence;
    let facts = Facts::of_model_state(state);
    if let Some(next) = facts.preparation {
        return next;
    }

    let call_worker = pick_worker(state, installed).map_or(Action::AskUser, Agent::action);
    if let Some(last_step) = state.progress.history.last()
        && !matches!(last_step.action, Action::SearchRepo | Action::ReadFile)
    {
        match last_step.result {
            PastResult::Rejected => return Action::AskUser,
            PastResult::RejectedWithReason => return call_worker,
            PastResult::Done | PastResult::Failed => {}
        }
    }
    match find_problem(state) {
        Some(Problem::Unfinished) => return call_worker,
        Some(_) => return Action::AskUser,
        None => {}
    }
    let Some(worker) = &packet.previous_worker else {
        return next_search_or_read(state).unwrap_or(call_worker);
    };

    let has_a_note_after = |iteration| {
        packet.clarifications.iter().any(|clarification| clarification.iteration > iteration)
    };
    let did_work = worker.result.ok && !worker.result.modified_files.is_empty();
    let checked_at = packet.validation.as_ref().map_or(0, |result| result.iteration);
    if facts.passed && worker.result.ok && !has_a_note_after(checked_at) {
        Action::Finish
    } else if !did_work && !worker.result.resumed && !has_a_note_after(worker.iteration) {
        Action::AskUser
    } else if !did_work || facts.passed || facts.failed {
        call_worker
    } else {
        Action::RunTests
    }
}

/// Returns what is left of the one search and one read that come before the first worker.
fn next_search_or_read(state: &ModelState) -> Option<Action> {
    let history = &state.progress.history;
    let searched_at = history.iter().position(|step| step.action == Action::SearchRepo);
    let tried_a_read = searched_at
        .is_some_and(|at| history[at..].iter().any(|step| step.action == Action::ReadFile));
    let has_read_code =
        state.common.files_read.iter().any(|path| !INSTRUCTION_FILES.contains(&path.as_str()));
    if tried_a_read || has_read_code {
        None
    } else if searched_at.is_some() || has_searched(state) {
        Some(Action::ReadFile)
    } else {
        Some(Action::SearchRepo)
    }
}

fn has_searched(state: &ModelState) -> bool {
    let progress = &state.progress;
    let succeeded =
        |step: &PastStep| step.action == Action::SearchRepo && step.result == PastResult::Done;
    progress.history.iter().any(succeeded)
        || progress.prior_evidence.findings.iter().any(|finding| finding.source == Source::Search)
}

/// The chosen worker, else the last one, else one that is installed; each only with a call left.
fn pick_worker(state: &ModelState, installed: PerAgent<bool>) -> Option<Agent> {
    let packet = &state.progress.prior_evidence;
    let last = packet.previous_worker.as_ref().map(|worker| worker.agent);
    let others = Agent::ALL.into_iter().filter(|agent| installed[*agent]);
    let mut candidates = state.common.worker_selection.into_iter().chain(last).chain(others);
    candidates.find(|agent| !state.common.excludes(*agent) && packet.remaining_calls[*agent] > 0)
}

/// Figures that carry `choice` through the policy. They are fixed, and measure nothing.
fn assessment(choice: Action, state: &ModelState) -> Assessment {
    let failed = state.common.tests.passed == Some(false);
    let complete = if choice == Action::Finish { 0.98 } else { 0.02 };
    let information = if choice == Action::AskUser { 0.95 } else { 0.08 };
    let testing = match choice {
        Action::Finish => 0.02,
        Action::AskUser if failed => 0.9,
        Action::RunTests => 0.9,
        _ => 0.09,
    };
    let share = |action| (action, if action == choice { 0.68 } else { 0.04 });

    Assessment {
        task_complete: Likelihood { probability: complete },
        needs_more_information: Likelihood { probability: information },
        needs_testing: Likelihood { probability: testing },
        stuck: Likelihood { probability: 0.01 },
        next_action: NextAction {
            choice,
            probabilities: Action::ALL.map(share).into(),
            confidence: Some(0.71),
        },
    }
}

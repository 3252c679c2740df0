//! The tree on either side of a pause, and what else a resume calls for.

use super::state::FlowDriver;
use super::steps::State;
use super::{refresh, supervisor};
use crate::core::{Bounds, Next, Pending, Resumable};
use crate::protocol::{
    Authority, Cause, Effect, FlowDecision, Key, Outcome, Place, Request, Return, StepIndex,
};

/// Surveys what was still running when the run ended, so that a resume finds only the person's edits.
pub(super) fn last_look(run: &FlowDriver) -> Option<Next> {
    let (cause, bounds) = open_work(run);
    Pending::rest_of(run.at(Place::Ending).settle_pending_edits(cause, &bounds))
}

/// What has run since the last survey, and the bounds of the step that ran it.
fn open_work(run: &FlowDriver) -> (Cause, Bounds) {
    let running = run.steps.in_state(State::Running).pop();
    let bounds = running.map(|step| run.steps.bounds(step)).unwrap_or_default();
    let cause = match run.record.tree.owed.unwrap_or(Cause::Outside) {
        Cause::Install if !run.has_opened => Cause::Check,
        Cause::Check if !bounds.writes.is_empty() => Cause::Worker,
        owed => owed,
    };
    (cause, bounds)
}

/// Does what a resume calls for before anything else runs.
pub(super) fn catch_up(run: &FlowDriver) -> Resumable<FlowDecision> {
    let (Some(resuming), Some(_)) = (run.resuming, &run.record.tree.so_far) else {
        return Ok(FlowDecision::Resumed);
    };
    // A landing that had begun finishes first.
    if !run.is_landing() && run.adopted_passes().is_none() {
        let (cause, bounds) = open_work(run);
        refresh::refresh(run.at(Place::Resuming), cause, &bounds)?;
    }
    if let Some(decision) = supervisor::more_visits(run) {
        return Ok(decision);
    }
    let failing = run.steps.in_state(State::Failing);
    if resuming.after_failure && !failing.is_empty() {
        return Ok(FlowDecision::Granted { steps: failing, note: String::new() });
    }

    // A note needs a builder to read it, so the last one runs again unless one is about to.
    let mut builders = run.steps.graph.builders.iter();
    let all_done = builders.all(|step| matches!(run.steps[*step].state, State::Settled(_)));
    let goes_back_anyway = failing.iter().any(|step| run.steps.way_back(*step).is_some());
    let is_unread = resuming.with_note && all_done && !goes_back_anyway && !run.is_landing();
    if is_unread && let Some(builder) = run.steps.last_builder() {
        return Ok(FlowDecision::Returned(Return { from: Vec::new(), to: vec![builder] }));
    }
    Ok(FlowDecision::Resumed)
}

/// Moves a run that paused or slept before it built anything to the newest commit, if that is due.
pub(super) fn start_from_the_newest_commit(run: &FlowDriver) -> Resumable<Option<FlowDecision>> {
    let scope = run.at(Place::CatchingUp);
    let tree = &run.record.tree;
    let is_unbuilt = is_still_to_build(run);
    // An adopted change, and a pull request that is open, have their own base.
    let can_move = run.flow.adoption.is_none() && run.record.pull.sent.is_none();
    let is_due = tree.may_be_behind && is_unbuilt && can_move && run.record.is_idle();
    if !is_due && !scope.has(Key::Look) {
        return Ok(None);
    }

    scope.survey(Key::Look, Cause::Outside)?;
    if !scope.has(Key::Ready) {
        if !is_unbuilt {
            return Ok(Some(FlowDecision::Reopened(Place::CatchingUp)));
        }
        // Once it is ready, a resume finishes the move before it looks at the files.
        return Ok(Some(FlowDecision::Noted(scope.slot(Key::Ready), Vec::new())));
    }

    let effect = Effect::CatchUp { base: tree.base.clone() };
    match scope.outcome(Key::Merge, || Ok(Request::new("catch up", effect, Authority::Plan)))? {
        Outcome::Landed(_) => Ok(Some(FlowDecision::StartedAfresh)),
        // A move that fails does no harm, since the landing merges anyway.
        _ => Ok(Some(FlowDecision::Reopened(Place::CatchingUp))),
    }
}

/// Whether the workflow has builders, none of them has ended, and nothing has changed.
fn is_still_to_build(run: &FlowDriver) -> bool {
    let builders = &run.steps.graph.builders;
    let is_unfinished =
        |step: &StepIndex| matches!(run.steps[*step].state, State::Pending | State::Running);
    let is_unchanged = run.record.tree.so_far.as_ref().is_some_and(|span| !span.moved());
    is_unchanged && !builders.is_empty() && builders.iter().all(is_unfinished)
}

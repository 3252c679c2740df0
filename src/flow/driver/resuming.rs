//! The tree on either side of a pause, and what else a resume calls for.

use super::state::FlowDriver;
use super::steps::State;
use super::{refresh, supervisor};
use crate::core::{Bounds, Go, Next, Pending};
use crate::protocol::{
    Authority, Cause, Effect, FlowDecision, Key, Outcome, Place, Request, Return, StepIndex,
};

/// Looks at what was still running, so that only the person's edits are left for a resume to find.
pub(super) fn last_look(run: &FlowDriver) -> Option<Next> {
    let (cause, bounds) = open_work(run);
    Pending::rest_of(run.at(Place::Ending).settle_what_is_owed(cause, &bounds))
}

/// What has run since the last survey, and the bounds of the step that ran it.
fn open_work(run: &FlowDriver) -> (Cause, Bounds) {
    let running = run.steps.in_state(State::Running).pop();
    let bounds = running.map(|step| run.steps.bounds(step)).unwrap_or_default();
    let cause = match run.record.tree.owed.unwrap_or(Cause::Outside) {
        Cause::Install if !run.opened => Cause::Check,
        Cause::Check if !bounds.writes.is_empty() => Cause::Worker,
        owed => owed,
    };
    (cause, bounds)
}

/// What a resume calls for before anything else runs.
pub(super) fn catch_up(run: &FlowDriver) -> Go<FlowDecision> {
    let Some(resuming) = run.resuming.filter(|_| run.record.tree.so_far.is_some()) else {
        return Ok(FlowDecision::Resumed);
    };
    // A landing that had begun finishes first.
    let is_landing = run.at(Place::Landing).has(Key::Ready);
    if !is_landing && run.adopted_passes().is_none() {
        let (cause, bounds) = open_work(run);
        refresh::look_afresh(run.at(Place::Resuming), cause, &bounds)?;
    }
    if let Some(more) = supervisor::more_visits(run) {
        return Ok(more);
    }
    let failing = run.steps.in_state(State::Failing);
    if resuming.after_failure && !failing.is_empty() {
        return Ok(FlowDecision::Granted { steps: failing, note: String::new() });
    }
    // A note needs a builder to read it, so the last one runs again unless one is about to.
    let mut builders = run.steps.graph.builders.iter();
    let all_done = builders.all(|step| matches!(run.steps[*step].state, State::Settled(_)));
    let goes_back_anyway = failing.iter().any(|step| run.steps.way_back(*step).is_some());
    let is_unread = resuming.with_note && all_done && !goes_back_anyway && !is_landing;
    Ok(match run.steps.last_builder().filter(|_| is_unread) {
        Some(builder) => FlowDecision::Returned(Return { from: Vec::new(), to: vec![builder] }),
        None => FlowDecision::Resumed,
    })
}

/// A run that paused or slept before it built anything would otherwise build on an old commit.
pub(super) fn start_from_the_newest_commit(run: &FlowDriver) -> Go<Option<FlowDecision>> {
    let (scope, tree) = (run.at(Place::CatchingUp), &run.record.tree);
    let builders = &run.steps.graph.builders;
    let is_to_build =
        |step: &StepIndex| matches!(run.steps[*step].state, State::Pending | State::Running);
    let is_unbuilt = tree.so_far.as_ref().is_some_and(|it| !it.moved())
        && !builders.is_empty()
        && builders.iter().all(is_to_build);
    // An adopted change, and a pull request that is open, have their own base.
    let is_free = run.flow.adoption.is_none() && run.record.pull.sent.is_none();
    let is_due = tree.may_be_behind && is_unbuilt && is_free && run.record.is_idle();
    if !is_due && !scope.has(Key::Look) {
        return Ok(None);
    }
    scope.survey(Key::Look, Cause::Outside)?;
    // Once it is ready, a resume finishes the move before it looks at the files.
    match (scope.has(Key::Ready), is_unbuilt) {
        (true, _) => {}
        (false, true) => return Ok(Some(FlowDecision::Noted(scope.slot(Key::Ready), Vec::new()))),
        (false, false) => return Ok(Some(FlowDecision::Reopened(Place::CatchingUp))),
    }
    let effect = Effect::CatchUp { base: tree.base.clone() };
    // A move that fails does no harm, since the landing merges anyway.
    Ok(Some(
        match scope.outcome(Key::Merge, || Ok(Request::new("catch up", effect, Authority::Plan)))? {
            Outcome::Landed(_) => FlowDecision::StartedAfresh,
            _ => FlowDecision::Reopened(Place::CatchingUp),
        },
    ))
}

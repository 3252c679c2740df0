//! The tree on either side of a pause, and what else a resume calls for.

use super::{FlowDriver, State, commands, supervisor};
use crate::core::{Bounds, Go, Next, Pending};
use crate::protocol::*;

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
    if !is_landing {
        let (cause, bounds) = open_work(run);
        commands::look_afresh(run.at(Place::Resuming), cause, &bounds)?;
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

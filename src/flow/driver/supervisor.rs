//! The supervisor: one read-only agent that briefs every other, within moves that the driver sets.

use super::moves::check_direction;
use super::prompt::supervisor_prompt;
use super::seat::{consult, pause_on, seat_label};
use super::state::FlowDriver;
use super::steps::Steps;
use crate::core::{Call, Resumable};
use crate::protocol::{Access, Decider, FlowDecision, Key, Place, Session, StepIndex};
use crate::text::count;

const SPARE_VISITS: u32 = 3;

/// Whether the supervisor, if there is one, has let a ready step go.
pub(super) fn is_released(run: &FlowDriver, step: StepIndex) -> bool {
    if run.flow.workflow.supervisor.is_none() {
        return true;
    }
    if run.step(step).seats().is_empty() {
        // It needs no brief, but the supervisor must have seen all that came before it.
        return run.supervision.visits > 0 && run.supervision.news.is_empty();
    }
    run.steps[step].brief.is_some()
}

/// Whether there is a supervisor with something to see or decide, such as the `ready` steps.
pub(super) fn visit_is_due(run: &FlowDriver, ready: &[StepIndex]) -> bool {
    run.flow.workflow.supervisor.is_some()
        && (!ready.is_empty()
            || !run.supervision.news.is_empty()
            || run.steps.undecided_edge().is_some())
}

fn visits_are_spent(run: &FlowDriver) -> bool {
    let Some(supervisor) = &run.flow.workflow.supervisor else { return false };
    let most =
        supervisor.visits.unwrap_or_else(|| visits_needed(&run.steps).saturating_add(SPARE_VISITS));
    run.supervision.visits >= most.max(run.supervision.allowed)
}

/// Returns the further visits that a resume grants a supervisor that has none left.
pub(super) fn more_visits(run: &FlowDriver) -> Option<FlowDecision> {
    let visits = run.supervision.visits.saturating_add(SPARE_VISITS);
    visits_are_spent(run).then_some(FlowDecision::VisitsAllowed(visits))
}

/// One at the start, and one after each run that the graph's loops allow a step.
fn visits_needed(steps: &Steps) -> u32 {
    steps.indices().map(|step| most_runs(steps, step)).fold(1, u32::saturating_add)
}

/// The product of the rounds of every loop that `step` is in.
fn most_runs(steps: &Steps, step: StepIndex) -> u32 {
    let mut runs: u32 = 1;
    for sender in steps.indices() {
        if let Some(edge) = &steps.step(sender).send_back
            && edge.by == Decider::Supervisor
            && steps.graph.is_in_loop(&edge.to, sender, step)
        {
            runs = runs.saturating_mul(edge.rounds);
        }
        if let Some(targets) = steps.way_back(sender)
            && steps.graph.is_in_loop(&targets, sender, step)
        {
            runs = runs.saturating_mul(steps.tries(sender));
        }
    }
    runs
}

/// Calls the supervisor, and returns its move.
pub(super) fn visit(run: &FlowDriver) -> Resumable<FlowDecision> {
    let scope = run.at(Place::Visit);
    let Some(supervisor) = &run.flow.workflow.supervisor else {
        return Err(scope.mismatch(Key::All));
    };
    if visits_are_spent(run) {
        let reason = format!(
            "The supervisor has used its {}. A resume allows {SPARE_VISITS} more.",
            count(run.supervision.visits as usize, "visit")
        );
        return Err(scope.pause(reason, Key::All));
    }

    let seat = &supervisor.seat;
    let session = if supervisor.session { scope.session(seat) } else { Session::Discard };
    let call = Call { session, ..Call::new(Key::Call, seat_label(seat), seat, Access::Read) };
    let prompt = || supervisor_prompt(run, supervisor);
    match consult(scope, &call, prompt, |direction| check_direction(run, direction))? {
        Ok(visit) => Ok(FlowDecision::Visited(Box::new(visit))),
        Err(no_reply) => Err(pause_on(scope, [&no_reply])),
    }
}

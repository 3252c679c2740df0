//! The supervisor: one read-only agent that briefs every other, within moves that the engine sets.

use super::moves::legal;
use super::prompt::supervisor_prompt;
use super::seat::{consult, pause_on, seat_label};
use super::state::FlowDriver;
use super::steps::Steps;
use crate::core::{Call, Go};
use crate::protocol::{Access, Decider, FlowDecision, Key, Place, Session, StepIndex};
use crate::text::count;

const SPARE_VISITS: u32 = 3;

/// Whether the supervisor, if there is one, has let a ready step go.
pub(super) fn is_released(run: &FlowDriver, step: StepIndex) -> bool {
    match run.step(step).seats() {
        _ if run.flow.workflow.supervisor.is_none() => true,
        [] => run.supervision.visits > 0 && run.supervision.news.is_empty(),
        _ => run.steps[step].brief.is_some(),
    }
}

pub(super) fn visit_is_due(run: &FlowDriver, ready: &[StepIndex]) -> bool {
    run.flow.workflow.supervisor.is_some()
        && (!ready.is_empty() || !run.supervision.news.is_empty() || run.steps.edge().is_some())
}

fn visits_are_spent(run: &FlowDriver) -> bool {
    let Some(supervisor) = &run.flow.workflow.supervisor else { return false };
    let most =
        supervisor.visits.unwrap_or_else(|| visits_needed(&run.steps).saturating_add(SPARE_VISITS));
    run.supervision.visits >= most.max(run.supervision.allowed)
}

/// What a resume grants a supervisor that has no visit left.
pub(super) fn more_visits(run: &FlowDriver) -> Option<FlowDecision> {
    let visits = run.supervision.visits.saturating_add(SPARE_VISITS);
    visits_are_spent(run).then_some(FlowDecision::VisitsAllowed(visits))
}

/// One at the start, and one after each run that the graph's loops allow a step.
fn visits_needed(steps: &Steps) -> u32 {
    let runs = |step: StepIndex| {
        let loops = steps.indices().flat_map(|sender| {
            let edge =
                steps.step(sender).send_back.as_ref().filter(|it| it.by == Decider::Supervisor);
            let repair = steps.way_back(sender).map(|to| (to, steps.tries(sender)));
            let loops = edge.map(|edge| (edge.to.clone(), edge.rounds)).into_iter().chain(repair);
            loops.filter(move |(to, _)| steps.graph.is_in_loop(to, sender, step))
        });
        loops.fold(1, |runs: u32, (_, rounds)| runs.saturating_mul(rounds))
    };
    steps.indices().map(runs).fold(1, u32::saturating_add)
}

pub(super) fn visit(run: &FlowDriver) -> Go<FlowDecision> {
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
    let session = match supervisor.session {
        true => scope.session(&supervisor.seat),
        false => Session::Discard,
    };
    let call = Call {
        session,
        ..Call::new(Key::Call, seat_label(&supervisor.seat), &supervisor.seat, Access::Read)
    };
    let visit = consult(
        scope,
        &call,
        || supervisor_prompt(run, supervisor),
        |direction| legal(run, direction),
    )?;
    Ok(FlowDecision::Visited(Box::new(visit.map_err(|silence| pause_on(scope, [&silence]))?)))
}

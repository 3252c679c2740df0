//! What happens next in the run as a whole.

use super::agent::agent_step;
use super::approval::approve;
use super::commands::{challenge_step, checks_step, run_step};
use super::ending::ending;
use super::failures::handle_failures;
use super::landing::{halt_for_a_landed_commit, land};
use super::opening::open;
use super::panel::panel_step;
use super::resuming::{catch_up, last_look, start_from_the_newest_commit};
use super::skips::next_skip;
use super::state::FlowDriver;
use super::steps::State;
use super::supervisor::{is_released, visit, visit_is_due};
use crate::core::{Go, Next, Pending, together};
use crate::protocol::{
    Authority, Effect, FlowDecision, Halt, Key, Place, Request, Return, Status, StepIndex,
    StepKind, StepStatus,
};

pub(super) fn choose(run: &FlowDriver) -> Go<FlowDecision> {
    let is_keeping =
        run.record.requests().any(|request| matches!(request.effect, Effect::Keep { .. }));
    if let Some((name, text)) = run.to_keep.front().cloned().filter(|_| !is_keeping) {
        return Err(Next::Do(Request::new(
            "keep",
            Effect::Keep { name, text },
            Authority::Observe,
        ))
        .into());
    }
    let is_over = run.halt.is_some() || run.record.signal.is_some();
    // Calls that are running have been paid for, so they end first.
    if is_keeping || (is_over && !run.record.is_idle()) {
        return Err(Pending::wait());
    }
    // A signal that came during the landing is too late to take its commit back.
    if is_over
        && run.halt.is_none()
        && let Some(halt) = halt_for_a_landed_commit(run)
    {
        return Ok(FlowDecision::Halted(halt));
    }
    if is_over {
        return Err(last_look(run).unwrap_or_else(|| Next::End(ending(run))).into());
    }
    if run.resuming.is_some() && !run.at(Place::CatchingUp).has(Key::Ready) {
        return catch_up(run);
    }
    if let Some(decision) = start_from_the_newest_commit(run)? {
        return Ok(decision);
    }
    if !run.opened {
        return open(run);
    }

    let running = run.steps.in_state(State::Running);
    let advance = |step: &StepIndex| {
        Err::<(), _>(advance(run, *step).map_or_else(|pending| pending, Pending::from))
    };
    if let Err(pending) = together(running.iter().map(advance))
        && !pending.is_wait()
    {
        return Err(pending);
    }
    if let Some(decision) = handle_failures(run)? {
        return Ok(decision);
    }
    let is_done =
        |builder: &StepIndex| run.steps[*builder].state == State::Settled(StepStatus::Pass);
    let is_landing = run.at(Place::Landing).has(Key::Ready);
    if let Some(builder) = run.owes_a_turn.filter(is_done).filter(|_| !is_landing) {
        return match running.is_empty() {
            true => Ok(FlowDecision::Returned(Return { from: Vec::new(), to: vec![builder] })),
            false => Err(Pending::wait()),
        };
    }
    if let Some(skip) = next_skip(run) {
        return Ok(skip);
    }
    let ready = run.steps.ready();
    if let Some(step) = ready.iter().copied().find(|step| may_start(run, *step, &running)) {
        return Ok(start(run, step));
    }
    if !running.is_empty() {
        Err(Pending::wait())
    } else if visit_is_due(run, &ready) {
        visit(run)
    } else {
        land(run)
    }
}

fn advance(run: &FlowDriver, index: StepIndex) -> Go<FlowDecision> {
    let result = match &run.step(index).kind {
        StepKind::Ask(question) => return approve(run, index, question),
        StepKind::Run(command) => run_step(run, index, command)?,
        StepKind::Checks(_) => checks_step(run, index)?,
        StepKind::Challenge(seat) => challenge_step(run, index, seat)?,
        StepKind::Agent { seat, access, .. } => agent_step(run, index, seat, *access)?,
        StepKind::Panel { .. } => panel_step(run, index)?,
    };
    Ok(FlowDecision::Ended(index, Box::new(result)))
}

fn may_start(run: &FlowDriver, step: StepIndex, running: &[StepIndex]) -> bool {
    let shares = |index: &StepIndex| {
        let step = run.step(*index);
        !step.seats().is_empty() && !step.is_builder() && !step.is_a_challenge()
    };
    let has_room = running.is_empty()
        || (running.len() < run.flow.parallel && shares(&step) && running.iter().all(shares));
    has_room && is_released(run, step)
}

fn start(run: &FlowDriver, step: StepIndex) -> FlowDecision {
    let ceiling = run.record.spend.ceilings.steps;
    if run.steps.indices().map(|step| run.steps[step].runs).sum::<u32>() < ceiling {
        return FlowDecision::Started(step);
    }
    let reason =
        format!("The ceiling of {ceiling} step runs is reached. Resume with a higher --max-steps.");
    FlowDecision::Halted(Halt::new(Status::Paused, reason))
}

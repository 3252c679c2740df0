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
use crate::core::{Next, Pending, Resumable};
use crate::protocol::{
    Authority, Effect, FlowDecision, Halt, Key, Place, Request, Return, Status, Step, StepIndex,
    StepKind, StepStatus,
};

/// Decides the next thing that the run does. The first rule that applies wins.
pub(super) fn choose(run: &FlowDriver) -> Resumable<FlowDecision> {
    save_files(run)?;
    if run.halt.is_some() || run.record.signal.is_some() {
        return wind_down(run);
    }
    if run.resuming.is_some() && !run.at(Place::CatchingUp).has(Key::Ready) {
        return catch_up(run);
    }
    if let Some(decision) = start_from_the_newest_commit(run)? {
        return Ok(decision);
    }
    if !run.has_opened {
        return open(run);
    }
    work_through_the_steps(run)
}

/// Writes the replies and briefs that wait for the run's folder, one at a time.
fn save_files(run: &FlowDriver) -> Resumable<()> {
    if run.record.requests().any(|request| matches!(request.effect, Effect::Keep { .. })) {
        return Err(Pending::wait());
    }
    let Some((name, text)) = run.unsaved_files.front().cloned() else { return Ok(()) };
    let request = Request::new("keep", Effect::Keep { name, text }, Authority::Observe);
    Err(Next::Do(request).into())
}

/// Ends a run that has halted or been signalled.
fn wind_down(run: &FlowDriver) -> Resumable<FlowDecision> {
    // Calls that are running have been paid for, so they end first.
    if !run.record.is_idle() {
        return Err(Pending::wait());
    }
    // A signal that came during the landing is too late to take its commit back.
    if run.halt.is_none()
        && let Some(halt) = halt_for_a_landed_commit(run)
    {
        return Ok(FlowDecision::Halted(halt));
    }
    Err(last_look(run).unwrap_or_else(|| Next::End(ending(run))).into())
}

fn work_through_the_steps(run: &FlowDriver) -> Resumable<FlowDecision> {
    let running = run.steps.in_state(State::Running);
    for step in &running {
        match advance(run, *step) {
            Err(pending) if pending.is_wait() => {}
            next => return next,
        }
    }
    if let Some(decision) = handle_failures(run)? {
        return Ok(decision);
    }
    if let Some(builder) = run.builder_to_rerun
        && run.steps[builder].state == State::Settled(StepStatus::Pass)
        && !run.is_landing()
    {
        if !running.is_empty() {
            return Err(Pending::wait());
        }
        return Ok(FlowDecision::Returned(Return { from: Vec::new(), to: vec![builder] }));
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

/// Takes the running step at `index` as far as it can go.
fn advance(run: &FlowDriver, index: StepIndex) -> Resumable<FlowDecision> {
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
    let can_join = running.len() < run.flow.parallel
        && can_run_in_parallel(run.step(step))
        && running.iter().all(|other| can_run_in_parallel(run.step(*other)));
    (running.is_empty() || can_join) && is_released(run, step)
}

/// Only agents that leave the worktree alone run side by side.
fn can_run_in_parallel(step: &Step) -> bool {
    !step.seats().is_empty() && !step.is_builder() && !step.is_a_challenge()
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

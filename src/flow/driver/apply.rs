//! Moving through the steps as the journal grows. Nothing here decides anything.

use super::account::record_as_text;
use super::following;
use super::state::FlowDriver;
use super::steps::State;
use crate::core::Tally;
use crate::protocol::{
    Decision, Effect, Entry, Event, Feedback, FlowDecision, FlowResumption, Outcome, Place, Status,
    StepIndex, StepKind, StepResult, StepStatus, Visit,
};

pub(super) fn take_in(run: &mut FlowDriver, entry: &Entry) {
    if let Event::Ended(id, outcome) = &entry.event
        && let Some(begun) = run.record.running.get(id)
        && matches!(begun.request.effect, Effect::Keep { .. })
        && *outcome != Outcome::Interrupted
    {
        run.to_keep.pop_front();
    }
    run.record.apply(entry);
    match &entry.event {
        Event::Resumed(resumption) => resumed(run, &resumption.flow),
        Event::Decided(Decision::Flow(decision)) => decided(run, decision),
        Event::Decided(Decision::Recast(_) | Decision::FellBack(_)) => take_the_seats(run),
        Event::Decided(Decision::Waived(_) | Decision::Allowed(_) | Decision::KnownFailures) => {
            run.steps.reopen_all(State::Failing)
        }
        Event::Decided(Decision::CarriedOut(_)) => reopen_what_passes_now(run),
        Event::Decided(Decision::ActedOn(part)) if part.comment.is_empty() => {
            reopen_red_checks(run)
        }
        Event::Told(_) => told(run),
        _ => return,
    }
    // A yes lasts only while its step stands.
    run.approval.take_if(|(ask, _)| run.steps[*ask].state == State::Pending);
}

/// What a person has dropped may be what they failed for.
fn reopen_red_checks(run: &mut FlowDriver) {
    for step in run.steps.in_state(State::Failing) {
        if matches!(run.step(step).kind, StepKind::Checks(_)) {
            run.steps.reopen(step);
        }
    }
}

fn decided(run: &mut FlowDriver, decision: &FlowDecision) {
    match decision {
        FlowDecision::Opened => {
            run.opened = true;
            if run.adoption().is_some() {
                run.steps.skip_the_work("done in the earlier run");
            }
        }
        FlowDecision::Started(step) => {
            run.owes_a_turn.take_if(|builder| builder == step);
            run.steps.started(*step, &run.record.tree);
        }
        FlowDecision::Skipped(step, reason) => run.steps.skip(*step, reason),
        FlowDecision::Judged(step, ruling) => {
            run.rulings.push((*step, run.steps[*step].runs, ruling.clone()));
        }
        FlowDecision::Approved(step, approval) => {
            run.approval = Some((*step, approval.clone()));
            run.paused_since_approval = false;
            step_ended(run, *step, &StepResult::new(true, "approved", ""));
        }
        FlowDecision::Ended(step, result) => step_ended(run, *step, result),
        FlowDecision::Unproven(step, result) => {
            run.steps.reopen_all(State::Running);
            step_ended(run, *step, result);
        }
        FlowDecision::Accepted(step) => run.steps[*step].state = State::Settled(StepStatus::Fail),
        FlowDecision::Returned(sent) => run.steps.returned(sent),
        FlowDecision::Granted { steps, .. } => granted(run, steps),
        FlowDecision::Reopened(Place::Step(step)) => {
            run.steps.reopen(*step);
            run.approval = None;
        }
        FlowDecision::Visited(visit) => visited(run, visit),
        FlowDecision::VisitsAllowed(visits) => run.supervision.allowed = *visits,
        FlowDecision::StartedAfresh => {
            run.opened = false;
            run.steps.take_back_what_is_running();
        }
        FlowDecision::Reworded(message) => run.flow.commit.message = Some(message.clone()),
        FlowDecision::Answering(feedback) => begin_a_round(run, feedback),
        FlowDecision::Resumed => run.resuming = None,
        FlowDecision::Voided(halt) => {
            run.approval = None;
            run.halt = Some(halt.clone());
        }
        FlowDecision::Halted(halt) => run.halt = Some(halt.clone()),
        // The record has taken these in, and they move no step.
        FlowDecision::Noted(..)
        | FlowDecision::Reopened(_)
        | FlowDecision::Rebased { .. }
        | FlowDecision::Retitled(_)
        | FlowDecision::Rewritten(_)
        | FlowDecision::Published => {}
    }
}

fn step_ended(run: &mut FlowDriver, index: StepIndex, result: &StepResult) {
    let step = run.steps.step(index);
    if !step.is_ask() && run.flow.workflow.supervisor.is_some() {
        run.supervision.hear(&step.id, result);
    }
    if step.is_builder() && !result.said.is_empty() {
        run.owes_a_turn = Some(index);
    }
    if !step.seats().is_empty() {
        let name = format!("replies/{}-{}.md", step.id, run.steps[index].runs);
        keep(run, name, &result.reply);
    }
    run.steps.ended(index, result);
}

fn granted(run: &mut FlowDriver, steps: &[StepIndex]) {
    for step in steps {
        run.steps.granted(*step);
    }
    if let Some(resuming) = &mut run.resuming {
        resuming.after_failure = false;
    }
}

/// A failed step whose checks have since passed on the same tree ends again, with those results.
fn reopen_what_passes_now(run: &mut FlowDriver) {
    for step in run.steps.in_state(State::Failing) {
        if run.record.checklist_of(step).tally() == Tally::Green && !run.steps[step].result.doubted
        {
            run.steps.reopen(step);
            run.steps[step].keeps_results = true;
        }
    }
}

fn begin_a_round(run: &mut FlowDriver, feedback: &Feedback) {
    let commit = &mut run.flow.commit;
    commit.message = None;
    commit.why.clear();
    commit.references.clear();
    run.steps.begin_a_round(following::evidence(feedback));
    run.supervision.allowed = run.supervision.allowed.max(2 * run.supervision.visits);
}

fn visited(run: &mut FlowDriver, visit: &Visit) {
    run.supervision.visited(visit, &mut run.steps);
    for (step, brief) in &visit.briefs {
        let name = format!("briefs/{}-{}.md", run.step(*step).id, run.steps[*step].runs + 1);
        keep(run, name, brief);
    }
    if run.supervision.visits == 1 {
        keep(run, "preparation.md".into(), &visit.note);
    } else if !visit.note.is_empty() {
        let text = format!("{}\n\n## From the engine\n{}", visit.note, record_as_text(run));
        keep(run, "result.md".into(), &text);
    }
}

fn resumed(run: &mut FlowDriver, changes: &FlowResumption) {
    run.paused_since_approval = true;
    if run.halt.as_ref().is_some_and(|halt| halt.status == Status::Pass) {
        return;
    }
    take_the_seats(run);
    let flow = &mut run.flow;
    if let Some(judge) = &changes.judge {
        flow.judge = judge.clone();
    }
    if let (Some(land), None) = (changes.land, &run.record.pull.sent) {
        flow.land = land;
    }
    flow.commit.message = changes.message.clone().or(flow.commit.message.take());
    flow.commit.branch = changes.branch.clone().or(flow.commit.branch.take());

    let resuming = run.resuming.get_or_insert_default();
    resuming.with_note |= changes.note.is_some();
    let Some(halt) = run.halt.take() else { return };
    resuming.after_failure |= halt.status == Status::Fail;
    let was_landing = halt.retry.iter().any(|slot| slot.place == Place::Landing);
    if was_landing
        && changes.note.is_some()
        && let Some(builder) = run.steps.last_builder()
    {
        run.steps[builder].feedback.push(("Why nothing landed".into(), halt.reason));
    }
}

/// Gives each step the engines that the roster has in its seats.
fn take_the_seats(run: &mut FlowDriver) {
    run.flow.workflow.recast(&run.record.roster.seats);
    run.steps.recast(&run.record.roster.seats);
}

/// The note came while a builder worked, or so soon after that a card may have been withdrawn.
fn told(run: &mut FlowDriver) {
    let running = run.steps.in_state(State::Running);
    let at_work = running.iter().copied().find(|step| run.step(*step).is_builder());
    run.owes_a_turn = at_work.or(run.steps.last_builder());
    for step in running {
        if run.step(step).is_ask() {
            run.steps.reopen(step);
        }
    }
}

fn keep(run: &mut FlowDriver, name: String, text: &str) {
    if !text.is_empty() {
        run.to_keep.push_back((name, format!("{}\n", text.trim_end())));
    }
}

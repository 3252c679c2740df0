//! Moving through the steps as the journal grows. Nothing here decides anything.

use super::account::record_as_text;
use super::following;
use super::state::{FlowDriver, StepRuling};
use super::steps::{Excerpt, State};
use crate::core::Tally;
use crate::protocol::{
    Decision, Effect, Entry, Event, Feedback, FlowDecision, FlowResumption, Outcome, Place, Status,
    StepIndex, StepKind, StepResult, StepStatus, Visit,
};

/// Updates the record and the steps for one `entry` of the journal.
pub(super) fn take_in(run: &mut FlowDriver, entry: &Entry) {
    if let Event::Ended(id, outcome) = &entry.event
        && let Some(begun) = run.record.running.get(id)
        && matches!(begun.request.effect, Effect::Keep { .. })
        && *outcome != Outcome::Interrupted
    {
        run.unsaved_files.pop_front();
    }
    run.record.apply(entry);
    match &entry.event {
        Event::Resumed(resumption) => apply_resumption(run, &resumption.flow),
        Event::Decided(Decision::Flow(decision)) => apply_decision(run, decision),
        Event::Decided(Decision::Recast(_) | Decision::FellBack(_)) => recast_seats(run),
        Event::Decided(Decision::Waived(_) | Decision::Allowed(_) | Decision::KnownFailures) => {
            run.steps.reopen_all(State::Failing);
        }
        Event::Decided(Decision::CarriedOut(_)) => reopen_what_passes_now(run),
        Event::Decided(Decision::ActedOn(part)) if part.comment.is_empty() => {
            reopen_red_checks(run);
        }
        Event::Told(_) => apply_note(run),
        _ => return,
    }
    // A yes lasts only while its step stands.
    run.approval.take_if(|(ask, _)| run.steps[*ask].state == State::Pending);
}

/// Runs failed checks again after a drop, which may have removed what they failed for.
fn reopen_red_checks(run: &mut FlowDriver) {
    for step in run.steps.in_state(State::Failing) {
        if matches!(run.step(step).kind, StepKind::Checks(_)) {
            run.steps.reopen(step);
        }
    }
}

fn apply_decision(run: &mut FlowDriver, decision: &FlowDecision) {
    match decision {
        FlowDecision::Opened => {
            run.has_opened = true;
            if run.adopted_passes().is_some() {
                run.steps.skip_the_work("done in the earlier run");
            } else if run.adoption().is_some() {
                run.steps.skip_the_work("built in the earlier run, and checked again at set-up");
            }
        }
        FlowDecision::Started(step) => {
            run.builder_to_rerun.take_if(|builder| builder == step);
            run.steps.start(*step, &run.record.tree);
        }
        FlowDecision::Skipped(step, reason) => run.steps.skip(*step, reason),
        FlowDecision::Judged(step, ruling) => {
            let round = run.steps[*step].runs;
            run.rulings.push(StepRuling { step: *step, round, ruling: ruling.clone() });
        }
        FlowDecision::Approved(step, approval) => {
            run.approval = Some((*step, approval.clone()));
            run.paused_since_approval = false;
            end_step(run, *step, &StepResult::new(true, "approved", ""));
        }
        FlowDecision::Ended(step, result) => end_step(run, *step, result),
        FlowDecision::Unproven(step, result) => {
            run.steps.reopen_all(State::Running);
            end_step(run, *step, result);
        }
        FlowDecision::Accepted(step) => run.steps[*step].state = State::Settled(StepStatus::Fail),
        FlowDecision::Returned(route) => run.steps.send_back(route),
        FlowDecision::Granted { steps, .. } => grant_tries(run, steps),
        FlowDecision::Reopened(Place::Step(step)) => {
            run.steps.reopen(*step);
            run.approval = None;
        }
        FlowDecision::Visited(visit) => apply_visit(run, visit),
        FlowDecision::VisitsAllowed(visits) => run.supervision.allowed = *visits,
        FlowDecision::StartedAfresh => {
            run.has_opened = false;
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

fn end_step(run: &mut FlowDriver, index: StepIndex, result: &StepResult) {
    let step = run.steps.step(index);
    if !step.is_ask() && run.flow.workflow.supervisor.is_some() {
        run.supervision.add_news(&step.id, result);
    }
    if step.is_builder() && !result.said.is_empty() {
        run.builder_to_rerun = Some(index);
    }
    if !step.seats().is_empty() {
        let name = format!("replies/{}-{}.md", step.id, run.steps[index].runs);
        queue_file(run, name, &result.reply);
    }
    run.steps.end(index, result);
}

fn grant_tries(run: &mut FlowDriver, steps: &[StepIndex]) {
    for step in steps {
        run.steps.grant_a_try(*step);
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
    run.steps.begin_a_round(&following::evidence(feedback));
    run.supervision.allowed = run.supervision.allowed.max(2 * run.supervision.visits);
}

fn apply_visit(run: &mut FlowDriver, visit: &Visit) {
    run.supervision.apply_visit(visit, &mut run.steps);
    for (step, brief) in &visit.briefs {
        let name = format!("briefs/{}-{}.md", run.step(*step).id, run.steps[*step].runs + 1);
        queue_file(run, name, brief);
    }
    if run.supervision.visits == 1 {
        queue_file(run, "preparation.md".into(), &visit.note);
    } else if !visit.note.is_empty() {
        let text = format!("{}\n\n## What dev-agent recorded\n{}", visit.note, record_as_text(run));
        queue_file(run, "result.md".into(), &text);
    }
}

fn apply_resumption(run: &mut FlowDriver, changes: &FlowResumption) {
    run.paused_since_approval = true;
    if run.halt.as_ref().is_some_and(|halt| halt.status == Status::Pass) {
        return;
    }
    recast_seats(run);
    let flow = &mut run.flow;
    if let Some(judge) = &changes.judge {
        flow.judge = judge.clone();
    }
    if let Some(land) = changes.land
        && run.record.pull.sent.is_none()
    {
        flow.land = land;
    }
    if changes.message.is_some() {
        flow.commit.message.clone_from(&changes.message);
    }
    if changes.branch.is_some() {
        flow.commit.branch.clone_from(&changes.branch);
    }

    let resuming = run.resuming.get_or_insert_default();
    resuming.with_note |= changes.note.is_some();
    let Some(halt) = run.halt.take() else { return };
    resuming.after_failure |= halt.status == Status::Fail;
    let was_landing = halt.retry.iter().any(|slot| slot.place == Place::Landing);
    if was_landing
        && changes.note.is_some()
        && let Some(builder) = run.steps.last_builder()
    {
        run.steps[builder].feedback.push(Excerpt::new("Why nothing landed", halt.reason));
    }
}

/// Gives each step the agents that the roster has in its seats.
fn recast_seats(run: &mut FlowDriver) {
    run.flow.workflow.recast(&run.record.roster.seats);
    run.steps.recast(&run.record.roster.seats);
}

/// Has a builder run again to read a note. The note came while one worked, or so soon after that
/// a card may have been withdrawn.
fn apply_note(run: &mut FlowDriver) {
    let running = run.steps.in_state(State::Running);
    let running_builder = running.iter().copied().find(|step| run.step(*step).is_builder());
    run.builder_to_rerun = running_builder.or(run.steps.last_builder());
    for step in running {
        if run.step(step).is_ask() {
            run.steps.reopen(step);
        }
    }
}

/// Queues `text` to be saved as `name` in the run's folder, unless it is empty.
fn queue_file(run: &mut FlowDriver, name: String, text: &str) {
    if !text.is_empty() {
        run.unsaved_files.push_back((name, format!("{}\n", text.trim_end())));
    }
}

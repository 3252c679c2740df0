//! Where a failure goes: back to an earlier step, to a person, or to the end of the run.

use super::approval::recast_builders;
use super::state::FlowDriver;
use super::steps::State;
use crate::core::words::Occasion;
use crate::core::{Checklist, Next, Pending, Resumable, Tally, sections};
use crate::protocol::{
    Card, Choice, FlowDecision, Halt, Key, Place, Return, Section, Status, StepIndex, StepKind,
    Tone, Word,
};
use crate::text::{count, safe_line, truncate_start};

/// Decides what to do about the steps that are failing, if there are any.
pub(super) fn handle_failures(run: &FlowDriver) -> Resumable<Option<FlowDecision>> {
    let failing = run.steps.in_state(State::Failing);
    if failing.is_empty() {
        return Ok(None);
    }
    if let Some(step) = failing.iter().find(|step| run.steps[**step].result.hopeless) {
        let reason = format!("The judge found that `{}` is not converging.", run.step(*step).id);
        return Ok(Some(FlowDecision::Halted(Halt::new(Status::Fail, reason))));
    }

    let stuck: Vec<_> = failing.iter().copied().filter(|step| is_stuck(run, *step)).collect();
    if let Some(optional) = stuck.iter().find(|step| run.step(**step).optional) {
        return Ok(Some(FlowDecision::Accepted(*optional)));
    }
    if !run.steps.in_state(State::Running).is_empty() {
        return Err(Pending::wait());
    }
    if let Some(step) = stuck.first() {
        return impasse(run, *step).map(Some);
    }

    let mut to: Vec<_> =
        failing.iter().filter_map(|step| run.steps.way_back(*step)).flatten().collect();
    to.sort_unstable();
    to.dedup();
    Ok(Some(FlowDecision::Returned(Return { from: failing, to })))
}

/// Whether a failing `step` cannot send the work back, or not without a person's word.
fn is_stuck(run: &FlowDriver, step: StepIndex) -> bool {
    let has_permission = !run.steps[step].result.said.is_empty() || run.steps.is_granted(step);
    !run.steps.can_go_back(step) || (builders_need_permission(run) && !has_permission)
}

/// After an undo, a drop, or one try at a challenger's test, no builder starts again until the person
/// says so. What they say is then carried out to its end, even if it removes the cause.
fn builders_need_permission(run: &FlowDriver) -> bool {
    let was_taken_back = run.record.tree.undone || run.record.was_last_changed_by_a_drop();
    (was_taken_back && run.record.consent.is_attended())
        || !run.record.unmet_challenge().is_empty()
        || run.at(Place::Impasse).has(Key::ImpasseAnswer)
}

/// Handles a failure that cannot go back: it asks the person, or else pauses or fails the run.
fn impasse(run: &FlowDriver, index: StepIndex) -> Resumable<FlowDecision> {
    let scope = run.at(Place::Impasse);
    let reason = why_it_is_stuck(run, index);
    let failure = FlowDecision::Halted(scope.halt(Status::Fail, &reason, Key::All));
    let has_red_checks = !matches!(run.step(index).kind, StepKind::Run(_))
        && matches!(run.record.checklist_of(index).tally(), Tally::Red | Tally::Incomplete);
    let has_a_way_on = has_red_checks || run.steps.way_back(index).is_some();
    if !run.record.consent.is_attended() && !run.record.unmet_challenge().is_empty() {
        return Err(scope.pause_for_a_person(format!("{reason}\nResume to be asked."), Key::All));
    }
    if !run.record.consent.is_attended() || !has_a_way_on {
        return Ok(failure);
    }
    let answer = scope.ask(Key::ImpasseAnswer, || impasse_card(run, index, &reason))?;
    match answer.word {
        Word::Approve | Word::Revise => {
            Ok(FlowDecision::Granted { steps: vec![index], note: answer.text.clone() })
        }
        Word::Reject => Ok(failure),
        _ => Err(Next::Record(scope.act_on(answer)?).into()),
    }
}

fn why_it_is_stuck(run: &FlowDriver, index: StepIndex) -> String {
    let unmet = run.record.unmet_challenge();
    if !unmet.is_empty() {
        return format!(
            "The builder has tried the challenger's tests, and these still fail: {}",
            safe_line(&unmet.join(", "))
        );
    }
    let circumstance = match run.steps.way_back(index) {
        Some(_) if run.record.tree.undone => " after the undo".into(),
        Some(_) if run.record.was_last_changed_by_a_drop() => " after your drop".into(),
        Some(_) if run.steps.has_tries(index) => {
            ", and the step that it goes back to has reached `max_returns`".into()
        }
        Some(_) => format!(" in {}", count(run.steps[index].sent.used as usize + 1, "round")),
        None => String::new(),
    };
    format!("`{}` failed{circumstance}: {}", run.step(index).id, run.steps[index].result.summary)
}

fn impasse_card(run: &FlowDriver, index: StepIndex, reason: &str) -> Card {
    let checklist = run.record.checklist_of(index);
    let mut sections = vec![
        Section::new("", Tone::Bad, [reason]),
        recast_builders(run),
        Section::new("", Tone::Plain, failure_history(run, &checklist)),
        sections::old_failures(&run.record),
        sections::unmet_challenge(&run.record),
        sections::ignored(&run.record),
    ];
    let reply = &run.steps[index].result.reply;
    let evidence = truncate_start(reply, 4000);
    // The evidence starts with the tests that failed, unless it is cut.
    if evidence != *reply {
        sections.push(Section::new("What failed", Tone::Quoted, checklist.failures()));
    }
    sections.push(Section::quote("The last evidence", &evidence));
    sections.extend(run.record.revision_sections());

    let card = Card {
        title: impasse_title(run, index),
        sections,
        diff: run.record.tree.task_change(),
        choices: impasse_choices(run, index),
        ..Card::default()
    };
    run.record.with_shared_words(card, Occasion::Stuck)
}

fn impasse_title(run: &FlowDriver, index: StepIndex) -> String {
    if !run.record.unmet_challenge().is_empty() {
        "The challenger's test still fails".into()
    } else if run.record.was_last_changed_by_a_drop() {
        format!("{} fails after your drop", run.step(index).id)
    } else {
        format!("{} has no round left", run.step(index).id)
    }
}

fn impasse_choices(run: &FlowDriver, index: StepIndex) -> Vec<Choice> {
    let mut choices = Vec::new();
    if run.steps.way_back(index).is_some() {
        choices.push(
            Choice::likely(Word::Approve, "allow one more round").labelled("Allow one more round"),
        );
        choices.push(Choice::likely(Word::Revise, "allow one more round, with a note"));
    } else {
        choices.push(Choice::likely(Word::Approve, "run it again").labelled("Run it again"));
    }
    choices.push(Choice::likely(Word::Reject, "fail the run").labelled("Fail the run"));
    choices.push(Choice::likely(Word::Stop, "pause the run"));
    choices
}

/// Which of the red checks have failed before.
fn failure_history(run: &FlowDriver, checklist: &Checklist<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for failure in checklist.red_runs() {
        let name = &failure.check.name;
        if run.record.checks.was_red_before(name) {
            lines.push(format!("{name} was red before this run."));
        }
        if failure.tries > 1 {
            lines.push(format!("{name} has failed {} times on these files.", failure.tries));
        }
    }
    lines
}

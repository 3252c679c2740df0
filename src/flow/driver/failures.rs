//! Where a failure goes: back to an earlier step, to a person, or to the end of the run.

use super::approval::recast_builders;
use super::state::FlowDriver;
use super::steps::State;
use crate::core::words::Occasion;
use crate::core::{Go, Next, Pending, Tally, sections};
use crate::protocol::{
    Card, Choice, FlowDecision, Halt, Key, Place, Return, Section, Status, StepIndex, StepKind,
    Tone, Word,
};
use crate::text::{count, safe_line, truncate_start};

/// Nothing if no step is failing.
pub(super) fn handle_failures(run: &FlowDriver) -> Go<Option<FlowDecision>> {
    let failing = run.steps.in_state(State::Failing);
    if let Some(step) = failing.iter().find(|step| run.steps[**step].result.hopeless) {
        let reason = format!("The judge found that `{}` is not converging.", run.step(*step).id);
        return Ok(Some(FlowDecision::Halted(Halt::new(Status::Fail, reason))));
    }
    // After an undo, a drop, or one try at a challenger's test, no builder starts again until the person says so.
    // What they say is then carried out to its end, even if it removes the cause.
    let was_taken_back = run.record.tree.undone || run.record.was_last_changed_by_a_drop();
    let needs_a_word = (was_taken_back && run.record.consent.is_attended())
        || !run.record.unmet_challenge().is_empty()
        || run.at(Place::Impasse).has(Key::ImpasseAnswer);
    let is_held = |step| {
        needs_a_word && run.steps[step].result.said.is_empty() && !run.steps.is_granted(step)
    };
    let stuck =
        || failing.iter().copied().filter(|step| !run.steps.can_go_back(*step) || is_held(*step));
    if let Some(optional) = stuck().find(|step| run.step(*step).optional) {
        return Ok(Some(FlowDecision::Accepted(optional)));
    }
    if failing.is_empty() {
        return Ok(None);
    }
    if !run.steps.in_state(State::Running).is_empty() {
        return Err(Pending::wait());
    }
    if let Some(step) = stuck().next() {
        return impasse(run, step).map(Some);
    }
    let targets = failing.iter().filter_map(|step| run.steps.way_back(*step));
    let mut to: Vec<_> = targets.flatten().collect();
    to.sort_unstable();
    to.dedup();
    Ok(Some(FlowDecision::Returned(Return { from: failing, to })))
}

/// A failure with nowhere left to go.
fn impasse(run: &FlowDriver, index: StepIndex) -> Go<FlowDecision> {
    let scope = run.at(Place::Impasse);
    let reason = why_it_is_stuck(run, index);
    let fail = FlowDecision::Halted(scope.halt(Status::Fail, &reason, Key::All));
    let has_red_checks = !matches!(run.step(index).kind, StepKind::Run(_))
        && matches!(run.record.checklist_of(index).tally(), Tally::Red | Tally::Incomplete);
    let has_a_way_on = has_red_checks || run.steps.way_back(index).is_some();
    if !run.record.consent.is_attended() && !run.record.unmet_challenge().is_empty() {
        return Err(scope.pause_for_a_person(format!("{reason}\nResume to be asked."), Key::All));
    }
    if !run.record.consent.is_attended() || !has_a_way_on {
        return Ok(fail);
    }
    let said = scope.ask(Key::ImpasseAnswer, || impasse_card(run, index, &reason))?;
    match said.word {
        Word::Approve | Word::Revise => {
            Ok(FlowDecision::Granted { steps: vec![index], note: said.text.clone() })
        }
        Word::Reject => Ok(fail),
        _ => Err(Next::Record(scope.act_on(said)?).into()),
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
    let spent = match run.steps.way_back(index) {
        Some(_) if run.record.tree.undone => " after the undo".into(),
        Some(_) if run.record.was_last_changed_by_a_drop() => " after your drop".into(),
        Some(_) if run.steps.has_tries(index) => {
            ", and the step that it goes back to has reached `max_returns`".into()
        }
        Some(_) => format!(" in {}", count(run.steps[index].sent.used as usize + 1, "round")),
        None => String::new(),
    };
    format!("`{}` failed{spent}: {}", run.step(index).id, run.steps[index].result.summary)
}

fn impasse_card(run: &FlowDriver, index: StepIndex, reason: &str) -> Card {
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

    let checklist = run.record.checklist_of(index);
    let mut history = Vec::new();
    for red in checklist.red_runs() {
        let name = &red.check.name;
        if run.record.checks.was_red_before(name) {
            history.push(format!("{name} was red before this run."));
        }
        if red.tries > 1 {
            history.push(format!("{name} has failed {} times on these files.", red.tries));
        }
    }
    let reply = &run.steps[index].result.reply;
    let evidence = truncate_start(reply, 4000);
    let mut sections = vec![
        Section::new("", Tone::Bad, [reason]),
        recast_builders(run),
        Section::new("", Tone::Plain, history),
        sections::old_failures(&run.record),
        sections::unmet_challenge(&run.record),
        sections::ignored(&run.record),
    ];
    // The evidence starts with the tests that failed, unless it is cut.
    if evidence != *reply {
        sections.push(Section::new("What failed", Tone::Quoted, checklist.failures()));
    }
    sections.push(Section::quote("The last evidence", &evidence));
    sections.extend(run.record.revision_sections());
    let title = if !run.record.unmet_challenge().is_empty() {
        "The challenger's test still fails".into()
    } else if run.record.was_last_changed_by_a_drop() {
        format!("{} fails after your drop", run.step(index).id)
    } else {
        format!("{} has no round left", run.step(index).id)
    };
    let card =
        Card { title, sections, diff: run.record.tree.task_change(), choices, ..Card::default() };
    run.record.with_shared_words(card, Occasion::Stuck)
}

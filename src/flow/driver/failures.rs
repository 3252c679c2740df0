//! Where a failure goes: back to an earlier step, to a person, or to the end of the run.

use super::approval::{amend, amendments, recast_builders};
use super::{FlowDriver, State};
use crate::core::{Checklist, Go, Pending, sections};
use crate::protocol::*;
use crate::text::{count, truncate_start};

/// Nothing if no step is failing.
pub(super) fn handle_failures(run: &FlowDriver) -> Go<Option<FlowDecision>> {
    let failing = run.steps.in_state(State::Failing);
    if let Some(step) = failing.iter().find(|step| run.steps[**step].result.hopeless) {
        let reason = format!("The judge found that `{}` is not converging.", run.step(*step).id);
        return Ok(Some(FlowDecision::Halted(Halt::new(Status::Fail, reason))));
    }
    // After an undo, no builder starts again until the person says so.
    let is_held = |step| {
        run.record.tree.undone
            && run.record.consent.is_attended()
            && run.steps[step].result.said.is_empty()
            && !run.steps.is_granted(step)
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
    let (scope, step) = (run.at(Place::Impasse), run.step(index));
    let result = &run.steps[index].result;
    let spent = match run.steps.way_back(index) {
        Some(_) if run.record.tree.undone => " after the undo".into(),
        Some(_) if run.steps.has_tries(index) => {
            ", and the step that it goes back to has reached `max_returns`".into()
        }
        Some(_) => format!(" in {}", count(run.steps[index].sent.used as usize + 1, "round")),
        None => String::new(),
    };
    let reason = format!("`{}` failed{spent}: {}", step.id, result.summary);
    let fail = FlowDecision::Halted(Halt {
        retry: vec![scope.slot(Key::All)],
        ..Halt::new(Status::Fail, &reason)
    });
    let checks = run.steps.checks_of(index, &run.record.checks.added);
    let mut red = Checklist::of(&run.record, checks).unproven();
    red.retain(|_| !matches!(step.kind, StepKind::Run(_)));
    if !run.record.consent.is_attended() || (run.steps.way_back(index).is_none() && red.is_empty())
    {
        return Ok(fail);
    }
    let said = scope.ask(Key::Answer0, || impasse_card(run, index, &reason, &red))?;
    match said.word {
        Word::Approve | Word::Revise => {
            Ok(FlowDecision::Granted { steps: vec![index], note: said.text.clone() })
        }
        Word::Reject => Ok(fail),
        _ => amend(run, scope, said, &red),
    }
}

fn impasse_card(run: &FlowDriver, index: StepIndex, reason: &str, red: &[String]) -> Card {
    let goes_back = run.steps.way_back(index).is_some();
    let mut choices = vec![Choice::likely(
        Word::Approve,
        if goes_back { "allow one more round" } else { "run it again" },
    )];
    choices.extend(
        goes_back.then(|| Choice::likely(Word::Revise, "allow one more round, with a note")),
    );
    let waive =
        Choice { options: red.to_vec(), ..Choice::likely(Word::Waive, "stop requiring a check") };
    choices.extend((!red.is_empty()).then_some(waive));
    choices.extend(amendments(run));
    choices.extend([
        Choice::likely(Word::Reject, "fail the run"),
        Choice::likely(Word::Stop, "pause the run"),
    ]);
    let before = red
        .iter()
        .filter(|name| run.record.checks.was_red_before(name))
        .map(|name| format!("{name} was red before this run."));
    let reply = &run.steps[index].result.reply;
    let evidence = truncate_start(reply, 4000);
    let sections = vec![
        Section::new("", Tone::Bad, [reason]),
        recast_builders(run),
        Section::new("", Tone::Plain, before),
        sections::ignored(&run.record),
        // The evidence starts with these, unless it is cut.
        Section::new(
            "What failed",
            Tone::Quoted,
            run.checklist().failures().into_iter().filter(|_| evidence != *reply),
        ),
        Section::quote("The last evidence", &evidence),
    ];
    let diff = run.record.tree.change();
    run.record.open_to_review(Card {
        title: format!("{} has no round left", run.step(index).id),
        sections: [sections, run.record.revision_sections()].concat(),
        diff,
        choices,
        ..Card::default()
    })
}

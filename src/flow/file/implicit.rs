//! The steps that every run has, whether or not its file writes them.

use super::graph::Ancestry;
use super::steps::ROUNDS;
use crate::protocol::{Check, Contract, Decider, SendBack, Step, StepIndex, StepKind};

/// Appends the checks where no step is sure to run any, and likewise an `ask`. A challenge gets a
/// builder to send work back to.
pub(super) fn complete(steps: &mut Vec<Step>, checks: Vec<Check>) {
    let ancestry = Ancestry::of(steps);
    let ask = last_sure_ask(steps, &ancestry);
    let builder = builder_for_failures(steps, &ancestry, ask);
    connect_challenges(steps, &ancestry);

    let has_checks =
        steps.iter().any(|step| matches!(step.kind, StepKind::Checks(_)) && is_sure(step));
    if !has_checks && !checks.is_empty() {
        append(steps, "checks", StepKind::Checks(checks), builder);
    }
    if ask.is_none() {
        append(steps, "approval", StepKind::Ask("Land this change?".into()), builder);
    }
}

/// The builder that the appended steps send work back to: the last whose work lands.
fn builder_for_failures(
    steps: &[Step],
    ancestry: &Ancestry,
    last_ask: Option<StepIndex>,
) -> Option<StepIndex> {
    let builders = (0..steps.len())
        .filter(|index| steps[*index].is_builder())
        .filter(|index| last_ask.is_none_or(|ask| ancestry.precedes(*index, ask)));
    // One that may be skipped would leave the failure unanswered.
    let never_skipped = builders.clone().filter(|index| !may_be_skipped(&steps[*index]));
    ancestry.last(never_skipped).or(ancestry.last(builders))
}

fn may_be_skipped(builder: &Step) -> bool {
    builder.when.is_some() || builder.contract() == Some(Contract::Resolutions)
}

/// Has each challenge that names no `send_back` go back to the last builder before it.
fn connect_challenges(steps: &mut [Step], ancestry: &Ancestry) {
    for index in 0..steps.len() {
        if steps[index].is_a_challenge() && steps[index].send_back.is_none() {
            let earlier_builders = (0..steps.len())
                .filter(|step| ancestry.precedes(*step, index) && steps[*step].is_builder());
            steps[index].send_back = back_to(ancestry.last(earlier_builders));
        }
    }
}

/// Returns the last `ask` that every run must pass.
pub(super) fn last_sure_ask(steps: &[Step], ancestry: &Ancestry) -> Option<StepIndex> {
    let asks = (0..steps.len()).filter(|index| steps[*index].is_ask() && is_sure(&steps[*index]));
    ancestry.last(asks)
}

/// Whether `step` always runs, and must pass.
fn is_sure(step: &Step) -> bool {
    step.when.is_none() && !step.optional
}

fn back_to(builder: Option<StepIndex>) -> Option<SendBack> {
    builder.map(|to| SendBack { to: vec![to], rounds: ROUNDS, by: Decider::Rule })
}

fn append(steps: &mut Vec<Step>, name: &str, kind: StepKind, builder: Option<StepIndex>) {
    let mut id = name.to_owned();
    while steps.iter().any(|step| step.id == id) {
        id.insert_str(0, "final-");
    }
    let last_steps = (0..steps.len())
        .filter(|index| !steps.iter().any(|step| step.needs.contains(index)))
        .collect();
    let step =
        Step { send_back: back_to(builder), implicit: true, ..Step::new(&id, kind, last_steps) };
    steps.push(step);
}

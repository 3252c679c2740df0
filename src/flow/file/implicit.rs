//! The steps that every run has, whether or not its file writes them.

use super::graph::Ancestry;
use super::steps::ROUNDS;
use crate::protocol::{Check, Contract, Decider, SendBack, Step, StepIndex, StepKind};

/// Appends the checks where no step is sure to run any, and likewise an `ask`. A challenge gets a way back.
pub(super) fn complete(steps: &mut Vec<Step>, checks: Vec<Check>) {
    let ancestry = Ancestry::of(steps);
    let ask = last_sure_ask(steps, &ancestry);
    let builders = || {
        let lands = |index: &StepIndex| ask.is_none_or(|ask| ancestry.precedes(*index, ask));
        (0..steps.len()).filter(|index| steps[*index].is_builder()).filter(lands)
    };
    // One that may be skipped would leave the failure unanswered.
    let always_runs = |index: &StepIndex| {
        steps[*index].when.is_none() && steps[*index].contract() != Some(Contract::Resolutions)
    };
    let builder = ancestry.last(builders().filter(always_runs)).or(ancestry.last(builders()));

    for index in 0..steps.len() {
        if steps[index].is_a_challenge() && steps[index].send_back.is_none() {
            let earlier = (0..steps.len()).filter(|step| ancestry.precedes(*step, index));
            steps[index].send_back =
                back_to(ancestry.last(earlier.filter(|step| steps[*step].is_builder())));
        }
    }

    let has_checks = steps.iter().any(|it| matches!(it.kind, StepKind::Checks(_)) && is_sure(it));
    if !has_checks && !checks.is_empty() {
        append(steps, "checks", StepKind::Checks(checks), builder);
    }
    if ask.is_none() {
        append(steps, "approval", StepKind::Ask("Land this change?".into()), builder);
    }
}

pub(super) fn last_sure_ask(steps: &[Step], ancestry: &Ancestry) -> Option<StepIndex> {
    let is_ask = |step: &Step| matches!(step.kind, StepKind::Ask(_)) && is_sure(step);
    ancestry.last((0..steps.len()).filter(|index| is_ask(&steps[*index])))
}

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
    let is_last = |index: &StepIndex| !steps.iter().any(|step| step.needs.contains(index));
    let step = Step {
        send_back: back_to(builder),
        implicit: true,
        ..Step::new(&id, kind, (0..steps.len()).filter(is_last).collect())
    };
    steps.push(step);
}

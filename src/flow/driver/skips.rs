//! The steps that are ready, and need not run.

use super::findings::findings_for;
use super::state::FlowDriver;
use super::steps::State;
use crate::protocol::{Attendance, Contract, FlowDecision, StepIndex, StepKind, StepStatus};

/// The decision to skip the first such step.
pub(super) fn next_skip(run: &FlowDriver) -> Option<FlowDecision> {
    run.steps
        .ready()
        .into_iter()
        .find_map(|index| Some(FlowDecision::Skipped(index, reason_to_skip(run, index)?)))
}

fn reason_to_skip(run: &FlowDriver, index: StepIndex) -> Option<String> {
    let step = run.step(index);
    if let Some(when) = step.when {
        let (wanted, verb) =
            if when.passed { (StepStatus::Pass, "pass") } else { (StepStatus::Fail, "fail") };
        if run.steps[when.step].state != State::Settled(wanted) {
            return Some(format!("{} did not {verb}", run.step(when.step).id));
        }
    }
    let has_nothing_to_do =
        || findings_for(run, index).is_empty() && run.steps[index].feedback.is_empty();
    match step.kind {
        StepKind::Ask(_) if run.record.consent.attendance == Attendance::Unattended => {
            Some("unattended".into())
        }
        _ if step.contract() == Some(Contract::Resolutions) && has_nothing_to_do() => {
            Some("nothing to fix".into())
        }
        _ => None,
    }
}

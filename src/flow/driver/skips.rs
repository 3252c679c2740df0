//! The steps that are ready, and need not run.

use super::findings::findings_for;
use super::state::FlowDriver;
use super::steps::State;
use crate::protocol::{Attendance, Contract, FlowDecision, StepIndex, StepStatus};

/// Returns the decision to skip the first ready step that need not run.
pub(super) fn next_skip(run: &FlowDriver) -> Option<FlowDecision> {
    run.steps
        .ready()
        .into_iter()
        .find_map(|index| Some(FlowDecision::Skipped(index, reason_to_skip(run, index)?)))
}

fn reason_to_skip(run: &FlowDriver, index: StepIndex) -> Option<String> {
    let step = run.step(index);
    if let Some(when) = step.when {
        let status = if when.passed { StepStatus::Pass } else { StepStatus::Fail };
        if run.steps[when.step].state != State::Settled(status) {
            let verb = if when.passed { "pass" } else { "fail" };
            return Some(format!("{} did not {verb}", run.step(when.step).id));
        }
    }
    if step.is_ask() && run.record.consent.attendance == Attendance::Unattended {
        return Some("unattended".into());
    }
    if step.contract() == Some(Contract::Resolutions)
        && findings_for(run, index).is_empty()
        && run.steps[index].feedback.is_empty()
    {
        return Some("nothing to fix".into());
    }
    None
}

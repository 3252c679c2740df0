//! A step in a line, for the plan's card, the screen and the supervisor.

use super::state::FlowDriver;
use crate::protocol::{Decider, Step, StepKind};
use crate::text::count;

/// What a step is, and where it leads.
pub(super) fn outline(run: &FlowDriver, step: &Step) -> String {
    let mut parts = vec![match &step.kind {
        StepKind::Agent { seat, .. } => {
            format!("{} ({})", seat.name, seat.profile.engine.name())
        }
        StepKind::Challenge(seat) => {
            format!("{} ({}) writes tests against it", seat.name, seat.profile.engine.name())
        }
        StepKind::Run(command) => command.command.to_string(),
        StepKind::Checks(checks) => count(checks.len(), "check"),
        StepKind::Panel { seats, agree, .. } => {
            format!("panel, {agree} of {} to approve", seats.len())
        }
        StepKind::Ask(_) => "you see the change".into(),
    }];
    parts.extend(step.when.map(|when| {
        format!("if {} {}", run.step(when.step).id, if when.passed { "passes" } else { "fails" })
    }));
    parts.extend(step.optional.then(|| "optional".into()));
    parts.extend(step.send_back.as_ref().map(|edge| {
        let to: Vec<_> = edge.to.iter().map(|target| run.step(*target).id.as_str()).collect();
        let by = match (&step.kind, edge.by) {
            (StepKind::Ask(_), _) => " on `revise`".into(),
            (_, Decider::Rule) => format!(", {}", count(edge.rounds as usize, "round")),
            (_, Decider::Judge) => {
                format!(" by the judge, {}", count(edge.rounds as usize, "round"))
            }
            (_, Decider::Supervisor) => {
                format!(" by the supervisor, {}", count(edge.rounds as usize, "round"))
            }
        };
        format!("back to {}{by}", to.join(" and "))
    }));
    parts.join("; ")
}

//! A step in a line, for the plan's card, the screen and the supervisor.

use super::seat::seat_label;
use super::state::FlowDriver;
use crate::protocol::{Decider, SendBack, Step, StepKind};
use crate::text::count;

/// Says in one line what `step` is, and where it leads.
pub(super) fn outline(run: &FlowDriver, step: &Step) -> String {
    let mut parts = vec![describe_kind(&step.kind)];
    if let Some(when) = step.when {
        let verb = if when.passed { "passes" } else { "fails" };
        parts.push(format!("if {} {verb}", run.step(when.step).id));
    }
    if step.optional {
        parts.push("optional".into());
    }
    if let Some(edge) = &step.send_back {
        parts.push(describe_edge(run, step, edge));
    }
    parts.join("; ")
}

fn describe_kind(kind: &StepKind) -> String {
    match kind {
        StepKind::Agent { seat, .. } => seat_label(seat),
        StepKind::Challenge(seat) => format!("{} writes tests against it", seat_label(seat)),
        StepKind::Run(check) => check.command.to_string(),
        StepKind::Checks(checks) => count(checks.len(), "check"),
        StepKind::Panel { seats, agree, .. } => {
            format!("panel, {agree} of {} to approve", seats.len())
        }
        StepKind::Ask(_) => "you see the change".into(),
    }
}

fn describe_edge(run: &FlowDriver, step: &Step, edge: &SendBack) -> String {
    let targets: Vec<_> = edge.to.iter().map(|target| run.step(*target).id.as_str()).collect();
    let targets = targets.join(" and ");
    if step.is_ask() {
        return format!("back to {targets} on `revise`");
    }
    let decider = match edge.by {
        Decider::Rule => "",
        Decider::Judge => " by the judge",
        Decider::Supervisor => " by the supervisor",
    };
    format!("back to {targets}{decider}, {}", count(edge.rounds as usize, "round"))
}

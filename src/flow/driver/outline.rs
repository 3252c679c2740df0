//! A step in one line: in plain words for the plan's card and the screen, and tersely for the
//! supervisor's prompt.

use super::seat::seat_label;
use super::state::FlowDriver;
use crate::protocol::{Decider, SendBack, Step, StepKind};
use crate::text::count;

/// Tells a person what `step` does, and where its failure leads.
pub(super) fn outline(run: &FlowDriver, step: &Step) -> String {
    let edge = step.send_back.as_ref().map(|edge| describe_edge(run, step, edge));
    join_parts(run, step, describe_kind(&step.kind), edge)
}

/// Tells the supervisor the same, in the wording that its prompt has.
pub(super) fn outline_for_the_supervisor(run: &FlowDriver, step: &Step) -> String {
    let edge = step.send_back.as_ref().map(|edge| terse_edge(run, step, edge));
    join_parts(run, step, terse_kind(&step.kind), edge)
}

/// Puts the conditions of `step` between the words for its `kind` and those for its `edge`.
fn join_parts(run: &FlowDriver, step: &Step, kind: String, edge: Option<String>) -> String {
    let mut parts = vec![kind];
    if let Some(when) = step.when {
        let verb = if when.passed { "passes" } else { "fails" };
        parts.push(format!("if {} {verb}", run.step(when.step).id));
    }
    if step.optional {
        parts.push("optional".into());
    }
    parts.extend(edge);
    parts.join("; ")
}

fn describe_kind(kind: &StepKind) -> String {
    match kind {
        StepKind::Agent { seat, .. } => {
            format!("calls {} (seat {})", seat.profile.engine.name(), seat.name)
        }
        StepKind::Challenge(seat) => {
            let agent = seat.profile.engine.name();
            format!("{agent} (seat {}) writes tests against the change", seat.name)
        }
        StepKind::Run(check) => format!("runs {}", check.command),
        StepKind::Checks(checks) => format!("runs {}", count(checks.len(), "check")),
        StepKind::Panel { seats, agree, .. } => format!("{agree} of {} must approve", seats.len()),
        StepKind::Ask(_) => "you review the change".into(),
    }
}

fn describe_edge(run: &FlowDriver, step: &Step, edge: &SendBack) -> String {
    let targets = target_ids(run, edge);
    let rounds = count(edge.rounds as usize, "round");
    match edge.by {
        _ if step.is_ask() => format!("`revise` sends it back to {targets}"),
        Decider::Rule if targets == step.id => {
            format!("tries again if it fails ({rounds} at most)")
        }
        Decider::Rule => format!("a failure goes back to {targets} ({rounds} at most)"),
        Decider::Judge => format!("the judge can go back to {targets} ({rounds} at most)"),
        Decider::Supervisor => {
            format!("the supervisor can go back to {targets} ({rounds} at most)")
        }
    }
}

fn terse_kind(kind: &StepKind) -> String {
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

fn terse_edge(run: &FlowDriver, step: &Step, edge: &SendBack) -> String {
    let targets = target_ids(run, edge);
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

fn target_ids(run: &FlowDriver, edge: &SendBack) -> String {
    let ids: Vec<_> = edge.to.iter().map(|target| run.step(*target).id.as_str()).collect();
    ids.join(" and ")
}

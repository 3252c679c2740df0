//! What a journal's types cannot say. The drivers rely on it, so a journal that breaks it is refused.

use anyhow::{Result, ensure};

use crate::protocol::{
    Decision, Entry, Event, Finding, FlowDecision, Place, Return, Setup, Step, StepIndex,
};

/// Fails if any of the `entries` names a step that the run's workflow does not have.
pub(super) fn steps_exist(setup: &Setup, entries: &[Entry]) -> Result<()> {
    let steps = setup.work.flow().map_or(0, |flow| flow.workflow.steps.len());
    for (entry, line) in entries.iter().zip(2..) {
        ensure!(
            named_in(&entry.event).iter().all(|step| *step < steps),
            "line {line} is damaged: it names a step that the run does not have"
        );
    }
    Ok(())
}

fn named_in(event: &Event) -> Vec<StepIndex> {
    match event {
        Event::Started(setup) => {
            let Some(flow) = setup.work.flow() else { return Vec::new() };
            flow.workflow.steps.iter().flat_map(named_by_step).collect()
        }
        Event::Decided(Decision::Flow(decision)) => named_by_decision(decision),
        _ => Vec::new(),
    }
}

fn named_by_step(step: &Step) -> Vec<StepIndex> {
    let when = step.when.map(|when| when.step);
    [&step.needs, &step.consumes, &step.protect_from, step.targets(), when.as_slice()].concat()
}

fn named_by_decision(decision: &FlowDecision) -> Vec<StepIndex> {
    match decision {
        FlowDecision::Started(step)
        | FlowDecision::Skipped(step, _)
        | FlowDecision::Judged(step, _)
        | FlowDecision::Approved(step, _)
        | FlowDecision::Unproven(step, _)
        | FlowDecision::Accepted(step)
        | FlowDecision::Reopened(Place::Step(step)) => vec![*step],
        FlowDecision::Ended(step, result) => {
            [vec![*step], named_by_findings(&result.findings)].concat()
        }
        FlowDecision::Noted(_, findings) => named_by_findings(findings),
        FlowDecision::Returned(Return { from, to }) => [&from[..], to].concat(),
        FlowDecision::Granted { steps, .. } => steps.clone(),
        FlowDecision::Visited(visit) => {
            let briefed_steps = visit.briefs.iter().map(|(step, _)| *step);
            briefed_steps.chain(visit.edge).chain(named_by_findings(&visit.waived)).collect()
        }
        _ => Vec::new(),
    }
}

fn named_by_findings(findings: &[Finding]) -> Vec<StepIndex> {
    findings.iter().map(|finding| finding.step).collect()
}

//! What a journal's types cannot say. The drivers rely on it, so a journal that breaks it is refused.

use anyhow::{Result, ensure};

use crate::protocol::*;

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
    let of = |findings: &[Finding]| findings.iter().map(|it| it.step).collect::<Vec<_>>();
    match event {
        Event::Started(setup) => {
            let steps = setup.work.flow().into_iter().flat_map(|flow| &flow.workflow.steps);
            let links = |it: &Step| {
                let when = it.when.map(|when| when.step);
                [&it.needs, &it.consumes, &it.protect_from, it.targets(), when.as_slice()].concat()
            };
            steps.flat_map(links).collect()
        }
        Event::Decided(Decision::Flow(decision)) => match decision {
            FlowDecision::Started(step)
            | FlowDecision::Skipped(step, _)
            | FlowDecision::Judged(step, _)
            | FlowDecision::Approved(step, _)
            | FlowDecision::Unproven(step, _)
            | FlowDecision::Accepted(step)
            | FlowDecision::Reopened(Place::Step(step)) => vec![*step],
            FlowDecision::Ended(step, result) => [vec![*step], of(&result.findings)].concat(),
            FlowDecision::Noted(_, findings) => of(findings),
            FlowDecision::Returned(Return { from, to }) => [&from[..], to].concat(),
            FlowDecision::Granted { steps, .. } => steps.clone(),
            FlowDecision::Visited(visit) => {
                let briefed = visit.briefs.iter().map(|(step, _)| *step);
                briefed.chain(visit.edge).chain(of(&visit.waived)).collect()
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

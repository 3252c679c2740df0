//! Bringing an older journal up to the current version. A migration holds the rules of its own day,
//! so it never changes with the drivers'.

use crate::protocol::{
    Authority, Decision, Effect, Entry, Event, FaultKind, Outcome, Proving, Request, StepDecision,
};

/// Version 3 only adds kinds of entry, so it reads version 2 as it is.
pub(super) fn from(version: u32, entries: &mut [Entry]) {
    if version < 2 {
        to_version_2(entries);
    }
}

/// Proof is turned on, the step loop's calls gain their seat, and each iteration says which failures
/// it ruled out.
fn to_version_2(entries: &mut [Entry]) {
    let (mut agent, mut running, mut failed) = (None, None, Vec::new());
    for entry in entries {
        match &mut entry.event {
            Event::Started(setup) => setup.config.proving = Proving::On,
            Event::Decided(Decision::Step(StepDecision::Proposed { candidate, .. })) => {
                agent = candidate.action.agent()
            }
            Event::Began(
                _,
                Request {
                    effect,
                    authority: Authority::Card(_) | Authority::Standing(_),
                    seat,
                    ..
                },
            ) => {
                *seat = agent.map(|agent| agent.name().to_owned());
                running = Some(effect.clone());
            }
            Event::Ended(_, outcome) => {
                failed.extend(running.take().map(|it| is_ruled_out(&it, outcome)))
            }
            Event::Decided(Decision::Step(StepDecision::Settled { ruled_out, .. })) => {
                *ruled_out = (0..failed.len()).filter(|at| failed[*at]).collect();
                failed.clear();
            }
            _ => {}
        }
    }
}

fn is_ruled_out(effect: &Effect, outcome: &Outcome) -> bool {
    match (effect, outcome) {
        (Effect::Baseline { .. }, _) => false,
        _ if outcome.was_cut_short() => false,
        (_, Outcome::Worked(report)) => {
            report.reached_model
                && report.fault.as_ref().is_some_and(|it| it.kind != FaultKind::UsageLimit)
        }
        (Effect::Work(_), _) => false,
        (_, Outcome::Ran(report)) => !report.exit.is_success(),
        (_, outcome) => matches!(outcome, Outcome::Failed(_)),
    }
}

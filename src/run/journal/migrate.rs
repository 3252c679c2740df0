//! Bringing an older journal up to the current version. A migration holds the rules of its own day,
//! so it never changes with the drivers'.

use crate::protocol::{
    Authority, Decision, Effect, Entry, Event, FaultKind, Outcome, Proving, Request, StepDecision,
};

/// Brings the `entries` of a journal of `version` up to the current one.
pub(super) fn from(version: u32, entries: &mut [Entry]) {
    // Version 3 only adds kinds of entry, so it reads version 2 as it is.
    if version < 2 {
        to_version_2(entries);
    }
}

/// Proof is turned on, the step loop's calls gain their seat, and each iteration says which failures
/// it ruled out.
fn to_version_2(entries: &mut [Entry]) {
    let mut agent = None;
    let mut running = None;
    // For each effect of the iteration that has ended, whether it is ruled out.
    let mut verdicts = Vec::new();
    for entry in entries {
        match &mut entry.event {
            Event::Started(setup) => setup.config.proving = Proving::On,
            Event::Decided(Decision::Step(StepDecision::Proposed { candidate, .. })) => {
                agent = candidate.action.agent();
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
                if let Some(effect) = running.take() {
                    verdicts.push(is_ruled_out(&effect, outcome));
                }
            }
            Event::Decided(Decision::Step(StepDecision::Settled { ruled_out, .. })) => {
                *ruled_out = (0..verdicts.len()).filter(|position| verdicts[*position]).collect();
                verdicts.clear();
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
                && report.fault.as_ref().is_some_and(|fault| fault.kind != FaultKind::UsageLimit)
        }
        (Effect::Work(_), _) => false,
        (_, Outcome::Ran(report)) => !report.exit.is_success(),
        (_, outcome) => matches!(outcome, Outcome::Failed(_)),
    }
}

//! What the proof and the probe have shown, and for which results of the checks that holds.

use jiff::Timestamp;

use super::checks::CheckLog;
use crate::protocol::{
    Access, Check, Command, Concessions, Effect, Evidence, Outcome, Probe, Project, ProofRequest,
    Proving, Setup,
};

/// The latest proof and the latest probe.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ProofLog {
    pub(crate) mode: Proving,
    pub(crate) concessions: Concessions,
    /// When each call to an agent that could write began and ended, in earlier runs of the task
    /// too.
    pub(crate) calls: Vec<[Timestamp; 2]>,
    latest: Option<LatestProof>,
    /// The latest probe, with the generation of the checks' results that it holds for.
    probe: Option<(u32, Probe)>,
    /// What makes a workflow's fresh copy able to run the checks.
    install: Option<Vec<Command>>,
}

#[derive(Clone, Debug, PartialEq)]
struct LatestProof {
    /// The generation of the checks' results that it holds for.
    generation: u32,
    request: ProofRequest,
    /// An error is why it could not be made.
    result: Result<Evidence, String>,
}

impl ProofLog {
    pub(super) fn new(setup: &Setup) -> Self {
        let install = setup.work.flow().map(|flow| flow.install.clone());
        let earlier = setup.follows.as_ref().and_then(|earlier| earlier.work.as_ref());
        let calls = earlier.map(|work| work.calls.clone()).unwrap_or_default();
        let concessions = setup.config.concessions.clone();
        Self { mode: setup.config.proving, concessions, calls, install, ..Self::default() }
    }

    /// Returns what came of the proof of `generation`, if that took in every one of `required`.
    pub(super) fn result<'c>(
        &self,
        generation: u32,
        required: impl Iterator<Item = &'c Check>,
    ) -> Option<&Result<Evidence, String>> {
        let latest = self.latest.as_ref()?;
        let holds = latest.generation == generation && latest.request.covers(required);
        holds.then_some(&latest.result)
    }

    /// Returns the latest probe, if it was made in `generation`.
    pub(super) fn probe(&self, generation: u32) -> Option<&Probe> {
        let (probed, probe) = self.probe.as_ref()?;
        (*probed == generation).then_some(probe)
    }

    /// Returns what a copy runs if it cannot borrow the tree's dependencies.
    pub(super) fn install_for(&self, project: &Project) -> Vec<Command> {
        match &self.install {
            Some(install) => install.clone(),
            // Outside a virtualenv, pip would change the user's own Python.
            None => project.install.iter().filter(|command| !command.is_pip()).cloned().collect(),
        }
    }

    /// Takes in the end of an effect, which ran from `began` to `ended`.
    pub(super) fn ended(
        &mut self,
        effect: &Effect,
        outcome: &Outcome,
        log: &CheckLog,
        began: Timestamp,
        ended: Timestamp,
    ) {
        match (effect, outcome) {
            (Effect::Work(call), _) if call.access == Access::Write => {
                self.calls.push([began, ended]);
            }
            (Effect::Prove(_), Outcome::Interrupted) => {}
            (Effect::Prove(request), _) => {
                self.latest = Some(LatestProof {
                    generation: log.generation,
                    request: request.clone(),
                    result: result_of(outcome, log),
                });
            }
            (_, Outcome::Probed(probe)) => self.probe = Some((log.generation, probe.clone())),
            // A check that is run again may say something else.
            (Effect::Check(_), _) => self.latest = None,
            _ => {}
        }
    }

    /// Forgets the proof and the probe, which say nothing of another change.
    pub(super) fn void(&mut self) {
        self.latest = None;
        self.probe = None;
    }

    /// Takes in a resume, with the new `mode` if a person gave one.
    pub(super) fn resumed(&mut self, mode: Option<Proving>, was_signalled: bool) {
        self.mode = mode.unwrap_or(self.mode);
        // A signal says nothing of the change, and the cause of an error may have been put right.
        // So after either, a resume makes the proof again.
        self.latest.take_if(|latest| match &latest.result {
            Ok(evidence) => was_signalled && evidence.cancelled,
            Err(_) => true,
        });
    }
}

fn result_of(outcome: &Outcome, log: &CheckLog) -> Result<Evidence, String> {
    match outcome {
        Outcome::Proved(evidence) => {
            Ok(Evidence { unchecked: log.unchecked.clone(), ..(**evidence).clone() })
        }
        Outcome::Failed(reason) => Err(reason.clone()),
        _ => Err("it was cancelled".into()),
    }
}

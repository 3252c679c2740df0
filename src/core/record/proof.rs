//! What the extra runs have shown, and of which results.

use jiff::Timestamp;

use super::checks::CheckLog;
use crate::protocol::{
    Access, Check, Command, Concessions, Effect, Evidence, Outcome, Probe, Project, Proving, Setup,
};

/// The latest proof and the latest probe.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ProofLog {
    pub(crate) mode: Proving,
    pub(crate) concessions: Concessions,
    /// When each call to an agent that could write began and ended, in earlier runs of the task too.
    pub(crate) calls: Vec<[Timestamp; 2]>,
    latest: Option<LatestProof>,
    /// With the generation of the checks' results that it holds for.
    probe: Option<(u32, Probe)>,
    /// What makes a workflow's fresh copy able to run the checks.
    install: Option<Vec<Command>>,
}

#[derive(Clone, Debug, PartialEq)]
struct LatestProof {
    /// The generation of the checks' results that it holds for.
    generation: u32,
    checks: Vec<Check>,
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

    /// What came of the proof of `generation`, if that took in every one of `required`.
    pub(super) fn result<'c>(
        &self,
        generation: u32,
        mut required: impl Iterator<Item = &'c Check>,
    ) -> Option<&Result<Evidence, String>> {
        let latest = self.latest.as_ref()?;
        let is_covered =
            |check: &Check| latest.checks.iter().any(|proven| proven.command == check.command);
        (latest.generation == generation && required.all(is_covered)).then_some(&latest.result)
    }

    pub(super) fn probe(&self, generation: u32) -> Option<&Probe> {
        let (probed, probe) = self.probe.as_ref()?;
        (*probed == generation).then_some(probe)
    }

    /// What a copy runs if it cannot borrow the tree's dependencies.
    pub(super) fn install_for(&self, project: &Project) -> Vec<Command> {
        match &self.install {
            Some(install) => install.clone(),
            // Outside a virtualenv, pip would change the user's own Python.
            None => project.install.iter().filter(|command| !command.is_pip()).cloned().collect(),
        }
    }

    /// `span` is when the effect began and ended.
    pub(super) fn ended(
        &mut self,
        effect: &Effect,
        outcome: &Outcome,
        log: &CheckLog,
        span: [Timestamp; 2],
    ) {
        match (effect, outcome) {
            (Effect::Work(call), _) if call.access == Access::Write => self.calls.push(span),
            (Effect::Prove(_), Outcome::Interrupted) => {}
            (Effect::Prove(request), _) => {
                self.latest = Some(LatestProof {
                    generation: log.generation,
                    checks: request.checks.clone(),
                    result: result_of(outcome, log),
                });
            }
            (_, Outcome::Probed(probe)) => self.probe = Some((log.generation, probe.clone())),
            // A check that is run again may say something else.
            (Effect::Check(_), _) => self.latest = None,
            _ => {}
        }
    }

    /// What was shown of another change says nothing of this one.
    pub(super) fn void(&mut self) {
        self.latest = None;
        self.probe = None;
    }

    /// A signal says nothing of the change, and the cause of an error may have been put right. So
    /// after either, a resume makes the proof again.
    pub(super) fn resumed(&mut self, mode: Option<Proving>, was_signalled: bool) {
        self.mode = mode.unwrap_or(self.mode);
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

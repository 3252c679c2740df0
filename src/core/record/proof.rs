//! What the extra runs have shown of the current tree.

use jiff::Timestamp;

use super::RunRecord;
use crate::protocol::*;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ProofLog {
    pub(crate) mode: Proving,
    /// When each call to an agent that could write began and ended.
    pub(crate) calls: Vec<[Timestamp; 2]>,
    /// Each of these holds for one generation of the checks' results.
    latest: Option<(u32, ProofRequest, Evidence)>,
    probe: Option<(u32, Probe)>,
    /// What makes a workflow's fresh copy able to run the checks.
    install: Option<Vec<Command>>,
}

impl ProofLog {
    pub(super) fn new(setup: &Setup) -> Self {
        let install = setup.work.flow().map(|flow| flow.install.clone());
        Self { mode: setup.config.proving, install, ..Self::default() }
    }

    pub(super) fn ended(
        &mut self,
        effect: &Effect,
        outcome: &Outcome,
        &super::CheckLog { generation, ref unchecked, .. }: &super::CheckLog,
        span: [Timestamp; 2],
    ) {
        match (effect, outcome) {
            (Effect::Work(call), _) if call.access == Access::Write => self.calls.push(span),
            (Effect::Prove(request), Outcome::Proved(evidence)) => {
                let evidence = Evidence { unchecked: unchecked.clone(), ..(**evidence).clone() };
                self.latest = Some((generation, request.clone(), evidence))
            }
            (_, Outcome::Probed(probe)) => self.probe = Some((generation, probe.clone())),
            // A check that is run again may say something else.
            (Effect::Check(_), _) => self.latest = None,
            _ => {}
        }
    }

    /// A signal says nothing of the change, so a resume starts again.
    pub(super) fn forget_what_was_cancelled(&mut self) {
        self.latest.take_if(|(.., evidence)| evidence.cancelled);
    }
}

impl RunRecord {
    pub(crate) fn evidence(&self) -> Option<&Evidence> {
        let (generation, _, evidence) =
            self.proof.latest.as_ref().filter(|_| self.proof.mode != Proving::Off)?;
        (*generation == self.checks.generation).then_some(evidence)
    }

    pub(crate) fn has_proven(&self, request: &ProofRequest) -> bool {
        self.evidence().is_some() && self.proof.latest.as_ref().is_some_and(|it| it.1 == *request)
    }

    pub(crate) fn probe(&self) -> Option<&Probe> {
        self.proof.probe.as_ref().filter(|it| it.0 == self.checks.generation).map(|it| &it.1)
    }

    pub(crate) fn proof_request<'a>(
        &self,
        checks: impl IntoIterator<Item = &'a Check>,
    ) -> ProofRequest {
        let mut install =
            self.proof.install.clone().unwrap_or_else(|| self.checks.project.install.clone());
        // Outside a virtualenv, this would change the user's own Python.
        install.retain(|it| self.proof.install.is_some() || !it.is_pip());
        ProofRequest { checks: checks.into_iter().cloned().collect(), install }
    }

    /// The evidence, or what stands for it while a required check is red.
    pub(crate) fn verdict(&self) -> Option<Evidence> {
        let log = &self.checks;
        let runs = log
            .runs
            .iter()
            .filter(|it| it.generation == log.generation && log.waiver(&it.check.name).is_none());
        let checks: Vec<_> =
            runs.map(|it| CheckOutcome::of(&it.check, it.passed(), &it.failures)).collect();
        let is_red =
            self.proof.mode != Proving::Off && checks.iter().any(|it| it.status == Verdict::Failed);
        self.evidence().cloned().or_else(|| {
            is_red.then(|| Evidence { verdict: Verdict::Failed, checks, ..Evidence::default() })
        })
    }

    /// What keeps a green tree from standing unexamined. With no extra runs, the text flags decide.
    pub(crate) fn doubts(&self) -> Vec<String> {
        match self.evidence() {
            Some(evidence) => evidence.doubts(),
            None => self.tree.flags.iter().map(ToString::to_string).collect(),
        }
    }

    /// Whether proof is required, and the change has none.
    pub(crate) fn lacks_proof(&self) -> bool {
        self.proof.mode == Proving::Required
            && self.tree.change().is_some()
            && self
                .evidence()
                .is_none_or(|it| it.tests.red_to_green.is_empty() || it.verdict == Verdict::Passed)
    }
}

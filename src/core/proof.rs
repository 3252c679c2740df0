//! Having the tests run in the four combinations, and telling people and agents what they showed.

use super::{Checklist, Go, RunRecord, Scope};
use crate::protocol::*;

pub(crate) const LACKS_PROOF: &str =
    "Proof is required, and no test fails without this change and passes with it.";
pub(crate) const PROBE_HELP: &str = "find the hunks that no test needs";

impl Checklist<'_> {
    /// What a proof of these checks may run, if the run makes any.
    pub(crate) fn proof_request(&self) -> Option<ProofRequest> {
        let request = self.record.proof_request(self.checks());
        (self.record.proof.mode != Proving::Off && !request.checks.is_empty()).then_some(request)
    }
}

impl Scope<'_> {
    /// Makes the extra runs for the current tree, unless they have been made. One that cannot be made
    /// stops nothing: the text flags then decide.
    pub(crate) fn prove(self, request: &ProofRequest) -> Go<()> {
        let name = Key::Proof.then(Key::Nth(self.record.checks.generation as usize));
        if self.has(&name) || !self.record.has_proven(request) {
            self.outcome(&name, || {
                Ok(Request::new("proof", Effect::Prove(request.clone()), self.authority))
            })?;
        }
        Ok(())
    }

    pub(crate) fn probe(self, request: ProofRequest) -> Go<()> {
        self.outcome(Key::Probe, || {
            Ok(Request::new("probe", Effect::Probe(request), self.authority))
        })
        .map(drop)
    }
}

impl RunRecord {
    /// What a builder or a reviewer is told of the evidence, if it has a fault.
    pub(crate) fn doubts_for_an_agent(&self) -> String {
        let doubts = self.evidence().map(Evidence::doubts).unwrap_or_default();
        let lacking = (self.evidence().is_some() && self.lacks_proof())
            .then(|| format!("{LACKS_PROOF} Add one."));
        doubts.into_iter().chain(lacking).collect::<Vec<_>>().join("\n")
    }
}

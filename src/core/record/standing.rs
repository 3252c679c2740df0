//! The one answer to "is it proven", and the one rule for whether the work may be finished, landed
//! or pushed.

use std::collections::HashSet;

use super::RunRecord;
use super::checklist::Tally;
use crate::protocol::{
    Adoption, Attendance, Check, CheckOutcome, Evidence, Finding, Grant, Pass, Proof, ProofRequest,
    Proving, Verdict,
};

/// What is said of a change that no test shows, where proof is required.
pub(crate) const LACKS_PROOF: &str =
    "Proof is required, and no test fails without this change and passes with it.";

const MADE_IN_PLACE: &str =
    "The change was made in your checkout itself, so edits of your own may be part of it.";

/// Where the current tree stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Standing<'a> {
    /// Something has yet to run on this tree.
    Pending(Due),
    /// A required check is red on this tree.
    Failed,
    /// Nothing is red and nothing is left to run, and yet there is no verdict.
    NotEstablished(Gap<'a>),
    /// Every required check passes, and the change has been weighed.
    Verdict(&'a Evidence),
}

/// What has yet to run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Due {
    Checks,
    /// The checks pass, but the tests have not been run on the old and the new code.
    Proof,
}

/// Why there is no verdict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Gap<'a> {
    NoCheck,
    /// The checks pass, and the run makes no proof.
    ProofOff,
    /// The checks pass, and the proof could not be made, for this reason.
    ProofFailed(&'a str),
}

/// Why the work may not be finished, landed or pushed.
#[derive(Debug, PartialEq)]
pub(crate) enum Hold {
    /// It is red, or something has yet to run.
    NotProven,
    /// No person has accepted these bytes with this verdict.
    NoYes,
    /// Nobody attends, and a person must see these first.
    Objections(Vec<String>),
}

impl<'a> Standing<'a> {
    /// Whether there are required checks, and all of them pass.
    pub(crate) fn checks_pass(self) -> bool {
        !matches!(
            self,
            Self::Pending(Due::Checks) | Self::Failed | Self::NotEstablished(Gap::NoCheck)
        )
    }

    /// Returns the evidence, if there is a verdict.
    pub(crate) fn evidence(self) -> Option<&'a Evidence> {
        match self {
            Self::Verdict(evidence) => Some(evidence),
            _ => None,
        }
    }

    /// Returns the verdict, which for a red check is `failed`.
    pub(crate) fn verdict(self) -> Option<Verdict> {
        match self {
            Self::Verdict(evidence) => Some(evidence.verdict),
            Self::Failed => Some(Verdict::Failed),
            Self::Pending(_) | Self::NotEstablished(_) => None,
        }
    }

    /// Returns what a person is told of a proof that could not be made.
    pub(crate) fn proof_failure(self) -> Option<String> {
        let Self::NotEstablished(Gap::ProofFailed(reason)) = self else { return None };
        Some(format!(
            "The checks pass, but the tests could not be run on the old and the new code: {reason}"
        ))
    }
}

impl RunRecord {
    /// Returns where the current tree stands. Everything that asks "is it proven" reads this.
    pub(crate) fn standing(&self) -> Standing<'_> {
        if let Some(adoption) = self.adoption_of_this_tree() {
            return inherited_standing(adoption);
        }
        let standing = self.own_standing();
        let ended_as_proven = self.ending.as_ref().is_some_and(|ending| ending.proof.is_some());
        match standing {
            // A stored run can have finished under rules that asked for less.
            Standing::Pending(_) if ended_as_proven => Standing::NotEstablished(Gap::ProofOff),
            standing => standing,
        }
    }

    fn own_standing(&self) -> Standing<'_> {
        let checklist = self.checklist();
        match checklist.tally() {
            Tally::Red => Standing::Failed,
            Tally::Incomplete => Standing::Pending(Due::Checks),
            Tally::Empty if self.tree.current().is_none() => Standing::Pending(Due::Checks),
            Tally::Empty => Standing::NotEstablished(Gap::NoCheck),
            Tally::Green if self.proof.mode == Proving::Off => {
                Standing::NotEstablished(Gap::ProofOff)
            }
            Tally::Green => match self.proof.result(self.checks.generation, checklist.checks()) {
                Some(Ok(evidence)) => Standing::Verdict(evidence),
                Some(Err(reason)) => Standing::NotEstablished(Gap::ProofFailed(reason)),
                None => Standing::Pending(Due::Proof),
            },
        }
    }

    /// Returns the earlier run's change, if the current tree is the very one that was checked and
    /// accepted there.
    fn adoption_of_this_tree(&self) -> Option<&Adoption> {
        let adoption = self.pull.checked_adoption.as_ref()?;
        let tree = self.tree.id()?;
        (tree.in_git() == adoption.tree.in_git()).then_some(adoption)
    }

    /// Whether the standing is an earlier run's.
    pub(crate) fn has_inherited_standing(&self) -> bool {
        self.adoption_of_this_tree().is_some()
    }

    /// Returns the required checks that have passed on the current tree, here or in the earlier
    /// run.
    pub(crate) fn passes(&self) -> Vec<Pass> {
        match self.adoption_of_this_tree() {
            Some(adoption) => adoption.passed.clone().unwrap_or_default(),
            None => self.checklist().passes(),
        }
    }

    /// Returns what a proof of the required checks may run.
    pub(crate) fn proof_request(&self) -> ProofRequest {
        let checks = self.checklist().checks().cloned().collect();
        ProofRequest { checks, install: self.proof.install_for(&self.checks.project) }
    }

    /// Returns the proof that follows once the required checks pass, if the run makes any.
    pub(crate) fn planned_proof(&self) -> Option<ProofRequest> {
        if self.proof.mode == Proving::Off {
            return None;
        }
        let request = self.proof_request();
        (!request.checks.is_empty()).then_some(request)
    }

    /// Returns the required checks, if their tests are compared with those of the base.
    pub(crate) fn compared_checks(&self) -> Vec<Check> {
        if self.proof.mode == Proving::Off && !self.proof.concessions.known_failures {
            return Vec::new();
        }
        self.checklist().checks().cloned().collect()
    }

    /// Returns the checks that can run on the base while the first builder works.
    pub(crate) fn checks_for_the_base(&self) -> Vec<Check> {
        // A workflow's checks have run there already. In place, the agent's own runs would share a
        // port or a database with them.
        if !self.tree.workplace.is_private {
            return Vec::new();
        }
        if !self.tree.attempts.is_empty() || !self.checks.runs.is_empty() {
            return Vec::new();
        }
        let mut checks = self.compared_checks();
        checks.retain(|check| self.checks.is_trusted(check));
        checks
    }

    /// Returns the standing in the shape of `prove --json`, where it has one.
    pub(crate) fn reported_evidence(&self) -> Option<Evidence> {
        match self.standing() {
            Standing::Verdict(evidence) => Some(evidence.clone()),
            Standing::Failed if self.proof.mode != Proving::Off => {
                let checklist = self.checklist();
                let runs = checklist.checks().filter_map(|check| self.checks.result(check));
                let checks =
                    runs.map(|run| CheckOutcome::of(&run.check, run.passed(), &run.failures));
                let mut evidence = Evidence::failed(&checks.collect::<Vec<_>>())?;
                evidence.tests.old_failures = checklist.old_failures();
                Some(evidence)
            }
            _ => None,
        }
    }

    /// Whether proof is required, and no test shows the change.
    pub(crate) fn lacks_proof(&self) -> bool {
        if self.proof.mode != Proving::Required || self.tree.task_change().is_none() {
            return false;
        }
        self.standing().evidence().is_none_or(|evidence| {
            evidence.tests.red_to_green.is_empty() || evidence.verdict == Verdict::Passed
        })
    }

    /// Lists what makes a pass mean less than it seems to. With no verdict, the text flags decide.
    pub(crate) fn doubts(&self) -> Vec<String> {
        let standing = self.standing();
        let mut doubts = match standing.evidence() {
            Some(evidence) => evidence.doubts(),
            None => self.tree.flags.iter().map(ToString::to_string).collect(),
        };
        doubts.extend(standing.proof_failure());
        doubts.extend(self.tree.leaks().map(ToString::to_string));
        if standing != Standing::Pending(Due::Proof) && self.lacks_proof() {
            doubts.push(LACKS_PROOF.into());
        }
        doubts
    }

    /// Returns what a builder or a reviewer is told of the verdict. It is empty if that has no
    /// fault.
    pub(crate) fn doubts_for_an_agent(&self) -> String {
        let Some(evidence) = self.standing().evidence() else { return String::new() };
        let mut doubts =
            if evidence.is_caused_by_the_sandbox() { Vec::new() } else { evidence.doubts() };
        if self.lacks_proof() {
            doubts.push(format!("{LACKS_PROOF} Add one."));
        }
        doubts.join("\n")
    }

    /// Returns what the sandbox has refused a command or kept from a test, and a person could
    /// allow.
    pub(crate) fn grants_needed(&self) -> Vec<Grant> {
        let check_faults = self.checks.setup_faults.values().map(|(_, fault)| fault);
        let mut grants = Vec::new();
        for fault in check_faults.chain(&self.checks.refused_install) {
            if let Some(refused) = &fault.refused {
                grants.extend_from_slice(refused);
            }
        }
        if let Some(evidence) = self.standing().evidence() {
            grants.extend_from_slice(&evidence.withheld);
        }
        let mut seen = HashSet::new();
        grants.retain(|grant| seen.insert(grant.to_string()));
        grants
    }

    /// Lists the reasons why the work may not land with no person looking.
    pub(crate) fn objections(&self) -> Vec<String> {
        let mut objections = Vec::new();
        if self.pull.has_an_unknown_author && !self.pull.is_published {
            objections.push(MADE_IN_PLACE.into());
        }
        // A yes in the earlier run was to keeping a secret in the tree, and not to publishing it.
        if self.has_inherited_standing() {
            objections.extend(self.tree.leaks().map(ToString::to_string));
            return objections;
        }
        objections.extend(self.doubts());
        let blockers =
            self.findings.outstanding().into_iter().filter(|finding| finding.is_blocker());
        objections.extend(blockers.map(Finding::line));
        for path in self.tree.unwatched_protected() {
            objections.push(format!("{path} is protected, and has changed"));
        }
        objections
    }

    /// Applies the one rule for whether the current tree may be finished, landed or pushed.
    pub(crate) fn may_finish(&self) -> Result<(), Hold> {
        let standing = self.standing();
        if matches!(standing, Standing::Pending(_) | Standing::Failed)
            || self.tree.workplace.is_apart()
        {
            return Err(Hold::NotProven);
        }
        if self.is_accepted(standing) {
            return Ok(());
        }
        match self.consent.attendance {
            Attendance::Person | Attendance::Preset { approved: false, .. } => Err(Hold::NoYes),
            Attendance::Unattended | Attendance::Preset { .. } => {
                let objections = self.objections();
                if objections.is_empty() { Ok(()) } else { Err(Hold::Objections(objections)) }
            }
        }
    }

    /// Whether a person has said yes to these bytes, and to all that is now known of them.
    fn is_accepted(&self, standing: Standing<'_>) -> bool {
        let Some(acceptance) = self.consent.acceptance_of(&self.tree) else { return false };
        let has_a_pull_request = self.pull.terms.is_some();
        if has_a_pull_request && self.pull.accepted.is_none() && self.consent.is_attended() {
            return false;
        }
        match standing {
            Standing::NotEstablished(Gap::ProofFailed(_)) => acceptance.without_proof.is_some(),
            _ => self.doubts().iter().all(|doubt| acceptance.doubts.contains(doubt)),
        }
    }

    /// Returns the reason that a person gave for accepting the current tree with no proof.
    pub(crate) fn accepted_without_proof(&self) -> Option<&str> {
        if !matches!(self.standing(), Standing::NotEstablished(_)) {
            return None;
        }
        self.consent.acceptance_of(&self.tree)?.without_proof.as_deref()
    }

    /// Returns what stands behind the current tree, unless it is red, pending or accepted with no
    /// proof.
    pub(crate) fn proof_of_the_tree(&self) -> Option<Proof> {
        let is_settled = matches!(
            self.standing(),
            Standing::Verdict(_) | Standing::NotEstablished(Gap::NoCheck | Gap::ProofOff)
        );
        if !is_settled || self.accepted_without_proof().is_some() {
            return None;
        }
        Some(Proof {
            snapshot: self.tree.current()?.clone(),
            passed: self.passes(),
            waivers: self.all_waivers(),
            flags: self.tree.flags.clone(),
        })
    }

    /// Returns the proof that the run ended with, if its standing bears that out.
    pub(crate) fn proven(&self) -> Option<&Proof> {
        self.proof_of_the_tree()?;
        self.ending.as_ref()?.proof.as_ref()
    }
}

/// Returns the standing that an earlier run's change had there.
fn inherited_standing(adoption: &Adoption) -> Standing<'_> {
    if let Some(evidence) = &adoption.evidence {
        return Standing::Verdict(evidence);
    }
    let had_no_check = adoption.passed.as_ref().is_none_or(Vec::is_empty);
    Standing::NotEstablished(if had_no_check { Gap::NoCheck } else { Gap::ProofOff })
}

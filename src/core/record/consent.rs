//! Who answers for a run, and which bytes a person has accepted. It goes by cards and answers, and
//! not by what a driver concluded from them.

use super::tree::TreeLog;
use crate::protocol::{
    Allow, Attendance, Card, Fingerprint, FlowDecision, Reply, Resumption, Setup, Span, Word, Work,
};

/// What people have allowed and accepted.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Consent {
    pub(crate) attendance: Attendance,
    /// The standing approvals that the run began with, and those from `always`.
    pub(crate) allowed: Vec<Allow>,
    /// The answer to the last card that offered the work, if it was a yes.
    accepted: Option<Acceptance>,
    hashes: Vec<(Span, Vec<Fingerprint>)>,
    /// The run halted on something that only a person can settle.
    needs_person: bool,
    /// The answers come from a terminal, and not from a pipe.
    at_a_terminal: bool,
}

/// A person's yes to the work.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Acceptance {
    change: Span,
    /// The doubts that were known then. A yes does not cover one that comes to light later.
    pub(super) doubts: Vec<String>,
    /// The reason, if it was `accept REASON`.
    pub(super) without_proof: Option<String>,
}

impl Consent {
    pub(super) fn new(setup: &Setup) -> Self {
        let (attendance, at_a_terminal) = match &setup.work {
            Work::Step(step) => (Attendance::Person, step.terminal),
            Work::Flow(flow) => (flow.attendance.clone(), flow.terminal),
        };
        Self { attendance, allowed: setup.allow.clone(), at_a_terminal, ..Self::default() }
    }

    /// Whether a person is there to type an answer.
    pub(crate) fn can_type(&self) -> bool {
        self.at_a_terminal && self.is_attended()
    }

    /// Whether a person answers the run's cards, at a terminal or through a pipe.
    pub(crate) fn is_attended(&self) -> bool {
        self.attendance == Attendance::Person
    }

    /// Returns the yes that covers the current tree. On a newer base, a yes holds only if the
    /// change is still the same files and bytes.
    pub(super) fn acceptance_of(&self, tree: &TreeLog) -> Option<&Acceptance> {
        let acceptance = self.accepted.as_ref()?;
        let now = tree.so_far.as_ref()?;
        let is_the_same = acceptance.change.to.tree == now.to.tree
            || self.files_of(now)? == self.files_of(&acceptance.change)?;
        is_the_same.then_some(acceptance)
    }

    fn files_of(&self, span: &Span) -> Option<&[Fingerprint]> {
        if !span.moved() {
            return Some(&[]);
        }
        let (_, files) = self.hashes.iter().rfind(|(hashed, _)| hashed.trees() == span.trees())?;
        Some(files)
    }

    /// Takes in the answer to `card`: a standing approval, a yes to the work, or a no that
    /// withdraws an earlier yes. `doubts` are those that stood at the time.
    pub(super) fn answered(
        &mut self,
        card: &Card,
        reply: &Reply,
        tree: &TreeLog,
        doubts: Vec<String>,
    ) {
        let mut without_proof = None;
        match reply {
            Reply::Said(said) if said.word == Word::Always => {
                self.allowed.extend(card.allowed_by());
            }
            Reply::Said(said) if said.word == Word::Accept => {
                without_proof = Some(said.text.clone());
            }
            _ => {}
        }

        let is_a_yes = reply.is_yes() && card.accepts_the_work() && card.tree.as_ref() == tree.id();
        if is_a_yes || without_proof.is_some() {
            let change = tree.so_far.clone();
            self.accepted = change.map(|change| Acceptance { change, doubts, without_proof });
        } else if card.accepts_the_work() {
            self.accepted = None;
        }
    }

    /// Keeps the hashes of the files that changed over `span`, to compare a yes with later.
    pub(super) fn hashed(&mut self, span: &Span, files: &[Fingerprint]) {
        self.hashes.push((span.clone(), files.to_vec()));
    }

    /// Notes whether a halt is one that only a person can settle.
    pub(super) fn decided(&mut self, decision: &FlowDecision) {
        if let FlowDecision::Halted(halt) | FlowDecision::Voided(halt) = decision {
            self.needs_person = halt.needs_person;
        }
    }

    /// Takes in who attends the run from now on.
    pub(super) fn resumed(&mut self, resumption: &Resumption) {
        self.at_a_terminal = resumption.terminal;
        if std::mem::take(&mut self.needs_person) {
            self.attendance = Attendance::Person;
        }
        if let Some(attendance) = &resumption.flow.attendance {
            self.attendance = attendance.clone();
        }
    }
}

//! Who answers for a run, and which bytes a person has accepted. It goes by cards and answers, and
//! not by what a driver concluded from them.

use super::TreeLog;
use crate::protocol::*;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Consent {
    pub(crate) attendance: Attendance,
    /// The standing approvals that the run began with, and those from `always`.
    pub(crate) allowed: Vec<Allow>,
    /// The change at the last yes to a card that showed a tree and ran nothing.
    accepted: Option<Span>,
    hashes: Vec<(Span, Vec<Fingerprint>)>,
    /// The run halted on something that only a person can settle.
    needs_person: bool,
    /// The answers come from a terminal. Piped ones meet only the cards that every release had.
    at_a_terminal: bool,
}

impl Consent {
    pub(super) fn new(Setup { work, allow, .. }: &Setup) -> Self {
        let attendance = work.flow().map(|flow| flow.attendance.clone());
        let at_a_terminal = match work {
            Work::Step(step) => step.terminal,
            Work::Flow(flow) => flow.terminal,
        };
        Self {
            attendance: attendance.unwrap_or_default(),
            allowed: allow.clone(),
            at_a_terminal,
            ..Self::default()
        }
    }

    /// Whether a person is there to type an answer.
    pub(crate) fn can_type(&self) -> bool {
        self.at_a_terminal && self.is_attended()
    }

    pub(crate) fn is_attended(&self) -> bool {
        self.attendance == Attendance::Person
    }

    /// On a newer base a yes holds only if the change is still the same files and bytes.
    pub(super) fn covers(&self, tree: &TreeLog) -> bool {
        let Some((accepted, now)) = self.accepted.as_ref().zip(tree.so_far.as_ref()) else {
            return false;
        };
        let files = |span: &Span| match span.moved() {
            true => self.hashes.iter().rfind(|(it, _)| it.trees() == span.trees()).map(|it| &*it.1),
            false => Some(&[][..]),
        };
        accepted.to.tree == now.to.tree || files(now).is_some_and(|it| Some(it) == files(accepted))
    }

    pub(super) fn answered(&mut self, card: &Card, reply: &Reply, tree: &TreeLog) {
        if matches!(reply, Reply::Said(said) if said.word == Word::Always) {
            self.allowed.extend(card.allowed_by());
        }
        if card.runs.is_empty() && card.tree.is_some() {
            let is_accepted = reply.is_yes() && card.tree.as_ref() == tree.id();
            self.accepted = tree.so_far.clone().filter(|_| is_accepted);
        }
    }

    pub(super) fn hashed(&mut self, span: &Span, files: &[Fingerprint]) {
        self.hashes.push((span.clone(), files.to_vec()));
    }

    pub(super) fn decided(&mut self, decision: &FlowDecision) {
        if let FlowDecision::Halted(halt) | FlowDecision::Voided(halt) = decision {
            self.needs_person = halt.needs_person;
        }
    }

    pub(super) fn resumed(&mut self, Resumption { flow: changes, terminal, .. }: &Resumption) {
        self.at_a_terminal = *terminal;
        let person = std::mem::take(&mut self.needs_person).then_some(Attendance::Person);
        if let Some(attendance) = changes.attendance.clone().or(person) {
            self.attendance = attendance;
        }
    }
}

//! Taking in what a person said at a card.

use super::turn::Response;
use super::{Phase, StepDriver, Stop, trace_log};
use crate::protocol::*;

impl StepDriver {
    pub(super) fn answered(&mut self, card: Id, reply: &Reply, phase: &'static str) {
        let waited_ms = self.metrics.timings.elapsed_ms.saturating_sub(self.metrics.asked_ms);
        let timings = &mut self.metrics.timings;
        *match self.phase {
            Phase::Inform | Phase::Question => &mut timings.information_wait_ms,
            Phase::Recover(_) => &mut timings.recovery_wait_ms,
            _ => &mut timings.approval_wait_ms,
        } += waited_ms;

        match reply {
            Reply::Withdrawn => {}
            Reply::Unanswered(silence) => self.stop = Some(Stop::Unanswered(*silence, phase)),
            Reply::Void => {
                self.notify(
                    Tone::Warning,
                    "The files changed after you were asked, so nothing ran.",
                );
                self.upkeep.look = true;
                self.phase = self.phase_of_card();
            }
            // What the card said stays unread, for a resumed run to say again.
            Reply::Said(Said { word: Word::Stop, .. }) => {
                self.turn.approvals.push(Response::new("stop", ""));
                self.stop = Some(Stop::Typed);
            }
            Reply::Said(Said { word: Word::Reject, text }) if self.options.read_only => {
                self.turn.approvals.push(Response::new("reject", text));
                self.stop = Some(Stop::Typed);
            }
            Reply::Said(said) if self.phase == Phase::Question => {
                (self.phase, self.upkeep.look) = (Phase::Evaluate, true);
                if !said.text.is_empty() {
                    self.notices.clear();
                    self.told(&format!("In answer to your question: {}", said.text));
                }
            }
            Reply::Said(said) => {
                self.notices.clear();
                self.setup.notes.clear();
                self.shown = self.record.tree.current().cloned();
                if let Phase::Recover(failure) = self.phase.clone() {
                    self.metrics.counts.evaluation_recoveries += 1;
                    self.trace.push(trace_log::recovery_line(self, &failure, Some("continue")));
                    self.next_iteration();
                }
                self.said(card, said);
            }
        }
    }

    fn said(&mut self, card: Id, said: &Said) {
        let text = said.text.as_str();
        if said.word.is_yes() {
            return self.approved(card);
        }
        if said.word == Word::Accept {
            self.turn.approvals.push(Response::new("accept", text));
            return self.stop = Some(Stop::Accepted(text.to_owned()));
        }
        // The person may have edited by hand while they thought.
        if said.word == Word::Text || !self.state.evidence.repo_refresh_required {
            self.upkeep.look = true;
        }
        let approval = match said.word {
            Word::Action(action) => {
                Some(Response { action: Some(action), ..Response::new("alternative", "") })
            }
            Word::Text | Word::Continue => None,
            word => Some(Response::new(word.spelling(), text)),
        };
        self.turn.approvals.extend(approval);
        self.memos.forget_under(Place::Turn, &Key::Part.into());
        self.phase = match said.word {
            Word::Reject => {
                self.take_back_the_wording();
                self.upkeep.note_waits &= self.turn.intent != Some(Intent::Revise);
                match self.proposal_behind_a_word().filter(|_| text.is_empty()) {
                    Some(action) => Phase::Propose(Intent::Policy(action)),
                    None => return self.reject(text),
                }
            }
            Word::Text => {
                self.clarify(text);
                self.turn.answer = text.to_owned();
                Phase::Settle
            }
            Word::Action(action) => {
                self.metrics.counts.alternatives += 1;
                self.turn.alternatives += u32::from(action != Action::Finish);
                Phase::Propose(Intent::Chosen(action))
            }
            Word::Revise => {
                let known = self.briefing.said.len();
                self.clarify(text);
                self.turn.notes += self.briefing.said.len() - known;
                Phase::Propose(Intent::Revise)
            }
            Word::Edit => {
                let before = std::mem::replace(&mut self.briefing.instruction, text.to_owned());
                self.turn.instruction_before.get_or_insert(before);
                self.phase_of_card()
            }
            Word::Undo => Phase::Propose(Intent::Undo),
            Word::Rerun => Phase::Propose(Intent::Rerun),
            Word::Probe => Phase::Propose(Intent::Probe),
            Word::Baseline => Phase::Propose(Intent::Baseline(text.to_owned())),
            Word::Waive
            | Word::Title
            | Word::Body
            | Word::Check
            | Word::Extend
            | Word::Worker
            | Word::LetTest
            | Word::Drop
            | Word::Comment => Phase::Heard(said.clone()),
            Word::Approve
            | Word::Always
            | Word::Accept
            | Word::Stop
            | Word::Continue
            | Word::Message => Phase::Evaluate,
        };
    }

    /// What was proposed before the person asked for this card. Declining it only goes back there.
    fn proposal_behind_a_word(&self) -> Option<Action> {
        let is_their_own = matches!(
            self.turn.intent,
            Some(
                Intent::Revise | Intent::Undo | Intent::Rerun | Intent::Probe | Intent::Baseline(_)
            )
        );
        self.turn.policy.as_ref().filter(|_| is_their_own).map(|policy| policy.selected)
    }

    /// An `edit` or a `revise` holds only with the card that showed it.
    fn take_back_the_wording(&mut self) {
        if let Some(instruction) = self.turn.instruction_before.take() {
            self.briefing.instruction = instruction;
        }
        for _ in 0..std::mem::take(&mut self.turn.notes) {
            self.briefing.said.pop();
            self.state.evidence.clarifications.pop();
        }
    }

    fn approved(&mut self, card: Id) {
        self.metrics.counts.approvals += 1;
        self.turn.approvals.push(Response::new("approve", ""));
        match self.turn.action() {
            Some(Action::Finish) => self.stop = Some(Stop::Finished),
            Some(Action::AskUser) => self.phase = Phase::Inform,
            _ => self.phase = Phase::Execute(Authority::Card(card)),
        }
    }

    /// Takes in words for the worker that came at no ordinary card.
    pub(super) fn told(&mut self, text: &str) {
        self.state.note_clarification(text);
        // Even words that were said before are news now, such as a second "yes".
        self.briefing.said.push(text.to_owned());
        (self.upkeep.note_waits, self.upkeep.rewrites) = (true, 0);
        match self.phase {
            Phase::Recover(_) => self.next_iteration(),
            Phase::Execute(_) | Phase::Settle | Phase::Heard(_) => {}
            _ => self.phase = Phase::Evaluate,
        }
    }

    fn clarify(&mut self, text: &str) {
        self.upkeep.rewrites = 0;
        self.briefing.said.extend(self.state.note_clarification(text).then(|| text.to_owned()));
    }
}

//! Taking in the journal, entry by entry. Nothing here decides anything.

use super::FlowDriver;
use super::scope::{Held, Memo, Open};
use crate::protocol::{
    Access, Cause, Decision, Effect, Event, Exit, Outcome, Place, Reply, Request, Slot,
};

impl FlowDriver {
    pub(super) fn take_in(&mut self, event: &Event) {
        match event {
            Event::Started(_) | Event::Closed(_) => {}
            Event::Signalled(signal) => self.signal = self.signal.or(Some(*signal)),
            Event::Resumed(resumption) => self.resumed(&resumption.flow),
            Event::Decided(Decision::Flow(decision)) => self.decided(decision),
            Event::Decided(Decision::Waived(waiver)) => {
                self.checks.waivers.push(waiver.clone());
                for step in self.in_state(super::State::Failing) {
                    self.reopen(step);
                }
                self.forget(Place::Impasse);
            }
            Event::Decided(_) => {}
            Event::Asked(id, card) => {
                card.slot.iter().for_each(|slot| self.file(slot, Held::Nothing));
                self.open.insert(*id, Open::Card(card.slot.clone()));
            }
            Event::Answered(id, reply) => {
                if let Some(Open::Card(Some(slot))) = self.open.remove(id) {
                    self.fill(
                        &slot,
                        (*reply != Reply::Withdrawn).then(|| Held::Reply(reply.clone())),
                    );
                }
            }
            Event::Began(id, request) => {
                self.began(request);
                self.open.insert(*id, Open::Effect(Box::new(request.clone())));
            }
            Event::Ended(id, outcome) => {
                if let Some(Open::Effect(request)) = self.open.remove(id) {
                    self.ended(&request, outcome);
                }
            }
        }
    }

    pub(super) fn file(&mut self, slot: &Slot, held: Held) {
        let memo = Memo { from: self.tree.current().cloned(), moves: self.tree.moves, held };
        self.memos.insert(slot.clone(), memo);
    }

    /// With nothing to hold, the slot is free to be done again.
    fn fill(&mut self, slot: &Slot, held: Option<Held>) {
        match (self.memos.get_mut(slot), held) {
            (Some(memo), Some(held)) => memo.held = held,
            _ => drop(self.memos.remove(slot)),
        }
    }

    pub(super) fn forget(&mut self, place: Place) {
        self.memos.retain(|slot, _| slot.place != place);
    }

    fn began(&mut self, request: &Request) {
        let Some(slot) = &request.slot else { return };
        self.file(slot, Held::Nothing);
        if let Some(seat) = &request.seat {
            self.spend.entry(seat.clone()).or_default().calls += 1;
        }
        let makes_files =
            matches!(slot.place, Place::Step(step) if !self.step(step).writes.is_empty());
        match &request.effect {
            Effect::Work(call) if call.access == Access::Write => {
                self.tree.owed = Some(Cause::Worker);
                self.checks.void();
            }
            Effect::Check(_) if makes_files => self.tree.owed = Some(Cause::Worker),
            Effect::Check(_) => self.tree.owed = Some(Cause::Check),
            Effect::Install(_) => {
                self.tree.owed = Some(if self.opened { Cause::Install } else { Cause::Check });
                self.checks.void();
            }
            _ => {}
        }
    }

    fn ended(&mut self, request: &Request, outcome: &Outcome) {
        match (&request.effect, outcome) {
            (_, Outcome::Surveyed(survey)) => self.tree.surveyed(survey),
            (_, Outcome::Opened(folder)) => self.worktree = Some(folder.clone()),
            (_, Outcome::Evaluated(it)) => {
                self.spend.entry("judge".into()).or_default().usage += it.usage
            }
            (Effect::Check(check), Outcome::Ran(report)) => {
                self.checks.ran(check, report, self.tree.id(), !self.opened);
            }
            (Effect::Work(call), Outcome::Worked(report)) => {
                let usage = self.supervision.own_usage(call, report);
                let spend = self.spend.entry(request.seat.clone().unwrap_or_default()).or_default();
                spend.usage += usage;
                spend.calls = spend.calls.saturating_sub(u32::from(!report.reached_model));
            }
            _ => {}
        }
        let was_cancelled = match outcome {
            Outcome::Ran(report) => report.exit == Exit::Cancelled,
            Outcome::Worked(report) => report.exit == Exit::Cancelled,
            outcome => *outcome == Outcome::Cancelled,
        };
        let is_unfinished =
            *outcome == Outcome::Interrupted || (was_cancelled && self.signal.is_some());
        match &request.slot {
            Some(slot) => {
                self.fill(slot, (!is_unfinished).then(|| Held::Outcome(Box::new(outcome.clone()))))
            }
            None if is_unfinished => {}
            None => drop(self.to_keep.pop_front()),
        }
    }
}

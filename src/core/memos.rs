//! The results that are filed under slots, until their driver has no more use for them.

use std::collections::BTreeMap;

use super::RunRecord;
use crate::protocol::*;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Memos(BTreeMap<Slot, Memo>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Memo {
    /// How many surveys had been taken when it began.
    pub(crate) surveys: usize,
    pub(crate) held: Held,
    /// A crash or a signal cut it short, so a resume does it again.
    lapses: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Held {
    Nothing,
    Outcome(Box<Outcome>),
    Reply(Reply),
}

impl Memos {
    /// `record` must not have taken in `event` yet.
    pub(crate) fn apply(&mut self, event: &Event, record: &RunRecord) {
        let (slot, held, lapses) = match event {
            Event::Resumed(_) => return self.0.retain(|_, memo| !memo.lapses),
            Event::Decided(Decision::CallAgain(it)) => {
                return self.forget_under(it.place, &it.name);
            }
            Event::Began(_, Request { slot: Some(slot), .. })
            | Event::Asked(_, Card { slot: Some(slot), .. }) => return self.mark(slot, record),
            Event::Answered(_, reply) => {
                let slot = record.card.as_ref().and_then(|(_, card)| card.slot.as_ref());
                (slot, Held::Reply(reply.clone()), *reply == Reply::Withdrawn)
            }
            Event::Ended(id, outcome) => {
                let slot = record.running.get(id).and_then(|it| it.request.slot.as_ref());
                let lapses = *outcome == Outcome::Interrupted
                    || (record.signal.is_some() && outcome.was_cut_short());
                (slot, Held::Outcome(Box::new(outcome.clone())), lapses)
            }
            _ => return,
        };
        if let Some(memo) = slot.and_then(|slot| self.0.get_mut(slot)) {
            (memo.held, memo.lapses) = (held, lapses);
        }
    }

    pub(super) fn get(&self, slot: &Slot) -> Option<&Memo> {
        self.0.get(slot)
    }

    /// Notes that the work of `slot` has been begun, or done.
    pub(crate) fn mark(&mut self, slot: &Slot, record: &RunRecord) {
        let surveys = record.tree.stretches.len();
        self.0.insert(slot.clone(), Memo { surveys, held: Held::Nothing, lapses: false });
    }

    pub(crate) fn forget(&mut self, place: Place) {
        self.forget_under(place, &Key::All.into());
    }

    pub(crate) fn forget_under(&mut self, place: Place, name: &SlotName) {
        self.0.retain(|slot, _| slot.place != place || !slot.name.is_under(name));
    }
}

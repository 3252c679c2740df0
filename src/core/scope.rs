//! Straight-line code over a journal.
//!
//! `scope.effect(Key::Call, …)?` gives the outcome that is filed under that name. If there is none,
//! the `?` leaves with a request to start the effect, or to wait for it. So an operation reads like
//! a function, and yet a resumed run repeats nothing that had ended.

use super::driver::Next;
use super::record::{Held, Memo, RunRecord};
use crate::protocol::{
    Authority, Card, Cause, Effect, FlowDecision, Halt, Key, Outcome, Place, Reply, Request,
    STOPPED_BY_HAND, Said, Slot, SlotName, Status, Word,
};

/// What must happen before the code can go further.
pub(crate) enum Pending {
    Next(Box<Next>),
    /// It cannot go further until something outside the run has changed.
    Halted(Box<Halt>),
}

/// The result of an operation, or what must happen before it can go further.
pub(crate) type Resumable<T> = Result<T, Pending>;

impl Pending {
    /// Says that there is nothing to do until an effect ends or a card is answered.
    pub(crate) fn wait() -> Self {
        Next::Wait.into()
    }

    /// Whether it only waits for something that has already begun.
    pub(crate) fn is_wait(&self) -> bool {
        matches!(self, Self::Next(next) if matches!(**next, Next::Wait))
    }

    /// Returns what is left of `operation`, for a caller that goes on whether or not it succeeded.
    pub(crate) fn rest_of<T>(operation: Resumable<T>) -> Option<Next> {
        match operation {
            Err(Self::Next(next)) => Some(*next),
            Ok(_) | Err(Self::Halted(_)) => None,
        }
    }
}

impl From<Next> for Pending {
    fn from(next: Next) -> Self {
        Self::Next(Box::new(next))
    }
}

impl From<FlowDecision> for Pending {
    fn from(decision: FlowDecision) -> Self {
        Next::record(decision).into()
    }
}

impl From<Halt> for Pending {
    fn from(halt: Halt) -> Self {
        Self::Halted(Box::new(halt))
    }
}

/// Collects every branch's result, with the branches running side by side.
pub(crate) fn together<T>(branches: impl IntoIterator<Item = Resumable<T>>) -> Resumable<Vec<T>> {
    let mut results = Vec::new();
    let mut is_waiting = false;
    for branch in branches {
        match branch {
            Ok(result) => results.push(result),
            Err(pending) if pending.is_wait() => is_waiting = true,
            Err(pending) => return Err(pending),
        }
    }
    if is_waiting { Err(Pending::wait()) } else { Ok(results) }
}

/// Whether `request` must not run beside another of its kind. Each snapshot follows from the one
/// before, and none may see a tree half put back.
fn needs_the_tree_alone(request: &Request) -> bool {
    matches!(request.effect, Effect::Survey(_) | Effect::Undo { .. } | Effect::Drop { .. })
}

/// Anything that names a slot within a scope.
pub(crate) trait Name: Into<SlotName> + Copy {}

impl<T: Into<SlotName> + Copy> Name for T {}

/// One place in a run, and the authority that its effects claim.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) record: &'a RunRecord,
    pub(crate) place: Place,
    pub(crate) authority: Authority,
}

impl<'a> Scope<'a> {
    /// Returns the slot that has this name at this place.
    pub(crate) fn slot(self, name: impl Name) -> Slot {
        Slot { place: self.place, name: name.into() }
    }

    /// Returns what is filed here under `name`.
    pub(crate) fn memo(self, name: impl Name) -> Option<&'a Memo> {
        self.record.memos.get(&self.slot(name))
    }

    /// Whether the work under `name` has begun.
    pub(crate) fn has(self, name: impl Name) -> bool {
        self.memo(name).is_some()
    }

    /// Returns the outcome that is filed under `name`, whatever it was. If there is none, it asks
    /// for the effect that `request` makes.
    pub(crate) fn outcome(
        self,
        name: impl Name,
        request: impl FnOnce() -> Resumable<Request>,
    ) -> Resumable<&'a Outcome> {
        match self.memo(name).map(|memo| &memo.held) {
            Some(Held::Outcome(outcome)) => return Ok(outcome),
            Some(_) => return Err(Pending::wait()),
            None => {}
        }

        let request = Request { slot: Some(self.slot(name)), ..request()? };
        // What a person changed while we were not looking must not be blamed on this effect.
        if request.effect.changes_tree().is_some() && !self.record.tree.is_watched() {
            self.survey(&name.into().then(Key::Before), Cause::Outside)?;
        }
        if needs_the_tree_alone(&request) && self.record.requests().any(needs_the_tree_alone) {
            return Err(Pending::wait());
        }
        Err(Next::Do(request).into())
    }

    /// Returns the outcome of an effect that was carried out. One that failed or was cancelled
    /// halts the operation.
    pub(crate) fn effect(
        self,
        name: impl Name,
        label: &str,
        effect: impl FnOnce() -> Effect,
    ) -> Resumable<&'a Outcome> {
        let outcome = self.outcome(name, || {
            let effect = effect();
            let authority = if effect.only_looks() { Authority::Observe } else { self.authority };
            Ok(Request::new(label, effect, authority))
        })?;
        match outcome {
            Outcome::Failed(message) => Err(self.pause(message, name)),
            outcome if outcome.was_cut_short() => {
                Err(self.pause(format!("{label} was cancelled."), name))
            }
            outcome => Ok(outcome),
        }
    }

    /// Shows a card, and returns what the person said. A stop, silence or a void yes halts the
    /// operation.
    pub(crate) fn ask(self, name: impl Name, card: impl FnOnce() -> Card) -> Resumable<&'a Said> {
        let reason = match self.memo(name).map(|memo| &memo.held) {
            Some(Held::Reply(Reply::Said(said))) if said.word != Word::Stop => return Ok(said),
            Some(Held::Reply(Reply::Said(_))) => STOPPED_BY_HAND,
            Some(Held::Reply(Reply::Void)) => {
                "The files changed after you were asked, so your approval does not count and nothing landed."
            }
            Some(Held::Reply(_)) => "A question is waiting for an answer.",
            None if self.record.card.is_none() => {
                let mut card = Card { slot: Some(self.slot(name)), ..card() };
                card.sections.insert(0, self.record.notices.unread());
                return Err(Next::Ask(card).into());
            }
            _ => return Err(Pending::wait()),
        };
        Err(self.pause(reason, name))
    }

    /// Makes a halt after which a resume does again whatever is filed here under a name that starts
    /// with `retry`.
    pub(crate) fn halt(self, status: Status, reason: impl Into<String>, retry: impl Name) -> Halt {
        Halt { retry: vec![self.slot(retry)], ..Halt::new(status, reason) }
    }

    /// Pauses the run. A resume does the work under `retry` again.
    pub(crate) fn pause(self, reason: impl Into<String>, retry: impl Name) -> Pending {
        self.halt(Status::Paused, reason, retry).into()
    }

    /// As [`Self::pause`], where only a person can take the run further, so that a resume asks one.
    pub(crate) fn pause_for_a_person(self, reason: impl Into<String>, retry: impl Name) -> Pending {
        Halt { needs_person: true, ..self.halt(Status::Paused, reason, retry) }.into()
    }

    /// Pauses the run because the wrong kind of outcome is filed under `name`, which only happens
    /// in a damaged journal.
    pub(crate) fn mismatch(self, name: impl Name) -> Pending {
        let reason = format!(
            "The run's journal has an unexpected result for `{}`. Resume to run it again.",
            name.into()
        );
        self.pause(reason, name)
    }
}

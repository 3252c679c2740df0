//! Straight-line code over a journal.
//!
//! `scope.effect("call", …)?` gives the outcome that is filed under that name. If there is none, the
//! `?` leaves with a request to start the effect, or to wait for it. So a step reads like a function,
//! and yet a resumed run repeats nothing that had ended.

use super::FlowDriver;
use super::judge::ANOTHER_JUDGE;
use crate::core::Next;
use crate::protocol::{
    Authority, Card, Cause, Effect, Fingerprint, FlowDecision, Halt, Outcome, Place, Reply,
    Request, Said, Slot, Snapshot, Span, Status, Survey, SurveyRequest, Word,
};

/// What must happen before the code can go further.
pub(super) struct Pending(pub(super) Box<Next>);

pub(super) type Go<T> = Result<T, Pending>;

impl Pending {
    pub(super) fn wait() -> Self {
        Self(Box::new(Next::Wait))
    }

    pub(super) fn is_wait(&self) -> bool {
        matches!(*self.0, Next::Wait)
    }
}

impl From<FlowDecision> for Pending {
    fn from(decision: FlowDecision) -> Self {
        Self(Box::new(Next::record(decision)))
    }
}

impl From<Request> for Pending {
    fn from(request: Request) -> Self {
        Self(Box::new(Next::Do(request)))
    }
}

/// Every branch's result, with the branches running side by side.
pub(super) fn together<T>(branches: impl IntoIterator<Item = Go<T>>) -> Go<Vec<T>> {
    let (mut results, mut waiting) = (Vec::new(), false);
    for branch in branches {
        match branch {
            Ok(result) => results.push(result),
            Err(pending) if pending.is_wait() => waiting = true,
            Err(pending) => return Err(pending),
        }
    }
    if waiting { Err(Pending::wait()) } else { Ok(results) }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Memo {
    /// The tree when it began, and how often that had moved.
    pub(super) from: Option<Snapshot>,
    pub(super) moves: u32,
    pub(super) held: Held,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Held {
    Nothing,
    Outcome(Box<Outcome>),
    Reply(Reply),
    Done,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Open {
    Effect(Box<Request>),
    Card(Option<Slot>),
}

/// A survey, and the span from the one before it.
pub(super) struct Looked<'a> {
    pub(super) survey: &'a Survey,
    pub(super) span: Span,
}

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub(super) run: &'a FlowDriver,
    pub(super) place: Place,
}

impl FlowDriver {
    pub(super) fn at(&self, place: Place) -> Scope<'_> {
        Scope { run: self, place }
    }
}

impl<'a> Scope<'a> {
    pub(super) fn slot(self, name: &str) -> Slot {
        Slot { place: self.place, name: name.to_owned() }
    }

    pub(super) fn memo(self, name: &str) -> Option<&'a Memo> {
        self.run.memos.get(&self.slot(name))
    }

    pub(super) fn has(self, name: &str) -> bool {
        self.memo(name).is_some()
    }

    /// The outcome, whatever it was.
    pub(super) fn outcome(
        self,
        name: &str,
        request: impl FnOnce() -> Go<Request>,
    ) -> Go<&'a Outcome> {
        match self.memo(name).map(|memo| &memo.held) {
            Some(Held::Outcome(outcome)) => Ok(outcome),
            Some(_) => Err(Pending::wait()),
            None => Err(Request { slot: Some(self.slot(name)), ..request()? }.into()),
        }
    }

    /// The outcome of an effect that was carried out. One that was not pauses the run.
    pub(super) fn effect(
        self,
        name: &str,
        label: &str,
        effect: impl FnOnce() -> Effect,
    ) -> Go<&'a Outcome> {
        let request = || {
            let effect = effect();
            // Each snapshot follows from the one before, and none may see a tree half put back.
            let is_delicate = |it: &Effect| matches!(it, Effect::Survey(_) | Effect::Undo { .. });
            if is_delicate(&effect) && self.run.running().any(|it| is_delicate(&it.effect)) {
                return Err(Pending::wait());
            }
            let only_looks =
                matches!(effect, Effect::Survey(_) | Effect::Evaluate(_) | Effect::Fingerprint(_));
            Ok(Request::new(
                label,
                effect,
                if only_looks { Authority::Observe } else { Authority::Plan },
            ))
        };
        match self.outcome(name, request)? {
            Outcome::Failed(message) => Err(self.pause(message, name)),
            Outcome::NotEvaluated(failure) => Err(self.pause(
                format!("The judge gave no usable answer. {}\n{ANOTHER_JUDGE}", failure.message),
                name,
            )),
            Outcome::Cancelled | Outcome::Interrupted => {
                Err(self.pause(format!("{label} was cancelled."), name))
            }
            outcome => Ok(outcome),
        }
    }

    pub(super) fn survey(self, name: &str, cause: Cause) -> Go<Looked<'a>> {
        self.survey_with(name, cause, Vec::new, &[])
    }

    pub(super) fn survey_with(
        self,
        name: &str,
        cause: Cause,
        protect: impl FnOnce() -> Vec<String>,
        expect: &[String],
    ) -> Go<Looked<'a>> {
        let so_far = || self.run.tree.so_far.clone();
        let request = || {
            Effect::Survey(SurveyRequest {
                cause,
                so_far: so_far(),
                protect: protect(),
                expect: expect.to_vec(),
            })
        };
        let Outcome::Surveyed(survey) = self.effect(name, "snapshot", request)? else {
            return Err(self.mismatch(name));
        };
        let from = self.memo(name).and_then(|memo| memo.from.clone());
        let span = Span {
            from: from.unwrap_or_else(|| survey.snapshot.clone()),
            to: survey.snapshot.clone(),
        };
        Ok(Looked { survey, span })
    }

    /// Takes back what changed over `span`, or only the part that matches some globs.
    pub(super) fn put_back(
        self,
        name: &str,
        span: &Span,
        only: impl FnOnce() -> Vec<String>,
    ) -> Go<()> {
        self.effect(name, "undo", || Effect::Undo { spans: vec![span.clone()], only: only() })?;
        self.survey(&format!("{name}.look"), Cause::Undo).map(drop)
    }

    pub(super) fn fingerprints(self, name: &str, span: &Span) -> Go<&'a [Fingerprint]> {
        if !span.moved() {
            return Ok(&[]);
        }
        match self.effect(name, "hash", || Effect::Fingerprint(span.clone()))? {
            Outcome::Fingerprinted(files) => Ok(files),
            _ => Err(self.mismatch(name)),
        }
    }

    /// What a person said. A stop, silence or a void yes pauses the run.
    pub(super) fn ask(self, name: &str, card: impl FnOnce() -> Card) -> Go<&'a Said> {
        let reason = match self.memo(name).map(|memo| &memo.held) {
            Some(Held::Reply(Reply::Said(said))) if said.word != Word::Stop => return Ok(said),
            Some(Held::Reply(Reply::Said(_))) => "You stopped the run.",
            Some(Held::Reply(Reply::Void)) => {
                "The files changed before your yes, so it is void and nothing landed."
            }
            Some(Held::Reply(_)) => "A question is waiting for an answer.",
            None if !self.run.open.values().any(|open| matches!(open, Open::Card(_))) => {
                return Err(Pending(Box::new(Next::Ask(Card {
                    slot: Some(self.slot(name)),
                    ..card()
                }))));
            }
            _ => return Err(Pending::wait()),
        };
        Err(self.pause(reason, name))
    }

    /// Stops the run. A resume does again whatever is filed here under a name that starts with `retry`.
    pub(super) fn halt(self, status: Status, reason: impl Into<String>, retry: &str) -> Halt {
        Halt { retry: vec![self.slot(retry)], ..Halt::new(status, reason) }
    }

    pub(super) fn pause(self, reason: impl Into<String>, retry: &str) -> Pending {
        FlowDecision::Halted(self.halt(Status::Paused, reason, retry)).into()
    }

    pub(super) fn pause_for_a_person(self, reason: impl Into<String>, retry: &str) -> Pending {
        FlowDecision::Halted(Halt {
            needs_person: true,
            ..self.halt(Status::Paused, reason, retry)
        })
        .into()
    }

    /// Only a damaged journal files the wrong kind of outcome.
    pub(super) fn mismatch(self, name: &str) -> Pending {
        self.pause(format!("The record of `{name}` makes no sense; resume to do it again."), name)
    }
}

impl FlowDriver {
    pub(super) fn running(&self) -> impl Iterator<Item = &Request> {
        self.open.values().filter_map(|open| match open {
            Open::Effect(request) => Some(&**request),
            Open::Card(_) => None,
        })
    }
}

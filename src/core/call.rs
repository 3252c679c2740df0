//! Calling an agent.

use serde_json::Value;

use super::driver::Next;
use super::edits::Bounds;
use super::prompt::{Memory, PromptText};
use super::record::WayRound;
use super::scope::{Go, Name, Pending, Scope};
use crate::protocol::{
    Access, Cause, ChallengeFile, Decision, Effect, Halt, Key, Outcome, Request, Seat, Session,
    SlotName, Status, WorkerCall, WorkerReport,
};
use crate::text::globs;

#[derive(Clone)]
pub(crate) struct Call<'a> {
    /// Everything about the call is filed under this name.
    pub(crate) name: SlotName,
    pub(crate) label: String,
    pub(crate) seat: &'a Seat,
    pub(crate) access: Access,
    pub(crate) session: Session,
    /// What its edits are held to, should a usage limit cut it off.
    pub(crate) bounds: Bounds,
}

/// Why a seat gave no answer. It is neither a yes nor a no.
#[derive(Clone, Debug)]
pub(crate) struct NoReply {
    pub(crate) reason: String,
    /// The name under which a resume must call again.
    pub(crate) retry: SlotName,
    /// Something outside the run must change first, such as a usage limit.
    pub(crate) blocked: bool,
}

pub(crate) type Replied<T> = Result<T, NoReply>;

impl<'a> Call<'a> {
    pub(crate) fn new(name: impl Name, label: String, seat: &'a Seat, access: Access) -> Self {
        Self {
            name: name.into(),
            label,
            seat,
            access,
            session: Session::Discard,
            bounds: Bounds::default(),
        }
    }

    pub(crate) fn failed(&self, reason: &str) -> NoReply {
        let reason = format!("{}: {reason}", self.seat.name);
        NoReply { reason, retry: self.name.clone(), blocked: false }
    }
}

impl<'a> Scope<'a> {
    /// The session for a seat whose conversation is kept.
    pub(crate) fn session(self, seat: &Seat) -> Session {
        let kept = self.record.conversations.session(seat, self.place);
        kept.map_or(Session::Keep, |kept| Session::Resume(kept.id.clone()))
    }

    pub(crate) fn memory(self, seat: &Seat) -> Memory {
        match self.record.conversations.session(seat, self.place) {
            None => Memory::Nothing,
            Some(kept) if kept.tree.as_ref() == self.record.tree.id() => Memory::Current,
            Some(_) => Memory::Outdated,
        }
    }

    /// Exactly what a call would send.
    pub(crate) fn work(
        self,
        call: &Call<'_>,
        schema: Option<Value>,
        prompt: PromptText,
    ) -> WorkerCall {
        let conversations = &self.record.conversations;
        let kept = conversations.session(call.seat, self.place);
        let resumed = kept.filter(|_| matches!(call.session, Session::Resume(_)));
        WorkerCall {
            schema,
            session: call.session.clone(),
            recap: prompt.recap,
            images: conversations.images.clone(),
            meanwhile: if call.access == Access::Write {
                self.record.checks_for_the_base()
            } else {
                Vec::new()
            },
            given: self.given_to(call),
            images_seen: resumed.map_or(0, |kept| kept.images),
            ..WorkerCall::new(call.seat.profile.clone(), call.access, prompt.text)
        }
    }

    /// The challenger's files that `call` starts with. One that is protected would only be put back.
    fn given_to(self, call: &Call<'_>) -> Vec<ChallengeFile> {
        if call.access != Access::Write {
            return Vec::new();
        }
        let mut files = self.record.files_for_the_builder();
        if let Ok(protected) = globs(&call.bounds.protect) {
            files.retain(|file| !protected.is_match(&file.path));
        }
        files
    }

    /// Sends `work` to a seat, within the run's ceilings, and again if it can get round a limit.
    pub(crate) fn send(
        self,
        call: &Call<'_>,
        work: impl FnOnce() -> WorkerCall,
    ) -> Go<&'a Outcome> {
        let outcome = self.outcome(&call.name, || {
            self.get_round_a_limit(call)?;
            let spend = &self.record.spend;
            if self.record.requests().filter(|it| it.seat.is_some()).count() >= spend.parallel {
                return Err(Pending::wait());
            }
            if let Some(reason) = spend.ceiling_reached() {
                return Err(Halt::new(Status::Paused, reason).into());
            }
            let request = Request::new(&call.label, Effect::Work(Box::new(work())), self.authority);
            Ok(Request { seat: Some(call.seat.name.clone()), ..request })
        })?;
        if !matches!(outcome, Outcome::Worked(report) if report.met_a_limit())
            || self.record.limits.way_round(&call.seat.profile).is_none()
        {
            return Ok(outcome);
        }
        // What it edited is its own, and what changes during a wait is not.
        match call.access {
            Access::Write => {
                self.survey_within(&call.name.then(Key::Limit), Cause::Worker, &call.bounds)?;
            }
            _ => drop(self.was_disturbed(&call.name)?),
        }
        Err(Next::Record(Decision::CallAgain(self.slot(&call.name))).into())
    }

    fn get_round_a_limit(self, call: &Call<'_>) -> Go<()> {
        match self.record.limits.way_round(&call.seat.profile) {
            Some(WayRound::Fallback) => {
                Err(Next::Record(Decision::FellBack(call.seat.name.clone())).into())
            }
            Some(WayRound::Wait(limit)) => {
                let name = call
                    .name
                    .then(Key::Wait)
                    .then(Key::Nth(limit.until.as_second().unsigned_abs() as usize));
                self.effect(&name, "wait", || Effect::Wait(limit.clone())).map(drop)
            }
            Some(WayRound::TryNow) | None => Ok(()),
        }
    }

    /// Calls a seat in a folder of the run's own. One that may not write has erred if the tree moved
    /// under it.
    pub(crate) fn call(
        self,
        call: &Call<'_>,
        schema: Option<Value>,
        prompt: impl FnOnce() -> PromptText,
    ) -> Go<Replied<&'a WorkerReport>> {
        let outcome = self.send(call, || self.work(call, schema, prompt()))?;
        let was_disturbed = call.access != Access::Write && self.was_disturbed(&call.name)?;
        let blocked = |reason| NoReply { blocked: true, ..call.failed(reason) };
        Ok(match outcome {
            Outcome::Worked(WorkerReport { fault: Some(fault), .. }) => {
                Err(NoReply { blocked: !fault.kind.is_its_own(), ..call.failed(&fault.message) })
            }
            _ if was_disturbed => {
                Err(call.failed("files changed during a read-only step, and were put back"))
            }
            Outcome::Worked(report) => Ok(report),
            Outcome::Failed(message) => Err(blocked(message)),
            _ => Err(blocked("the call was cancelled")),
        })
    }

    fn was_disturbed(self, name: &SlotName) -> Go<bool> {
        let look = name.then(Key::Look);
        let stretch = self.survey(&look, Cause::Worker)?;
        if stretch.span.moved() && stretch.cause == Cause::Worker {
            self.put_back(&name.then(Key::Undo), std::slice::from_ref(&stretch.span), &[])?;
        }
        // Another seat's survey may have been the one to find the change.
        let surveys = |name: &SlotName| self.memo(name).map_or(0, |memo| memo.surveys);
        let during = self.record.tree.stretches.iter().take(surveys(&look) + 1).skip(surveys(name));
        Ok(during.filter(|it| it.cause != Cause::Outside).any(|stretch| stretch.span.moved()))
    }
}

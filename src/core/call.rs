//! Calling an agent.

use serde_json::Value;

use super::driver::Next;
use super::edits::Bounds;
use super::prompt::{Memory, PromptText};
use super::record::WayRound;
use super::scope::{Name, Pending, Resumable, Scope};
use crate::protocol::{
    Access, Cause, ChallengeFile, Decision, Effect, Halt, Key, Outcome, Request, Seat, Session,
    SlotName, Status, WorkerCall, WorkerReport,
};
use crate::text::globs;

/// Who is called, with what rights, and under which name the call is filed.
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

/// A seat's answer, or why it gave none.
pub(crate) type Replied<T> = Result<T, NoReply>;

impl<'a> Call<'a> {
    /// Makes a call whose session is not kept, and whose edits have no bounds.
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

    /// Records that this call gave no usable answer, for `reason`.
    pub(crate) fn failed(&self, reason: &str) -> NoReply {
        let reason = format!("{}: {reason}", self.seat.name);
        NoReply { reason, retry: self.name.clone(), blocked: false }
    }

    /// As [`Self::failed`], where something outside the run must change before another try.
    fn blocked(&self, reason: &str) -> NoReply {
        NoReply { blocked: true, ..self.failed(reason) }
    }
}

impl<'a> Scope<'a> {
    /// Returns the session for a seat whose conversation is kept: its last one here, or a new one.
    pub(crate) fn session(self, seat: &Seat) -> Session {
        match self.record.conversations.session(seat, self.place) {
            Some(kept) => Session::Resume(kept.id.clone()),
            None => Session::Keep,
        }
    }

    /// Returns how much `seat` remembers of the work at this place.
    pub(crate) fn memory(self, seat: &Seat) -> Memory {
        match self.record.conversations.session(seat, self.place) {
            None => Memory::Nothing,
            Some(kept) if kept.tree.as_ref() == self.record.tree.id() => Memory::Current,
            Some(_) => Memory::Outdated,
        }
    }

    /// Puts together exactly what `call` would send.
    pub(crate) fn work(
        self,
        call: &Call<'_>,
        schema: Option<Value>,
        prompt: PromptText,
    ) -> WorkerCall {
        let conversations = &self.record.conversations;
        let images_seen = match (&call.session, conversations.session(call.seat, self.place)) {
            (Session::Resume(_), Some(kept)) => kept.images,
            _ => 0,
        };
        let mut work = WorkerCall {
            schema,
            session: call.session.clone(),
            recap: prompt.recap,
            images: conversations.images.clone(),
            images_seen,
            ..WorkerCall::new(call.seat.profile.clone(), call.access, prompt.text)
        };
        if call.access == Access::Write {
            work.meanwhile = self.record.checks_for_the_base();
            work.given = self.challenge_files_for(call);
        }
        work
    }

    /// Returns the challenger's files that a builder's `call` starts with.
    fn challenge_files_for(self, call: &Call<'_>) -> Vec<ChallengeFile> {
        let mut files = self.record.files_for_the_builder();
        // A protected file would only be put back.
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
    ) -> Resumable<&'a Outcome> {
        let outcome = self.outcome(&call.name, || self.request_for(call, work))?;
        let met_a_limit = matches!(outcome, Outcome::Worked(report) if report.met_a_limit());
        if !met_a_limit || self.record.limits.way_round(&call.seat.profile).is_none() {
            return Ok(outcome);
        }

        // Look at the tree now: what the agent edited is its own, and what changes during a wait
        // is not.
        if call.access == Access::Write {
            self.survey_within(&call.name.then(Key::Limit), Cause::Worker, &call.bounds)?;
        } else {
            self.undo_stray_edits(&call.name)?;
        }
        Err(Next::Record(Decision::CallAgain(self.slot(&call.name))).into())
    }

    /// Makes the request for `call`, once no limit, ceiling or other call is in its way.
    fn request_for(self, call: &Call<'_>, work: impl FnOnce() -> WorkerCall) -> Resumable<Request> {
        self.get_round_a_limit(call)?;
        let running_calls = self.record.requests().filter(|request| request.seat.is_some()).count();
        if running_calls >= self.record.spend.parallel {
            return Err(Pending::wait());
        }
        self.pause_at_a_ceiling()?;

        let request = Request::new(&call.label, Effect::Work(Box::new(work())), self.authority);
        Ok(Request { seat: Some(call.seat.name.clone()), ..request })
    }

    /// Pauses the run if it has used up its calls or its money.
    pub(super) fn pause_at_a_ceiling(self) -> Resumable<()> {
        match self.record.spend.ceiling_reached() {
            Some(reason) => Err(Halt::new(Status::Paused, reason).into()),
            None => Ok(()),
        }
    }

    fn get_round_a_limit(self, call: &Call<'_>) -> Resumable<()> {
        match self.record.limits.way_round(&call.seat.profile) {
            Some(WayRound::Fallback) => {
                Err(Next::Record(Decision::FellBack(call.seat.name.clone())).into())
            }
            Some(WayRound::Wait(limit)) => {
                let reset_second = limit.until.as_second().unsigned_abs() as usize;
                let name = call.name.then(Key::Wait).then(Key::Nth(reset_second));
                self.effect(&name, "wait", || Effect::Wait(limit.clone()))?;
                Ok(())
            }
            Some(WayRound::TryNow) | None => Ok(()),
        }
    }

    /// Calls a seat in a folder of the run's own, and returns its report. A read-only call fails if
    /// the tree changed while it ran.
    pub(crate) fn call(
        self,
        call: &Call<'_>,
        schema: Option<Value>,
        prompt: impl FnOnce() -> PromptText,
    ) -> Resumable<Replied<&'a WorkerReport>> {
        let outcome = self.send(call, || self.work(call, schema, prompt()))?;
        let was_disturbed = call.access != Access::Write && self.undo_stray_edits(&call.name)?;
        Ok(match outcome {
            Outcome::Worked(WorkerReport { fault: Some(fault), .. }) => {
                Err(NoReply { blocked: !fault.kind.is_its_own(), ..call.failed(&fault.message) })
            }
            _ if was_disturbed => {
                Err(call.failed("files changed during a read-only step, and were put back"))
            }
            Outcome::Worked(report) => Ok(report),
            Outcome::Failed(message) => Err(call.blocked(message)),
            _ => Err(call.blocked("the call was cancelled")),
        })
    }

    /// Puts back what changed during the read-only call `name`, and returns whether anything had.
    fn undo_stray_edits(self, name: &SlotName) -> Resumable<bool> {
        let look = name.then(Key::Look);
        let stretch = self.survey(&look, Cause::Worker)?;
        if stretch.span.moved() && stretch.cause == Cause::Worker {
            self.put_back(&name.then(Key::Undo), std::slice::from_ref(&stretch.span), &[])?;
        }

        // Another seat's survey may have been the one to find the change.
        let first = self.surveys_before(name);
        let last = self.surveys_before(&look);
        let mut during_the_call = self.record.tree.stretches.iter().take(last + 1).skip(first);
        Ok(during_the_call.any(|stretch| stretch.cause != Cause::Outside && stretch.span.moved()))
    }

    /// Returns how many surveys had been taken when the work under `name` began.
    fn surveys_before(self, name: &SlotName) -> usize {
        self.memo(name).map_or(0, |memo| memo.surveys)
    }
}

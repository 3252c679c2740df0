//! One seat's call, and its reply held to a contract.

use super::scope::{Go, Pending, Scope};
use crate::flow::reply::{self, Form};
use crate::protocol::{
    Access, Authority, Cause, Effect, FaultKind, FlowDecision, Halt, Outcome, Place, Request, Seat,
    Session, Status, WorkerCall, WorkerReport,
};
use crate::text::{fenced, truncate};

#[derive(Clone)]
pub(super) struct Call<'a> {
    /// Everything about the call is filed under this name.
    pub(super) name: String,
    pub(super) seat: &'a Seat,
    pub(super) access: Access,
    pub(super) session: Session,
}

/// Why a seat gave no answer. It is neither a yes nor a no.
#[derive(Clone, Debug)]
pub(super) struct Silence {
    pub(super) reason: String,
    /// The name under which a resume must call again.
    pub(super) retry: String,
    /// Something outside the run must change first, such as a usage limit.
    pub(super) blocked: bool,
}

pub(super) type Heard<T> = Result<T, Silence>;

impl<'a> Call<'a> {
    pub(super) fn new(name: impl Into<String>, seat: &'a Seat, access: Access) -> Self {
        Self { name: name.into(), seat, access, session: Session::Discard }
    }

    fn silence(&self, reason: &str, blocked: bool) -> Silence {
        Silence {
            reason: format!("{}: {reason}", self.seat.name),
            retry: self.name.clone(),
            blocked,
        }
    }
}

impl<'a> Scope<'a> {
    /// Calls a seat. One that may not write has erred if the tree moved under it.
    pub(super) fn call(
        self,
        call: &Call<'_>,
        schema: Option<serde_json::Value>,
        prompt: impl FnOnce() -> String,
    ) -> Go<Heard<&'a WorkerReport>> {
        let request = || {
            self.has_room()?;
            self.within_ceilings()?;
            let (profile, session) = (call.seat.profile.clone(), call.session.clone());
            let work =
                WorkerCall { profile, access: call.access, prompt: prompt(), schema, session };
            let seat = format!("{} ({})", call.seat.name, call.seat.profile.engine.name());
            let stage = ["merge", "vote"].into_iter().find(|it| call.name.starts_with(it));
            let label = match (self.place, stage) {
                (Place::Step(step), None) => format!("{} · {seat}", self.run.step(step).id),
                (_, Some(stage)) => format!("{stage} · {seat}"),
                _ => seat,
            };
            Ok(Request {
                seat: Some(call.seat.name.clone()),
                ..Request::new(label, Effect::Work(work), Authority::Plan)
            })
        };
        let outcome = self.outcome(&call.name, request)?;
        let was_disturbed = call.access != Access::Write && self.was_disturbed(&call.name)?;
        Ok(match outcome {
            Outcome::Worked(WorkerReport { fault: Some(fault), .. }) => Err(call.silence(
                &fault.message,
                !matches!(fault.kind, FaultKind::Failed | FaultKind::TimedOut),
            )),
            _ if was_disturbed => Err(call
                .silence("the tree changed while it was only to be read, and was put back", false)),
            Outcome::Worked(report) => Ok(report),
            Outcome::Failed(message) => Err(call.silence(message, true)),
            _ => Err(call.silence("the call was cancelled", true)),
        })
    }

    fn was_disturbed(self, name: &str) -> Go<bool> {
        let look = format!("{name}.look");
        let span = self.survey(&look, Cause::Worker)?.span;
        if span.moved() {
            self.put_back(&format!("{name}.undo"), &span, Vec::new)?;
        }
        let moves = |name: &str| self.memo(name).map(|memo| memo.moves);
        Ok(span.moved() || moves(name) != moves(&look))
    }

    /// The first call for a reply of the form `T`.
    pub(super) fn call_for<T: Form>(
        self,
        call: &Call<'_>,
        prompt: impl FnOnce() -> String,
    ) -> Go<Heard<&'a WorkerReport>> {
        let schema =
            (!self.has(&call.name)).then(|| reply::schema_for::<T>(&call.seat.profile.engine));
        self.call(call, schema, || {
            let fields = reply::outline::<T>();
            format!(
                "{}\n# Your reply\nEnd with exactly one JSON object, with these fields:\n{fields}",
                prompt()
            )
        })
    }

    /// A valid reply that `accept` also takes. An invalid one is asked for once more, with the error.
    pub(super) fn consult<T: Form, U>(
        self,
        call: &Call<'_>,
        prompt: impl Fn() -> String,
        accept: impl Fn(T) -> Result<U, String>,
    ) -> Go<Heard<U>> {
        let first = match self.call_for::<T>(call, &prompt)? {
            Ok(report) => report,
            Err(silence) => return Ok(Err(silence)),
        };
        let error = match reply::parse(first).and_then(&accept) {
            Ok(answer) => return Ok(Ok(answer)),
            Err(error) => error,
        };
        // The work is done by now, so a builder's second answer only reads.
        let access = if call.access == Access::Write { Access::Read } else { call.access };
        let session = first.session.clone().map_or(call.session.clone(), Session::Resume);
        let again = Call { name: format!("{}.again", call.name), access, session, ..call.clone() };
        let prompt = || {
            let said =
                first.structured.as_ref().map_or_else(|| first.text.clone(), ToString::to_string);
            format!(
                "{}\n# Your last reply was refused\nThe reason: {error}.\n\
                 Change no file now, and answer again. You said:\n{}\n",
                prompt(),
                fenced(&truncate(&said, 8000))
            )
        };
        Ok(self.call_for::<T>(&again, prompt)?.and_then(|report| {
            let answer = reply::parse(report).and_then(&accept);
            answer.map_err(|error| {
                again.silence(&format!("its reply was refused twice ({error})"), false)
            })
        }))
    }

    /// Pauses the run, so that a resume calls only these seats again.
    pub(super) fn pause_on<'s>(self, silences: impl IntoIterator<Item = &'s Silence>) -> Pending {
        let (reasons, retry): (Vec<_>, Vec<_>) =
            silences.into_iter().map(|it| (it.reason.as_str(), self.slot(&it.retry))).unzip();
        let reason =
            reasons.join("\n") + "\n`resume` calls again, and `--seat NAME=ENGINE` changes who.";
        FlowDecision::Halted(Halt { retry, ..Halt::new(Status::Paused, reason) }).into()
    }

    fn has_room(self) -> Go<()> {
        let at_work = self.run.running().filter(|request| request.seat.is_some()).count();
        if at_work < self.run.flow.parallel { Ok(()) } else { Err(Pending::wait()) }
    }

    fn within_ceilings(self) -> Go<()> {
        let (total, ceilings) = (self.run.total(), self.run.flow.ceilings);
        let reason = match (ceilings.cost_usd, total.usage.cost_usd) {
            _ if total.calls >= ceilings.calls => {
                format!(
                    "The ceiling of {} agent calls is reached. Resume with a higher --max-calls.",
                    ceilings.calls
                )
            }
            (Some(most), Some(spent)) if spent >= most => {
                format!("The ceiling of ${most} is reached. Resume with a higher --max-cost.")
            }
            _ => return Ok(()),
        };
        Err(FlowDecision::Halted(Halt::new(Status::Paused, reason)).into())
    }
}

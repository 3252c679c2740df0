//! One seat's call, and its reply held to a contract.

use crate::core::{Call, Go, NoReply, Pending, PromptText, Replied, Scope};
use crate::flow::reply::{self, Form};
use crate::protocol::{Access, Halt, Key, Seat, Session, Status, WorkerReport};
use crate::text::{fenced, truncate};

/// Such as `builder (codex)`.
pub(super) fn seat_label(seat: &Seat) -> String {
    format!("{} ({})", seat.name, seat.profile.engine.name())
}

/// A call that is shown as being for `purpose`, such as a step's id.
pub(super) fn call_on<'a>(seat: &'a Seat, purpose: &str, name: Key, access: Access) -> Call<'a> {
    Call::new(name, format!("{purpose} · {}", seat_label(seat)), seat, access)
}

/// The first call for a reply of the form `T`.
pub(super) fn call_for<'a, T: Form>(
    scope: Scope<'a>,
    call: &Call<'_>,
    prompt: impl FnOnce() -> PromptText,
) -> Go<Replied<&'a WorkerReport>> {
    let schema =
        (!scope.has(&call.name)).then(|| reply::schema_for::<T>(&call.seat.profile.engine));
    scope.call(call, schema, || {
        let fields = reply::outline::<T>();
        prompt().followed_by(&format!(
            "\n# Your reply\nEnd with exactly one JSON object, with these fields:\n{fields}"
        ))
    })
}

/// A valid reply that `accept` also takes. An invalid one is asked for once more, with the error.
pub(super) fn consult<T: Form, U>(
    scope: Scope<'_>,
    call: &Call<'_>,
    prompt: impl Fn() -> PromptText,
    accept: impl Fn(T) -> Result<U, String>,
) -> Go<Replied<U>> {
    let first = match call_for::<T>(scope, call, &prompt)? {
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
    let again = Call { name: call.name.then(Key::Again), access, session, ..call.clone() };
    let prompt = || {
        let said =
            first.structured.as_ref().map_or_else(|| first.text.clone(), ToString::to_string);
        prompt().followed_by(&format!(
            "\n# Your last reply was refused\nThe reason: {error}.\n\
             Change no file now, and answer again. You said:\n{}\n",
            fenced(&truncate(&said, 8000))
        ))
    };
    Ok(call_for::<T>(scope, &again, prompt)?.and_then(|report| {
        let answer = reply::parse(report).and_then(&accept);
        answer.map_err(|error| again.failed(&format!("its reply was refused twice ({error})")))
    }))
}

/// Pauses the run, so that a resume calls only these seats again.
pub(super) fn pause_on<'s>(
    scope: Scope<'_>,
    silences: impl IntoIterator<Item = &'s NoReply>,
) -> Pending {
    let (reasons, retry): (Vec<_>, Vec<_>) =
        silences.into_iter().map(|it| (it.reason.as_str(), scope.slot(&it.retry))).unzip();
    let reason = reasons.join("\n")
        + "\n`resume` calls again. With it, `--worker ENGINE` changes the builder, and `--seat NAME=ENGINE` any seat.";
    let advice = scope.record.limits.advice().map(|it| format!("\n{it}")).unwrap_or_default();
    Halt { retry, ..Halt::new(Status::Paused, reason + &advice) }.into()
}

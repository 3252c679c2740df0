//! One seat's call, and its reply held to a contract.

use crate::core::{Call, NoReply, Pending, PromptText, Replied, Resumable, Scope};
use crate::flow::reply::{self, Form};
use crate::protocol::{Access, Halt, Key, Seat, Session, Status, WorkerReport};
use crate::text::{fenced, truncate};

/// Names `seat` with its agent, as in `builder (codex)`.
pub(super) fn seat_label(seat: &Seat) -> String {
    format!("{} ({})", seat.name, seat.profile.engine.name())
}

/// Prepares a call that is filed under `name`, and shown as being for `purpose`, such as a step's id.
pub(super) fn call_on<'a>(seat: &'a Seat, purpose: &str, name: Key, access: Access) -> Call<'a> {
    Call::new(name, format!("{purpose} · {}", seat_label(seat)), seat, access)
}

/// Makes `call`, asking for a reply of the form `T`, and returns the report unread.
pub(super) fn call_for<'a, T: Form>(
    scope: Scope<'a>,
    call: &Call<'_>,
    prompt: impl FnOnce() -> PromptText,
) -> Resumable<Replied<&'a WorkerReport>> {
    // Only a call that is still to be made needs its schema derived.
    let is_new = !scope.has(&call.name);
    let schema = is_new.then(|| reply::schema_for::<T>(&call.seat.profile.engine));
    scope.call(call, schema, || {
        let fields = reply::outline::<T>();
        prompt().followed_by(&format!(
            "\n# Your reply\nEnd with exactly one JSON object, with these fields:\n{fields}"
        ))
    })
}

/// Makes `call`, and returns what `accept` makes of its reply. A reply that is invalid, or that
/// `accept` refuses, is asked for once more, with the error.
pub(super) fn consult<T: Form, U>(
    scope: Scope<'_>,
    call: &Call<'_>,
    prompt: impl Fn() -> PromptText,
    accept: impl Fn(T) -> Result<U, String>,
) -> Resumable<Replied<U>> {
    let first = match call_for::<T>(scope, call, &prompt)? {
        Ok(report) => report,
        Err(no_reply) => return Ok(Err(no_reply)),
    };
    let error = match reply::parse(first).and_then(&accept) {
        Ok(answer) => return Ok(Ok(answer)),
        Err(error) => error,
    };

    let retry = second_call(call, first);
    let second =
        match call_for::<T>(scope, &retry, || prompt().followed_by(&refusal(first, &error)))? {
            Ok(report) => report,
            Err(no_reply) => return Ok(Err(no_reply)),
        };
    let answer = reply::parse(second).and_then(&accept);
    Ok(answer
        .map_err(|error| retry.failed(&format!("its reply could not be read, twice ({error})"))))
}

/// The call that follows `call` when its `report` is refused, in the same session if there is one.
fn second_call<'a>(call: &Call<'a>, report: &WorkerReport) -> Call<'a> {
    // The work is done by now, so a builder's second answer only reads.
    let access = if call.access == Access::Write { Access::Read } else { call.access };
    let session = match &report.session {
        Some(id) => Session::Resume(id.clone()),
        None => call.session.clone(),
    };
    Call { name: call.name.then(Key::Again), access, session, ..call.clone() }
}

/// The part of a prompt that says why the reply in `report` was refused.
fn refusal(report: &WorkerReport, error: &str) -> String {
    let reply = match &report.structured {
        Some(structured) => structured.to_string(),
        None => report.text.clone(),
    };
    format!(
        "\n# Your last reply was refused\nThe reason: {error}.\n\
         Change no file now, and answer again. You said:\n{}\n",
        fenced(&truncate(&reply, 8000))
    )
}

/// Pauses the run for the calls that got no reply, so that a resume makes only those again.
pub(super) fn pause_on<'a>(
    scope: Scope<'_>,
    no_replies: impl IntoIterator<Item = &'a NoReply>,
) -> Pending {
    let mut reasons = Vec::new();
    let mut retry = Vec::new();
    for no_reply in no_replies {
        reasons.push(no_reply.reason.as_str());
        retry.push(scope.slot(&no_reply.retry));
    }

    let mut reason = reasons.join("\n");
    reason += "\n`resume` tries again. Add `--worker AGENT` to replace the agent that edits, or \
               `--seat NAME=AGENT` to replace any other.";
    if let Some(advice) = scope.record.limits.advice() {
        reason += &format!("\n{advice}");
    }
    Halt { retry, ..Halt::new(Status::Paused, reason) }.into()
}

//! A reply as a whole: its envelope, the set of its answers, the model and the usage.

use std::collections::BTreeMap;

use serde_json::Value;

use super::answer::Dialect;
use super::failure::Invalid;
use crate::config::{Endpoint, Provider};
use crate::protocol::FailureCategory::{Shape, Value as BadValue};
use crate::protocol::{Answer, FailureStage, Question, Usage};
use crate::text::json::{Fields, read};

/// A reply whose answers have all been checked.
#[derive(Debug)]
pub(super) struct Reply {
    pub(super) served_model: Option<String>,
    pub(super) answers: BTreeMap<String, Answer>,
    pub(super) raw_answers: Value,
    pub(super) usage: Usage,
}

/// Reads `body` as the reply to `questions`, and checks it.
pub(super) fn decode(
    &Endpoint { provider, accept_rounding, .. }: &Endpoint,
    questions: &[Question],
    body: &[u8],
) -> Result<Reply, Invalid> {
    decode_as(Dialect { provider, accept_rounding }, questions, body).map_err(|mut invalid| {
        let lenient = Dialect { provider, accept_rounding: true };
        invalid.is_rounding = !accept_rounding && decode_as(lenient, questions, body).is_ok();
        invalid
    })
}

fn decode_as(dialect: Dialect, questions: &[Question], body: &[u8]) -> Result<Reply, Invalid> {
    let reply = open_envelope(dialect.provider, body).ok_or_else(|| {
        Invalid::new(FailureStage::Json, Shape, "it is not a JSON object of the provider's form")
    })?;
    let answers = read_answers(dialect, questions, &reply)?;
    Ok(Reply {
        served_model: served_model(dialect.provider, &reply)?,
        raw_answers: write_answers(dialect, questions, &answers),
        answers,
        usage: usage(&reply),
    })
}

/// The reply's own fields, which Cloudflare wraps in `result`.
fn open_envelope(provider: Provider, body: &[u8]) -> Option<Fields<'_>> {
    let envelope: Fields<'_> = serde_json::from_slice(body).ok()?;
    match provider {
        Provider::Cloudflare => envelope.get("result"),
        _ => Some(envelope),
    }
}

/// Exactly one answer for each of `questions`.
fn read_answers(
    dialect: Dialect,
    questions: &[Question],
    reply: &Fields<'_>,
) -> Result<BTreeMap<String, Answer>, Invalid> {
    let unusable = |cause| Invalid::new(FailureStage::Answers, Shape, cause);
    let Some(fields) = reply.raw("answers").and_then(|raw| dialect.read_map(raw, "name", None))
    else {
        return Err(unusable("its answers are absent, malformed or repeated"));
    };
    let mut answers = BTreeMap::new();
    for question in questions {
        let answer = dialect.read_answer(question, fields.raw(&question.name))?;
        answers.insert(question.name.clone(), answer);
    }
    if fields.0.len() > answers.len() {
        return Err(unusable("it answers a question that was not asked"));
    }
    Ok(answers)
}

/// The `answers` in the provider's own shape, in the order of the `questions`.
fn write_answers(
    dialect: Dialect,
    questions: &[Question],
    answers: &BTreeMap<String, Answer>,
) -> Value {
    let entries = questions
        .iter()
        .map(|Question { name, .. }| (name.clone(), dialect.write(name, &answers[name])));
    match dialect.provider {
        Provider::OpenAi => Value::Array(entries.map(|(_, answer)| answer).collect()),
        _ => Value::Object(entries.collect()),
    }
}

/// The one piece of a provider's text that is kept, and only if it looks like a name.
fn served_model(provider: Provider, reply: &Fields<'_>) -> Result<Option<String>, Invalid> {
    // Vercel echoes the request, which says nothing about what served it.
    if provider == Provider::Vercel {
        return Ok(None);
    }
    let Some(raw) = reply.raw("model") else { return Ok(None) };
    let unusable =
        |category| Invalid::new(FailureStage::Model, category, "its model name is invalid");
    let name: String = read(raw).ok_or_else(|| unusable(Shape))?;
    if is_a_model_name(&name) {
        Ok(Some(name))
    } else if provider == Provider::Local {
        // A local server may report the path of a file.
        Ok(None)
    } else {
        Err(unusable(BadValue))
    }
}

fn is_a_model_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._:/@~+-".contains(&byte);
    Provider::Local.takes_model(name) && name.bytes().all(is_plain)
}

/// The tokens and the cost. No decision rests on these, so a figure that makes no sense counts as
/// not reported.
fn usage(reply: &Fields<'_>) -> Usage {
    let usage: Value = reply.get("usage").unwrap_or_default();
    let metadata: Value = reply.get("provider_metadata").unwrap_or_default();
    let gateway_cost = || metadata["gateway"]["cost"].as_str()?.parse().ok();
    let cost: Option<f64> = usage["cost"].as_f64().or_else(gateway_cost);
    Usage {
        input_tokens: usage["input_tokens"].as_u64().unwrap_or_default(),
        output_tokens: usage["output_tokens"].as_u64().unwrap_or_default(),
        cost_usd: cost.filter(|cost| cost.is_finite() && *cost >= 0.0),
    }
}

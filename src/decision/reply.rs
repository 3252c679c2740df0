//! A reply as a whole: its envelope, the set of its answers, the model and the usage.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::answer::Dialect;
use super::failure::Invalid;
use crate::config::{Endpoint, Provider};
use crate::protocol::FailureCategory::{Shape, Value as BadValue};
use crate::protocol::{Answer, FailureStage, Question, Usage};
use crate::text::json::{Fields, read};

#[derive(Debug)]
pub(super) struct Reply {
    pub(super) served_model: Option<String>,
    pub(super) answers: BTreeMap<String, Answer>,
    pub(super) raw_answers: Value,
    pub(super) usage: Usage,
}

pub(super) fn decode(
    &Endpoint { provider, accept_rounding, .. }: &Endpoint,
    questions: &[Question],
    body: &[u8],
) -> Result<Reply, Invalid> {
    let under = |accept_rounding| decode_by(Dialect { provider, accept_rounding }, questions, body);
    under(accept_rounding).map_err(|mut invalid| {
        invalid.is_rounding = !accept_rounding && under(true).is_ok();
        invalid
    })
}

fn decode_by(dialect: Dialect, questions: &[Question], body: &[u8]) -> Result<Reply, Invalid> {
    let envelope = serde_json::from_slice::<Fields>(body).ok();
    let reply = match dialect.provider {
        Provider::Cloudflare => envelope.and_then(|envelope| envelope.get("result")),
        _ => envelope,
    };
    let reply = reply.ok_or_else(|| {
        Invalid::new(FailureStage::Json, Shape, "it is not a JSON object of the provider's form")
    })?;
    let unusable = |cause| Invalid::new(FailureStage::Answers, Shape, cause);
    let given = reply.raw("answers").and_then(|answers| dialect.map(answers, "name", None));
    let given = given.ok_or_else(|| unusable("its answers are absent, malformed or repeated"))?;
    let mut answers = BTreeMap::new();
    for question in questions {
        answers.insert(question.name.clone(), dialect.answer(question, given.raw(&question.name))?);
    }
    if given.0.len() > answers.len() {
        return Err(unusable("it answers a question that was not asked"));
    }
    let written = questions.iter().map(|Question { name, .. }| (name, &answers[name]));
    let written = written.map(|(name, answer)| (name.clone(), dialect.write(name, answer)));
    let raw_answers = match dialect.provider {
        Provider::OpenAi => written.map(|(_, answer)| answer).collect(),
        _ => Value::Object(Map::from_iter(written)),
    };
    let served_model = served_model(dialect.provider, &reply)?;
    Ok(Reply { served_model, answers, raw_answers, usage: usage(&reply) })
}

/// The one piece of a provider's text that is kept, and only if it looks like a name.
fn served_model(provider: Provider, reply: &Fields<'_>) -> Result<Option<String>, Invalid> {
    // Vercel echoes the request, which says nothing about what served it.
    let Some(raw) = reply.raw("model").filter(|_| provider != Provider::Vercel) else {
        return Ok(None);
    };
    let unusable =
        |category| Invalid::new(FailureStage::Model, category, "its model name is invalid");
    let name: String = read(raw).ok_or_else(|| unusable(Shape))?;
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._:/@~+-".contains(&byte);
    match Provider::Local.takes_model(&name) && name.bytes().all(is_plain) {
        true => Ok(Some(name)),
        // A local server may report the path of a file.
        false if provider == Provider::Local => Ok(None),
        false => Err(unusable(BadValue)),
    }
}

/// No decision rests on these, so a figure that makes no sense counts as not reported.
fn usage(reply: &Fields<'_>) -> Usage {
    let field = |name| reply.get::<Value>(name).unwrap_or_default();
    let (usage, metadata) = (field("usage"), field("provider_metadata"));
    let gateway_cost = || metadata["gateway"]["cost"].as_str()?.parse().ok();
    let cost: Option<f64> = usage["cost"].as_f64().or_else(gateway_cost);
    Usage {
        input_tokens: usage["input_tokens"].as_u64().unwrap_or_default(),
        output_tokens: usage["output_tokens"].as_u64().unwrap_or_default(),
        cost_usd: cost.filter(|cost| cost.is_finite() && *cost >= 0.0),
    }
}

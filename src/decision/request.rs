//! A query in a provider's wire format. OpenAI has its own, and all the others share TypeSafe's.

use serde_json::{Map, Value, json};

use super::failure;
use crate::config::Provider;
use crate::protocol::{Criteria, EvaluationFailure, FailureCode, Query, Question, QuestionKind};
use crate::text::{Masker, redact_json};

/// Past about this size Clef silently cuts the state, and answers all the same.
const MAX_REQUEST_BYTES: usize = 192 * 1024;

/// What one query may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limits {
    pub(crate) questions: usize,
    /// The size up to which a request fits the model, however densely its text makes tokens.
    /// A larger one is sent too, and the provider may refuse it.
    pub(crate) safe_bytes: usize,
}

impl Limits {
    /// Returns the limits that `provider` is held to.
    pub(crate) fn of(provider: Provider) -> Self {
        let (questions, safe_bytes) = match provider {
            Provider::Cloudflare => (64, 60_000),
            // Ollama's `nimble` takes about 8,000 tokens.
            Provider::Local => (64, 24_000),
            Provider::TypeSafe | Provider::OpenRouter | Provider::Vercel => (200, 60_000),
            // It takes 400 questions, but so many answers would not fit the limit on a reply.
            Provider::OpenAi => (200, MAX_REQUEST_BYTES),
        };
        Self { questions, safe_bytes }
    }
}

/// Writes the body of a request with its secrets masked, unless `query` is past a limit.
pub(super) fn encode(
    provider: Provider,
    model: &str,
    query: &Query,
    masker: &Masker,
) -> Result<String, EvaluationFailure> {
    let refuse = |message| Err(failure::transport(FailureCode::RequestFailed, message));
    let count = query.questions.len();
    let most = Limits::of(provider).questions;
    if !(1..=most).contains(&count) {
        return refuse(format!("{} takes 1 to {most} questions, not {count}.", provider.name()));
    }

    let mut state = query.state.clone();
    redact_json(&mut state, &|text| masker.mask(text));
    let questions = query.questions.iter().map(|question| with_secrets_masked(question, masker));
    let body = if provider == Provider::OpenAi {
        let questions: Vec<Value> = questions.map(openai_question).collect();
        json!({ "model": model, "input": state.to_string(), "questions": questions })
    } else {
        let questions: Map<String, Value> = questions.map(native_question).collect();
        json!({ "model": model, "state": state, "questions": questions })
    };

    let body = body.to_string();
    if body.len() > MAX_REQUEST_BYTES {
        let size = body.len().div_ceil(1024);
        let limit = MAX_REQUEST_BYTES / 1024;
        return refuse(format!(
            "The request is {size} KiB, over the limit of {limit}; shorten it."
        ));
    }
    Ok(body)
}

fn with_secrets_masked(question: &Question, masker: &Masker) -> Question {
    let mut question = question.clone();
    let mut texts = vec![&mut question.instructions];
    match &mut question.kind {
        QuestionKind::Noul(None) => {}
        QuestionKind::Noul(Some(Criteria { yes, no })) => texts.extend([yes, no]),
        QuestionKind::Choice(options) => texts.extend(options.iter_mut().map(|(_, text)| text)),
    }
    for text in texts {
        *text = masker.mask(text);
    }
    question
}

fn native_question(Question { name, instructions, kind }: Question) -> (String, Value) {
    let (kind, criteria) = match kind {
        QuestionKind::Noul(criteria) => {
            ("noul", criteria.map(|Criteria { yes, no }| json!({ "true": yes, "false": no })))
        }
        QuestionKind::Choice(options) => ("choice", Some(options.into_iter().collect())),
    };
    let mut question = json!({ "type": kind, "instructions": instructions });
    if let Some(criteria) = criteria {
        question["criteria"] = criteria;
    }
    (name, question)
}

fn openai_question(Question { name, mut instructions, kind }: Question) -> Value {
    match kind {
        QuestionKind::Noul(criteria) => {
            if let Some(Criteria { yes, no }) = criteria {
                instructions = format!("{instructions}\nTrue: {yes}\nFalse: {no}");
            }
            json!({ "type": "predicate", "name": name, "instructions": instructions })
        }
        QuestionKind::Choice(options) => {
            let choice = |(value, text)| json!({ "value": value, "description": text });
            let choices: Vec<Value> = options.into_iter().map(choice).collect();
            json!({ "type": "choice", "name": name, "instructions": instructions, "choices": choices })
        }
    }
}

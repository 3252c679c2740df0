//! Good replies in both formats, and the questions that they answer.

mod codec;
mod fuzz;
mod samples;

use super::reply;
use crate::config::{Endpoint, Provider, Settings};
use crate::protocol::{EvaluationFailure, Question, QuestionKind, Router};

const NATIVE: &str = r#"{"model":"m-1","answers":{"done":{"type":"noul","noul":0.25},"next":{"type":"choice","choice":"a","probabilities":{"a":0.7,"b":0.2,"c":0.1},"confidence":0.55}},"usage":{"input_tokens":9,"output_tokens":null,"cost":0.5}}"#;
const OPENAI: &str = r#"{"model":"m-1","answers":[{"type":"predicate","name":"done","probability":0.25},{"type":"choice","name":"next","choice":"a","probabilities":[{"value":"a","probability":0.7},{"value":"b","probability":0.2},{"value":"c","probability":0.1}],"confidence":0.55}]}"#;

/// An endpoint of `provider`, to which nothing here sends a request.
fn endpoint(provider: Provider, accept_rounding: bool) -> Endpoint {
    let router = Router::Model { provider: "local".into(), model: "m".into(), accept_rounding };
    let local = Settings::from_variables([].into()).endpoint(&router).unwrap().unwrap();
    Endpoint { provider, ..local }
}

fn question(name: &str, options: &[impl ToString]) -> Question {
    let kind = match options {
        [] => QuestionKind::Noul(None),
        _ => QuestionKind::Choice(
            options.iter().map(|option| (option.to_string(), "Do.".into())).collect(),
        ),
    };
    Question { name: name.into(), instructions: "Say.".into(), kind }
}

fn questions() -> [Question; 2] {
    [question("done", &[""; 0]), question("next", &["a", "b", "c"])]
}

fn decode(
    provider: Provider,
    rounding: bool,
    body: &str,
) -> Result<reply::Reply, EvaluationFailure> {
    Ok(reply::decode(&endpoint(provider, rounding), &questions(), body.as_bytes())?)
}

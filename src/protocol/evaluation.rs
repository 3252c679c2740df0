//! Questions to a decision model, its validated answers, and why a request failed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Usage, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Query {
    /// Already bounded and redacted.
    pub(crate) state: Value,
    pub(crate) questions: Vec<Question>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Question {
    pub(crate) name: String,
    pub(crate) instructions: String,
    pub(crate) kind: QuestionKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum QuestionKind {
    /// Yes or no, answered with the probability of yes.
    Noul(Option<Criteria>),
    /// Names with their descriptions, in the order in which they are sent.
    Choice(Vec<(String, String)>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Criteria {
    pub(crate) yes: String,
    pub(crate) no: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Answer {
    Noul(f64),
    Choice { choice: String, probabilities: BTreeMap<String, f64>, confidence: Option<f64> },
}

/// A reply that passed validation: one answer of the right kind for each question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Evaluation {
    pub(crate) provider: String,
    pub(crate) requested_model: String,
    pub(crate) served_model: Option<String>,
    pub(crate) answers: BTreeMap<String, Answer>,
    /// The validated fields in the provider's own shape, with no text of the provider's.
    pub(crate) raw_answers: Value,
    pub(crate) latency_ms: u64,
    pub(crate) usage: Usage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct EvaluationFailure {
    pub(crate) diagnostic: Diagnostic,
    /// The cause and the remedy, in our own words.
    pub(crate) message: String,
}

/// The `failure` object of `--json` and of traces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Diagnostic {
    pub(crate) code: FailureCode,
    pub(crate) stage: FailureStage,
    pub(crate) category: FailureCategory,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) field: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) probability_sum: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FailureCode {
    Timeout,
    Authentication,
    Authorization,
    Billing,
    RateLimit,
    ModelUnavailable,
    InvalidResponse,
    ServiceUnavailable,
    RequestFailed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FailureStage {
    Transport,
    Json,
    Answers,
    NextAction,
    Distribution,
    Confidence,
    Metadata,
    Model,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FailureCategory {
    Request,
    Shape,
    Value,
    Sum,
    Choice,
    MissingAction,
    UnknownAction,
    Size,
}

impl EvaluationFailure {
    /// The failure of a request that got no reply.
    pub(crate) fn of_the_request(message: &str) -> Self {
        let diagnostic = Diagnostic {
            code: FailureCode::RequestFailed,
            stage: FailureStage::Transport,
            category: FailureCategory::Request,
            field: None,
            probability_sum: None,
        };
        Self { diagnostic, message: message.to_owned() }
    }
}

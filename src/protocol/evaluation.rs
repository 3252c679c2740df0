//! Questions to a decision model, its validated answers, and why a request failed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Usage, is_default};

/// One request to a decision model: the state of a run, and the questions about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Query {
    /// Already bounded and redacted.
    pub(crate) state: Value,
    pub(crate) questions: Vec<Question>,
}

/// One question to a decision model. Its answer comes back under its `name`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Question {
    pub(crate) name: String,
    pub(crate) instructions: String,
    pub(crate) kind: QuestionKind,
}

/// The form that the answer to a question must have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum QuestionKind {
    /// Yes or no, answered with the probability of yes.
    Noul(Option<Criteria>),
    /// Names with their descriptions, in the order in which they are sent.
    Choice(Vec<(String, String)>),
}

/// What counts as yes and what as no.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Criteria {
    pub(crate) yes: String,
    pub(crate) no: String,
}

/// A model's answer to one question, in the form that its [`QuestionKind`] asked for.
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

/// Why a decision model gave no usable answer.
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

/// What went wrong with a request to a decision model.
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

/// How far the request or the reading of its reply got.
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

/// Which kind of rule the request or its reply broke.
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
    /// Makes the failure of a request that got no reply.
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

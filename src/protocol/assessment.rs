//! The answers to the step loop's five questions, and what the policy made of them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::action::Action;
use super::is_default;

/// The decision model's view of one iteration: four probabilities, and what to do next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Assessment {
    pub(crate) task_complete: Likelihood,
    pub(crate) needs_more_information: Likelihood,
    pub(crate) needs_testing: Likelihood,
    pub(crate) stuck: Likelihood,
    pub(crate) next_action: NextAction,
}

/// How likely it is that the answer to a question is yes, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Likelihood {
    pub(crate) probability: f64,
}

/// The action that the model chose, and the probability that it gave to each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct NextAction {
    pub(crate) choice: Action,
    pub(crate) probabilities: BTreeMap<Action, f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) confidence: Option<f64>,
}

/// An assessment and where it came from: the `evaluation` of a trace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Judged {
    pub(crate) provider: String,
    pub(crate) requested_model: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) served_model: Option<String>,
    pub(crate) assessment: Assessment,
    pub(crate) model: String,
    pub(crate) latency_ms: u64,
    pub(crate) raw_answers: Value,
}

/// The action that the model requested, and the one that the fixed rules selected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PolicyChoice {
    pub(crate) requested: Action,
    pub(crate) selected: Action,
    #[serde(rename = "override")]
    pub(crate) overridden: bool,
    pub(crate) reason: Reason,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) completion_review: Option<CompletionReview>,
}

/// Why a person is invited to judge whether the work is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CompletionReview {
    JevFinish,
    ValidationComplete,
    ValidatedInspection,
}

/// Why the policy chose as it did. It is stored as a sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Reason {
    #[serde(rename = "No rule objects.")]
    NoObjection,
    #[serde(untagged)]
    Rule(String),
}

impl std::fmt::Display for Reason {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

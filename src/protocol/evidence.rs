//! What the step loop has learnt, in the form that a model is sent and a trace records.

use serde::{Deserialize, Serialize};

use super::action::{Action, Agent, PerAgent};
use super::is_default;

/// The evidence of a run in brief, as the decision model and the agent are sent it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Packet {
    pub(crate) validation_generation: u32,
    pub(crate) goal: String,
    /// This and the next two lists are newest first.
    pub(crate) clarifications: Vec<Clarification>,
    pub(crate) findings: Vec<Discovery>,
    pub(crate) failures: Vec<PastFailure>,
    pub(crate) remaining_calls: PerAgent<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) issue: Option<IssueEvidence>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) validation: Option<ValidationResult>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) previous_worker: Option<WorkerEvidence>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) truncated: bool,
}

/// Where a [`Discovery`] came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    User,
    Search,
    Read,
    Diagnostic,
    Issue,
}

/// Something that the person told the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Clarification {
    pub(crate) iteration: u32,
    pub(crate) text: String,
}

/// A step that failed in an earlier iteration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PastFailure {
    pub(crate) iteration: u32,
    pub(crate) action: Action,
    #[serde(default)]
    pub(crate) summary: String,
}

/// What a search, a read or a diagnostic command brought to light.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Discovery {
    pub(crate) iteration: u32,
    pub(crate) source: Source,
    #[serde(default)]
    pub(crate) paths: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) excerpt: Option<String>,
}

/// The issue that a run has read, cut to a bounded size.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct IssueEvidence {
    pub(crate) url: String,
    pub(crate) title: String,
    pub(crate) body: String,
    pub(crate) requested_validation_scripts: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) validation_requirements_truncated: bool,
    pub(crate) truncated: bool,
}

/// One run of a check, which the model's state calls a validation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ValidationResult {
    pub(crate) iteration: u32,
    pub(crate) generation: u32,
    pub(crate) script: String,
    pub(crate) exit_code: Option<i32>,
    pub(crate) timed_out: bool,
    pub(crate) passed: bool,
    pub(crate) summary: String,
}

impl ValidationResult {
    /// Whether all of its fields agree that the check passed.
    pub(crate) fn is_pass(&self) -> bool {
        self.passed && self.exit_code == Some(0) && !self.timed_out
    }
}

/// An agent's call: who was called, in which iteration, and with what result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct WorkerEvidence {
    pub(crate) iteration: u32,
    pub(crate) agent: Agent,
    #[serde(flatten)]
    pub(crate) result: WorkerResult,
}

/// How an agent's call ended, and what it changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct WorkerResult {
    pub(crate) evidence_revision: u32,
    pub(crate) exit_code: Option<i32>,
    pub(crate) timed_out: bool,
    pub(crate) ok: bool,
    pub(crate) summary: String,
    /// What this call changed. Undoing it empties the list.
    pub(crate) modified_files: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) reported_environment_limitations: Vec<String>,
    /// The run was resumed after this call was cut short, so the same call is worth making again.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) resumed: bool,
}

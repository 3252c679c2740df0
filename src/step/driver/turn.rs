//! One iteration, from the evaluation to its results.

use serde::Serialize;

use crate::protocol::{
    Action, Authority, Candidate, Exit, Intent, IssueEvidence, Judged, PolicyChoice, Section, Span,
    is_default,
};
use crate::step::RunState;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Turn {
    pub(super) state_before: Option<RunState>,
    pub(super) evaluation: Option<Judged>,
    pub(super) policy: Option<PolicyChoice>,
    pub(super) intent: Option<Intent>,
    /// The last is the one on the card.
    pub(super) considered: Vec<Candidate>,
    pub(super) approvals: Vec<Approval>,
    pub(super) alternatives: u32,
    /// What `edit` replaced, and how many notes `revise` added.
    pub(super) instruction_before: Option<String>,
    pub(super) notes: usize,
    /// Set once an effect of the candidate has begun.
    pub(super) began_on: Option<Authority>,
    pub(super) results: Vec<ToolResult>,
    /// A trace's `workerRequest`.
    pub(super) worker_request: Option<serde_json::Value>,
    /// The reason, which may be empty.
    pub(super) rejection: Option<String>,
    /// The answer to `ASK_USER`.
    pub(super) answer: String,
    /// What a word that runs nothing did, for the timeline.
    pub(super) amendment: Option<(&'static str, String)>,
    /// The worker's call never reached a model.
    pub(super) misfired: bool,
    pub(super) change: Option<Span>,
    /// The run ended during this iteration, which wrote its lines then.
    pub(super) traced: bool,
}

impl Turn {
    pub(super) fn candidate(&self) -> Option<&Candidate> {
        self.considered.last()
    }

    /// Whether it came to nothing for a cause outside the code and the model: the worker never
    /// reached a model, or no check gave a result.
    pub(super) fn was_void(&self) -> bool {
        self.misfired || (!self.results.is_empty() && self.results.iter().all(|it| it.no_result))
    }

    pub(super) fn action(&self) -> Option<Action> {
        self.candidate().map(|candidate| candidate.action)
    }
}

/// An entry of a trace's `approval.history`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct Approval {
    pub(super) kind: &'static str,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) action: Option<Action>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) reason: String,
    /// The `--allow` that stood in for a person.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) standing: Option<crate::protocol::Allow>,
}

impl Approval {
    pub(super) fn new(kind: &'static str, reason: &str) -> Self {
        Self { kind, action: None, reason: reason.to_owned(), standing: None }
    }
}

/// A trace's `toolResult`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolResult {
    pub(super) action: Option<Action>,
    pub(super) ok: bool,
    pub(super) exit_code: Option<i32>,
    pub(super) duration_ms: u64,
    pub(super) timed_out: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) cancelled: bool,
    pub(super) output: String,
    pub(super) files: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) stdout: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) stderr: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) issue: Option<IssueEvidence>,
    /// A check that was not set up, or was cut short.
    #[serde(skip)]
    pub(super) no_result: bool,
    /// A few words for the timeline, and what opening its row shows.
    #[serde(skip)]
    pub(super) detail: String,
    #[serde(skip)]
    pub(super) body: Vec<Section>,
}

impl ToolResult {
    pub(super) fn of(exit: &Exit, detail: impl Into<String>, output: &str) -> Self {
        Self {
            ok: exit.is_success(),
            exit_code: exit.code(),
            timed_out: *exit == Exit::TimedOut,
            cancelled: *exit == Exit::Cancelled,
            output: output.to_owned(),
            detail: detail.into(),
            body: vec![Section::quote("", output)],
            ..Self::default()
        }
    }

    pub(super) fn success(detail: impl Into<String>, output: &str) -> Self {
        Self::of(&Exit::Code(0), detail, output)
    }
}

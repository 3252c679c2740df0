//! One iteration, from the evaluation to its results.

use serde::Serialize;

use crate::protocol::*;
use crate::step::RunState;
use crate::step::state::PastResult;
use crate::text::{count, first_line};
use crate::view::format;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Turn {
    /// How many surveys had been taken when it began.
    pub(super) since: usize,
    pub(super) state_before: Option<RunState>,
    pub(super) evaluation: Option<Judged>,
    pub(super) policy: Option<PolicyChoice>,
    pub(super) intent: Option<Intent>,
    /// The last is the one on the card.
    pub(super) considered: Vec<Candidate>,
    pub(super) approvals: Vec<Response>,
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

    pub(super) fn effects(&self) -> &[Effect] {
        self.candidate().map_or(&[], |candidate| &candidate.effects)
    }

    pub(super) fn result(&self) -> PastResult {
        match &self.rejection {
            Some(reason) if reason.is_empty() => PastResult::Rejected,
            Some(_) => PastResult::RejectedWithReason,
            None if self.results.iter().all(|result| result.ok) => PastResult::Done,
            None => PastResult::Failed,
        }
    }

    /// Notes what the worker changed.
    pub(super) fn attempted(&mut self, span: Span, changes: &Changes) {
        if let Some(result) = self.results.last_mut() {
            result.files = changes.paths().map(str::to_owned).collect();
            if result.ok {
                result.detail = if result.files.is_empty() {
                    "changed nothing".into()
                } else {
                    format::changes(changes)
                };
            }
        }
        self.change = Some(span);
    }

    pub(super) fn action(&self) -> Option<Action> {
        self.candidate().map(|candidate| candidate.action)
    }
}

/// An entry of a trace's `approval.history`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct Response {
    pub(super) kind: &'static str,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) action: Option<Action>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) reason: String,
    /// The `--allow` that stood in for a person.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) standing: Option<crate::protocol::Allow>,
}

impl Response {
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
    /// A check that was not set up, was cut short, or was disturbed.
    #[serde(skip)]
    pub(super) no_result: bool,
    /// Files changed while the check ran.
    #[serde(skip)]
    pub(super) disturbed: bool,
    /// The same for two tries of one thing with nothing learnt in between.
    #[serde(skip)]
    pub(super) signature: String,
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

    pub(super) fn of_search(hits: &[Hit]) -> Self {
        let output = hits.iter().map(Hit::to_string).collect::<Vec<_>>().join("\n");
        let files = hits.iter().map(|hit| hit.path.clone()).collect();
        // As ripgrep has it, no match is exit 1 and no failure.
        Self {
            files,
            exit_code: Some(i32::from(hits.is_empty())),
            ..Self::success(count(hits.len(), "file"), &output)
        }
    }

    pub(super) fn of_check(report: &CommandReport, pass_note: String) -> Self {
        let (verdict, disturbed) = (report.verdict(), !report.changed_meanwhile.is_empty());
        let detail = match verdict {
            Some(true) => pass_note,
            None if disturbed => "void, since files changed meanwhile".into(),
            None if report.exit != Exit::Cancelled => "not set up".into(),
            _ => report.exit.to_string(),
        };
        let mut result = Self::of(&report.exit, detail, &report.output);
        result.body.extend(
            report
                .log
                .iter()
                .map(|log| Section::new("Full log", Tone::Quiet, [log.display().to_string()])),
        );
        Self { ok: verdict == Some(true), no_result: verdict.is_none(), disturbed, ..result }
    }

    pub(super) fn of_call(report: &WorkerReport) -> Self {
        let fault = report.fault.as_ref().map(|fault| &fault.message);
        let output = Some(fault.unwrap_or(&report.text)).filter(|said| !said.is_empty());
        let detail = fault.map_or_else(|| "done".into(), |message| first_line(message, 80));
        let result = Self::of(&report.exit, detail, output.unwrap_or(&report.stderr));
        Self {
            ok: fault.is_none(),
            stdout: Some(report.text.clone()),
            stderr: Some(report.stderr.clone()),
            ..result
        }
    }

    /// Whether it ran its course, and did not succeed.
    pub(super) fn is_failure(&self) -> bool {
        !self.ok && !self.cancelled && !self.disturbed
    }
}

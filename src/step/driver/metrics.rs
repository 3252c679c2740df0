//! Where a run's time went, and how often each thing happened. Never an input to the policy.

use serde::Serialize;
use serde_json::{Value, json};

use crate::core::RunRecord;
use crate::protocol::{Effect, PerAgent};
use crate::step::tool_result::ToolResult;
use crate::step::validation::Validation;

/// What the tracer has measured so far.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Metrics {
    pub(super) timings: Timings,
    pub(super) counts: Counts,
    /// When the open card was asked.
    pub(super) asked_ms: u64,
    /// The latest iteration in which anything happened.
    pub(super) iterations: u32,
}

/// How many milliseconds went on each kind of work and of waiting.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Timings {
    pub(super) evaluation_ms: u64,
    pub(super) preparation_ms: u64,
    pub(super) worker_ms: u64,
    pub(super) validation_ms: u64,
    pub(super) approval_wait_ms: u64,
    pub(super) information_wait_ms: u64,
    pub(super) recovery_wait_ms: u64,
    pub(super) inspection_ms: u64,
    pub(super) diagnostics_ms: u64,
    pub(super) elapsed_ms: u64,
}

/// How often each kind of event has happened.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Counts {
    pub(super) evaluations: u32,
    pub(super) evaluation_failures: u32,
    pub(super) evaluation_recoveries: u32,
    pub(super) approval_requests: u32,
    pub(super) approvals: u32,
    pub(super) rejections: u32,
    pub(super) alternatives: u32,
    pub(super) codex_calls: u32,
    pub(super) claude_calls: u32,
    pub(super) worker_retries: u32,
    pub(super) validation_runs: u32,
    pub(super) validation_failures: u32,
    pub(super) failed_executions: u32,
    pub(super) timed_out_executions: u32,
    pub(super) cancelled_executions: u32,
    pub(super) standing_approvals: u32,
}

impl Counts {
    /// Counts an effect that ended with `result`. `calls` are the workers' calls so far.
    pub(super) fn add_execution(&mut self, result: &ToolResult, calls: PerAgent<u32>) {
        self.failed_executions += u32::from(!result.ok);
        self.timed_out_executions += u32::from(result.timed_out);
        self.cancelled_executions += u32::from(result.cancelled);
        self.codex_calls = calls.codex;
        self.claude_calls = calls.claude;
    }
}

impl Timings {
    /// Returns the total that the time of `effect` is added to.
    pub(super) fn total_for(&mut self, effect: &Effect) -> &mut u64 {
        match effect {
            Effect::Evaluate(_) => &mut self.evaluation_ms,
            Effect::Search { .. } | Effect::Read { .. } | Effect::ReadIssue { .. } => {
                &mut self.preparation_ms
            }
            Effect::Work(_) | Effect::Challenge(_) => &mut self.worker_ms,
            Effect::Check(_)
            | Effect::Prove(_)
            | Effect::Probe(_)
            | Effect::Baseline { .. }
            | Effect::Install(_) => &mut self.validation_ms,
            Effect::Diagnose(_) => &mut self.diagnostics_ms,
            _ => &mut self.inspection_ms,
        }
    }
}

impl Metrics {
    /// Returns a trace's `metrics`.
    pub(super) fn to_json(&self) -> Value {
        let spent = &self.timings;
        let waits = spent.approval_wait_ms + spent.information_wait_ms + spent.recovery_wait_ms;
        let work =
            spent.evaluation_ms + spent.preparation_ms + spent.worker_ms + spent.validation_ms;
        let active = spent.elapsed_ms.saturating_sub(waits);

        let mut timings = json!(spent);
        timings["activeMs"] = json!(active);
        timings["otherMs"] =
            json!(active.saturating_sub(work + spent.inspection_ms + spent.diagnostics_ms));
        json!({ "timings": timings, "counts": self.counts })
    }

    /// Returns a trace's `summary`: the metrics, how the checks stand, and what the workers used.
    pub(super) fn summary(&self, record: &RunRecord) -> Value {
        let validation = Validation::of(record);
        let mut checks = Vec::new();
        for (name, result) in &validation.required {
            let status = match result {
                Some(true) => "passed",
                Some(false) => "failed",
                None => "pending",
            };
            checks.push(json!({ "script": name, "status": status }));
        }

        let mut summary = self.to_json();
        summary["validation"] = json!({
            "generation": record.checks.generation,
            "passed": validation.passed(),
            "checks": checks,
            "requirementsOmitted": validation.omitted,
            "repoRefreshRequired": record.tree.is_unreadable,
            "waivers": record.checks.waivers,
        });
        summary["workerUsage"] = json!(record.spend.workers().usage);
        summary
    }
}

//! Where a run's time went, and how often each thing happened. Never an input to the policy.

use serde::Serialize;
use serde_json::{Value, json};

use super::turn::ToolResult;
use crate::protocol::*;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Metrics {
    pub(super) timings: Timings,
    pub(super) counts: Counts,
    /// When the open card was asked.
    pub(super) asked_ms: u64,
    /// The latest iteration in which anything happened.
    pub(super) iterations: u32,
}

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
    pub(super) fn executed(&mut self, result: &ToolResult, calls: PerAgent<u32>) {
        self.failed_executions += u32::from(!result.ok);
        self.timed_out_executions += u32::from(result.timed_out);
        self.cancelled_executions += u32::from(result.cancelled);
        (self.codex_calls, self.claude_calls) = (calls.codex, calls.claude);
    }
}

impl Timings {
    pub(super) fn spent_on(&mut self, effect: &Effect) -> &mut u64 {
        match effect {
            Effect::Evaluate(_) => &mut self.evaluation_ms,
            Effect::Search { .. } | Effect::Read { .. } | Effect::ReadIssue { .. } => {
                &mut self.preparation_ms
            }
            Effect::Work(_) => &mut self.worker_ms,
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
    /// A trace's `metrics`.
    pub(super) fn to_json(&self) -> Value {
        let it = &self.timings;
        let waits = it.approval_wait_ms + it.information_wait_ms + it.recovery_wait_ms;
        let work = it.evaluation_ms + it.preparation_ms + it.worker_ms + it.validation_ms;
        let active = it.elapsed_ms.saturating_sub(waits);
        let mut timings = json!(it);
        timings["activeMs"] = json!(active);
        timings["otherMs"] =
            json!(active.saturating_sub(work + it.inspection_ms + it.diagnostics_ms));
        json!({ "timings": timings, "counts": self.counts })
    }
}

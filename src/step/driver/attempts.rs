//! Taking in a worker's call, and its undoing.

use super::StepDriver;
use super::turn::ToolResult;
use crate::protocol::{
    Action, Agent, Effect, Exit, FaultKind, Outcome, Section, Tone, UndoReport, WorkerEvidence,
    WorkerFault, WorkerReport, WorkerResult,
};
use crate::text::{count, first_line, truncate};

impl StepDriver {
    pub(super) fn worker_began(&mut self, effect: &Effect) {
        let Some(agent) = self.turn.action().and_then(Action::agent) else { return };
        self.turn.worker_request = Some(self.worker_request(agent, effect));
        self.metrics.counts.worker_retries += u32::from(self.state.common.calls()[agent] > 0);
        *self.state.common.calls_mut(agent) += 1;
        self.checks.rewrites = 0;
        self.new_generation();
    }

    /// Whether the worker just hit a limit that passes with time.
    pub(super) fn is_waiting_on_the_world(&self) -> bool {
        self.turn.worker_request.is_some()
            && self.briefing.fault.as_ref().is_some_and(|fault| fault.kind == FaultKind::UsageLimit)
    }

    pub(super) fn worked(&mut self, report: &WorkerReport) -> ToolResult {
        let agent = self.turn.action().and_then(Action::agent).unwrap_or(Agent::Codex);
        let said = report.fault.as_ref().map_or(&report.text, |fault| &fault.message);
        let output = if said.is_empty() { &report.stderr } else { said };
        let command = if agent == Agent::Codex { "codex exec" } else { "claude -p" };
        self.note_command(command.into(), &report.exit, output);
        self.metrics.worker_usage += report.usage;
        if !report.reached_model {
            let calls = self.state.common.calls_mut(agent);
            *calls = calls.saturating_sub(1);
            self.turn.misfired = true;
        }
        let limitations = report.loopback_denied.then(|| "loopback_bind_denied".to_owned());
        // A call that was cut short may have done it all, and then the next has nothing to add.
        let unfinished = self.state.evidence.worker.take().filter(|last| !last.result.ok);
        let result = WorkerResult {
            modified_files: unfinished.map(|last| last.result.modified_files).unwrap_or_default(),
            evidence_revision: self.state.evidence.revision,
            exit_code: report.exit.code(),
            timed_out: report.exit == Exit::TimedOut,
            ok: report.fault.is_none(),
            summary: truncate(output, 500),
            reported_environment_limitations: limitations.into_iter().collect(),
            ..WorkerResult::default()
        };
        self.state.evidence.worker =
            Some(WorkerEvidence { iteration: self.state.common.iteration, agent, result });
        (self.briefing.fault, self.briefing.undone) = (report.fault.clone(), false);
        match &report.fault {
            Some(fault) => self.notify(Tone::Bad, &fault.message),
            None => self.notices.push(Section::quote(
                format!("What {} says (a claim, not proof)", self.worker_name(agent)),
                &truncate(&report.text, 2000),
            )),
        }
        self.notices.push(Section::new("", Tone::Warning, &report.warnings));
        let detail =
            report.fault.as_ref().map_or_else(|| "done".into(), |it| first_line(&it.message, 80));
        ToolResult {
            ok: report.fault.is_none(),
            stdout: Some(report.text.clone()),
            stderr: Some(report.stderr.clone()),
            ..ToolResult::of(&report.exit, detail, output)
        }
    }

    pub(super) fn undone(&mut self, report: &UndoReport) -> ToolResult {
        self.tree.attempts.pop();
        self.tree.installs_due.clear();
        self.checks.failures.clear();
        if let Some(worker) = &mut self.state.evidence.worker {
            worker.result.modified_files.clear();
            worker.result.summary = "The user undid this attempt.".into();
        }
        self.briefing.undone = true;
        self.notify_kept(report);
        let detail = format!("{} put back", count(report.restored.len(), "file"));
        ToolResult {
            files: report.restored.clone(),
            ..ToolResult::success(detail, &report.restored.join("\n"))
        }
    }

    pub(super) fn notify_kept(&mut self, report: &UndoReport) {
        let kept = report.kept.iter().map(|(path, reason)| format!("{path}: {reason}"));
        self.notices.push(Section::new("Not put back", Tone::Warning, kept));
    }
}

/// A call that ended with no report. It may have done anything, so it counts as made.
pub(super) fn lost_call(outcome: &Outcome) -> WorkerReport {
    let (exit, kind, message) = match outcome {
        Outcome::Failed(message) => {
            (Exit::NotStarted(message.clone()), FaultKind::Failed, message.clone())
        }
        _ => (
            Exit::Cancelled,
            FaultKind::Cancelled,
            "The worker was interrupted, so its edits may be partial.".into(),
        ),
    };
    WorkerReport::of_fault(exit, WorkerFault { kind, message })
}

//! The loop's trace: a line for each iteration, or for each check in it.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::turn::ToolResult;
use super::{Phase, StepDriver, Stop};
use crate::protocol::{Action, Agent, Candidate, Command, Effect, EvaluationFailure};
use crate::step::state::KEPT;
use crate::step::trace::{capped, line};
use crate::text::{REDACTED, redact};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct TraceLog {
    pub(super) now: Timestamp,
    ready: Vec<Value>,
    /// The newest line. If the run ends before anything else happens, the summary goes on it.
    held: Option<Value>,
}

impl TraceLog {
    fn push(&mut self, line: Value) {
        self.ready.extend(self.held.replace(line));
    }

    pub(super) fn release(&mut self) {
        self.ready.extend(self.held.take());
    }

    pub(super) fn take(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.ready)
    }
}

impl StepDriver {
    pub(super) fn trace_turn(&mut self) {
        if std::mem::replace(&mut self.turn.traced, true) {
            return;
        }
        let effects = self.turn.candidate().map_or(&[][..], |candidate| &candidate.effects);
        let mut lines: Vec<_> = effects
            .iter()
            .zip(&self.turn.results)
            .map(|(effect, result)| self.trace_line(Some(effect), Some(result)))
            .collect();
        if lines.is_empty() {
            let is_moot = self.stop.is_some() || self.turn.amendment.is_some();
            lines.push(self.trace_line(effects.first().filter(|_| !is_moot), None));
        }
        lines.into_iter().for_each(|line| self.trace.push(line));
    }

    /// One of the two lines of a failed evaluation: before the prompt, and with its answer.
    pub(super) fn trace_recovery(&mut self, failure: &EvaluationFailure, decision: Option<&str>) {
        let mut line = self.trace_line(None, None);
        for field in ["evaluation", "policy", "proposal", "approval"] {
            line[field] = Value::Null;
        }
        line["failure"] = json!(failure.diagnostic);
        line["recovery"] = json!({ "available": self.budget.iterations_left() > 0 });
        if let Some(decision) = decision {
            line["recovery"]["decision"] = json!(decision);
        }
        self.trace.push(line);
    }

    pub(super) fn trace_ending(&mut self) {
        let cut_short = match &self.stop {
            Some(Stop::Signalled(_, phase)) => {
                Some(("interruption", json!({ "phase": phase, "reason": "signal" })))
            }
            Some(Stop::Unanswered(reason, phase)) => {
                Some(("promptStop", json!({ "phase": phase, "reason": reason })))
            }
            _ => None,
        };
        match self.phase.clone() {
            Phase::Recover(failure) => {
                self.trace_recovery(&failure, (self.stop == Some(Stop::Typed)).then_some("stop"));
            }
            _ if self.stop.is_none() && self.trace.held.is_some() => {}
            _ => self.trace_turn(),
        }
        let (summary, metrics) = (capped(&self.summary()), self.metrics.to_json());
        if let Some(last) = &mut self.trace.held {
            (last["metrics"], last["summary"]) = (metrics, summary);
            if let Some((field, value)) = cut_short {
                last[field] = value;
            }
        }
        self.trace.release();
    }

    fn trace_line(&self, effect: Option<&Effect>, result: Option<&ToolResult>) -> Value {
        let turn = &self.turn;
        let proposal = turn.candidate().map(|selected| {
            let considered: Vec<_> =
                turn.considered.iter().map(|it| self.traced(it, it.effects.first())).collect();
            let selected = self.traced(selected, effect.or(selected.effects.first()));
            json!({ "considered": considered, "selected": selected })
        });
        let approval = turn.approvals.last().map(|last| {
            let mut approval = json!(last);
            approval["history"] = json!(turn.approvals);
            approval
        });
        let mut fields = json!({
            "iteration": self.metrics.iterations,
            "stateBefore": turn.state_before.as_ref().unwrap_or(&self.state),
            "evaluation": turn.evaluation,
            "policy": turn.policy,
            "proposal": proposal,
            "approval": approval,
            "toolInput": turn.candidate().zip(effect).map(|(it, effect)| self.tool(it, effect).1),
            "toolResult": result,
            "stateAfter": self.state,
            "metrics": self.metrics.to_json(),
        });
        if let Some(request) = &turn.worker_request {
            fields["workerRequest"] = request.clone();
        }
        let run_id = self.options.trace.file_stem().unwrap_or_default().to_string_lossy();
        line(2, &run_id, self.trace.now, fields)
    }

    fn traced(&self, candidate: &Candidate, effect: Option<&Effect>) -> Value {
        let action = candidate.action;
        match effect.map(|effect| self.tool(candidate, effect)) {
            Some((tool, input)) => json!({ "action": action, "tool": tool, "input": input }),
            None => {
                let reason = if action == Action::Finish {
                    "Every required check has passed."
                } else {
                    &candidate.reason
                };
                json!({ "action": action, "tool": null, "input": null, "reason": reason })
            }
        }
    }

    /// The tool's name and input, as traces have them.
    fn tool(&self, candidate: &Candidate, effect: &Effect) -> (&'static str, Value) {
        let repo = &self.state.common.repo;
        let root = &repo.root;
        let with_command = |mut input: Value, command: &Command| {
            input["command"] = json!(command.argv.first());
            input["args"] = json!(command.argv.get(1..));
            input
        };
        match effect {
            Effect::Search { terms } => {
                // A term has lost the label that marked it as a secret.
                let source = redact(self.search_text());
                let shown = terms.iter().map(|it| {
                    if source.contains(it) || !self.search_text().contains(it) {
                        it
                    } else {
                        REDACTED
                    }
                });
                ("rg", json!({ "root": root, "terms": shown.collect::<Vec<_>>() }))
            }
            Effect::Read { path } => ("read_file", json!({ "root": root, "path": path })),
            Effect::ReadIssue { issue, .. } => {
                ("github_issue", json!({ "url": issue.to_string() }))
            }
            Effect::Diagnose(command) => {
                let kind = if command.argv.iter().any(|it| it == "diff") {
                    "git_diff_stat"
                } else {
                    "git_status"
                };
                (
                    "diagnostic_command",
                    with_command(json!({ "root": root, "diagnostic": kind }), command),
                )
            }
            Effect::Check(check) | Effect::Baseline { check, .. } => {
                let input = json!({
                    "root": root, "packageManager": repo.package_manager, "script": check.name,
                });
                let tool =
                    if matches!(effect, Effect::Check(_)) { "package_script" } else { "baseline" };
                (tool, with_command(input, &check.command))
            }
            Effect::Install(install) => (
                "install",
                with_command(
                    json!({ "root": root, "packages": install.packages }),
                    &install.command,
                ),
            ),
            Effect::Work(call) => {
                let mut input = json!({
                    "root": root, "task": self.briefing.instruction, "context": candidate.context,
                });
                if call.profile.network {
                    input["networkAccess"] = json!(true);
                }
                (
                    if candidate.action == Action::CallCodex {
                        "codex_cli"
                    } else {
                        "claude_code_cli"
                    },
                    input,
                )
            }
            _ => ("undo", json!({ "root": root })),
        }
    }

    /// A trace's `workerRequest`: the evidence as it stands before the call.
    pub(super) fn worker_request(&self, agent: Agent, effect: &Effect) -> Value {
        let evidence = &self.state.evidence;
        let retry_reason = evidence.worker.as_ref().map(|last| match () {
            () if self.validation().failed => "failed_validation",
            () if evidence.revision > last.result.evidence_revision => "new_evidence",
            () => "requested_again",
        });
        let paths = evidence.findings.iter().rev().flat_map(|finding| &finding.paths);
        json!({
            "id": self.signature(agent.action(), effect),
            "evidenceRevision": evidence.revision,
            "validationGeneration": evidence.validation_generation,
            "clarificationIterations":
                evidence.clarifications.iter().map(|it| it.iteration).collect::<Vec<_>>(),
            "findingPaths": paths.take(KEPT).collect::<Vec<_>>(),
            "retryReason": retry_reason.unwrap_or("first_call"),
        })
    }
}

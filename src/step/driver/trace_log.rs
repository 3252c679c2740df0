//! The loop's trace: a line for each iteration, or for each check in it.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::candidate::{search_text, signature};
use super::ending::summary;
use super::turn::ToolResult;
use super::{Phase, StepDriver, Stop};
use crate::protocol::*;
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
    pub(super) fn push(&mut self, line: Value) {
        self.ready.extend(self.held.replace(line));
    }

    pub(super) fn release(&mut self) {
        self.ready.extend(self.held.take());
    }

    pub(super) fn holds_a_line(&self) -> bool {
        self.held.is_some()
    }

    /// Ends the trace, with `fields` on its last line.
    pub(super) fn close(&mut self, fields: Vec<(&str, Value)>) {
        if let Some(last) = &mut self.held {
            fields.into_iter().for_each(|(name, value)| last[name] = value);
        }
        self.release();
    }

    pub(super) fn take(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.ready)
    }
}

pub(super) fn turn_lines(run: &StepDriver) -> Vec<Value> {
    let effects = run.turn.effects();
    let mut lines: Vec<_> = effects
        .iter()
        .zip(&run.turn.results)
        .map(|(effect, result)| trace_line(run, Some(effect), Some(result)))
        .collect();
    if lines.is_empty() {
        let is_moot = run.stop.is_some() || run.turn.amendment.is_some();
        lines.push(trace_line(run, effects.first().filter(|_| !is_moot), None));
    }
    lines
}

/// One of the two lines of a failed evaluation: before the prompt, and with its answer.
pub(super) fn recovery_line(
    run: &StepDriver,
    failure: &EvaluationFailure,
    decision: Option<&str>,
) -> Value {
    let mut line = trace_line(run, None, None);
    for field in ["evaluation", "policy", "proposal", "approval"] {
        line[field] = Value::Null;
    }
    line["failure"] = json!(failure.diagnostic);
    line["recovery"] = json!({ "available": run.budget.iterations_left() > 0 });
    if let Some(decision) = decision {
        line["recovery"]["decision"] = json!(decision);
    }
    line
}

/// What the last line of a trace adds.
pub(super) fn closing_fields(run: &StepDriver) -> Vec<(&'static str, Value)> {
    let cut_short = match &run.stop {
        Some(Stop::Signalled(_, phase)) => {
            Some(("interruption", json!({ "phase": phase, "reason": "signal" })))
        }
        Some(Stop::Unanswered(reason, phase)) => {
            Some(("promptStop", json!({ "phase": phase, "reason": reason })))
        }
        _ => None,
    };
    [("metrics", run.metrics.to_json()), ("summary", capped(&summary(run)))]
        .into_iter()
        .chain(cut_short)
        .collect()
}

/// The phase as a trace names it.
pub(super) fn phase_name(run: &StepDriver) -> &'static str {
    match run.phase {
        _ if run.record.tree.so_far.is_none() => "inspection",
        _ if run.upkeep.look
            || run.record.requests().any(|it| matches!(it.effect, Effect::Survey(_))) =>
        {
            "refresh"
        }
        Phase::Evaluate if run.record.card.is_some() => "approval",
        Phase::Evaluate | Phase::Assess(_) => "evaluation",
        Phase::Recover(_) => "recovery",
        Phase::Propose(_) => "candidate",
        Phase::Review | Phase::Heard(_) => "approval",
        Phase::Inform | Phase::Question => "information",
        Phase::Execute(_) => "execution",
        Phase::Settle => "trace",
    }
}

fn trace_line(run: &StepDriver, effect: Option<&Effect>, result: Option<&ToolResult>) -> Value {
    let turn = &run.turn;
    let proposal = turn.candidate().map(|selected| {
        let considered: Vec<_> =
            turn.considered.iter().map(|it| traced(run, it, it.effects.first())).collect();
        let selected = traced(run, selected, effect.or(selected.effects.first()));
        json!({ "considered": considered, "selected": selected })
    });
    let approval = turn.approvals.last().map(|last| {
        let mut approval = json!(last);
        approval["history"] = json!(turn.approvals);
        approval
    });
    let mut fields = json!({
        "iteration": run.metrics.iterations,
        "stateBefore": turn.state_before.as_ref().unwrap_or(&run.state),
        "evaluation": turn.evaluation,
        "policy": turn.policy,
        "proposal": proposal,
        "approval": approval,
        "toolInput": turn.candidate().zip(effect).map(|(it, effect)| tool(run, it, effect).1),
        "toolResult": result,
        "stateAfter": run.state,
        "metrics": run.metrics.to_json(),
    });
    if let Some(request) = &turn.worker_request {
        fields["workerRequest"] = request.clone();
    }
    let run_id = run.options.trace.file_stem().unwrap_or_default().to_string_lossy();
    line(2, &run_id, run.trace.now, fields)
}

fn traced(run: &StepDriver, candidate: &Candidate, effect: Option<&Effect>) -> Value {
    let action = candidate.action;
    match effect.map(|effect| tool(run, candidate, effect)) {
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
fn tool(run: &StepDriver, candidate: &Candidate, effect: &Effect) -> (&'static str, Value) {
    let repo = &run.state.common.repo;
    let root = &repo.root;
    let with_command = |mut input: Value, command: &Command| {
        input["command"] = json!(command.argv.first());
        input["args"] = json!(command.argv.get(1..));
        input
    };
    match effect {
        Effect::Search { terms } => {
            // A term has lost the label that marked it as a secret.
            let source = redact(search_text(run));
            let shown = terms.iter().map(|it| {
                if source.contains(it) || !search_text(run).contains(it) { it } else { REDACTED }
            });
            ("rg", json!({ "root": root, "terms": shown.collect::<Vec<_>>() }))
        }
        Effect::Read { path } => ("read_file", json!({ "root": root, "path": path })),
        Effect::ReadIssue { issue, .. } => ("github_issue", json!({ "url": issue.to_string() })),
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
            with_command(json!({ "root": root, "packages": install.packages }), &install.command),
        ),
        Effect::Work(call) => {
            let mut input = json!({
                "root": root, "task": run.briefing.instruction, "context": candidate.context,
            });
            if call.profile.network {
                input["networkAccess"] = json!(true);
            }
            (
                if candidate.action == Action::CallCodex { "codex_cli" } else { "claude_code_cli" },
                input,
            )
        }
        _ => ("undo", json!({ "root": root })),
    }
}

/// A trace's `workerRequest`: the evidence as it stands before the call.
pub(super) fn worker_request(run: &StepDriver, agent: Agent, effect: &Effect) -> Value {
    let evidence = &run.state.evidence;
    let retry_reason = evidence.worker.as_ref().map(|last| match () {
        () if run.validation().failed => "failed_validation",
        () if evidence.revision > last.result.evidence_revision => "new_evidence",
        () => "requested_again",
    });
    let paths = evidence.findings.iter().rev().flat_map(|finding| &finding.paths);
    json!({
        "id": signature(run, agent.action(), effect),
        "evidenceRevision": evidence.revision,
        "validationGeneration": evidence.validation_generation,
        "clarificationIterations":
            evidence.clarifications.iter().map(|it| it.iteration).collect::<Vec<_>>(),
        "findingPaths": paths.take(KEPT).collect::<Vec<_>>(),
        "retryReason": retry_reason.unwrap_or("first_call"),
    })
}

//! The lines of the loop's trace: one for each iteration, or for each check in it.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::candidate::search_text;
use super::metrics::Metrics;
use super::step_loop::StepLoop;
use crate::core::{Response, Standing, Turn};
use crate::protocol::{Action, Candidate, Command, Effect, Said, Word};
use crate::step::state::{KEPT, RunState};
use crate::step::tool_result::{ToolResult, results_of};
use crate::step::trace::line;
use crate::text::{REDACTED, redact};

/// One iteration, at the moment when its lines are written.
pub(super) struct Moment<'a> {
    pub(super) run: &'a StepLoop,
    pub(super) turn: &'a Turn,
    pub(super) metrics: &'a Metrics,
    pub(super) now: Timestamp,
    pub(super) state_before: Option<&'a RunState>,
    pub(super) worker_request: Option<&'a Value>,
}

/// An effect as traces have it: the name of a tool, and its input.
struct ToolCall {
    name: &'static str,
    input: Value,
}

impl Moment<'_> {
    /// Returns a line for each effect that has ended, or else one for the iteration.
    pub(super) fn lines(&self) -> Vec<Value> {
        let effects = self.turn.effects();
        let mut lines = Vec::new();
        for (effect, result) in effects.iter().zip(results_of(self.turn)) {
            lines.push(self.line(Some(effect), Some(&result)));
        }
        if lines.is_empty() {
            let was_not_to_run = self.run.stop.is_some() || self.turn.amendment.is_some();
            let effect = if was_not_to_run { None } else { effects.first() };
            lines.push(self.line(effect, None));
        }
        lines
    }

    /// Returns one of the two lines of a failed evaluation: before the prompt, or with its
    /// `decision`.
    pub(super) fn recovery_line(&self, decision: Option<&str>) -> Value {
        let mut line = self.line(None, None);
        for field in ["evaluation", "policy", "proposal", "approval"] {
            line[field] = Value::Null;
        }
        line["failure"] = json!(self.turn.failure.as_ref().map(|failure| &failure.diagnostic));
        line["recovery"] = json!({ "available": self.run.record.budget.iterations_left() > 0 });
        if let Some(decision) = decision {
            line["recovery"]["decision"] = json!(decision);
        }
        line
    }

    fn line(&self, effect: Option<&Effect>, result: Option<&ToolResult>) -> Value {
        let turn = self.turn;
        // The record has gone on to the next iteration once this one is over.
        let mut state_after = self.run.state().clone();
        state_after.common.iteration = turn.number;
        let mut input = None;
        if let Some(candidate) = turn.candidate()
            && let Some(effect) = effect
        {
            input = Some(self.tool_call(candidate, effect).input);
        }

        let mut fields = json!({
            "iteration": self.metrics.iterations,
            "stateBefore": self.state_before.unwrap_or(&state_after),
            "evaluation": turn.evaluation,
            "policy": turn.policy,
            "proposal": self.proposal(effect),
            "approval": approval(&turn.responses),
            "toolInput": input,
            "toolResult": result,
            "stateAfter": state_after,
            "metrics": self.metrics.to_json(),
        });
        if let Some(request) = self.worker_request {
            fields["workerRequest"] = request.clone();
        }

        let run_id = self.run.options.trace.file_stem().unwrap_or_default().to_string_lossy();
        line(2, &run_id, self.now, fields)
    }

    fn proposal(&self, effect: Option<&Effect>) -> Option<Value> {
        let selected = self.turn.candidate()?;
        let considered: Vec<_> = self
            .turn
            .considered
            .iter()
            .map(|candidate| self.candidate(candidate, candidate.effects.first()))
            .collect();
        let selected = self.candidate(selected, effect.or(selected.effects.first()));
        Some(json!({ "considered": considered, "selected": selected }))
    }

    fn candidate(&self, candidate: &Candidate, effect: Option<&Effect>) -> Value {
        let action = candidate.action;
        if let Some(effect) = effect {
            let ToolCall { name, input } = self.tool_call(candidate, effect);
            return json!({ "action": action, "tool": name, "input": input });
        }
        let reason = match action {
            Action::Finish => "Every required check has passed.",
            _ => &candidate.reason,
        };
        json!({ "action": action, "tool": null, "input": null, "reason": reason })
    }

    fn tool_call(&self, candidate: &Candidate, effect: &Effect) -> ToolCall {
        let repo = &self.run.state().common.repo;
        let root = &repo.root;
        let (name, input) = match effect {
            Effect::Search { terms } => {
                ("rg", json!({ "root": root, "terms": self.redact_terms(terms) }))
            }
            Effect::Read { path } => ("read_file", json!({ "root": root, "path": path })),
            Effect::ReadIssue { issue, .. } => {
                ("github_issue", json!({ "url": issue.to_string() }))
            }
            Effect::Diagnose(command) => {
                let is_a_diff = command.argv.iter().any(|word| word == "diff");
                let kind = if is_a_diff { "git_diff_stat" } else { "git_status" };
                let input = json!({ "root": root, "diagnostic": kind });
                ("diagnostic_command", with_command(input, command))
            }
            Effect::Check(check) | Effect::Baseline { check, .. } => {
                let input = json!({
                    "root": root, "packageManager": repo.package_manager, "script": check.name,
                });
                let is_a_check = matches!(effect, Effect::Check(_));
                let tool = if is_a_check { "package_script" } else { "baseline" };
                (tool, with_command(input, &check.command))
            }
            Effect::Install(install) => {
                let input = json!({ "root": root, "packages": install.packages });
                ("install", with_command(input, &install.command))
            }
            Effect::Work(call) => {
                let task = &self.run.record.brief.instruction;
                let mut input = json!({ "root": root, "task": task, "context": candidate.context });
                if call.profile.network {
                    input["networkAccess"] = json!(true);
                }
                let is_codex = candidate.action == Action::CallCodex;
                let tool = if is_codex { "codex_cli" } else { "claude_code_cli" };
                (tool, input)
            }
            Effect::Challenge(call) => {
                ("challenge", json!({ "root": root, "engine": call.profile.engine.name() }))
            }
            Effect::Probe(_) => ("probe", json!({ "root": root })),
            _ => ("undo", json!({ "root": root })),
        };
        ToolCall { name, input }
    }

    /// Hides the search terms that are secrets.
    fn redact_terms<'t>(&self, terms: &'t [String]) -> Vec<&'t str> {
        // A term has lost the label that marked it as a secret, so it is judged in its source.
        let source = search_text(self.run);
        let redacted = redact(source);
        let is_secret = |term: &str| source.contains(term) && !redacted.contains(term);
        terms.iter().map(|term| if is_secret(term) { REDACTED } else { term }).collect()
    }
}

fn with_command(mut input: Value, command: &Command) -> Value {
    input["command"] = json!(command.argv.first());
    input["args"] = json!(command.argv.get(1..));
    input
}

/// A trace's `approval`: the last response, with all of them as its history.
fn approval(responses: &[Response]) -> Option<Value> {
    let history: Vec<_> = responses.iter().filter_map(traced_response).collect();
    let mut approval = history.last()?.clone();
    approval["history"] = json!(history);
    Some(approval)
}

fn traced_response(response: &Response) -> Option<Value> {
    let (kind, reason) = match response {
        Response::Standing(allow) => return Some(json!({ "kind": "approve", "standing": allow })),
        Response::Overruled(reason) => (Word::Reject, reason.as_str()),
        Response::Said(Said { word: Word::Text | Word::Continue, .. }) => return None,
        Response::Said(said) if said.word.is_yes() => (Word::Approve, ""),
        Response::Said(said) if said.word == Word::Stop => (Word::Stop, ""),
        Response::Said(said) => match said.word.action() {
            Some(action) => return Some(json!({ "kind": "alternative", "action": action })),
            None => (said.word, said.text.as_str()),
        },
    };
    let mut traced = json!({ "kind": kind.spelling() });
    if !reason.is_empty() {
        traced["reason"] = json!(reason);
    }
    Some(traced)
}

/// Builds a trace's `workerRequest`: the evidence as it stands before the call.
pub(super) fn worker_request(run: &StepLoop, action: Action, effect: &Effect) -> Value {
    let evidence = &run.state().evidence;
    let retry_reason = match &evidence.worker {
        None => "first_call",
        Some(_) if run.record.standing() == Standing::Failed => "failed_validation",
        Some(last) if evidence.revision > last.result.evidence_revision => "new_evidence",
        Some(_) => "requested_again",
    };
    let clarification_iterations: Vec<_> =
        evidence.clarifications.iter().map(|clarification| clarification.iteration).collect();
    let paths = evidence.findings.iter().rev().flat_map(|finding| &finding.paths);
    json!({
        "id": run.projection.signature(&run.record, action, effect),
        "evidenceRevision": evidence.revision,
        "validationGeneration": evidence.validation_generation,
        "clarificationIterations": clarification_iterations,
        "findingPaths": paths.take(KEPT).collect::<Vec<_>>(),
        "retryReason": retry_reason,
    })
}

//! Taking in effects: their start, and what came of them.

use super::attempts::lost_call;
use super::turn::{Approval, ToolResult};
use super::{Phase, StepDriver};
use crate::protocol::{
    Action, Authority, Diagnostic, Effect, EvaluationFailure, Exit, FailureCategory, FailureCode,
    FailureStage, Install, Outcome, Request, Source, Tone,
};
use crate::step::state::CommandRun;
use crate::text::{first_line, redacted_tail};

impl StepDriver {
    pub(super) fn began(&mut self, Request { effect, authority, .. }: &Request) {
        match (effect, authority) {
            (Effect::Survey(_), _) | (_, Authority::Protect) => return,
            (Effect::Evaluate(_), _) => {
                self.metrics.counts.evaluations += 1;
                self.tree.fresh = false;
                return self.open_turn();
            }
            (_, Authority::Standing(allow)) if self.turn.began_on.is_none() => {
                self.metrics.counts.standing_approvals += 1;
                self.turn
                    .approvals
                    .push(Approval { standing: Some(*allow), ..Approval::new("approve", "") });
            }
            _ => {}
        }
        self.turn.began_on = Some(*authority);
        self.phase = Phase::Execute(*authority);
        match effect {
            Effect::Work(_) => self.worker_began(effect),
            Effect::Check(_) => self.checks.held = false,
            Effect::Install(_) => {
                self.tree.installs_due.clear();
                self.new_generation();
            }
            _ => {}
        }
    }

    pub(super) fn ended(&mut self, request: &Request, outcome: &Outcome, took_ms: u64) {
        let effect = &request.effect;
        *self.metrics.timings.spent_on(effect) += took_ms;
        match effect {
            Effect::Survey(survey) => return self.survey_ended(survey.cause, outcome),
            Effect::Evaluate(_) => return self.evaluation_ended(outcome),
            _ if request.authority == Authority::Protect => return self.protection_ended(outcome),
            _ => {}
        }
        let action = self.turn.action().unwrap_or(Action::RunCommand);
        let signature = self.signature(action, effect);
        let mut result = self.result_of(effect, outcome);
        (result.action, result.duration_ms) = (Some(action), took_ms);
        result.no_result |= result.cancelled && action == Action::RunTests;

        let counts = &mut self.metrics.counts;
        counts.failed_executions += u32::from(!result.ok);
        counts.timed_out_executions += u32::from(result.timed_out);
        counts.cancelled_executions += u32::from(result.cancelled);
        (counts.codex_calls, counts.claude_calls) =
            (self.state.common.codex_calls, self.state.common.claude_calls);
        self.observe(format!("{action} ({}): {}", request.label, result.detail));
        if !result.ok && !result.cancelled && !matches!(effect, Effect::Baseline { .. }) {
            self.note_failure(action, &redacted_tail(&result.output, 1000));
            if !self.turn.misfired && !self.is_waiting_on_the_world() {
                self.state.common.failed_approaches.push(signature);
            }
        }

        // One red check does not stop the others, but a cancel or a failed install does.
        let goes_on = !result.cancelled && (result.ok || action == Action::RunTests);
        self.checks.held |= result.cancelled;
        self.turn.results.push(result);
        let planned = self.turn.candidate().map_or(0, |candidate| candidate.effects.len());
        self.tree.owed = effect.changes_tree();
        if !goes_on || self.turn.results.len() >= planned || self.stop.is_some() {
            self.tree.survey_due = self.tree.owed.take();
            self.phase = Phase::Settle;
        }
    }

    fn result_of(&mut self, effect: &Effect, outcome: &Outcome) -> ToolResult {
        match (effect, outcome) {
            (_, Outcome::Found(hits)) => self.found(hits),
            (Effect::Read { path }, Outcome::Read(text)) => {
                self.state.common.files_read.push(path.clone());
                self.note_finding(Source::Read, vec![path.clone()], text);
                ToolResult { files: vec![path.clone()], ..ToolResult::success(path, text) }
            }
            (_, Outcome::Issue(issue)) => self.issue_read(issue),
            (Effect::Check(check), Outcome::Ran(report)) => self.check_ran(check, report),
            (Effect::Baseline { check, .. }, Outcome::Ran(report)) => {
                self.baseline_ran(check, report)
            }
            (Effect::Install(Install { command, .. }), Outcome::Ran(report)) => {
                self.install_ran(command, report)
            }
            (Effect::Diagnose(command), Outcome::Ran(report)) => {
                self.note_command(command.to_string(), &report.exit, &report.output);
                if report.exit.is_success() {
                    self.note_finding(Source::Diagnostic, Vec::new(), &report.output);
                }
                ToolResult::of(&report.exit, report.exit.to_string(), &report.output)
            }
            (_, Outcome::Worked(report)) => self.worked(report),
            (_, Outcome::Undone(report)) => self.undone(report),
            (Effect::Work(_), _) => self.worked(&lost_call(outcome)),
            (_, Outcome::Failed(message)) => {
                self.notify(Tone::Bad, message);
                ToolResult::of(&Exit::Code(1), first_line(message, 80), message)
            }
            (_, Outcome::Interrupted) => ToolResult::of(&Exit::Cancelled, "interrupted", ""),
            _ => ToolResult::of(&Exit::Cancelled, "cancelled", ""),
        }
    }

    fn evaluation_ended(&mut self, outcome: &Outcome) {
        let failure = match outcome {
            Outcome::Evaluated(evaluation) => {
                self.metrics.model_usage += evaluation.usage;
                self.phase = Phase::Assess(evaluation.clone());
                return;
            }
            Outcome::Interrupted => return,
            _ if self.stop.is_some() => return,
            Outcome::NotEvaluated(failure) => failure.clone(),
            Outcome::Failed(message) => request_failure(message),
            _ => request_failure("The request was cancelled."),
        };
        self.metrics.counts.evaluation_failures += 1;
        self.budget.spent += 1;
        self.observe("The decision model gave no usable answer.");
        self.trace_recovery(&failure, None);
        if self.budget.iterations_left() > 0 {
            self.phase = Phase::Recover(failure);
        } else {
            self.notify(Tone::Bad, &failure.message);
            self.next_iteration();
        }
    }

    pub(super) fn note_command(&mut self, command: String, exit: &Exit, output: &str) {
        let run =
            CommandRun { command, exit_code: exit.code(), output: redacted_tail(output, 1000) };
        self.state.common.commands_run.push(run);
    }
}

fn request_failure(message: &str) -> EvaluationFailure {
    let diagnostic = Diagnostic {
        code: FailureCode::RequestFailed,
        stage: FailureStage::Transport,
        category: FailureCategory::Request,
        field: None,
        probability_sum: None,
    };
    EvaluationFailure { diagnostic, message: message.to_owned() }
}

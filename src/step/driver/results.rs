//! Taking in effects: their start, and what came of them.

use super::candidate::signature;
use super::turn::{Response, ToolResult};
use super::{Phase, StepDriver, Stop, trace_log};
use crate::core::{Stretch, pass_note, sections};
use crate::protocol::*;
use crate::step::state::KEPT;
use crate::text::{count, first_line, redacted_tail, truncate_start};
use crate::view::format;

impl StepDriver {
    pub(super) fn began(&mut self, Request { effect, authority, .. }: &Request) {
        match (effect, authority) {
            (
                Effect::Survey(_)
                | Effect::Prove(_)
                | Effect::Drop { .. }
                | Effect::Quote(_)
                | Effect::Wait(_),
                _,
            )
            | (_, Authority::Protect) => return,
            (Effect::Evaluate(_), _) => {
                self.metrics.counts.evaluations += 1;
                return self.open_turn();
            }
            (_, Authority::Standing(allow)) if self.turn.began_on.is_none() => {
                self.metrics.counts.standing_approvals += 1;
                self.turn
                    .approvals
                    .push(Response { standing: Some(*allow), ..Response::new("approve", "") });
            }
            _ => {}
        }
        (self.turn.began_on, self.phase) = (Some(*authority), Phase::Execute(*authority));
        match (effect, self.turn.action().and_then(Action::agent)) {
            (Effect::Work(_), Some(agent)) => {
                self.turn.worker_request = Some(trace_log::worker_request(self, agent, effect));
                self.metrics.counts.worker_retries +=
                    u32::from(self.state.common.calls()[agent] > 0);
                (self.upkeep.rewrites, self.upkeep.note_waits) = (0, false);
            }
            (Effect::Check(_), _) => self.upkeep.checks_held = false,
            _ => {}
        }
        self.state.follow(&self.record);
    }

    pub(super) fn ended(&mut self, request: &Request, outcome: &Outcome, took_ms: u64) {
        let effect = &request.effect;
        *self.metrics.timings.spent_on(effect) += took_ms;
        match effect {
            Effect::Survey(_) => return self.survey_ended(outcome),
            Effect::Evaluate(_) => return self.evaluation_ended(outcome),
            // It is a part of the checks before it, and the cards have its verdict.
            Effect::Prove(_) => return,
            Effect::Drop { .. } | Effect::Quote(_) | Effect::Wait(_) => return,
            _ if request.authority == Authority::Protect => return self.protection_ended(outcome),
            _ => {}
        }
        let action = self.turn.action().unwrap_or(Action::RunCommand);
        let signature = signature(self, action, effect);
        let mut result = ToolResult {
            action: Some(action),
            duration_ms: took_ms,
            signature,
            ..self.result_of(effect, outcome)
        };
        result.no_result |= result.cancelled && action == Action::RunTests;
        self.state.follow(&self.record);
        self.metrics.counts.executed(&result, self.state.common.calls());
        self.state.observe(format!("{action} ({}): {}", request.label, result.detail));
        if result.is_failure() && !matches!(effect, Effect::Baseline { .. }) {
            self.state.note_failure(action, &redacted_tail(&result.output, 1000));
        }
        self.upkeep.checks_held |= result.cancelled;
        self.turn.results.push(result);
    }

    fn result_of(&mut self, effect: &Effect, outcome: &Outcome) -> ToolResult {
        match (effect, outcome) {
            (_, Outcome::Found(hits) | Outcome::FoundSoFar(hits)) => {
                let mut result = ToolResult::of_search(hits);
                if matches!(outcome, Outcome::FoundSoFar(_)) {
                    result.detail += ", before it stopped at its time limit";
                    self.notify(Tone::Warning, "The search stopped at its time limit, so it may have missed the best file. Name the file, or work from a folder further down.");
                }
                let paths = result.files.iter().take(KEPT).cloned().collect();
                self.state.note_finding(Source::Search, paths, &result.output);
                self.briefing.hits = hits.clone();
                result
            }
            (Effect::Read { path }, Outcome::Read(text)) => {
                self.state.common.files_read.push(path.clone());
                self.state.note_finding(Source::Read, vec![path.clone()], text);
                ToolResult { files: vec![path.clone()], ..ToolResult::success(path, text) }
            }
            (_, Outcome::Issue(issue)) => {
                self.state.note_issue(issue);
                self.briefing.issue = Some(issue.clone());
                let result = ToolResult::success(first_line(&issue.title, 80), &issue.to_string());
                ToolResult { issue: self.state.evidence.issue.clone(), ..result }
            }
            (Effect::Check(check), Outcome::Ran(report)) => {
                self.state.note_check(check, report);
                self.metrics.counts.validation_runs += 1;
                self.metrics.counts.validation_failures +=
                    u32::from(report.verdict() == Some(false));
                let tries = self.record.checks.result(check).map_or(1, |run| run.tries);
                ToolResult::of_check(report, pass_note(tries))
            }
            (Effect::Baseline { check, .. }, Outcome::Ran(report)) => {
                let finding = match (report.verdict(), &report.setup_fault) {
                    (Some(true), _) => "green before this run".to_owned(),
                    (Some(false), _) => "red before this run".into(),
                    (None, Some(it)) => {
                        format!("could not be run on the starting tree. {}", it.message)
                    }
                    (None, None) => "cancelled".into(),
                };
                self.notify(Tone::Plain, format!("{}: {finding}", check.name));
                ToolResult::of(&report.exit, finding, &report.output)
            }
            (
                Effect::Install(Install { command, .. }),
                Outcome::Ran(CommandReport { exit, output, .. }),
            ) => {
                if !exit.is_success() {
                    self.notify(Tone::Bad, format!("`{command}` failed ({exit})."));
                    self.notices.push(Section::quote("", &truncate_start(output, 1000)));
                }
                ToolResult::of(exit, format!("{command}: {exit}"), output)
            }
            (Effect::Diagnose(command), Outcome::Ran(CommandReport { exit, output, .. })) => {
                self.state.note_command(command.to_string(), exit, output);
                if exit.is_success() {
                    self.state.note_finding(Source::Diagnostic, Vec::new(), output);
                }
                ToolResult::of(exit, exit.to_string(), output)
            }
            (_, Outcome::Probed(probe)) => {
                let section = probe.section();
                ToolResult::success(section.heading, &section.lines.join("\n"))
            }
            (Effect::Work(_), _) => self.worked(&outcome.worker_report()),
            (_, Outcome::Undone(UndoReport { restored, .. })) => {
                self.upkeep.installs.clear();
                if let Some(worker) =
                    self.state.evidence.worker.as_mut().filter(|_| self.record.tree.undone)
                {
                    worker.result.modified_files.clear();
                    worker.result.summary = "The user undid this attempt.".into();
                }
                let detail = format!("{} put back", count(restored.len(), "file"));
                ToolResult {
                    files: restored.clone(),
                    ..ToolResult::success(detail, &restored.join("\n"))
                }
            }
            (_, Outcome::Failed(message)) => {
                self.notify(Tone::Bad, message);
                ToolResult::of(&Exit::Code(1), first_line(message, 80), message)
            }
            (_, Outcome::Interrupted) => ToolResult::of(&Exit::Cancelled, "interrupted", ""),
            _ => ToolResult::of(&Exit::Cancelled, "cancelled", ""),
        }
    }

    fn worked(&mut self, report: &WorkerReport) -> ToolResult {
        let agent = self.turn.action().and_then(Action::agent).unwrap_or(Agent::Codex);
        let result = ToolResult::of_call(report);
        self.state.note_call(&self.options.profiles[agent].engine, agent, report, &result.output);
        (self.turn.misfired, self.briefing.fault) = (!report.reached_model, report.fault.clone());
        match &report.fault {
            Some(fault) => self.notify(Tone::Bad, &fault.message),
            None => self.notices.push(sections::claim(self.worker_name(agent), &report.text)),
        }
        result
    }

    fn evaluation_ended(&mut self, outcome: &Outcome) {
        let failure = match outcome {
            Outcome::Evaluated(evaluation) => {
                return self.phase = Phase::Assess(evaluation.clone());
            }
            Outcome::Interrupted => return,
            _ if self.stop.is_some() => return,
            Outcome::NotEvaluated(failure) => failure.clone(),
            Outcome::Failed(message) => request_failure(message),
            _ => request_failure("The request was cancelled."),
        };
        self.metrics.counts.evaluation_failures += 1;
        self.budget.spent += 1;
        self.state.observe("The decision model gave no usable answer.");
        self.trace.push(trace_log::recovery_line(self, &failure, None));
        if self.budget.iterations_left() > 0 {
            self.phase = Phase::Recover(failure);
        } else {
            self.notify(Tone::Bad, &failure.message);
            self.next_iteration();
        }
    }

    fn protection_ended(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Undone(report) => self.state.observe(format!(
                "The worker's change to protected paths was undone: {}",
                format::list(&report.restored)
            )),
            Outcome::Failed(why) => self.notify(
                Tone::Bad,
                format!(
                    "The worker changed protected paths, and they could not be put back. {why}"
                ),
            ),
            _ => {}
        }
    }

    fn survey_ended(&mut self, outcome: &Outcome) {
        match (outcome, self.record.tree.stretches.last().cloned()) {
            (Outcome::Surveyed(survey), Some(stretch)) => {
                (self.upkeep.look, self.state.evidence.repo_refresh_required) = (false, false);
                self.shown.get_or_insert_with(|| survey.snapshot.clone());
                if let Some(inspection) = &survey.inspection {
                    self.layout = inspection.layout.clone();
                }
                self.publish();
                self.surveyed(stretch);
            }
            (Outcome::Failed(message), last) => {
                (self.upkeep.look, self.state.evidence.repo_refresh_required) = (false, true);
                if last.is_none() {
                    self.stop = Some(Stop::Blind);
                }
                self.notify(Tone::Bad, message);
                self.reconsider();
            }
            _ => {}
        }
    }

    /// What a change to the tree means, given who made it.
    fn surveyed(&mut self, Stretch { span, cause, changes, installs, .. }: Stretch) {
        let paths = format::paths(&changes);
        if span.moved() {
            let status = self.layout.git_status.iter().filter_map(|line| line.get(3..));
            let listed: Vec<_> = status.map(str::to_owned).collect();
            let changed = || self.record.tree.whole_run.paths().map(str::to_owned).collect();
            self.state.common.files_modified = if listed.is_empty() { changed() } else { listed };
        }
        match cause {
            Cause::Worker | Cause::Unwatched if span.moved() || !self.turn.misfired => {
                if let Some(worker) = self.state.evidence.worker.as_mut().filter(|_| span.moved()) {
                    worker.result.modified_files =
                        changes.paths().take(KEPT).map(str::to_owned).collect();
                }
                self.upkeep.installs = installs;
                self.turn.attempted(span, &changes);
            }
            Cause::Outside if span.moved() => {
                self.notify(Tone::Warning, format!("Changed outside this run: {paths}"));
                self.state.observe(format!("Somebody else changed {paths}."));
                self.reconsider();
            }
            Cause::Check if span.moved() => {
                self.upkeep.rewrites += 1;
                self.notify(
                    Tone::Warning,
                    format!("While the checks ran, {paths} changed, so they must run again."),
                );
                self.state.observe(format!("The checks rewrote {paths}."));
            }
            Cause::Check if self.turn.results.iter().any(|it| it.disturbed) => {
                self.upkeep.rewrites += 1
            }
            Cause::Check => self.upkeep.rewrites = 0,
            Cause::Undo if self.turn.intent == Some(Intent::Undo) => self.turn.change = Some(span),
            _ => {}
        }
    }

    /// Drops a suggestion that was made for a tree which is no longer there.
    fn reconsider(&mut self) {
        if let (Phase::Assess(_) | Phase::Propose(Intent::Policy(_)), _)
        | (Phase::Review, Some(Intent::Policy(_))) = (&self.phase, &self.turn.intent)
        {
            self.phase = Phase::Evaluate;
        }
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

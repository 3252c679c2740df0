//! Taking in effects: their start, and what came of them.

use super::turn::{Approval, ToolResult};
use super::{Phase, StepDriver};
use crate::protocol::{
    Action, Agent, Authority, Check, CommandReport, Diagnostic, Effect, EvaluationFailure, Exit,
    FailureCategory, FailureCode, FailureStage, FaultKind, Hit, Install, Issue, Outcome, Request,
    Section, Tone, UndoReport, WorkerFault, WorkerReport,
};
use crate::step::named::named_scripts;
use crate::step::state::{
    CheckResult, CommandRun, Finding, IssueEvidence, KEPT, Source, WorkerEvidence, WorkerResult,
    keep_last,
};
use crate::text::{count, first_line, truncate, truncate_start, utf16_len};
use crate::view::format::list;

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

    fn worker_began(&mut self, effect: &Effect) {
        let Some(agent) = self.turn.action().and_then(Action::agent) else { return };
        self.turn.worker_request = Some(self.worker_request(agent, effect));
        self.metrics.counts.worker_retries += u32::from(self.state.common.calls()[agent] > 0);
        *self.state.common.calls_mut(agent) += 1;
        self.checks.rewrites = 0;
        self.new_generation();
    }

    /// Voids every check result so far.
    pub(super) fn new_generation(&mut self) {
        self.state.evidence.validation_generation += 1;
        self.checks.setup_faults.clear();
        self.sum_up_tests();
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

        let counts = &mut self.metrics.counts;
        counts.failed_executions += u32::from(!result.ok);
        counts.timed_out_executions += u32::from(result.timed_out);
        counts.cancelled_executions += u32::from(result.cancelled);
        (counts.codex_calls, counts.claude_calls) =
            (self.state.common.codex_calls, self.state.common.claude_calls);
        self.observe(format!("{action} ({}): {}", request.label, result.detail));
        if !result.ok && !result.cancelled && !matches!(effect, Effect::Baseline { .. }) {
            self.note_failure(action, &truncate_start(&result.output, 1000));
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

    /// Whether the worker just hit a limit that passes with time.
    fn is_waiting_on_the_world(&self) -> bool {
        self.turn.worker_request.is_some()
            && self.briefing.fault.as_ref().is_some_and(|fault| fault.kind == FaultKind::UsageLimit)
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
                if !report.exit.is_success() {
                    self.notify(Tone::Bad, format!("`{command}` failed ({}).", report.exit));
                    self.notices.push(Section::quote("", &truncate_start(&report.output, 1000)));
                }
                ToolResult::of(&report.exit, format!("{command}: {}", report.exit), &report.output)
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

    fn found(&mut self, hits: &[Hit]) -> ToolResult {
        let files: Vec<_> = hits.iter().map(|hit| hit.path.clone()).collect();
        let lines = hits
            .iter()
            .map(|hit| format!("{}:{}", hit.path, hit.line.as_deref().unwrap_or_default()));
        let output = lines.collect::<Vec<_>>().join("\n");
        self.note_finding(Source::Search, files.iter().take(KEPT).cloned().collect(), &output);
        self.briefing.hits = hits.to_vec();
        let result = ToolResult::success(count(hits.len(), "file"), &output);
        // As ripgrep has it, no match is exit 1 and no failure.
        ToolResult { files, exit_code: Some(i32::from(hits.is_empty())), ..result }
    }

    fn issue_read(&mut self, issue: &Issue) -> ToolResult {
        let whole = issue.to_string();
        let text = whole[issue.title.len()..].trim();
        // Comments are left out here: anyone can write one, and it would bind the run.
        let scripts = named_scripts([&*issue.title, &*issue.body], KEPT + 1);
        let evidence = IssueEvidence {
            url: issue.url.clone(),
            title: truncate(&issue.title, 300),
            body: truncate(text, 4000),
            validation_requirements_truncated: scripts.len() > KEPT,
            requested_validation_scripts: scripts.into_iter().take(KEPT).collect(),
            truncated: utf16_len(text) > 4000,
        };
        self.state.evidence.issue = Some(evidence.clone());
        self.briefing.issue = Some(issue.clone());
        self.revised(Source::Issue);
        ToolResult {
            issue: Some(evidence),
            ..ToolResult::success(first_line(&issue.title, 80), &whole)
        }
    }

    fn check_ran(&mut self, check: &Check, report: &CommandReport) -> ToolResult {
        let (name, exit) = (&check.name, &report.exit);
        self.note_command(check.command.to_string(), exit, &report.output);
        self.metrics.counts.validation_runs += 1;
        if !report.leftovers.is_empty() {
            self.notify(
                Tone::Warning,
                format!(
                    "{name} left processes behind, which were ended: {}",
                    list(&report.leftovers)
                ),
            );
        }
        let mut result = ToolResult::of(exit, exit.to_string(), &report.output);
        result.body.extend(
            report
                .log
                .iter()
                .map(|log| Section::new("Full log", Tone::Quiet, [log.display().to_string()])),
        );
        if result.cancelled {
            return result;
        }
        if let Some(fault) = &report.setup_fault {
            self.checks.setup_faults.insert(name.clone(), fault.clone());
            if fault.install_may_help && !std::mem::replace(&mut self.checks.install_offered, true)
            {
                let commands = self.checks.project.install.iter().cloned();
                self.tree.installs_due =
                    commands.map(|command| Install { command, packages: Vec::new() }).collect();
            }
            return ToolResult { detail: "not set up".into(), ..result };
        }

        self.checks.setup_faults.remove(name);
        self.checks.stale_by = None;
        if result.ok {
            for covered in self.state.common.repo.covered_by(name) {
                self.checks.failures.remove(covered);
            }
            result.detail = self.pass_note(name);
        } else {
            self.metrics.counts.validation_failures += 1;
            self.checks.failed(
                name,
                self.tree.id(),
                &format!("{}\n({exit})", report.output.trim_end()),
            );
        }
        let evidence = &mut self.state.evidence;
        let latest = CheckResult {
            iteration: self.state.common.iteration,
            generation: evidence.validation_generation,
            script: name.clone(),
            exit_code: exit.code(),
            timed_out: result.timed_out,
            passed: result.ok,
            summary: truncate_start(report.output.trim_end(), 1000),
        };
        evidence.validations.retain(|it| it.generation == latest.generation && it.script != *name);
        evidence.validations.push(latest.clone());
        evidence.validation = Some(latest);
        self.sum_up_tests();
        result
    }

    fn baseline_ran(&mut self, check: &Check, report: &CommandReport) -> ToolResult {
        let finding = match (&report.exit, &report.setup_fault) {
            (Exit::Cancelled, _) => "cancelled".to_owned(),
            (_, Some(fault)) => format!("could not be run on the starting tree. {}", fault.message),
            (exit, None) => {
                self.checks.baselines.insert(check.name.clone(), exit.is_success());
                if exit.is_success() { "green before this run" } else { "red before this run" }
                    .to_owned()
            }
        };
        self.notify(Tone::Plain, format!("{}: {finding}", check.name));
        ToolResult::of(&report.exit, finding, &report.output)
    }

    fn worked(&mut self, report: &WorkerReport) -> ToolResult {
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
        let result = WorkerResult {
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

    fn undone(&mut self, report: &UndoReport) -> ToolResult {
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

    fn note_command(&mut self, command: String, exit: &Exit, output: &str) {
        let run =
            CommandRun { command, exit_code: exit.code(), output: truncate_start(output, 1000) };
        self.state.common.commands_run.push(run);
    }

    fn note_finding(&mut self, source: Source, paths: Vec<String>, text: &str) {
        let excerpt = Some(truncate(text, 1000)).filter(|excerpt| !excerpt.is_empty());
        let findings = &mut self.state.evidence.findings;
        if !findings
            .iter()
            .any(|it| (it.source, &it.paths, &it.excerpt) == (source, &paths, &excerpt))
        {
            keep_last(
                findings,
                Finding { iteration: self.state.common.iteration, source, paths, excerpt },
                KEPT,
            );
            self.revised(source);
        }
    }

    pub(super) fn revised(&mut self, source: Source) {
        self.state.evidence.revision += 1;
        self.state.evidence.last_revision_source = Some(source);
    }
}

/// A call that ended with no report. It may have done anything, so it counts as made.
fn lost_call(outcome: &Outcome) -> WorkerReport {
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

//! The record as a [`RunState`], which is what a model is sent and what a trace holds.
//!
//! The state is a function of the record alone. Its lists come from the record's facts, each within
//! the limits of the state, and all else is copied from the record's other parts.

use std::sync::Arc;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::state::{CommandRun, KEPT, PastResult, PastStep, RunState, TestSummary, keep_last};
use super::tool_result::{ToolResult, issue_evidence, past_result};
use super::validation::Validation;
use crate::core::{CheckRun, Fact, Finished, Happened, RunRecord, Tally, Turn, named_scripts};
use crate::protocol::{
    Action, Agent, Cause, Changes, Clarification, Discovery, Effect, Engine, Exit, Outcome,
    PastFailure, Setup, Source, StepSetup, ValidationResult, WorkerCall, WorkerEvidence,
    WorkerReport, WorkerResult,
};
use crate::text::{redacted_tail, truncate};
use crate::view::format;

/// How many past steps and how many observations the state keeps.
const HISTORY: usize = 16;
const OBSERVATIONS: usize = 100;
/// What the model is sent of one clarification. A worker gets all of it.
const CLARIFICATION_LIMIT: usize = 2000;
/// What the model is sent of an output, an excerpt or an observation.
const TEXT_LIMIT: usize = 1000;

/// Keeps a [`RunState`] up to date with a run's record, reading each fact once.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Projection {
    state: RunState,
    facts_read: usize,
    /// The signature of each effect that has finished in the iteration.
    signatures: Vec<(Arc<Finished>, String)>,
}

/// What an effect is tried on, as far as a second try could come out differently.
struct Basis<'a> {
    instruction: &'a str,
    generation: u32,
    decisive_result: Option<ValidationResult>,
}

impl Projection {
    /// Starts with the state of a run in which nothing has happened yet.
    pub(super) fn new(setup: &Setup, options: &StepSetup) -> Self {
        let state = RunState::new(&setup.task, options.worker, options.profiles.codex.network);
        Self { state, facts_read: 0, signatures: Vec::new() }
    }

    pub(super) fn state(&self) -> &RunState {
        &self.state
    }

    /// Brings the state up to `record`, which must be the same run's.
    pub(super) fn follow(&mut self, setup: &Setup, record: &RunRecord) {
        for fact in record.turns.facts.iter().skip(self.facts_read) {
            self.state.common.iteration = fact.turn;
            self.read_fact(fact, record);
        }
        self.facts_read = record.turns.facts.len();

        let common = &mut self.state.common;
        common.iteration = record.turns.current.number;
        common.worker_selection = record.roster.chosen.as_deref().and_then(Agent::of_seat);
        common.codex_calls = record.spend.calls(Agent::Codex.name());
        common.claude_calls = record.spend.calls(Agent::Claude.name());
        if record.tree.current().is_some() {
            self.state.describe_the_repo(&setup.repo, &record.tree.layout, &record.checks.project);
        }
        self.copy_the_checks(record);
    }

    fn copy_the_checks(&mut self, record: &RunRecord) {
        let evidence = &mut self.state.evidence;
        evidence.repo_refresh_required = record.tree.is_unreadable;
        evidence.validation_generation = record.checks.generation;
        evidence.waivers.clone_from(&record.checks.waivers);

        evidence.validations.clear();
        for run in record.checks.latest_runs() {
            evidence.validations.retain(|earlier| earlier.script != run.check.name);
            evidence.validations.push(validation_result(run));
        }

        evidence.validation = record.turns.decisive_result.as_ref().map(validation_result);
        self.state.common.tests = match &evidence.validation {
            Some(result) if result.generation == record.checks.generation => TestSummary {
                ran: true,
                passed: tracked_checks_pass(&Validation::of(record)),
                summary: Some(result.summary.clone()),
            },
            _ => TestSummary::default(),
        };
    }

    /// Returns a digest that is the same for two tries of one effect with nothing learnt in
    /// between.
    pub(super) fn signature(&self, record: &RunRecord, action: Action, effect: &Effect) -> String {
        let basis = Basis {
            instruction: &record.brief.instruction,
            generation: record.checks.generation,
            decisive_result: self.state.evidence.validation.clone(),
        };
        self.signature_on(&basis, action, effect)
    }

    fn signature_on(&self, basis: &Basis<'_>, action: Action, effect: &Effect) -> String {
        let evidence = &self.state.evidence;
        let signed: Value = match effect {
            Effect::Work(call) => {
                let engine = &call.profile.engine;
                // The action already names the engine that its seat is named after.
                let is_named = Engine::from(engine.slot()) == *engine;
                let variant =
                    if is_named { json!(call.profile.network) } else { json!(engine.name()) };
                json!([basis.instruction, evidence.revision, basis.decisive_result, variant])
            }
            Effect::Check(check) => {
                let clarifications: Vec<_> = evidence
                    .clarifications
                    .iter()
                    .map(|clarification| &clarification.text)
                    .collect();
                json!([check.command, basis.generation, clarifications])
            }
            _ => json!([effect, evidence.revision]),
        };
        hex::encode(Sha256::digest(format!("{action}{signed}")))
    }

    fn read_fact(&mut self, fact: &Fact, record: &RunRecord) {
        match &fact.happened {
            Happened::Finished(finished) => self.add_result(finished),
            Happened::Changed { cause, changes, modified } => {
                self.state.common.files_modified.clone_from(modified);
                self.note_change(*cause, changes);
            }
            Happened::PutBack(paths) => {
                let paths = format::list(paths);
                self.observe(&format!(
                    "The worker's change to protected paths was undone: {paths}"
                ));
            }
            Happened::Discarded => self.note_undone_attempt(),
            Happened::Said(text) => self.add_clarification(text),
            Happened::TookBack(count) => {
                let clarifications = &mut self.state.evidence.clarifications;
                clarifications.truncate(clarifications.len().saturating_sub(*count));
            }
            Happened::Rejected { action, reason } => {
                self.observe(format!("The user rejected {action}. {reason}").trim_end());
                // Declining to fetch the issue leaves it for the person to describe.
                if !reason.is_empty() || *action == Action::ReadIssue {
                    self.add_failure(*action, &format!("Rejected by the user. {reason}"));
                }
            }
            Happened::Amended(amendment) => {
                let word = amendment.word.spelling();
                self.observe(&format!("The user said: {word} {}", amendment.detail));
            }
            Happened::NotEvaluated => self.observe("The decision model gave no usable answer."),
            Happened::ResumedAfter(fault) => {
                if let Some(worker) = &mut self.state.evidence.worker {
                    worker.result.resumed = !fault.is_its_own();
                }
            }
            Happened::Settled { ruled_out } => {
                if let Some(turn) = record.turns.numbered(fact.turn) {
                    self.close_iteration(turn, ruled_out);
                }
            }
        }
    }

    fn add_result(&mut self, finished: &Arc<Finished>) {
        let Finished { action, effect, outcome, .. } = &**finished;
        let basis = Basis {
            instruction: &finished.instruction,
            generation: finished.generation,
            decisive_result: finished.decisive_result.as_ref().map(validation_result),
        };
        self.signatures.push((Arc::clone(finished), self.signature_on(&basis, *action, effect)));

        let result = ToolResult::of(finished);
        match (effect, outcome) {
            (_, Outcome::Found(_) | Outcome::FoundSoFar(_)) => {
                let paths = result.files.iter().take(KEPT).cloned().collect();
                self.add_finding(Source::Search, paths, &result.output);
            }
            (Effect::Read { path }, Outcome::Read(text)) => {
                self.state.common.files_read.push(path.clone());
                self.add_finding(Source::Read, vec![path.clone()], text);
            }
            (_, Outcome::Issue(issue)) => {
                self.state.evidence.issue = Some(issue_evidence(issue));
                self.advance_revision(Source::Issue);
            }
            (Effect::Check(check), Outcome::Ran(report)) => {
                self.add_command(check.command.to_string(), &report.exit, &report.output);
            }
            (Effect::Diagnose(command), Outcome::Ran(report)) => {
                self.add_command(command.to_string(), &report.exit, &report.output);
                if report.exit.is_success() {
                    self.add_finding(Source::Diagnostic, Vec::new(), &report.output);
                }
            }
            (Effect::Work(call), _) => {
                let agent = action.agent().unwrap_or(Agent::Codex);
                self.add_call(agent, call, &outcome.worker_report(), &result.output);
            }
            (_, Outcome::Undone(_)) if finished.undid_an_attempt => self.note_undone_attempt(),
            _ => {}
        }

        self.observe(&format!("{action} ({}): {}", finished.label, result.detail));
        if result.is_failure() && !matches!(effect, Effect::Baseline { .. }) {
            self.add_failure(*action, &redacted_tail(&result.output, TEXT_LIMIT));
        }
    }

    fn note_undone_attempt(&mut self) {
        if let Some(worker) = &mut self.state.evidence.worker {
            worker.result.modified_files.clear();
            worker.result.summary = "The user undid this attempt.".into();
        }
    }

    fn note_change(&mut self, cause: Cause, changes: &Changes) {
        let paths = format::paths(changes);
        match cause {
            Cause::Worker | Cause::Unwatched => {
                if let Some(worker) = &mut self.state.evidence.worker {
                    worker.result.modified_files =
                        changes.paths().take(KEPT).map(str::to_owned).collect();
                }
            }
            Cause::Outside => self.observe(&format!("Somebody else changed {paths}.")),
            Cause::Check => self.observe(&format!("The checks rewrote {paths}.")),
            Cause::Install | Cause::Undo => {}
        }
    }

    fn close_iteration(&mut self, turn: &Turn, ruled_out: &[usize]) {
        let signatures = std::mem::take(&mut self.signatures);
        for failure in ruled_out.iter().filter_map(|position| turn.results.get(*position)) {
            if let Some((_, signature)) =
                signatures.iter().find(|(finished, _)| Arc::ptr_eq(finished, failure))
            {
                self.state.common.failed_approaches.push(signature.clone());
            }
        }

        // A word that ran nothing is recorded as the person having had their say.
        let action = match (turn.action(), &turn.amendment) {
            (Some(action), None) => action,
            _ => Action::AskUser,
        };
        let result = past_result(turn);
        let step = PastStep { iteration: turn.number, action, result };
        keep_last(&mut self.state.evidence.history, step, HISTORY);
        self.state.common.current_goal = goal_after(action, result).into();
    }

    fn observe(&mut self, note: &str) {
        keep_last(&mut self.state.common.observations, truncate(note, TEXT_LIMIT), OBSERVATIONS);
    }

    fn add_failure(&mut self, action: Action, summary: &str) {
        let iteration = self.state.common.iteration;
        let failures = &mut self.state.evidence.failures;
        failures.push(PastFailure {
            iteration,
            action,
            summary: truncate(summary.trim_end(), TEXT_LIMIT),
        });
        // Preparation depends on a failed read of the issue, so that is never dropped.
        if failures.len() > KEPT
            && let Some(oldest) =
                failures.iter().position(|failure| failure.action != Action::ReadIssue)
        {
            failures.remove(oldest);
        }
    }

    fn add_command(&mut self, command: String, exit: &Exit, output: &str) {
        let output = redacted_tail(output, TEXT_LIMIT);
        self.state.common.commands_run.push(CommandRun { command, exit_code: exit.code(), output });
    }

    fn add_finding(&mut self, source: Source, paths: Vec<String>, text: &str) {
        let excerpt = if text.is_empty() { None } else { Some(truncate(text, TEXT_LIMIT)) };
        let iteration = self.state.common.iteration;
        let findings = &mut self.state.evidence.findings;
        let is_the_same = |known: &Discovery| {
            known.source == source && known.paths == paths && known.excerpt == excerpt
        };
        if !findings.iter().any(is_the_same) {
            keep_last(findings, Discovery { iteration, source, paths, excerpt }, KEPT);
            self.advance_revision(source);
        }
    }

    fn add_call(&mut self, agent: Agent, call: &WorkerCall, report: &WorkerReport, output: &str) {
        let command = match &call.profile.engine {
            Engine::Codex => "codex exec",
            Engine::Claude => "claude -p",
            other => other.name(),
        };
        self.add_command(command.into(), &report.exit, output);

        let evidence = &mut self.state.evidence;
        // A call that was cut short may have done it all, and then the next has nothing to add.
        let modified_files = match evidence.worker.take() {
            Some(last) if !last.result.ok => last.result.modified_files,
            _ => Vec::new(),
        };
        let mut reported_environment_limitations = Vec::new();
        if report.loopback_denied {
            reported_environment_limitations.push("loopback_bind_denied".to_owned());
        }
        let result = WorkerResult {
            modified_files,
            evidence_revision: evidence.revision,
            exit_code: report.exit.code(),
            timed_out: report.exit == Exit::TimedOut,
            ok: report.fault.is_none(),
            summary: truncate(output, 500),
            reported_environment_limitations,
            resumed: false,
        };
        evidence.worker =
            Some(WorkerEvidence { iteration: self.state.common.iteration, agent, result });
    }

    fn add_clarification(&mut self, whole: &str) {
        let text = truncate(whole, CLARIFICATION_LIMIT);
        let clarifications = &mut self.state.evidence.clarifications;
        if text.is_empty() || clarifications.iter().any(|earlier| earlier.text == text) {
            self.observe("The user added nothing new.");
            return;
        }

        clarifications.push(Clarification { iteration: self.state.common.iteration, text });
        // One that names a check is kept, since it says why that check is required.
        let names_no_check =
            |earlier: &Clarification| named_scripts([&*earlier.text], 1).is_empty();
        if let Some(oldest) = clarifications.iter().position(names_no_check)
            && oldest + KEPT < clarifications.len()
        {
            clarifications.remove(oldest);
        }

        self.advance_revision(Source::User);
        self.observe("The user gave a clarification.");
    }

    fn advance_revision(&mut self, source: Source) {
        self.state.evidence.revision += 1;
        self.state.evidence.last_revision_source = Some(source);
    }
}

fn validation_result(run: &CheckRun) -> ValidationResult {
    ValidationResult {
        iteration: run.turn,
        generation: run.generation,
        script: run.check.name.clone(),
        exit_code: run.exit.code(),
        timed_out: run.exit == Exit::TimedOut,
        passed: run.passed(),
        summary: run.summary.clone(),
    }
}

/// Returns the state's `tests.passed`, which speaks only of the checks that are tracked.
fn tracked_checks_pass(validation: &Validation) -> Option<bool> {
    match Tally::of(validation.required.iter().map(|(_, result)| *result), false) {
        Tally::Red => Some(false),
        Tally::Incomplete => None,
        Tally::Green | Tally::Empty => Some(true),
    }
}

fn goal_after(action: Action, result: PastResult) -> &'static str {
    match (result, action) {
        (PastResult::Rejected | PastResult::RejectedWithReason, _) => {
            "Find a step that the user will accept."
        }
        (PastResult::Failed, Action::RunTests) => "Deal with the check that did not pass.",
        (PastResult::Failed, _) => "Find another way, since the last step failed.",
        (_, Action::CallCodex | Action::CallClaude) => "Check the worker's change.",
        (_, Action::RunTests) => "Decide whether the task is done.",
        (_, Action::AskUser) => "Act on what the user said.",
        _ => "Use what was found to move the task on.",
    }
}

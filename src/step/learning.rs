//! How each thing that a run learns goes into its state, within the state's limits.

use super::named::named_scripts;
use super::state::{CommandRun, KEPT, PastResult, PastStep, RunState, Tests, keep_last};
use super::validation::{CheckStatus, Validation, current_results};
use crate::core::RunRecord;
use crate::protocol::*;
use crate::text::{redacted_tail, truncate, utf16_len};

const HISTORY: usize = 16;
const OBSERVATIONS: usize = 100;
/// What the model is sent of one clarification. A worker gets all of it.
const CLARIFICATION_LIMIT: usize = 2000;

impl RunState {
    /// Copies what the record knows of the calls and the checks.
    pub(super) fn follow(&mut self, RunRecord { checks, spend, .. }: &RunRecord) {
        let calls = PerAgent::from_fn(|agent| spend.calls(agent.name()));
        (self.common.codex_calls, self.common.claude_calls) = (calls.codex, calls.claude);
        self.evidence.validation_generation = checks.generation;
        self.evidence.waivers.clone_from(&checks.waivers);
        self.evidence
            .validations
            .retain(|it| checks.runs.iter().any(|run| run.check.name == it.script));
        self.sum_up_tests();
    }

    fn sum_up_tests(&mut self) {
        // A failure is what matters, even if another check has passed since.
        let validation = Validation::of(self);
        let red = validation.names(|status| status == CheckStatus::Failed);
        let failure = current_results(self).filter(|it| red.contains(&it.script)).last();
        let telling = failure.or(current_results(self).last()).cloned();
        let summary = telling.as_ref().map(|it| it.summary.clone());
        self.evidence.validation = telling.or(self.evidence.validation.take());
        let passed = match red.is_empty() {
            true => validation.not_passed().is_empty().then_some(true),
            false => Some(false),
        };
        let ran = summary.is_some();
        self.common.tests = Tests { ran, passed: passed.filter(|_| ran), summary };
    }

    pub(super) fn observe(&mut self, note: impl AsRef<str>) {
        keep_last(&mut self.common.observations, truncate(note.as_ref(), 1000), OBSERVATIONS);
    }

    pub(super) fn note_step(&mut self, action: Action, result: PastResult) {
        let step = PastStep { iteration: self.common.iteration, action, result };
        keep_last(&mut self.evidence.history, step, HISTORY);
        let goal = match (result, action) {
            (PastResult::Rejected | PastResult::RejectedWithReason, _) => {
                "Find a step that the user will accept."
            }
            (PastResult::Failed, Action::RunTests) => "Deal with the check that did not pass.",
            (PastResult::Failed, _) => "Find another way, since the last step failed.",
            (_, Action::CallCodex | Action::CallClaude) => "Check the worker's change.",
            (_, Action::RunTests) => "Decide whether the task is done.",
            (_, Action::AskUser) => "Act on what the user said.",
            _ => "Use what was found to move the task on.",
        };
        self.common.current_goal = goal.into();
    }

    pub(super) fn note_failure(&mut self, action: Action, summary: &str) {
        let (failures, summary) = (&mut self.evidence.failures, truncate(summary.trim_end(), 1000));
        failures.push(PastFailure { iteration: self.common.iteration, action, summary });
        // Preparation depends on a failed read of the issue, so that is never dropped.
        let oldest = failures.iter().position(|failure| failure.action != Action::ReadIssue);
        if let Some(oldest) = oldest.filter(|_| failures.len() > KEPT) {
            failures.remove(oldest);
        }
    }

    pub(super) fn note_command(&mut self, command: String, exit: &Exit, output: &str) {
        let output = redacted_tail(output, 1000);
        self.common.commands_run.push(CommandRun { command, exit_code: exit.code(), output });
    }

    pub(super) fn note_finding(&mut self, source: Source, paths: Vec<String>, text: &str) {
        let excerpt = Some(truncate(text, 1000)).filter(|excerpt| !excerpt.is_empty());
        let (findings, iteration) = (&mut self.evidence.findings, self.common.iteration);
        let is_same =
            |it: &Discovery| (it.source, &it.paths, &it.excerpt) == (source, &paths, &excerpt);
        if !findings.iter().any(is_same) {
            keep_last(findings, Discovery { iteration, source, paths, excerpt }, KEPT);
            self.revised(source);
        }
    }

    pub(super) fn note_issue(&mut self, issue: &Issue) {
        let whole = issue.to_string();
        let text = whole[issue.title.len()..].trim();
        // Comments are left out here: anyone can write one, and it would bind the run.
        let scripts = named_scripts([&*issue.title, &*issue.body], KEPT + 1);
        self.evidence.issue = Some(IssueEvidence {
            url: issue.url.clone(),
            title: truncate(&issue.title, 300),
            body: truncate(text, 4000),
            validation_requirements_truncated: scripts.len() > KEPT,
            requested_validation_scripts: scripts.into_iter().take(KEPT).collect(),
            truncated: utf16_len(text) > 4000,
        });
        self.revised(Source::Issue);
    }

    pub(super) fn note_check(&mut self, check: &Check, report: &CommandReport) {
        self.note_command(check.command.to_string(), &report.exit, &report.output);
        let (Some(passed), evidence) = (report.verdict(), &mut self.evidence) else { return };
        let latest = CheckResult {
            iteration: self.common.iteration,
            generation: evidence.validation_generation,
            script: check.name.clone(),
            exit_code: report.exit.code(),
            timed_out: report.exit == Exit::TimedOut,
            passed,
            summary: redacted_tail(report.output.trim_end(), 1000),
        };
        evidence
            .validations
            .retain(|it| it.generation == latest.generation && it.script != check.name);
        evidence.validations.push(latest.clone());
        evidence.validation = Some(latest);
    }

    pub(super) fn note_call(
        &mut self,
        engine: &Engine,
        agent: Agent,
        report: &WorkerReport,
        output: &str,
    ) {
        let command = match engine {
            Engine::Codex => "codex exec",
            Engine::Claude => "claude -p",
            other => other.name(),
        };
        self.note_command(command.into(), &report.exit, output);
        let limitations = report.loopback_denied.then(|| "loopback_bind_denied".to_owned());
        // A call that was cut short may have done it all, and then the next has nothing to add.
        let unfinished = self.evidence.worker.take().filter(|last| !last.result.ok);
        let result = WorkerResult {
            modified_files: unfinished.map(|last| last.result.modified_files).unwrap_or_default(),
            evidence_revision: self.evidence.revision,
            exit_code: report.exit.code(),
            timed_out: report.exit == Exit::TimedOut,
            ok: report.fault.is_none(),
            summary: truncate(output, 500),
            reported_environment_limitations: limitations.into_iter().collect(),
            resumed: false,
        };
        self.evidence.worker =
            Some(WorkerEvidence { iteration: self.common.iteration, agent, result });
    }

    /// Whether the person said anything new.
    pub(super) fn note_clarification(&mut self, whole: &str) -> bool {
        let (text, said) =
            (truncate(whole, CLARIFICATION_LIMIT), &mut self.evidence.clarifications);
        if text.is_empty() || said.iter().any(|said| said.text == text) {
            self.observe("The user added nothing new.");
            return false;
        }
        said.push(Clarification { iteration: self.common.iteration, text });
        // One that names a check is kept, since it is what makes that check required.
        let oldest = said.iter().position(|it| named_scripts([&*it.text], 1).is_empty());
        if let Some(oldest) = oldest.filter(|oldest| oldest + KEPT < said.len()) {
            said.remove(oldest);
        }
        self.revised(Source::User);
        self.observe("The user gave a clarification.");
        self.sum_up_tests();
        true
    }

    fn revised(&mut self, source: Source) {
        self.evidence.revision += 1;
        self.evidence.last_revision_source = Some(source);
    }
}

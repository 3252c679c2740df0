//! What came of one of an iteration's effects, as a trace and the timeline give it.

use serde::Serialize;

use super::signs::{ONLY_OLD_FAILURES, RED_BEFORE};
use super::state::PastResult;
use crate::core::{Finished, NAMED_LIMIT, Turn, pass_note};
use crate::protocol::{
    Action, ChallengeAnswer, Changes, CommandReport, Effect, Exit, Hit, Issue, IssueEvidence,
    Outcome, Section, Tone, WorkerReport, is_default,
};
use crate::text::{count, first_line, truncate, utf16_len};
use crate::view::format;

/// What a model is sent of an issue's text.
const ISSUE_LIMIT: usize = 4000;

/// What came of one effect. It is a trace's `toolResult`, and a row of the timeline.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolResult {
    pub(super) action: Option<Action>,
    pub(super) ok: bool,
    pub(super) exit_code: Option<i32>,
    pub(super) duration_ms: u64,
    pub(super) timed_out: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) cancelled: bool,
    pub(super) output: String,
    pub(super) files: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) stdout: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) stderr: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) issue: Option<IssueEvidence>,
    /// Files changed while the check ran.
    #[serde(skip)]
    disturbed: bool,
    /// A few words for the timeline.
    #[serde(skip)]
    pub(super) detail: String,
    /// What opening the timeline's row shows.
    #[serde(skip)]
    pub(super) body: Vec<Section>,
}

/// Returns the results of an iteration, in order, with what its worker turned out to have changed.
pub(super) fn results_of(turn: &Turn) -> Vec<ToolResult> {
    let mut results: Vec<_> =
        turn.results.iter().map(|finished| ToolResult::of(finished)).collect();
    if let Some(last) = results.last_mut()
        && let Some(edits) = &turn.edits
    {
        last.add_edits(edits);
    }
    results
}

/// Sums up how an iteration ended.
pub(super) fn past_result(turn: &Turn) -> PastResult {
    match &turn.rejection {
        Some(reason) if reason.is_empty() => PastResult::Rejected,
        Some(_) => PastResult::RejectedWithReason,
        None if results_of(turn).iter().all(|result| result.ok) => PastResult::Done,
        None => PastResult::Failed,
    }
}

/// Shortens an issue to the limits of a model's state.
pub(super) fn issue_evidence(issue: &Issue) -> IssueEvidence {
    let whole = issue.to_string();
    let text = whole[issue.title.len()..].trim();
    let scripts = issue.named_scripts();
    IssueEvidence {
        url: issue.url.clone(),
        title: truncate(&issue.title, 300),
        body: truncate(text, ISSUE_LIMIT),
        validation_requirements_truncated: scripts.len() > NAMED_LIMIT,
        requested_validation_scripts: scripts.into_iter().take(NAMED_LIMIT).collect(),
        truncated: utf16_len(text) > ISSUE_LIMIT,
    }
}

impl ToolResult {
    /// Describes an effect that has finished.
    pub(super) fn of(finished: &Finished) -> Self {
        let result = match (&finished.effect, &finished.outcome) {
            (_, Outcome::Found(hits)) => Self::of_search(hits, ""),
            (_, Outcome::FoundSoFar(hits)) => {
                Self::of_search(hits, ", before it stopped at its time limit")
            }
            (Effect::Read { path }, Outcome::Read(text)) => {
                Self { files: vec![path.clone()], ..Self::success(path, text) }
            }
            (_, Outcome::Issue(issue)) => {
                let result = Self::success(first_line(&issue.title, 80), &issue.to_string());
                Self { issue: Some(issue_evidence(issue)), ..result }
            }
            (Effect::Check(_), Outcome::Ran(report)) => Self::of_check(report, finished.tries),
            (effect, Outcome::Ran(report)) => Self::of_command(effect, report),
            (_, Outcome::Probed(probe)) => {
                let section = probe.section();
                Self::success(section.heading, &section.lines.join("\n"))
            }
            (_, Outcome::Challenged(answer)) => Self::of_challenge(answer),
            (Effect::Work(_), outcome) => Self::of_call(&outcome.worker_report()),
            (_, Outcome::Undone(report)) => {
                let detail = format!("{} put back", count(report.restored.len(), "file"));
                let result = Self::success(detail, &report.restored.join("\n"));
                Self { files: report.restored.clone(), ..result }
            }
            (_, Outcome::Failed(message)) => {
                Self::new(&Exit::Code(1), first_line(message, 80), message)
            }
            (_, Outcome::Interrupted) => Self::new(&Exit::Cancelled, "interrupted", ""),
            (_, Outcome::Cancelled) => Self::new(&Exit::Cancelled, "cancelled", ""),
            _ => Self::success("done", ""),
        };
        Self { action: Some(finished.action), duration_ms: finished.took_ms, ..result }
    }

    fn new(exit: &Exit, detail: impl Into<String>, output: &str) -> Self {
        Self {
            ok: exit.is_success(),
            exit_code: exit.code(),
            timed_out: *exit == Exit::TimedOut,
            cancelled: *exit == Exit::Cancelled,
            output: output.to_owned(),
            detail: detail.into(),
            body: vec![Section::quote("", output)],
            ..Self::default()
        }
    }

    fn success(detail: impl Into<String>, output: &str) -> Self {
        Self::new(&Exit::Code(0), detail, output)
    }

    fn of_search(hits: &[Hit], remark: &str) -> Self {
        let output = hits.iter().map(Hit::to_string).collect::<Vec<_>>().join("\n");
        Self {
            files: hits.iter().map(|hit| hit.path.clone()).collect(),
            // As ripgrep has it, no match is exit 1 and no failure.
            exit_code: Some(i32::from(hits.is_empty())),
            ..Self::success(count(hits.len(), "file") + remark, &output)
        }
    }

    fn of_check(report: &CommandReport, tries: u32) -> Self {
        let disturbed = !report.changed_meanwhile.is_empty();
        let mut result = Self::new(&report.exit, check_detail(report, tries), &report.output);
        if let Some(log) = &report.log {
            result.body.push(Section::new("Full log", Tone::Quiet, [log.display().to_string()]));
        }
        Self { ok: report.verdict() == Some(true), disturbed, ..result }
    }

    fn of_challenge(answer: &ChallengeAnswer) -> Self {
        if let Some(fault) = &answer.report.fault {
            return Self::success("no test", &fault.message);
        }
        let paths: Vec<_> = answer.files.iter().map(|file| file.path.as_str()).collect();
        Self::success(format!("{} of tests", count(paths.len(), "file")), &paths.join("\n"))
    }

    fn of_command(effect: &Effect, report: &CommandReport) -> Self {
        let exit = &report.exit;
        let detail = match effect {
            Effect::Baseline { .. } => report.baseline_finding(),
            Effect::Install(install) => format!("{}: {exit}", install.command),
            _ => exit.to_string(),
        };
        Self::new(exit, detail, &report.output)
    }

    fn of_call(report: &WorkerReport) -> Self {
        let (message, detail) = match &report.fault {
            Some(fault) => (&fault.message, first_line(&fault.message, 80)),
            None => (&report.text, "done".into()),
        };
        let output = if message.is_empty() { &report.stderr } else { message };
        Self {
            ok: report.fault.is_none(),
            stdout: Some(report.text.clone()),
            stderr: Some(report.stderr.clone()),
            ..Self::new(&report.exit, detail, output)
        }
    }

    fn add_edits(&mut self, edits: &Changes) {
        self.files = edits.paths().map(str::to_owned).collect();
        if !self.ok {
            return;
        }
        self.detail =
            if self.files.is_empty() { "changed nothing".into() } else { format::changes(edits) };
    }

    /// Whether the effect ran undisturbed to its end, and did not succeed.
    pub(super) fn is_failure(&self) -> bool {
        !self.ok && !self.cancelled && !self.disturbed
    }
}

/// Says in a few words how a check ended. [`super::signs`] looks for some of these words.
fn check_detail(report: &CommandReport, tries: u32) -> String {
    let exit = &report.exit;
    let old_failures = &report.old_failures;
    match report.verdict() {
        Some(true) if old_failures.are_excused => "passed, but for known failures".into(),
        Some(true) => pass_note(tries),
        Some(false) if old_failures.are_all && old_failures.has_progress => {
            format!("{exit}, {ONLY_OLD_FAILURES}")
        }
        Some(false) if old_failures.are_all => {
            let tests = first_line(&old_failures.tests.join(", "), 200);
            format!("{exit}, {RED_BEFORE}{tests}")
        }
        None if !report.changed_meanwhile.is_empty() => {
            "void, since files changed meanwhile".into()
        }
        None if *exit != Exit::Cancelled => "not set up".into(),
        _ => exit.to_string(),
    }
}

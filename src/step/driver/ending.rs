//! Why the run ended, and the summary that plain output prints.

use serde_json::Value;

use super::metrics::Metrics;
use super::question;
use super::reasons::blockers;
use super::step_loop::{Phase, StepLoop, Stop};
use crate::core::Closing;
use crate::protocol::{Ending, Section, Signal, Silence, Status, Tone, Usage};
use crate::text::{count, safe_line};
use crate::view::format;

/// How a run ended, with what went wrong.
struct WhyItEnded {
    status: Status,
    exit_code: u8,
    cause: Vec<String>,
}

impl WhyItEnded {
    fn complete(status: Status, cause: Vec<String>) -> Self {
        Self { status, exit_code: 0, cause }
    }
}

/// Builds the run's ending: its status, its exit code, and what the front ends say about it.
pub(super) fn ending(run: &StepLoop, metrics: &Metrics) -> Ending {
    let WhyItEnded { status, exit_code, cause } = why_it_ended(run);
    let is_good = matches!(status, Status::Finished | Status::Answered);
    let tone = if is_good { Tone::Good } else { Tone::Warning };
    let has_work_left =
        !status.is_complete() && !run.options.read_only && run.record.tree.so_far.is_some();
    let work_left = if has_work_left { blockers(run) } else { Vec::new() };
    let work_left = Section::new("Not complete", Tone::Plain, work_left);
    let answer = question::answer(run);
    let answer_sections = answer.map(|answer| question::report(run, answer)).unwrap_or_default();

    let facts = [
        format!("Iterations: {}", metrics.iterations),
        format!("Trace: {}", run.setup.repo.join(&run.options.trace).display()),
    ];
    let summary = summary_lines(&metrics.summary(&run.record), run.record.spend.workers().usage);
    let mut report = vec![
        Section::new("", tone, [format!("Loop status: {}", status.name())]),
        Section::new("", Tone::Plain, facts),
        Section::new("", Tone::Warning, &cause),
        work_left.clone(),
        Section::new("Run summary", Tone::Quiet, summary),
    ];
    report.extend(answer_sections.clone());

    let mut lines = cause;
    lines.push(time_and_usage(run, metrics));
    let mut outcome = answer_sections.to_vec();
    outcome.push(work_left);
    outcome.push(Section::new(status_in_words(run, status), tone, lines));

    let answer = answer.map(str::to_owned);
    run.record.end(Closing { status, exit_code, report, outcome, flow: None, answer })
}

fn status_in_words(run: &StepLoop, status: Status) -> &'static str {
    match status {
        Status::Finished => "Finished",
        Status::Unchecked if run.checks_pass() => "Finished without proof",
        Status::Unchecked => "Finished without a check",
        Status::Answered => "Answered",
        Status::IterationLimit => "Out of steps",
        Status::EvaluationFailed => "Stopped, because the decision model failed",
        _ => "Stopped",
    }
}

fn time_and_usage(run: &StepLoop, metrics: &Metrics) -> String {
    let steps = count(metrics.iterations as usize, "step");
    let mut line = format!("It took {steps} in {}.", format::clock(metrics.timings.elapsed_ms));
    let usage = run.record.spend.total().usage;
    if usage != Usage::default() {
        line += &format!(" It used {}.", format::usage(usage));
    }
    line
}

fn why_it_ended(run: &StepLoop) -> WhyItEnded {
    match &run.stop {
        Some(Stop::Finished) => WhyItEnded::complete(Status::Finished, Vec::new()),
        Some(Stop::Accepted(reason)) => {
            let lack = if run.checks_pass() { "no verdict" } else { "no check" };
            let note = format!("You accepted the work with {lack}, so it is not proven: {reason}");
            WhyItEnded::complete(Status::Unchecked, vec![note])
        }
        _ if question::answer(run).is_some() => WhyItEnded::complete(Status::Answered, Vec::new()),
        _ => why_it_is_unfinished(run),
    }
}

/// Lists what has gone wrong since the person last answered a card.
fn open_problems(run: &StepLoop) -> Vec<String> {
    let mut problems = Vec::new();
    if let Some(failure) = &run.turn().failure {
        problems.push(failure.message.clone());
    }
    for notice in &run.notices {
        if notice.tone == Tone::Bad {
            problems.extend(notice.lines.iter().cloned());
        }
    }

    let workplace = &run.record.tree.workplace;
    if let Some(obstacle) = &workplace.obstacle {
        problems.extend(obstacle.reason.lines().map(safe_line));
    }
    if workplace.kept_change().is_some() {
        problems.push(
            "The last change has not reached your files. It is kept, and `resume` brings it in."
                .into(),
        );
    }
    problems
}

fn why_it_is_unfinished(run: &StepLoop) -> WhyItEnded {
    let mut cause = open_problems(run);
    let has_an_obstacle = run.record.tree.workplace.obstacle.is_some();
    let (status, exit_code) = match &run.stop {
        Some(Stop::Typed) if run.turn().failure.is_some() => (Status::EvaluationFailed, 1),
        Some(Stop::Typed) if run.phase != Phase::Evaluate || has_an_obstacle => {
            (Status::Stopped, 0)
        }
        Some(Stop::Signalled(signal)) => {
            let how = if *signal == Signal::Stop {
                "You stopped the run."
            } else {
                "Stopped by a signal."
            };
            cause.push(format!("{how} Edits are kept."));
            (Status::Stopped, signal.exit_code())
        }
        Some(Stop::Unanswered(silence)) => {
            cause.push(silence_in_words(*silence).into());
            (Status::Stopped, 1)
        }
        Some(Stop::FirstSurveyFailed) => (Status::Stopped, 1),
        None if run.phase == Phase::Review => {
            cause.extend(run.record.spend.ceiling_reached());
            (Status::Stopped, 1)
        }
        _ => {
            let spent = run.record.budget.spent;
            cause.push(
                "The iteration limit was reached, and the task is not complete. Edits are kept."
                    .into(),
            );
            cause.push(format!(
                "Steps that count towards the limit: {spent}. --max-iterations {} gives 4 more.",
                spent + 4
            ));
            (Status::IterationLimit, 1)
        }
    };
    WhyItEnded { status, exit_code, cause }
}

fn silence_in_words(silence: Silence) -> &'static str {
    match silence {
        Silence::Closed => "The input ended before the card was answered.",
        Silence::Timeout => "Nobody answered the card in time.",
        Silence::Cancelled => "The prompt was cancelled.",
    }
}

/// Turns a trace's `summary` into lines of text.
fn summary_lines(summary: &Value, usage: Usage) -> Vec<String> {
    let checks = checks_in_words(&summary["validation"]);
    let mut lines = vec![format!("checks: {checks}"), format!("agents: {}", format::usage(usage))];
    for group in ["validation", "timings", "counts"] {
        lines.push(format!("{group}: {}", fields_in_words(&summary[group])));
    }
    lines
}

fn checks_in_words(validation: &Value) -> String {
    let mut checks = Vec::new();
    for check in items(&validation["checks"]) {
        checks.push(format!("{} {}", text(&check["script"]), text(&check["status"])));
    }
    for waiver in items(&validation["waivers"]) {
        checks.push(format!("{} waived ({})", text(&waiver["check"]), text(&waiver["reason"])));
    }
    if checks.is_empty() { "none".into() } else { checks.join(", ") }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn fields_in_words(group: &Value) -> String {
    let mut fields = Vec::new();
    for (name, value) in group.as_object().into_iter().flatten() {
        if let Some(name) = name.strip_suffix("Ms") {
            fields.push(format!("{name} {}", format::seconds(value.as_u64().unwrap_or_default())));
        } else if !value.is_array() {
            fields.push(format!("{name} {value}"));
        }
    }
    fields.join(", ")
}

//! How the run ends: its status, its proof, and the summary.

use serde_json::{Value, json};

use super::reasons::blockers;
use super::{Phase, StepDriver, Stop, question};
use crate::core::sections;
use crate::protocol::*;
use crate::text::{count, truncate};
use crate::view::format;

/// `show` has the whole of a longer reply.
const SUMMARY_LIMIT: usize = 1500;

pub(super) fn ending(run: &StepDriver) -> Ending {
    let (status, exit_code, cause) = status(run);
    let finished = status == Status::Finished;
    let tone = if finished || status == Status::Answered { Tone::Good } else { Tone::Warning };
    let facts = [
        format!("Iterations: {}", run.metrics.iterations),
        format!("Trace: {}", run.setup.repo.join(&run.options.trace).display()),
    ];
    let blockers =
        if status.is_complete() || run.options.read_only || run.record.tree.so_far.is_none() {
            Vec::new()
        } else {
            blockers(run)
        };
    let (cause, blockers) = (
        Section::new("", Tone::Warning, cause),
        Section::new("Not complete", Tone::Plain, blockers),
    );
    let answer = question::answer(run).into_iter().flat_map(|it| question::report(run, it));
    let answer: Vec<_> = answer.collect();
    let outcome =
        Section::new(in_words(status), tone, cause.lines.iter().cloned().chain([spent(run)]));
    let brief = [account(run), answer.clone(), vec![blockers.clone(), outcome]];
    let mut report = vec![
        Section::new("", tone, [format!("Loop status: {}", status.name())]),
        Section::new("", Tone::Plain, facts),
        cause,
        blockers,
        Section::new(
            "Run summary",
            Tone::Quiet,
            summary_lines(&summary(run), run.record.spend.workers().usage),
        ),
    ];
    report.extend(answer);
    let proof = run.checklist().proof().filter(|_| finished);
    Ending {
        status,
        exit_code,
        report: sections::filled(report),
        brief: sections::filled(brief.concat()),
        proof,
        flow: None,
        glance: Glance::default(),
        answer: question::answer(run).map(str::to_owned),
    }
}

fn in_words(status: Status) -> &'static str {
    match status {
        Status::Finished => "Finished",
        Status::Unchecked => "Finished without a check",
        Status::Answered => "Answered",
        Status::IterationLimit => "Out of steps",
        Status::EvaluationFailed => "Stopped, because the decision model failed",
        _ => "Stopped",
    }
}

/// What changed, what the worker said, and the verdict.
fn account(run: &StepDriver) -> Vec<Section> {
    if run.options.read_only {
        return Vec::new();
    }
    let (record, reply) = (&run.record, run.record.conversations.replies.last());
    let mut account = vec![sections::change(&record.tree.whole_run)];
    account.extend(
        reply.map(|it| sections::claim(it.engine.name(), &truncate(&it.text, SUMMARY_LIMIT))),
    );
    account.extend(sections::verdict(record));
    account.extend([sections::passed("Passed", &run.checklist()), sections::waived(record)]);
    account
}

fn spent(run: &StepDriver) -> String {
    let (time, usage) =
        (format::clock(run.metrics.timings.elapsed_ms), run.record.spend.total().usage);
    let cost = (usage != Usage::default()).then(|| format!(" It used {}.", format::usage(usage)));
    format!(
        "It took {} in {time}.{}",
        count(run.metrics.iterations as usize, "step"),
        cost.unwrap_or_default()
    )
}

/// With the exit code, and what went wrong.
fn status(run: &StepDriver) -> (Status, u8, Vec<String>) {
    let failure = match &run.phase {
        Phase::Recover(failure) => Some(failure.message.clone()),
        _ => None,
    };
    let bad_news = run.notices.iter().filter(|notice| notice.tone == Tone::Bad);
    let mut cause: Vec<String> =
        failure.iter().chain(bad_news.flat_map(|it| &it.lines)).cloned().collect();
    let ceiling = run.record.spend.ceiling_reached();
    let (status, exit_code, note) = match &run.stop {
        Some(Stop::Finished) => return (Status::Finished, 0, Vec::new()),
        Some(Stop::Accepted(reason)) => {
            let note =
                format!("You accepted the work with no check, so it is not proven: {reason}");
            return (Status::Unchecked, 0, vec![note]);
        }
        _ if question::answer(run).is_some() => return (Status::Answered, 0, Vec::new()),
        Some(Stop::Typed) if failure.is_some() => (Status::EvaluationFailed, 1, None),
        Some(Stop::Typed) if run.phase != Phase::Evaluate => (Status::Stopped, 0, None),
        Some(Stop::Signalled(signal @ Signal::Stop, _)) => {
            (Status::Stopped, signal.exit_code(), Some("You stopped the run. Edits are kept."))
        }
        Some(Stop::Signalled(signal, _)) => {
            (Status::Stopped, signal.exit_code(), Some("Stopped by a signal. Edits are kept."))
        }
        Some(Stop::Unanswered(silence, _)) => (
            Status::Stopped,
            1,
            Some(match silence {
                Silence::Closed => "The input ended before the card was answered.",
                Silence::Timeout => "Nobody answered the card in time.",
                Silence::Cancelled => "The prompt was cancelled.",
            }),
        ),
        Some(Stop::Blind) => (Status::Stopped, 1, None),
        None if run.phase == Phase::Review => (Status::Stopped, 1, ceiling.as_deref()),
        Some(Stop::Typed) | None => (
            Status::IterationLimit,
            1,
            Some("The iteration limit was reached, and the task is not complete. Edits are kept."),
        ),
    };
    cause.extend(note.map(str::to_owned));
    if status == Status::IterationLimit {
        let (spent, more) = (run.budget.spent, run.budget.spent + 4);
        cause.push(format!(
            "Steps that count towards the limit: {spent}. --max-iterations {more} gives 4 more."
        ));
    }
    (status, exit_code, cause)
}

/// A trace's `summary`.
pub(super) fn summary(run: &StepDriver) -> Value {
    let (validation, evidence) = (run.validation(), &run.state.evidence);
    let checks =
        validation.required.iter().map(|(name, it)| json!({ "script": name, "status": it }));
    let mut summary = run.metrics.to_json();
    summary["validation"] = json!({
        "generation": evidence.validation_generation,
        "passed": validation.passed,
        "checks": checks.collect::<Vec<_>>(),
        "requirementsOmitted": validation.omitted,
        "repoRefreshRequired": evidence.repo_refresh_required,
        "waivers": evidence.waivers,
    });
    summary["workerUsage"] = json!(run.record.spend.workers().usage);
    summary
}

fn summary_lines(summary: &Value, usage: Usage) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let group = |name: &str| {
        let fields = summary[name].as_object().into_iter().flatten();
        let fields = fields.filter(|(_, value)| !value.is_array()).map(|(key, value)| {
            match key.strip_suffix("Ms") {
                Some(key) => {
                    format!("{key} {}", format::seconds(value.as_u64().unwrap_or_default()))
                }
                None => format!("{key} {value}"),
            }
        });
        format!("{name}: {}", fields.collect::<Vec<_>>().join(", "))
    };
    let items = |name: &str| summary["validation"][name].as_array().into_iter().flatten();
    let checks = items("checks")
        .map(|check| format!("{} {}", text(&check["script"]), text(&check["status"])));
    let waivers = items("waivers")
        .map(|it| format!("{} waived ({})", text(&it["check"]), text(&it["reason"])));
    let checks: Vec<_> = checks.chain(waivers).collect();
    let checks = if checks.is_empty() { "none".into() } else { checks.join(", ") };
    let workers = format!("workers: {}", format::usage(usage));
    vec![
        format!("checks: {checks}"),
        workers,
        group("validation"),
        group("timings"),
        group("counts"),
    ]
}

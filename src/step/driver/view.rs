//! The run as a front end draws it.

use super::step_loop::{Phase, StepLoop, Stop};
use crate::core::{Turn, Wording, sections};
use crate::protocol::{Action, Authority, Effect, Hit, Router, Section, Span, Tone};
use crate::step::tool_result::results_of;
use crate::text::first_line;
use crate::view::{Mark, ModelView, StepRow, View, describe};

/// Builds the part of the view that the step loop knows. The runner adds the rest.
pub(super) fn draw(run: &StepLoop) -> View {
    let dirty = if run.record.tree.layout.git_status.is_empty() { "" } else { "*" };
    let mut steps: Vec<_> = run.record.turns.past.iter().flat_map(rows_of_turn).collect();
    steps.extend(rows_in_progress(run));

    View {
        repo: run.setup.repo.clone(),
        branch: run.record.tree.layout.git_branch.as_ref().map(|branch| format!("{branch}{dirty}")),
        task: run.setup.task.clone(),
        banner: run.setup.banner.clone(),
        progress: progress(run),
        usage: run.record.spend.total().usage,
        steps,
        model: model_view(run),
        checks: run.record.checklist().rows(Wording::Brief),
        evidence: evidence_sections(run),
        attempt: run.record.tree.attempts.last().and_then(|attempt| attempt.span()),
        whole_run: run.record.tree.task_so_far(),
        ..View::default()
    }
}

fn progress(run: &StepLoop) -> Vec<String> {
    let budget = &run.record.budget;
    let router = match &run.setup.router {
        Router::Rules => "rules",
        Router::Mock => "mock",
        Router::Model { model, .. } => model,
    };
    // Every step is numbered, as in the timeline. One that costs nothing moves the limit up instead.
    let current = run.turn().number;
    // A failed evaluation has been counted by the time that its card shows.
    let spent = budget.spent + u32::from(run.phase != Phase::Recover);
    let last = current.saturating_add(budget.iterations.saturating_sub(spent));
    let mut parts = vec![router.to_owned(), format!("step {current}/{last}")];

    let current_seat = run.seat(run.current_worker()).name;
    // In reverse, so that Codex's seat comes before Claude's.
    for (seat, profile) in run.record.roster.seats.iter().rev() {
        let calls = run.record.spend.calls(seat);
        if *seat == current_seat || calls > 0 {
            let limit = budget.calls_allowed(seat).max(calls);
            parts.push(format!("{} {calls}/{limit}", profile.engine.name()));
        }
    }
    parts
}

fn model_view(run: &StepLoop) -> Option<ModelView> {
    // The rules' figures are fixed, so only a model's are worth drawing.
    if !run.has_a_model() {
        return None;
    }
    let assessment = &run.turn().evaluation.as_ref()?.assessment;

    let ranking = assessment.ranking().into_iter();
    let options = ranking.map(|(action, probability)| (action.to_string(), probability)).collect();

    let mut gauges = Vec::new();
    if let Some(confidence) = assessment.next_action.confidence {
        gauges.push(("confidence".to_owned(), confidence));
    }
    gauges.extend([
        ("complete".to_owned(), assessment.task_complete.probability),
        ("needs info".to_owned(), assessment.needs_more_information.probability),
        ("testing".to_owned(), assessment.needs_testing.probability),
        ("stuck".to_owned(), assessment.stuck.probability),
    ]);
    Some(ModelView { options, gauges })
}

fn evidence_sections(run: &StepLoop) -> Vec<Section> {
    let brief = &run.record.brief;
    let issue = brief.issue.as_ref().map(ToString::to_string).unwrap_or_default();
    let hits = brief.hits.iter().map(Hit::to_string);
    let failures = run.state().evidence.failures.iter().map(|failure| {
        format!("{} {}: {}", failure.iteration, failure.action, first_line(&failure.summary, 200))
    });
    sections::filled([
        Section::quote("Task", &brief.instruction),
        Section::quote("Issue", &issue),
        Section::quote("You said", &brief.said().join("\n")),
        Section::new("Search hits", Tone::Quoted, hits),
        Section::new("Files read", Tone::Plain, &run.state().common.files_read),
        Section::new("Failures", Tone::Plain, failures),
        Section::new("Left by checks", Tone::Quiet, &run.record.tree.by_products),
    ])
}

/// The current iteration's rows. Once one is marked as ended, it stays as it is.
fn rows_in_progress(run: &StepLoop) -> Vec<StepRow> {
    let turn = run.turn();
    let Some(candidate) = turn.candidate() else { return Vec::new() };
    let mut rows = if turn.results.is_empty() { Vec::new() } else { rows_of_turn(turn) };
    let is_settling = run.record.requests().any(|request| {
        matches!(request.authority, Authority::Observe | Authority::Protect | Authority::Worktree)
    });
    // What it changed is not known yet.
    if is_settling && let Some(last) = rows.last_mut() {
        last.mark = Mark::Running;
    }

    let next = candidate.effects.get(turn.results.len());
    let (mark, name) = match (&run.stop, &run.phase, next) {
        (Some(Stop::Finished), ..) if run.record.may_finish().is_ok() => {
            (Mark::Passed, "finish".into())
        }
        (Some(Stop::Accepted(_)), ..) => (Mark::Passed, "accept".into()),
        (None, Phase::Execute(_), Some(effect)) if !is_settling => (Mark::Running, effect.label()),
        (_, Phase::Review | Phase::Inform, _) => (Mark::Pending, name_of(candidate.action, next)),
        _ => return rows,
    };
    rows.push(row(turn, mark, &name, ""));
    rows
}

fn rows_of_turn(turn: &Turn) -> Vec<StepRow> {
    if turn.failure.is_some() {
        return Vec::new();
    }
    if let Some(amendment) = &turn.amendment {
        return vec![row(turn, Mark::Passed, amendment.word.spelling(), &amendment.detail)];
    }
    let effects = turn.effects();
    let action = turn.action().unwrap_or(Action::AskUser);
    if let Some(reason) = &turn.rejection {
        let name = name_of(action, effects.first());
        return vec![row(turn, Mark::Skipped, &name, format!("rejected {reason}").trim_end())];
    }
    if effects.is_empty() {
        let body = vec![Section::quote("You said", &turn.answer)];
        return vec![StepRow {
            body,
            ..row(turn, Mark::Passed, action.short_name(), &turn.answer)
        }];
    }

    let is_standing = matches!(turn.began_on, Some(Authority::Standing(_)));
    let heading = if is_standing { "Ran on a standing approval" } else { "Ran" };
    let mut rows = Vec::new();
    for (effect, result) in effects.iter().zip(results_of(turn)) {
        let mark = if result.ok {
            Mark::Passed
        } else if result.cancelled {
            Mark::Skipped
        } else {
            Mark::Failed
        };
        let mut body = vec![Section::new(heading, Tone::Plain, describe(effect))];
        body.extend(result.body);
        let diff = turn.change.clone().filter(Span::moved);
        rows.push(StepRow { body, diff, ..row(turn, mark, &effect.label(), &result.detail) });
    }
    rows
}

fn name_of(action: Action, effect: Option<&Effect>) -> String {
    match effect {
        Some(effect) => effect.label(),
        None => action.short_name().into(),
    }
}

fn row(turn: &Turn, mark: Mark, name: &str, detail: &str) -> StepRow {
    let label = format!("{} {name}", turn.number);
    StepRow { detail: first_line(detail, 200), ..StepRow::new(mark, label) }
}

//! The run as a front end draws it.

use super::next::label;
use super::{Phase, StepDriver, Stop};
use crate::core::{Wording, sections};
use crate::protocol::*;
use crate::text::first_line;
use crate::view::{Mark, ModelView, StepRow, View, describe};

pub(super) fn draw(run: &StepDriver) -> View {
    let dirty = if run.layout.git_status.is_empty() { "" } else { "*" };
    View {
        repo: run.setup.repo.clone(),
        branch: run.layout.git_branch.as_ref().map(|branch| format!("{branch}{dirty}")),
        task: run.setup.task.clone(),
        banner: run.setup.banner.clone(),
        progress: progress(run),
        usage: run.record.spend.total().usage,
        steps: run.timeline.iter().cloned().chain(rows_in_progress(run)).collect(),
        model: model_view(run),
        checks: run.checklist().rows(Wording::Brief),
        evidence: evidence_sections(run),
        attempt: run.record.tree.attempts.last().and_then(|attempt| attempt.span()),
        whole_run: run.record.tree.so_far.clone(),
        ..View::default()
    }
}

fn progress(run: &StepDriver) -> Vec<String> {
    let budget = &run.budget;
    let router = match &run.setup.router {
        Router::Rules => "rules",
        Router::Mock => "mock",
        Router::Model { model, .. } => model,
    };
    // Every step is numbered, as in the timeline. One that costs nothing moves the limit up instead.
    let current = run.state.common.iteration;
    // A failed evaluation has been counted by the time that its card shows.
    let spent = budget.spent + u32::from(!matches!(run.phase, Phase::Recover(_)));
    let step = format!(
        "step {current}/{}",
        current.saturating_add(budget.iterations.saturating_sub(spent))
    );
    let made = run.state.common.calls();
    let workers = Agent::ALL.into_iter().filter(|it| *it == run.current_worker() || made[*it] > 0);
    let calls = workers.map(|it| {
        format!("{} {}/{}", run.worker_name(it), made[it], budget.calls[it].max(made[it]))
    });
    [router.to_owned(), step].into_iter().chain(calls).collect()
}

/// The rules' figures are fixed, so only a model's are worth drawing.
fn model_view(run: &StepDriver) -> Option<ModelView> {
    let Router::Model { .. } = run.setup.router else { return None };
    let assessment = &run.turn.evaluation.as_ref()?.assessment;
    let likelihoods = assessment.likelihoods().map(|(_, probability)| Some(probability));
    let values = [assessment.next_action.confidence].into_iter().chain(likelihoods);
    let gauges =
        ["confidence", "complete", "needs info", "testing", "stuck"].into_iter().zip(values);
    Some(ModelView {
        options: assessment
            .ranking()
            .into_iter()
            .map(|(action, it)| (action.to_string(), it))
            .collect(),
        gauges: gauges.filter_map(|(name, value)| Some((name.to_owned(), value?))).collect(),
    })
}

fn evidence_sections(run: &StepDriver) -> Vec<Section> {
    let briefing = &run.briefing;
    let issue = briefing.issue.as_ref().map(ToString::to_string).unwrap_or_default();
    let hits = briefing.hits.iter().map(Hit::to_string);
    let failures = run.state.evidence.failures.iter();
    let failures = failures
        .map(|it| format!("{} {}: {}", it.iteration, it.action, first_line(&it.summary, 200)));
    sections::filled([
        Section::quote("Task", &briefing.instruction),
        Section::quote("Issue", &issue),
        Section::quote("You said", &briefing.said.join("\n")),
        Section::new("Search hits", Tone::Quoted, hits),
        Section::new("Files read", Tone::Plain, &run.state.common.files_read),
        Section::new("Failures", Tone::Plain, failures),
        Section::new("Left by checks", Tone::Quiet, &run.record.tree.by_products),
    ])
}

/// The current iteration's rows. Once one is marked as ended, it stays as it is.
fn rows_in_progress(run: &StepDriver) -> Vec<StepRow> {
    let Some(candidate) = run.turn.candidate() else { return Vec::new() };
    let mut rows = if run.turn.results.is_empty() { Vec::new() } else { rows_of_turn(run) };
    let is_settling = run
        .record
        .requests()
        .any(|it| matches!(it.authority, Authority::Observe | Authority::Protect));
    if is_settling {
        // What it changed is not known yet.
        rows.last_mut().into_iter().for_each(|row| row.mark = Mark::Running);
    }
    let (mark, name) = match (&run.phase, candidate.effects.get(run.turn.results.len())) {
        _ if run.stop == Some(Stop::Finished) => (Mark::Passed, "finish".into()),
        _ if matches!(run.stop, Some(Stop::Accepted(_))) => (Mark::Passed, "accept".into()),
        (Phase::Execute(_), Some(effect)) if !is_settling && run.stop.is_none() => {
            (Mark::Running, label(effect))
        }
        (Phase::Review | Phase::Inform, effect) => {
            (Mark::Pending, effect.map_or_else(|| candidate.action.short_name().into(), label))
        }
        _ => return rows,
    };
    rows.push(row(run, mark, &name, ""));
    rows
}

pub(super) fn rows_of_turn(run: &StepDriver) -> Vec<StepRow> {
    let turn = &run.turn;
    if let Some((word, detail)) = &turn.amendment {
        return vec![row(run, Mark::Passed, word, detail)];
    }
    let effects = turn.effects();
    let action = turn.action().unwrap_or(Action::AskUser);
    if let Some(reason) = &turn.rejection {
        let name = effects.first().map_or_else(|| action.short_name().into(), label);
        return vec![row(run, Mark::Skipped, &name, format!("rejected {reason}").trim_end())];
    }
    if effects.is_empty() {
        let body = vec![Section::quote("You said", &turn.answer)];
        return vec![StepRow { body, ..row(run, Mark::Passed, action.short_name(), &turn.answer) }];
    }
    let standing = matches!(turn.began_on, Some(Authority::Standing(_)));
    let rows = effects.iter().zip(&turn.results).map(|(effect, result)| {
        let mark = match (result.ok, result.cancelled) {
            (true, _) => Mark::Passed,
            (_, true) => Mark::Skipped,
            _ => Mark::Failed,
        };
        let heading = if standing { "Ran on a standing approval" } else { "Ran" };
        let ran = Section::new(heading, Tone::Plain, describe(effect));
        let body = [ran].into_iter().chain(result.body.iter().cloned()).collect();
        let diff = turn.change.clone().filter(|span| span.moved());
        StepRow { body, diff, ..row(run, mark, &label(effect), &result.detail) }
    });
    rows.collect()
}

fn row(run: &StepDriver, mark: Mark, name: &str, detail: &str) -> StepRow {
    let label = format!("{} {name}", run.state.common.iteration);
    StepRow { detail: first_line(detail, 200), ..StepRow::new(mark, label) }
}

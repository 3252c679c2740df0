//! The run as a front end draws it.

use super::account::{
    billing_section, cancelled_section, checks_section, findings_section, judge_section,
    spend_by_seat, spend_section,
};
use super::outline::outline;
use super::state::FlowDriver;
use super::steps::State;
use crate::core::sections::filled;
use crate::core::{Used, Wording};
use crate::protocol::{
    CiJob, Effect, Finding, JobState, Place, PullEffect, Request, Section, Status, StepIndex, Tone,
};
use crate::text::first_line;
use crate::view::{CheckRow, Mark, SeatRow, StepRow, View, describe_images};

/// Builds all that a front end shows of `run`.
pub(super) fn draw(run: &FlowDriver) -> View {
    let total = run.record.spend.total();
    let steps = rows(run);
    let seats = spend_by_seat(run).into_iter().map(|(name, Used { calls, usage })| SeatRow {
        name,
        calls,
        usage,
    });
    View {
        repo: run.setup.repo.clone(),
        branch: run.flow.start.branch.clone(),
        task: run.flow.title.clone(),
        banner: run.setup.banner.clone(),
        progress: vec![
            run.workflow_name().unwrap_or("pull request").into(),
            format!("calls {}/{}", total.calls, run.record.spend.ceilings.calls),
        ],
        usage: total.usage,
        current_step: Some(current_row(&steps)),
        steps,
        seats: seats.collect(),
        checks: check_rows(run),
        evidence: evidence(run),
        attempt: run.steps.last_change.clone(),
        whole_run: run.record.tree.task_so_far(),
        ..View::default()
    }
}

fn evidence(run: &FlowDriver) -> Vec<Section> {
    filled([
        Section::quote("Task", &run.setup.task),
        Section::quote("You said", &run.record.brief.said().join("\n")),
        cancelled_section(run),
        checks_section(run),
        findings_section(run, run.record.findings.iter().flat_map(Finding::lines)),
        judge_section(run),
        spend_section(run),
    ])
}

fn check_rows(run: &FlowDriver) -> Vec<CheckRow> {
    let Some(passes) = run.adopted_passes() else {
        return run.record.checklist().rows(Wording::Full);
    };
    let rows = passes.iter().map(|pass| CheckRow {
        mark: Mark::Passed,
        name: pass.check.clone(),
        note: "passed earlier".into(),
    });
    rows.collect()
}

/// The row at work, or else the furthest that has ended.
fn current_row(rows: &[StepRow]) -> usize {
    let running = rows.iter().rposition(|row| row.mark == Mark::Running);
    running.or_else(|| rows.iter().rposition(|row| row.mark != Mark::Pending)).unwrap_or(0)
}

fn rows(run: &FlowDriver) -> Vec<StepRow> {
    let mut rows = vec![opening_row(run)];
    rows.extend(supervisor_row(run));

    let first_step_row = rows.len();
    let steps: Vec<_> = run.steps.visible().collect();
    let row_of = |step| Some(first_step_row + steps.binary_search(step).ok()?);
    for step in &steps {
        let back_to = run.step(*step).targets().iter().filter_map(row_of).collect();
        rows.push(StepRow { back_to, ..step_row(run, *step) });
    }

    rows.extend(pull_row(run));
    rows
}

fn pull_row(run: &FlowDriver) -> Option<StepRow> {
    let log = &run.record.pull;
    let route = &log.terms.as_ref()?.route;
    let place = match log.request() {
        Some(pull) => pull.url.clone(),
        None => format!("{} into {}", route.head, route.base),
    };
    let jobs = log.watch.status.iter().flat_map(|status| &status.jobs).map(job_line);
    let body =
        filled([Section::new("", Tone::Plain, [place]), Section::new("CI", Tone::Plain, jobs)]);
    let detail = log.request().map(|pull| format!("#{}", pull.number)).unwrap_or_default();
    Some(StepRow { detail, body, ..StepRow::new(pull_mark(run), "pull request") })
}

fn pull_mark(run: &FlowDriver) -> Mark {
    if run.record.requests().any(is_for_the_pull_request) {
        return Mark::Running;
    }
    if !run.record.pull.is_published {
        return Mark::Pending;
    }
    match &run.halt {
        Some(halt) if halt.status == Status::Pass => Mark::Passed,
        Some(_) => Mark::Failed,
        None => Mark::Pending,
    }
}

/// Taking over an earlier run's change belongs to the set-up.
fn is_for_the_pull_request(request: &Request) -> bool {
    matches!(&request.effect, Effect::Pull(effect) if !matches!(**effect, PullEffect::Adopt { .. }))
}

fn job_line(job: &CiJob) -> String {
    let mark = match job.state {
        JobState::Pending | JobState::AwaitsApproval => Mark::Pending,
        JobState::Passed => Mark::Passed,
        JobState::Failed => Mark::Failed,
        JobState::Skipped | JobState::Cancelled => Mark::Skipped,
    };
    format!("{} {}", mark.symbol(), job.name)
}

fn opening_row(run: &FlowDriver) -> StepRow {
    let mark = if run.has_opened {
        Mark::Passed
    } else if run.record.requests().next().is_some() {
        Mark::Running
    } else {
        Mark::Pending
    };
    let detail = if run.has_opened { baseline_summary(run) } else { String::new() };

    let worktree = run.record.worktree.iter().map(|folder| folder.display().to_string());
    let mut body = vec![Section::new("Worktree", Tone::Quiet, worktree)];
    // With no person there is no plan's card to say these on.
    if !run.record.consent.is_attended() {
        let images = describe_images(&run.record.conversations.images);
        let notes = run.setup.notes.iter().cloned().chain(images);
        body.extend(filled([Section::new("", Tone::Warning, notes), billing_section(run)]));
    }
    StepRow { detail, body, ..StepRow::new(mark, "set-up") }
}

fn baseline_summary(run: &FlowDriver) -> String {
    let failures = run.record.checks.baselines.iter().filter(|(_, passed)| !**passed);
    let names: Vec<_> = failures.map(|(name, _)| name.as_str()).collect();
    if names.is_empty() {
        "ready".into()
    } else {
        format!("ready; red before this run: {}", names.join(", "))
    }
}

fn supervisor_row(run: &FlowDriver) -> Option<StepRow> {
    let seat = &run.flow.workflow.supervisor.as_ref()?.seat;
    let supervision = &run.supervision;
    let mut running_slots = run.record.requests().filter_map(|request| request.slot.as_ref());
    let mark = if running_slots.any(|slot| slot.place == Place::Visit) {
        Mark::Running
    } else if supervision.visits == 0 {
        Mark::Pending
    } else {
        Mark::Passed
    };
    let body = filled([
        Section::quote("Preparation", &supervision.preparation),
        Section::quote("Result", &supervision.result),
    ]);
    let detail = first_line(supervision.log.last().map_or("", String::as_str), 200);
    let history = filled([Section::new("Its moves", Tone::Plain, &supervision.log)]);
    Some(StepRow { detail, body, history, ..StepRow::new(mark, &seat.name) })
}

/// A step that has sent work back stays marked as failed until it runs again.
fn step_row(run: &FlowDriver, index: StepIndex) -> StepRow {
    let step = run.step(index);
    let progress = &run.steps[index];
    let result = &progress.result;
    // A step that has sent work back stays marked as failed until it runs again.
    let sent_back = progress.state == State::Pending && progress.sent.used > 0 && !result.passed;
    let mark = if sent_back { Mark::Failed } else { run.steps.mark_of(index) };
    let has_ended = !matches!(mark, Mark::Pending | Mark::Running);

    let round = if progress.runs > 1 { format!(" ↺{}", progress.runs) } else { String::new() };
    let mut row = StepRow::new(mark, format!("{}{round}", step.id));
    row.bracket = bracket(run, index).into();
    row.history = history(run, index, has_ended);

    let brief = Section::quote("Brief", progress.brief.as_deref().unwrap_or_default());
    if has_ended {
        let heading = if progress.brief.is_some() { "Reply" } else { "" };
        row.body = filled([brief, Section::quote(heading, &result.reply)]);
        row.detail = first_line(&result.summary, 200);
        row.diff.clone_from(&result.change);
    } else {
        let mut lines = vec![step.about.clone(), outline(run, step)];
        lines.retain(|line| !line.is_empty());
        row.body = filled([brief, Section::new("", Tone::Plain, lines)]);
    }
    row
}

/// The piece of a bracket that joins a step to its neighbours with the same needs.
fn bracket(run: &FlowDriver, index: StepIndex) -> &'static str {
    let steps = &run.flow.workflow.steps;
    let needs = &run.step(index).needs;
    let joins_above = index > 0 && steps[index - 1].needs == *needs;
    let joins_below = steps.get(index + 1).is_some_and(|below| below.needs == *needs);
    match (joins_above, joins_below) {
        (false, false) => "",
        (false, true) => "┌ ",
        (true, true) => "├ ",
        (true, false) => "└ ",
    }
}

/// What a step has found, what the judge made of that, and its earlier rounds, newest first.
fn history(run: &FlowDriver, index: StepIndex, has_ended: bool) -> Vec<Section> {
    let progress = &run.steps[index];
    let mut sections = Vec::new();
    if has_ended && progress.result.reply.is_empty() {
        sections.push(Section::new("", Tone::Quiet, [outline(run, run.step(index))]));
    }

    let findings = run.record.findings.iter().filter(|finding| finding.step == index);
    sections.push(Section::new("Findings", Tone::Plain, findings.flat_map(Finding::lines)));
    let rulings = run.rulings.iter().filter(|entry| entry.step == index);
    let rulings = rulings.map(|entry| format!("Round {}: {}", entry.round, entry.ruling.line()));
    sections.push(Section::new("The judge", Tone::Plain, rulings));

    // The round that has just ended is in the row's body.
    for round in progress.rounds.iter().rev() {
        if !has_ended || round.number < progress.runs {
            sections.push(round.section());
        }
    }
    filled(sections)
}

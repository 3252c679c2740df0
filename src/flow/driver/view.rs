//! The run as a front end draws it.

use super::account::{
    billing_section, checks_section, review_sections, seats_used, spend_section, step_sections,
};
use super::outline::outline;
use super::state::FlowDriver;
use super::steps::{Round, State};
use crate::core::sections::filled;
use crate::core::{Used, Wording};
use crate::protocol::{
    Effect, Finding, JobState, Place, PullEffect, Request, Section, Status, StepIndex, Tone,
};
use crate::text::first_line;
use crate::view::{CheckRow, Mark, SeatRow, StepRow, View, describe_images};

pub(super) fn draw(run: &FlowDriver) -> View {
    let total = run.record.spend.total();
    let steps = rows(run);
    let seat = |(name, Used { calls, usage })| SeatRow { name, calls, usage };
    let mut evidence = vec![
        Section::quote("Task", &run.setup.task),
        Section::quote("You said", &run.record.brief.said().join("\n")),
    ];
    let [_, cancelled] = step_sections(run);
    evidence.extend([cancelled, checks_section(run)]);
    evidence.extend(review_sections(run, run.record.findings.iter().flat_map(Finding::lines)));
    evidence.push(spend_section(run));
    View {
        repo: run.setup.repo.clone(),
        branch: run.flow.start.branch.clone(),
        task: run.flow.title.clone(),
        banner: run.setup.banner.clone(),
        progress: vec![
            run.flow.name.clone(),
            format!("calls {}/{}", total.calls, run.record.spend.ceilings.calls),
        ],
        usage: total.usage,
        current_step: Some(current(&steps)),
        steps,
        seats: seats_used(run).into_iter().map(seat).collect(),
        checks: match run.adopted_passes() {
            Some(passes) => passes
                .iter()
                .map(|it| CheckRow {
                    mark: Mark::Passed,
                    name: it.check.clone(),
                    note: "passed earlier".into(),
                })
                .collect(),
            None => run.record.checklist().rows(Wording::Full),
        },
        evidence: filled(evidence),
        attempt: run.steps.last_change.clone(),
        whole_run: run.record.tree.task_so_far(),
        ..View::default()
    }
}

/// The row at work, or else the furthest that has ended.
fn current(rows: &[StepRow]) -> usize {
    let running = rows.iter().rposition(|row| row.mark == Mark::Running);
    running.or_else(|| rows.iter().rposition(|row| row.mark != Mark::Pending)).unwrap_or(0)
}

fn rows(run: &FlowDriver) -> Vec<StepRow> {
    let mut rows: Vec<_> = [opening_row(run)].into_iter().chain(supervisor_row(run)).collect();
    let is_shown = |step: &StepIndex| !run.step(*step).implicit || run.steps[*step].runs > 0;
    let (first, shown) = (rows.len(), run.steps.indices().filter(is_shown).collect::<Vec<_>>());
    let row_of = |step| Some(first + shown.binary_search(step).ok()?);
    rows.extend(shown.iter().map(|step| {
        let targets = run.step(*step).send_back.iter().flat_map(|edge| &edge.to);
        StepRow { back_to: targets.filter_map(row_of).collect(), ..step_row(run, *step) }
    }));
    rows.extend(pull_row(run));
    rows
}

fn pull_row(run: &FlowDriver) -> Option<StepRow> {
    let log = &run.record.pull;
    let (route, status) = (&log.terms.as_ref()?.route, log.watch.status.as_ref());
    let is_ours = |it: &Request| matches!(&it.effect, Effect::Pull(it) if !matches!(**it, PullEffect::Adopt { .. }));
    let mark = match run.halt.as_ref().map(|halt| halt.status) {
        _ if run.record.requests().any(is_ours) => Mark::Running,
        Some(Status::Pass) if log.is_published => Mark::Passed,
        Some(_) if log.is_published => Mark::Failed,
        _ => Mark::Pending,
    };
    let jobs = status.iter().flat_map(|it| &it.jobs).map(|job| {
        let mark = match job.state {
            JobState::Pending | JobState::AwaitsApproval => Mark::Pending,
            JobState::Passed => Mark::Passed,
            JobState::Failed => Mark::Failed,
            JobState::Skipped | JobState::Cancelled => Mark::Skipped,
        };
        format!("{} {}", mark.symbol(), job.name)
    });
    let place =
        log.request().map_or(format!("{} into {}", route.head, route.base), |it| it.url.clone());
    let body =
        filled([Section::new("", Tone::Plain, [place]), Section::new("CI", Tone::Plain, jobs)]);
    let detail = log.request().map(|it| format!("#{}", it.number)).unwrap_or_default();
    Some(StepRow { detail, body, ..StepRow::new(mark, "pull request") })
}

fn opening_row(run: &FlowDriver) -> StepRow {
    let red = run.record.checks.baselines.iter().filter(|(_, passed)| !**passed);
    let red: Vec<_> = red.map(|(name, _)| name.as_str()).collect();
    let (mark, detail) = match (run.opened, &red[..]) {
        (false, _) => (
            if run.record.requests().next().is_some() { Mark::Running } else { Mark::Pending },
            String::new(),
        ),
        (true, []) => (Mark::Passed, "ready".into()),
        (true, red) => (Mark::Passed, format!("red before this run: {}", red.join(", "))),
    };
    let mut body = vec![Section::new(
        "Worktree",
        Tone::Quiet,
        run.record.worktree.iter().map(|it| it.display().to_string()),
    )];
    // With no person there is no plan's card to say these on.
    if !run.record.consent.is_attended() {
        let images = describe_images(&run.record.conversations.images);
        let notes = run.setup.notes.iter().cloned().chain(images);
        body.extend(filled([Section::new("", Tone::Warning, notes), billing_section(run)]));
    }
    StepRow { detail, body, ..StepRow::new(mark, "set-up") }
}

fn supervisor_row(run: &FlowDriver) -> Option<StepRow> {
    let (seat, supervision) = (&run.flow.workflow.supervisor.as_ref()?.seat, &run.supervision);
    let mark = match supervision.visits {
        _ if run
            .record
            .requests()
            .any(|it| it.slot.as_ref().is_some_and(|slot| slot.place == Place::Visit)) =>
        {
            Mark::Running
        }
        0 => Mark::Pending,
        _ => Mark::Passed,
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
    let (step, progress) = (run.step(index), &run.steps[index]);
    let result = &progress.result;
    let sent_back = progress.state == State::Pending && progress.sent.used > 0 && !result.passed;
    let mark = if sent_back { Mark::Failed } else { run.steps.mark_of(index) };
    let beside = |other: StepIndex| {
        run.flow.workflow.steps.get(other).is_some_and(|it| it.needs == step.needs)
    };
    let bracket = match (index.checked_sub(1).is_some_and(beside), beside(index + 1)) {
        (false, false) => "",
        (false, true) => "┌ ",
        (true, true) => "├ ",
        (true, false) => "└ ",
    };
    let round = if progress.runs > 1 { format!(" ↺{}", progress.runs) } else { String::new() };
    let has_ended = !matches!(mark, Mark::Pending | Mark::Running);
    let mut body = vec![Section::quote("Brief", progress.brief.as_deref().unwrap_or_default())];
    body.push(match has_ended {
        true => Section::quote(if progress.brief.is_some() { "Reply" } else { "" }, &result.reply),
        false => Section::new(
            "",
            Tone::Plain,
            [step.about.clone(), outline(run, step)].into_iter().filter(|it| !it.is_empty()),
        ),
    });
    StepRow {
        detail: if has_ended { first_line(&result.summary, 200) } else { String::new() },
        body: filled(body),
        history: history(run, index, mark),
        diff: result.change.clone().filter(|_| has_ended),
        bracket: bracket.into(),
        ..StepRow::new(mark, format!("{}{round}", step.id))
    }
}

/// What a step has found, what the judge made of that, and its earlier rounds, newest first.
fn history(run: &FlowDriver, index: StepIndex, mark: Mark) -> Vec<Section> {
    let has_ended = !matches!(mark, Mark::Pending | Mark::Running);
    let progress = &run.steps[index];
    let findings =
        run.record.findings.iter().filter(|it| it.step == index).flat_map(Finding::lines);
    let rulings = run.rulings.iter().filter(|(step, ..)| *step == index);
    let rulings = rulings.map(|(_, round, it)| format!("Round {round}: {}", it.line()));
    let is_earlier = |round: &&Round| !has_ended || round.number < progress.runs;
    let is_silent = has_ended && progress.result.reply.is_empty();
    let found = [
        Section::new("", Tone::Quiet, is_silent.then(|| outline(run, run.step(index)))),
        Section::new("Findings", Tone::Plain, findings),
        Section::new("The judge", Tone::Plain, rulings),
    ];
    filled(
        found
            .into_iter()
            .chain(progress.rounds.iter().rev().filter(is_earlier).map(Round::section)),
    )
}

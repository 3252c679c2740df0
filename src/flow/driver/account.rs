//! The account of a run that agents, the screen, the ending and `show` all get.

use std::collections::{BTreeMap, BTreeSet};

use super::state::FlowDriver;
use crate::core::{Used, Wording, sections};
use crate::protocol::{Finding, Section, StepIndex, StepStatus, StepSummary, Tone};
use crate::text::{count, first_line};
use crate::view::{Mark, billing, format};

/// What a report adds to the record that agents are shown.
pub(super) fn aftermath(run: &FlowDriver) -> [Section; 5] {
    [
        Section::new("The supervisor's moves", Tone::Quiet, &run.supervision.log),
        Section::quote("The supervisor's result", &run.supervision.result),
        sections::ignored(&run.record),
        Section::new(
            "Warnings",
            Tone::Warning,
            run.record.notices.warnings.iter().flat_map(|it| it.lines()),
        ),
        spend_section(run),
    ]
}

/// The file's steps, and then each cancelled round's as `ID#ROUND`.
pub(super) fn step_summaries(run: &FlowDriver) -> Vec<StepSummary> {
    let steps =
        run.steps.indices().filter(|step| !run.step(*step).implicit).map(|step| StepSummary {
            id: run.step(step).id.clone(),
            status: run.steps.status_of(step),
            runs: run.steps[step].runs,
        });
    let cancelled = run.supervision.cancelled.iter().flat_map(|it| {
        it.rounds
            .clone()
            .flat_map(move |round| loop_of(run, it.edge).map(move |id| format!("{id}#{round}")))
    });
    steps
        .chain(cancelled.map(|id| StepSummary { id, status: StepStatus::Cancelled, runs: 0 }))
        .collect()
}

/// The ids of the steps that one round at this edge runs.
fn loop_of(run: &FlowDriver, edge: StepIndex) -> impl Iterator<Item = &str> {
    run.steps
        .indices()
        .filter(move |step| run.steps.is_in_round(edge, *step))
        .map(|step| run.step(step).id.as_str())
}

/// What the engine itself counted and measured.
pub(super) fn record_sections(run: &FlowDriver) -> Vec<Section> {
    let [steps, cancelled] = step_sections(run);
    let [findings, judge] = review_sections(run, run.record.findings.iter().map(Finding::line));
    vec![steps, cancelled, checks_section(run), findings, judge]
}

pub(super) fn step_sections(run: &FlowDriver) -> [Section; 2] {
    let steps = run
        .steps
        .indices()
        .filter(|step| !run.step(*step).implicit || run.steps[*step].runs > 0)
        .map(|step| {
            let progress = &run.steps[step];
            let runs = if progress.runs > 1 {
                format!(" ({} runs)", progress.runs)
            } else {
                String::new()
            };
            let summary = if run.steps.status_of(step) == StepStatus::Pending {
                "pending"
            } else {
                &progress.result.summary
            };
            format!(
                "{} {}{runs}: {}",
                match run.steps.mark_of(step) {
                    Mark::Running => Mark::Pending,
                    mark => mark,
                }
                .symbol(),
                run.step(step).id,
                first_line(summary, 200)
            )
        });
    let cancelled = run.supervision.cancelled.iter().flat_map(|it| {
        let steps = loop_of(run, it.edge).collect::<Vec<_>>().join(", ");
        it.rounds
            .clone()
            .map(move |round| format!("Round {round} of {steps}: {}", first_line(&it.reason, 300)))
    });
    [
        Section::new("Steps", Tone::Plain, steps),
        Section::new("Cancelled rounds", Tone::Plain, cancelled),
    ]
}

pub(super) fn checks_section(run: &FlowDriver) -> Section {
    if let Some(passes) = run.adopted_passes() {
        return sections::passes(
            "Checks that the earlier run passed on this tree",
            passes.to_vec(),
        );
    }
    let rows = run.record.checklist().rows(Wording::Full).into_iter();
    Section::new(
        "Checks",
        Tone::Plain,
        rows.map(|row| format!("{} {}: {}", row.mark.symbol(), row.name, row.note)),
    )
}

pub(super) fn review_sections(
    run: &FlowDriver,
    findings: impl Iterator<Item = String>,
) -> [Section; 2] {
    let mut by_status: BTreeMap<&str, usize> = BTreeMap::new();
    run.record
        .findings
        .iter()
        .for_each(|finding| *by_status.entry(finding.status.name()).or_default() += 1);
    let totals: Vec<_> =
        by_status.iter().map(|(status, number)| format!("{number} {status}")).collect();
    [
        Section::new(format!("Findings: {}", totals.join(", ")), Tone::Plain, findings),
        Section::new("The judge", Tone::Plain, ruling_lines(run)),
    ]
}

pub(super) fn record_as_text(run: &FlowDriver) -> String {
    let sections = record_sections(run).into_iter().filter(|section| !section.lines.is_empty());
    sections
        .map(|it| format!("{}\n- {}\n", it.heading, it.lines.join("\n- ")))
        .collect::<Vec<_>>()
        .join("\n")
}

pub(super) fn ruling_lines(run: &FlowDriver) -> Vec<String> {
    run.rulings
        .iter()
        .map(|(step, round, ruling)| {
            format!("{}, round {round}: {}", run.step(*step).id, ruling.line())
        })
        .collect()
}

/// Which engines are paid for by an API key.
pub(super) fn billing_section(run: &FlowDriver) -> Section {
    let profiles = run.record.roster.seats.values();
    let lines = profiles.filter_map(|it| Some(format!("{}: {}", it.engine.name(), billing(it)?)));
    Section::new("", Tone::Warning, lines.collect::<BTreeSet<_>>())
}

pub(super) fn spend_section(run: &FlowDriver) -> Section {
    let line = |name: &str, spend: &Used| match spend.calls {
        0 => format!("{name}: {}", format::usage(spend.usage)),
        // Not every engine reports what it used.
        calls if spend.usage == Default::default() => {
            format!("{name}: {}", count(calls as usize, "call"))
        }
        calls => {
            format!("{name}: {}, {}", count(calls as usize, "call"), format::usage(spend.usage))
        }
    };
    let seats = seats_used(run);
    let total = (seats.len() > 1).then(|| line("in all", &run.record.spend.total()));
    Section::new(
        "Usage by seat",
        Tone::Quiet,
        seats.iter().map(|(seat, used)| line(seat, used)).chain(total),
    )
}

/// The decision model is listed as the judge.
pub(super) fn seats_used(run: &FlowDriver) -> BTreeMap<String, Used> {
    let mut seats = run.record.spend.seats.clone();
    if let Some(usage) = run.record.spend.model {
        seats.entry("judge".into()).or_default().usage += usage;
    }
    seats
}

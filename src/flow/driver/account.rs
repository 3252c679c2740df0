//! The account of a run that agents, the screen, the ending and `show` all get.

use std::collections::{BTreeMap, BTreeSet};

use super::state::{FlowDriver, StepRuling};
use crate::core::{Used, Wording, sections};
use crate::protocol::{Finding, Section, StepIndex, StepStatus, StepSummary, Tone, Usage};
use crate::text::{count, first_line};
use crate::view::{Mark, billing, format};

/// Returns the sections that a report has in addition to the record that agents are shown.
pub(super) fn report_sections(run: &FlowDriver) -> [Section; 5] {
    let warnings = run.record.notices.warnings.iter().flat_map(|warning| warning.lines());
    [
        Section::new("The supervisor's moves", Tone::Quiet, &run.supervision.log),
        Section::quote("The supervisor's result", &run.supervision.result),
        sections::ignored(&run.record),
        Section::new("Warnings", Tone::Warning, warnings),
        spend_section(run),
    ]
}

/// Sums up the file's steps, and then those of each cancelled round as `ID#ROUND`.
pub(super) fn step_summaries(run: &FlowDriver) -> Vec<StepSummary> {
    let mut summaries = Vec::new();
    for step in run.steps.indices().filter(|step| !run.step(*step).implicit) {
        summaries.push(StepSummary {
            id: run.step(step).id.clone(),
            status: run.steps.status_of(step),
            runs: run.steps[step].runs,
        });
    }
    for cancelled in &run.supervision.cancelled {
        for round in cancelled.rounds.clone() {
            for id in ids_in_round(run, cancelled.edge) {
                let id = format!("{id}#{round}");
                summaries.push(StepSummary { id, status: StepStatus::Cancelled, runs: 0 });
            }
        }
    }
    summaries
}

/// The ids of the steps that one round at this edge runs.
fn ids_in_round(run: &FlowDriver, edge: StepIndex) -> impl Iterator<Item = &str> {
    run.steps
        .indices()
        .filter(move |step| run.steps.is_in_round(edge, *step))
        .map(|step| run.step(step).id.as_str())
}

/// Returns the run's record: what the driver itself counted and measured.
pub(super) fn record_sections(run: &FlowDriver) -> Vec<Section> {
    vec![
        steps_section(run),
        cancelled_section(run),
        checks_section(run),
        findings_section(run, run.record.findings.iter().map(Finding::line)),
        judge_section(run),
    ]
}

/// Lists the steps, each with how it ended.
pub(super) fn steps_section(run: &FlowDriver) -> Section {
    Section::new("Steps", Tone::Plain, run.steps.visible().map(|step| step_line(run, step)))
}

fn step_line(run: &FlowDriver, step: StepIndex) -> String {
    let progress = &run.steps[step];
    let mark = match run.steps.mark_of(step) {
        Mark::Running => Mark::Pending,
        mark => mark,
    };
    let runs = if progress.runs > 1 { format!(" ({} runs)", progress.runs) } else { String::new() };
    let summary = match run.steps.status_of(step) {
        StepStatus::Pending => "pending",
        _ => &progress.result.summary,
    };
    format!("{} {}{runs}: {}", mark.symbol(), run.step(step).id, first_line(summary, 200))
}

/// Lists the rounds that the supervisor did without, each with its reason.
pub(super) fn cancelled_section(run: &FlowDriver) -> Section {
    let mut lines = Vec::new();
    for cancelled in &run.supervision.cancelled {
        let steps = ids_in_round(run, cancelled.edge).collect::<Vec<_>>().join(", ");
        for round in cancelled.rounds.clone() {
            lines.push(format!("Round {round} of {steps}: {}", first_line(&cancelled.reason, 300)));
        }
    }
    Section::new("Cancelled rounds", Tone::Plain, lines)
}

/// Lists the required checks, each with its result on the current tree.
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

/// Puts `lines` about the findings under a heading that counts them by status.
pub(super) fn findings_section(run: &FlowDriver, lines: impl Iterator<Item = String>) -> Section {
    let mut by_status: BTreeMap<&str, usize> = BTreeMap::new();
    for finding in run.record.findings.iter() {
        *by_status.entry(finding.status.name()).or_default() += 1;
    }
    let totals: Vec<_> =
        by_status.iter().map(|(status, number)| format!("{number} {status}")).collect();
    Section::new(format!("Findings: {}", totals.join(", ")), Tone::Plain, lines)
}

/// Writes the run's record as plain text, for a prompt or a file.
pub(super) fn record_as_text(run: &FlowDriver) -> String {
    let blocks: Vec<_> = record_sections(run)
        .into_iter()
        .filter(|section| !section.lines.is_empty())
        .map(|section| format!("{}\n- {}\n", section.heading, section.lines.join("\n- ")))
        .collect();
    blocks.join("\n")
}

/// Lists the judge's rulings, oldest first.
pub(super) fn judge_section(run: &FlowDriver) -> Section {
    let lines = run.rulings.iter().map(|StepRuling { step, round, ruling }| {
        format!("{}, round {round}: {}", run.step(*step).id, ruling.line())
    });
    Section::new("The judge", Tone::Plain, lines)
}

/// Warns of the agents that are paid for by an API key.
pub(super) fn billing_section(run: &FlowDriver) -> Section {
    let mut lines = BTreeSet::new();
    for profile in run.record.roster.seats.values() {
        if let Some(billing) = billing(profile) {
            lines.insert(format!("{}: {billing}", profile.engine.name()));
        }
    }
    Section::new("", Tone::Warning, lines)
}

/// Lists the calls, tokens and cost of each seat, and their total.
pub(super) fn spend_section(run: &FlowDriver) -> Section {
    let mut lines: Vec<_> =
        spend_by_seat(run).iter().map(|(seat, spend)| spend_line(seat, spend)).collect();
    if lines.len() > 1 {
        lines.push(spend_line("in all", &run.record.spend.total()));
    }
    Section::new("Usage by seat", Tone::Quiet, lines)
}

fn spend_line(name: &str, spend: &Used) -> String {
    let calls = count(spend.calls as usize, "call");
    let usage = format::usage(spend.usage);
    if spend.calls == 0 {
        format!("{name}: {usage}")
    } else if spend.usage == Usage::default() {
        // Not every agent reports what it used.
        format!("{name}: {calls}")
    } else {
        format!("{name}: {calls}, {usage}")
    }
}

/// Returns what each seat has used, with the decision model listed as the judge.
pub(super) fn spend_by_seat(run: &FlowDriver) -> BTreeMap<String, Used> {
    let mut seats = run.record.spend.seats.clone();
    if let Some(usage) = run.record.spend.model {
        seats.entry("judge".into()).or_default().usage += usage;
    }
    seats
}

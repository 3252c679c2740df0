//! A run as `show` tells it. These types are the shape of its JSON, so they only ever gain fields.

use serde::Serialize;

use super::account::{
    cancelled_section, findings_section, judge_section, report_sections, spend_by_seat,
    step_summaries, steps_section,
};
use super::state::FlowDriver;
use crate::core::{Used, sections};
use crate::protocol::{Finding, FindingStatus, Section, Severity, StepSummary, Usage};

/// What `show` says about a workflow's run: its steps, findings and seats.
#[derive(Serialize)]
pub(crate) struct FlowReport {
    pub(crate) name: String,
    pub(crate) ticket: Option<String>,
    steps: Vec<StepSummary>,
    findings: Vec<FindingRow>,
    seats: Vec<SeatRow>,
    /// The same, and the judge's and the supervisor's words, for a person to read.
    #[serde(skip)]
    pub(crate) sections: Vec<Section>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FindingRow {
    id: String,
    step: String,
    round: u32,
    severity: Severity,
    file: Option<String>,
    line: Option<u64>,
    summary: String,
    raised_by: Vec<String>,
    backed_by: Vec<String>,
    opposed_by: Vec<String>,
    judge: Option<&'static str>,
    status: FindingStatus,
    note: String,
}

#[derive(Serialize)]
struct SeatRow {
    name: String,
    calls: u32,
    usage: Usage,
}

impl FlowReport {
    /// Reports where `run` stands, whether or not it has ended.
    pub(crate) fn of(run: &FlowDriver) -> Self {
        let findings = &run.record.findings;
        // `show` has its own list of checks, which it makes for every kind of run.
        let mut sections = vec![
            steps_section(run),
            cancelled_section(run),
            findings_section(run, findings.iter().map(Finding::line)),
            judge_section(run),
        ];
        sections.extend(report_sections(run));
        let seats = spend_by_seat(run).into_iter().map(|(name, Used { calls, usage })| SeatRow {
            name,
            calls,
            usage,
        });
        Self {
            name: run.flow.name.clone(),
            ticket: run.flow.ticket.clone(),
            steps: step_summaries(run),
            findings: findings.iter().map(|finding| finding_row(run, finding.clone())).collect(),
            seats: seats.collect(),
            sections: sections::filled(sections),
        }
    }
}

fn finding_row(run: &FlowDriver, finding: Finding) -> FindingRow {
    FindingRow {
        id: finding.id,
        step: run.step(finding.step).id.clone(),
        round: finding.round,
        severity: finding.remark.severity,
        file: finding.remark.file,
        line: finding.remark.line,
        summary: finding.remark.summary,
        raised_by: finding.raised_by,
        backed_by: finding.backed_by,
        opposed_by: finding.opposed_by,
        judge: finding.judged_act.map(|acts| if acts { "act" } else { "skip" }),
        status: finding.status,
        note: finding.note,
    }
}

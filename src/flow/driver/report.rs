//! A run as `show` tells it. These types are the shape of its JSON, so they only ever gain fields.

use serde::Serialize;

use super::account::{aftermath, review_sections, seats_used, step_sections, step_summaries};
use super::state::FlowDriver;
use crate::core::{Used, sections};
use crate::protocol::{Finding, FindingStatus, Section, Severity, StepSummary, Usage};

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
    /// Where the run stands, whether or not it has ended.
    pub(crate) fn of(run: &FlowDriver) -> Self {
        let seat = |(name, Used { calls, usage })| SeatRow { name, calls, usage };
        // `show` has its own list of checks, which it makes for every kind of run.
        let reviews = review_sections(run, run.record.findings.iter().map(Finding::line));
        let sections = step_sections(run).into_iter().chain(reviews).chain(aftermath(run));
        Self {
            name: run.flow.name.clone(),
            ticket: run.flow.ticket.clone(),
            steps: step_summaries(run),
            findings: run
                .record
                .findings
                .iter()
                .map(|finding| finding_row(run, finding.clone()))
                .collect(),
            seats: seats_used(run).into_iter().map(seat).collect(),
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

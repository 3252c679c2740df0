//! A run as `show` tells it. These types are the shape of its JSON, so they only ever gain fields.

use serde::Serialize;

use super::FlowDriver;
use crate::protocol::{Finding, FindingStatus, Section, Severity, StepSummary, Usage};

#[derive(Serialize)]
pub(crate) struct Account {
    pub(crate) name: String,
    pub(crate) ticket: Option<String>,
    steps: Vec<StepSummary>,
    findings: Vec<FindingRow>,
    seats: Vec<SeatRow>,
    /// The same, and the judge's and the supervisor's words, for a person to read.
    #[serde(skip)]
    pub(crate) sections: Vec<Section>,
    /// Of all the agents together.
    #[serde(skip)]
    pub(crate) usage: Usage,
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

impl FlowDriver {
    /// Where the run stands, whether or not it has ended.
    pub(crate) fn account(&self) -> Account {
        let seat = |(name, spend): (&String, &super::Spend)| SeatRow {
            name: name.clone(),
            calls: spend.calls,
            usage: spend.usage,
        };
        let mut usage = Usage::default();
        self.spend.values().filter(|spend| spend.calls > 0).for_each(|spend| usage += spend.usage);
        let mut sections = self.full_record();
        // `show` has its own list of checks, which it makes for every kind of run.
        sections.retain(|section| !section.lines.is_empty() && section.heading != "Checks");
        Account {
            name: self.flow.name.clone(),
            ticket: self.flow.ticket.clone(),
            steps: self.step_summaries(),
            findings: self
                .findings
                .iter()
                .map(|finding| self.finding_row(finding.clone()))
                .collect(),
            seats: self.spend.iter().map(seat).collect(),
            sections,
            usage,
        }
    }

    fn finding_row(&self, finding: Finding) -> FindingRow {
        FindingRow {
            id: finding.id,
            step: self.step(finding.step).id.clone(),
            round: finding.round,
            severity: finding.remark.severity,
            file: finding.remark.file,
            line: finding.remark.line,
            summary: finding.remark.summary,
            raised_by: finding.raised_by,
            backed_by: finding.backed_by,
            opposed_by: finding.opposed_by,
            judge: finding.judged_act.map(|acts| if acts { "act" } else { "skip" }),
            status: finding.standing,
            note: finding.note,
        }
    }
}

//! Where each ticket stands: as a line of news, as a table of progress, and as the closing report.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use crate::protocol::{Ending, Limit, PullRequest, Section, Signal, Status, Tone};
use crate::run::RunFolder;
use crate::text::{first_line, short_id};
use crate::ui::{columns, next_commands};
use crate::view::{Mark, format};

/// How much of a summary fits in the closing table.
const SUMMARY_WIDTH: usize = 200;

/// How a backlog ended.
pub(crate) struct Summary {
    pub(super) table: Table,
    pub(super) tracker_error: Option<String>,
    pub(super) signal: Option<Signal>,
}

/// Every ticket that the backlog has taken so far.
pub(super) struct Table {
    pub(super) rows: Vec<Row>,
}

/// One ticket. This is the shape of the JSON, so it only ever gains fields.
#[derive(Clone, Default, Serialize)]
pub(super) struct Row {
    pub(super) ticket: String,
    pub(super) status: TicketStatus,
    pub(super) run: Option<String>,
    pub(super) commit: Option<String>,
    #[serde(rename = "pullRequest", skip_serializing_if = "Option::is_none")]
    pub(super) pull: Option<PullRequest>,
    /// What it is doing, and then how it ended.
    pub(super) summary: String,
    #[serde(skip)]
    pub(super) began: Duration,
    /// Its new run paused because the change conflicts with what landed meanwhile.
    #[serde(skip)]
    pub(super) has_conflicted: bool,
    /// The tickets that it depends on.
    #[serde(skip)]
    pub(super) needs: Vec<String>,
    /// The limit that its run paused at, in words.
    #[serde(skip)]
    pub(super) limit: Option<String>,
}

/// How far a ticket has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum TicketStatus {
    #[default]
    Pending,
    Running,
    Pass,
    /// Its run passed and landed nothing, so it stays open.
    #[serde(rename = "pass")]
    Unchanged,
    Fail,
    Paused,
    /// No run could start or end, or the ticket could not be filed.
    Error,
    Skipped,
}

impl TicketStatus {
    /// Each status with its words in a tally, in the tally's order.
    const TALLY: [(Self, &str); 8] = [
        (Self::Pass, "delivered"),
        (Self::Unchanged, "with no change"),
        (Self::Fail, "failed"),
        (Self::Error, "in error"),
        (Self::Paused, "paused"),
        (Self::Skipped, "skipped"),
        (Self::Running, "running"),
        (Self::Pending, "not started"),
    ];

    fn mark(self) -> Mark {
        match self {
            Self::Pass => Mark::Passed,
            Self::Unchanged | Self::Skipped => Mark::Skipped,
            Self::Fail | Self::Error => Mark::Failed,
            Self::Paused | Self::Pending => Mark::Pending,
            Self::Running => Mark::Running,
        }
    }

    /// Completes "a.md, which …".
    pub(super) fn so_far(self) -> &'static str {
        match self {
            Self::Pending => "has not started",
            Self::Running => "is being built",
            Self::Pass => "is delivered",
            Self::Unchanged => "landed nothing",
            Self::Fail => "failed",
            Self::Paused => "paused",
            Self::Error => "ended in an error",
            Self::Skipped => "was skipped",
        }
    }

    /// Whether it stops a backlog that is not to keep going.
    pub(super) fn is_setback(self) -> bool {
        matches!(self, Self::Fail | Self::Paused | Self::Error)
    }
}

impl Row {
    /// A ticket that has not started.
    pub(super) fn new(ticket: String) -> Self {
        Self { ticket, ..Self::default() }
    }

    /// Records how the ticket ended.
    pub(super) fn end(&mut self, status: TicketStatus, summary: impl Into<String>) {
        self.status = status;
        self.summary = summary.into();
    }

    /// Records how the ticket's run ended.
    pub(super) fn record(&mut self, run: &RunFolder, ending: &Ending) {
        let flow = ending.flow.clone().unwrap_or_default();
        self.run = Some(run.id.clone());
        self.commit = flow.commit;
        self.pull = flow.pull;
        let status = match ending.status {
            Status::Pass => TicketStatus::Pass,
            Status::Fail => TicketStatus::Fail,
            _ => TicketStatus::Paused,
        };
        self.limit = flow.limit.as_ref().map(Limit::words);
        self.end(status, flow.summary);
    }

    /// Enough of its run's id to type, or nothing if it has no run.
    pub(super) fn short_run(&self) -> &str {
        self.run.as_deref().map(short_id).unwrap_or_default()
    }

    fn label(&self) -> String {
        format!("{} {}", self.status.mark().symbol(), self.ticket)
    }

    /// One line that tells `text` of this ticket.
    pub(super) fn news(&self, text: &str) -> String {
        format!("{}: {}", self.label(), first_line(text, 300))
    }
}

impl Table {
    /// How many tickets have this status.
    pub(super) fn count(&self, status: TicketStatus) -> usize {
        self.rows.iter().filter(|row| row.status == status).count()
    }

    /// The tally, and each ticket that is being worked on.
    pub(super) fn progress(&self, now: Duration) -> Vec<String> {
        let mut cells = Vec::new();
        for row in self.rows.iter().filter(|row| row.status == TicketStatus::Running) {
            let elapsed = format::clock(now.saturating_sub(row.began).as_millis() as u64);
            cells.push([row.label(), row.short_run().into(), elapsed, row.summary.clone()]);
        }
        let mut lines = vec![String::new(), self.tally()];
        lines.extend(columns(&cells));
        lines
    }

    /// The number of tickets with each status, in words.
    pub(super) fn tally(&self) -> String {
        let mut parts = Vec::new();
        for (status, word) in TicketStatus::TALLY {
            let number = self.count(status);
            if number > 0 {
                parts.push(format!("{number} {word}"));
            }
        }
        if parts.is_empty() { "No ticket is waiting.".into() } else { parts.join(", ") }
    }
}

impl Summary {
    fn status(&self) -> Status {
        let has = |status| self.table.count(status) > 0;
        if self.tracker_error.is_some() || has(TicketStatus::Fail) || has(TicketStatus::Error) {
            Status::Fail
        } else if self.signal.is_some() || has(TicketStatus::Paused) || has(TicketStatus::Pending) {
            Status::Paused
        } else {
            Status::Pass
        }
    }

    /// The exit code of `deliver`.
    pub(crate) fn exit_code(&self) -> u8 {
        match self.signal {
            Some(signal) => signal.exit_code(),
            None => self.status().flow_exit_code(),
        }
    }

    /// What is printed at the end.
    pub(crate) fn report(&self) -> Vec<Section> {
        let status = self.status();
        let setbacks: Vec<_> =
            self.table.rows.iter().filter(|row| row.status.is_setback()).collect();
        let mut report = vec![self.tickets()];
        for row in &setbacks {
            let was_cut = first_line(&row.summary, SUMMARY_WIDTH) != row.summary;
            if was_cut {
                report.push(Section::quote(&row.ticket, &row.summary));
            }
        }

        let heading = format!("Backlog status: {}", status.name());
        let tally = if self.tracker_error.is_some() && self.table.rows.is_empty() {
            "The tickets could not be listed.".into()
        } else {
            self.table.tally()
        };
        report.push(Section::new(heading, status.flow_tone(), [tally]));
        if let Some(row) = setbacks.iter().find(|row| row.run.is_some()) {
            let run = row.short_run();
            report.push(next_commands([
                (format!("show {run}"), "see what went wrong"),
                (format!("resume {run}"), "continue that ticket, and then those that wait"),
                ("deliver …".into(), "run it again to continue the backlog; no ticket lands twice"),
            ]));
        }
        report.push(Section::new("The tracker", Tone::Bad, &self.tracker_error));
        report
    }

    /// A line for each ticket that has started, or that says why it has not.
    fn tickets(&self) -> Section {
        let mut cells = Vec::new();
        for row in &self.table.rows {
            if row.status != TicketStatus::Pending || !row.summary.is_empty() {
                let summary = first_line(&row.summary, SUMMARY_WIDTH);
                cells.push([row.label(), row.short_run().into(), summary]);
            }
        }
        Section::new("Tickets", Tone::Plain, columns(&cells))
    }

    /// What `--json` prints at the end.
    pub(crate) fn json(&self) -> Value {
        json!({
            "schemaVersion": 1,
            "status": self.status(),
            "error": self.tracker_error,
            "tickets": self.table.rows,
        })
    }
}

//! Where each ticket stands: as news, as a table of progress, and as the last words.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use crate::protocol::{Ending, Limit, PullRequest, Section, Signal, Status, Tone};
use crate::run::RunFolder;
use crate::text::first_line;
use crate::ui::{columns, next_commands};
use crate::view::{Mark, format};

/// How a backlog ended.
pub(crate) struct Summary {
    pub(super) table: Table,
    pub(super) tracker_error: Option<String>,
    pub(super) signal: Option<Signal>,
}

pub(super) struct Table {
    pub(super) rows: Vec<Row>,
}

/// This is the shape of the JSON, so it only ever gains fields.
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum TicketStatus {
    #[default]
    Pending,
    Running,
    Pass,
    Fail,
    Paused,
    /// No run could start or end, or the ticket could not be filed.
    Error,
    Skipped,
}

impl TicketStatus {
    const WORDS: [(Self, Mark, &str); 7] = [
        (Self::Pass, Mark::Passed, "delivered"),
        (Self::Fail, Mark::Failed, "failed"),
        (Self::Error, Mark::Failed, "in error"),
        (Self::Paused, Mark::Pending, "paused"),
        (Self::Skipped, Mark::Skipped, "skipped"),
        (Self::Running, Mark::Running, "running"),
        (Self::Pending, Mark::Pending, "not started"),
    ];

    fn symbol(self) -> char {
        Self::WORDS.iter().find(|it| it.0 == self).map_or(' ', |it| it.1.symbol())
    }

    /// Completes "a.md, which …".
    pub(super) fn so_far(self) -> &'static str {
        match self {
            Self::Pending => "has not started",
            Self::Running => "is being built",
            Self::Pass => "is delivered",
            Self::Fail => "failed",
            Self::Paused => "paused",
            Self::Error => "ended in an error",
            Self::Skipped => "was skipped",
        }
    }

    pub(super) fn is_setback(self) -> bool {
        matches!(self, Self::Fail | Self::Paused | Self::Error)
    }
}

impl Row {
    pub(super) fn new(ticket: String) -> Self {
        Self { ticket, ..Self::default() }
    }

    pub(super) fn end(&mut self, status: TicketStatus, summary: impl Into<String>) {
        (self.status, self.summary) = (status, summary.into());
    }

    pub(super) fn record(&mut self, run: &RunFolder, ending: &Ending) {
        let flow = ending.flow.clone().unwrap_or_default();
        (self.run, self.commit, self.pull) = (Some(run.id.clone()), flow.commit, flow.pull);
        let status = match ending.status {
            Status::Pass => TicketStatus::Pass,
            Status::Fail => TicketStatus::Fail,
            _ => TicketStatus::Paused,
        };
        self.limit = flow.limit.as_ref().map(Limit::words);
        self.end(status, flow.summary);
    }

    pub(super) fn short_run(&self) -> &str {
        self.run.as_deref().and_then(|id| id.get(..8)).unwrap_or_default()
    }

    fn label(&self) -> String {
        format!("{} {}", self.status.symbol(), self.ticket)
    }

    pub(super) fn news(&self, text: &str) -> String {
        format!("{}: {}", self.label(), first_line(text, 300))
    }
}

impl Table {
    pub(super) fn count(&self, status: TicketStatus) -> usize {
        self.rows.iter().filter(|row| row.status == status).count()
    }

    /// The tally, and each ticket that is being worked on.
    pub(super) fn progress(&self, now: Duration) -> Vec<String> {
        let running = self.rows.iter().filter(|row| row.status == TicketStatus::Running);
        let cells = |row: &Row| {
            let spent = now.saturating_sub(row.began).as_millis() as u64;
            [row.label(), row.short_run().into(), format::clock(spent), row.summary.clone()]
        };
        [vec![String::new(), self.tally()], columns(&running.map(cells).collect::<Vec<_>>())]
            .concat()
    }

    pub(super) fn tally(&self) -> String {
        let counts =
            TicketStatus::WORDS.iter().map(|(status, _, word)| (self.count(*status), word));
        let said: Vec<_> =
            counts.filter(|it| it.0 > 0).map(|(number, word)| format!("{number} {word}")).collect();
        if said.is_empty() { "No ticket is waiting.".into() } else { said.join(", ") }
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

    pub(crate) fn exit_code(&self) -> u8 {
        self.signal.map_or(self.status().flow_exit_code(), Signal::exit_code)
    }

    pub(crate) fn report(&self) -> Vec<Section> {
        let (rows, status) = (&self.table.rows, self.status());
        let started = rows
            .iter()
            .filter(|row| row.status != TicketStatus::Pending || !row.summary.is_empty());
        let cells =
            |row: &Row| [row.label(), row.short_run().into(), first_line(&row.summary, 200)];
        let mut report = vec![Section::new(
            "Tickets",
            Tone::Plain,
            columns(&started.map(cells).collect::<Vec<_>>()),
        )];
        let setbacks = || rows.iter().filter(|row| row.status.is_setback());
        let is_cut = |row: &&Row| first_line(&row.summary, 200) != row.summary;
        report
            .extend(setbacks().filter(is_cut).map(|row| Section::quote(&row.ticket, &row.summary)));

        let heading = format!("Backlog status: {}", status.name());
        report.push(Section::new(heading, status.flow_tone(), [self.table.tally()]));
        report.extend(setbacks().find(|row| row.run.is_some()).map(|row| {
            next_commands([
                (format!("show {}", row.short_run()), "see what went wrong"),
                (format!("resume {}", row.short_run()), "continue that ticket alone"),
                ("deliver …".into(), "run it again to continue the backlog; no ticket lands twice"),
            ])
        }));
        report.push(Section::new("The tracker", Tone::Bad, &self.tracker_error));
        report
    }

    pub(crate) fn json(&self) -> Value {
        let (status, error, tickets) = (self.status(), &self.tracker_error, &self.table.rows);
        json!({ "schemaVersion": 1, "status": status, "error": error, "tickets": tickets })
    }
}

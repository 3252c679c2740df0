//! Where each ticket stands: as news, as a table of progress, and as the last words.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use crate::cli::output::columns;
use crate::process;
use crate::protocol::{Ending, Section, Status, Tone};
use crate::run::RunFolder;
use crate::text::first_line;
use crate::ui::next_commands;
use crate::view::{Mark, format};

#[derive(Default)]
pub(super) struct Table {
    pub(super) rows: Vec<Row>,
}

/// This is the shape of the JSON, so it only ever gains fields.
#[derive(Clone, Default, Serialize)]
pub(super) struct Row {
    pub(super) ticket: String,
    pub(super) status: Standing,
    pub(super) run: Option<String>,
    commit: Option<String>,
    /// What it is doing, and then how it ended.
    pub(super) summary: String,
    #[serde(skip)]
    began: Duration,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Standing {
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

pub(super) enum Update {
    /// With the run's id.
    Began(String),
    Doing(String),
    Ended(Row),
}

impl Standing {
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

    fn is_setback(self) -> bool {
        matches!(self, Self::Fail | Self::Paused | Self::Error)
    }
}

impl Row {
    pub(super) fn end(&mut self, status: Standing, summary: impl Into<String>) {
        (self.status, self.summary) = (status, summary.into());
    }

    pub(super) fn record(&mut self, run: &RunFolder, ending: &Ending) {
        let flow = ending.flow.clone().unwrap_or_default();
        (self.run, self.commit) = (Some(run.id.clone()), flow.commit);
        let status = match ending.status {
            Status::Pass => Standing::Pass,
            Status::Fail => Standing::Fail,
            _ => Standing::Paused,
        };
        self.end(status, flow.summary);
    }

    fn short_run(&self) -> &str {
        self.run.as_deref().and_then(|id| id.get(..8)).unwrap_or_default()
    }

    fn label(&self) -> String {
        format!("{} {}", self.status.symbol(), self.ticket)
    }

    fn news(&self) -> String {
        format!("{}: {}", self.label(), first_line(&self.summary, 300))
    }
}

impl Table {
    pub(super) fn add(&mut self, ticket: String) {
        self.rows.push(Row { ticket, ..Row::default() });
    }

    pub(super) fn count(&self, standing: Standing) -> usize {
        self.rows.iter().filter(|row| row.status == standing).count()
    }

    pub(super) fn has_a_setback(&self) -> bool {
        self.rows.iter().any(|row| row.status.is_setback())
    }

    /// Marks the first ticket that has not started as running.
    pub(super) fn take(&mut self) -> Option<(usize, Row)> {
        let key = self.rows.iter().position(|row| row.status == Standing::Pending)?;
        (self.rows[key].status, self.rows[key].began) = (Standing::Running, process::clock());
        Some((key, self.rows[key].clone()))
    }

    /// Gives the line that tells of it, if it is worth one.
    pub(super) fn update(
        &mut self,
        key: usize,
        update: Update,
        tells_steps: bool,
    ) -> Option<String> {
        let row = &mut self.rows[key];
        match update {
            Update::Began(run) => {
                row.run = Some(run);
                Some(format!("{}: run {}", row.label(), row.short_run()))
            }
            Update::Doing(doing) if doing.is_empty() || doing == row.summary => None,
            Update::Doing(doing) => {
                row.summary = doing;
                tells_steps.then(|| row.news())
            }
            Update::Ended(ended) => {
                *row = ended;
                Some(row.news())
            }
        }
    }

    /// The tally, and each ticket that is being worked on.
    pub(super) fn progress(&self) -> Vec<String> {
        let running = self.rows.iter().filter(|row| row.status == Standing::Running);
        let cells = |row: &Row| {
            let spent = process::clock().saturating_sub(row.began).as_millis() as u64;
            [row.label(), row.short_run().into(), format::clock(spent), row.summary.clone()]
        };
        [vec![String::new(), self.tally()], columns(&running.map(cells).collect::<Vec<_>>())]
            .concat()
    }

    fn tally(&self) -> String {
        let counts =
            Standing::WORDS.iter().map(|(standing, _, word)| (self.count(*standing), word));
        let said: Vec<_> =
            counts.filter(|it| it.0 > 0).map(|(number, word)| format!("{number} {word}")).collect();
        if said.is_empty() { "No ticket is waiting.".into() } else { said.join(", ") }
    }

    pub(super) fn status(&self) -> Status {
        match self.count(Standing::Fail) + self.count(Standing::Error) {
            0 if self.count(Standing::Paused) + self.count(Standing::Pending) > 0 => Status::Paused,
            0 => Status::Pass,
            _ => Status::Fail,
        }
    }

    pub(super) fn report(&self, status: Status) -> Vec<Section> {
        let started = self.rows.iter().filter(|row| row.status != Standing::Pending);
        let cells =
            |row: &Row| [row.label(), row.short_run().into(), first_line(&row.summary, 200)];
        let mut report = vec![Section::new(
            "Tickets",
            Tone::Plain,
            columns(&started.map(cells).collect::<Vec<_>>()),
        )];
        let setbacks = || self.rows.iter().filter(|row| row.status.is_setback());
        let is_cut = |row: &&Row| first_line(&row.summary, 200) != row.summary;
        report
            .extend(setbacks().filter(is_cut).map(|row| Section::quote(&row.ticket, &row.summary)));

        let heading = format!("Backlog status: {}", status.name());
        report.push(Section::new(heading, status.flow_tone(), [self.tally()]));
        report.extend(setbacks().find(|row| row.run.is_some()).map(|row| {
            next_commands([
                (format!("show {}", row.short_run()), "see what stood in the way"),
                (format!("resume {}", row.short_run()), "go on with that ticket alone"),
                ("deliver …".into(), "as before: go on with the backlog; no ticket lands twice"),
            ])
        }));
        report
    }

    pub(super) fn json(&self, status: Status, error: Option<String>) -> Value {
        json!({ "schemaVersion": 1, "status": status, "error": error, "tickets": self.rows })
    }
}

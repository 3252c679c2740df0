//! `runs`: every saved run, newest first.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::output;
use crate::config::Settings;
use crate::protocol::RunKind;
use crate::run::Store;
use crate::task::inbox::{Entry, Scanner, State, task_ids};
use crate::text::first_line;
use crate::view::{Activity, format};

const TASK_WIDTH: usize = 60;

#[derive(Args)]
pub(super) struct RunsArgs {
    /// Print one JSON array
    #[arg(long)]
    json: bool,
}

/// An item of `--json`.
#[derive(Serialize)]
pub(super) struct Row<'a> {
    id: &'a str,
    /// The same for all the runs of one task.
    #[serde(rename = "taskId")]
    task_id: &'a str,
    kind: Option<RunKind>,
    status: &'static str,
    repo: Option<&'a Path>,
    task: Option<&'a str>,
    started: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

/// The `runs` command.
pub(super) fn run(args: &RunsArgs) -> Result<ExitCode> {
    let mut scanner = Scanner::default();
    let mut runs = scanner.scan(&Store::of(&Settings::load(None)?)?)?;
    // One whose start is not known comes first, where it is noticed.
    runs.sort_by_key(|run| {
        (run.header.as_ref().map(|header| Reverse(header.started)), &run.folder.id)
    });
    if args.json {
        let task_ids = task_ids(&runs);
        let rows: Vec<_> = runs.iter().map(|run| Row::of(run).among(&task_ids)).collect();
        output::json(&serde_json::to_value(rows)?)?;
    } else if runs.is_empty() {
        output::line("There are no runs yet. Start one with `dev-agent run TASK`.")?;
    } else {
        output::write(&table(&runs))?;
    }
    Ok(exit_code(&runs))
}

/// A list fails if any of its runs cannot be read.
pub(super) fn exit_code(runs: &[&Entry]) -> ExitCode {
    let all_are_readable = runs.iter().all(|run| Row::of(run).error.is_none());
    if all_are_readable { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

impl<'a> Row<'a> {
    /// What is listed of `run`.
    pub(super) fn of(run: &'a Entry) -> Self {
        let header = run.header.as_ref();
        Self {
            id: &run.folder.id,
            task_id: &run.folder.id,
            kind: header.map(|header| header.kind),
            status: run.status(),
            repo: header.map(|header| header.repo.as_path()),
            task: header.map(|header| header.task.as_str()),
            started: header.map(|header| header.started),
            error: if let State::Unreadable(cause) = &run.state { Some(cause) } else { None },
        }
    }

    /// The same, with its task as `task_ids` has it.
    pub(super) fn among(self, task_ids: &HashMap<&str, &'a str>) -> Self {
        Self { task_id: task_ids.get(self.id).unwrap_or(&self.id), ..self }
    }
}

fn table(runs: &[&Entry]) -> String {
    let zone = TimeZone::system();
    let mut rows = vec![["RUN", "STATUS", "STARTED", "REPO", "TASK"].map(String::from)];
    rows.extend(runs.iter().map(|run| cells(run, &zone)));
    output::columns(&rows).join("\n") + "\n"
}

fn cells(run: &Entry, zone: &TimeZone) -> [String; 5] {
    let row = Row::of(run);
    let status = match run.activity() {
        Activity::Waiting => "waiting",
        Activity::Suspended => "suspended",
        _ => row.status,
    };
    let started =
        row.started.map(|time| time.to_zoned_datetime(zone.clone()).strftime("%F %R").to_string());
    let task_or_error = match row.error {
        Some(error) => error.to_owned(),
        None => first_line(row.task.unwrap_or_default(), TASK_WIDTH),
    };
    [
        run.folder.short_id().to_owned(),
        status.to_owned(),
        started.unwrap_or_default(),
        row.repo.map(format::from_home).unwrap_or_default(),
        task_or_error,
    ]
}

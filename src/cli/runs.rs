//! `runs`: every saved run, newest first.

use std::cmp::Reverse;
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
use crate::task::inbox::{Entry, Scanner, State};
use crate::text::first_line;
use crate::view::{Standing, format};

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
    kind: Option<RunKind>,
    status: &'static str,
    repo: Option<&'a Path>,
    task: Option<&'a str>,
    started: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

pub(super) fn run(args: &RunsArgs) -> Result<ExitCode> {
    let mut scanner = Scanner::default();
    let mut runs = scanner.scan(&Store::of(&Settings::load(None)?)?)?;
    // One whose start is not known comes first, where it is noticed.
    runs.sort_by_key(|run| (run.header.as_ref().map(|it| Reverse(it.started)), &run.folder.id));
    if args.json {
        output::json(&serde_json::to_value(
            runs.iter().map(|run| Row::of(run)).collect::<Vec<_>>(),
        )?)?;
    } else if runs.is_empty() {
        output::line("There are no runs yet. Start one with `dev-agent run TASK`.")?;
    } else {
        output::write(&table(&runs))?;
    }
    Ok(exit_code(&runs))
}

pub(super) fn exit_code(runs: &[&Entry]) -> ExitCode {
    let all_are_readable = runs.iter().all(|run| Row::of(run).error.is_none());
    if all_are_readable { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

impl<'a> Row<'a> {
    pub(super) fn of(run: &'a Entry) -> Self {
        let header = run.header.as_ref();
        Self {
            id: &run.folder.id,
            kind: header.map(|it| it.kind),
            status: run.status(),
            repo: header.map(|it| &*it.repo),
            task: header.map(|it| &*it.task),
            started: header.map(|it| it.started),
            error: if let State::Unreadable(cause) = &run.state { Some(cause) } else { None },
        }
    }
}

fn table(runs: &[&Entry]) -> String {
    let zone = TimeZone::system();
    let cells = runs.iter().map(|run| {
        let row = Row::of(run);
        let started = row
            .started
            .map(|time| time.to_zoned_datetime(zone.clone()).strftime("%F %R").to_string());
        let last =
            row.error.map(str::to_owned).or(row.task.map(|task| first_line(task, TASK_WIDTH)));
        let status = if run.standing() == Standing::Waiting { "waiting" } else { row.status };
        let (id, repo) = (run.folder.short_id().to_owned(), row.repo.map(format::from_home));
        [Some(id), Some(status.to_owned()), started, repo, last].map(Option::unwrap_or_default)
    });
    let heading = ["RUN", "STATUS", "STARTED", "REPO", "TASK"].map(String::from);
    output::columns(&[heading].into_iter().chain(cells).collect::<Vec<_>>()).join("\n") + "\n"
}

//! `runs`: every saved run, from the first and the last line of each journal.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{output, saved};
use crate::config::Settings;
use crate::protocol::RunKind;
use crate::run::{RunFolder, Store, journal};
use crate::text::first_line;

const UNREADABLE: &str = "unreadable";
const TASK_WIDTH: usize = 60;

#[derive(Args)]
pub(super) struct RunsArgs {
    /// Print one JSON array
    #[arg(long)]
    json: bool,
}

/// An item of `--json`.
#[derive(Default, Serialize)]
struct Row {
    id: String,
    kind: Option<RunKind>,
    status: &'static str,
    repo: Option<PathBuf>,
    task: Option<String>,
    started: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub(super) fn run(args: &RunsArgs) -> Result<ExitCode> {
    let folders = Store::of(&Settings::load(None)?)?.all()?;
    let mut runs: Vec<_> = folders.iter().map(|folder| (folder, Row::of(folder))).collect();
    // One whose start is not known comes first, where it is noticed.
    runs.sort_by_key(|&(folder, ref row)| (row.started.map(Reverse), &folder.id));
    if args.json {
        output::json(&serde_json::to_value(runs.iter().map(|(_, row)| row).collect::<Vec<_>>())?)?;
    } else if runs.is_empty() {
        output::line("There are no runs yet. Start one with `dev-agent run TASK`.")?;
    } else {
        output::write(&table(&runs))?;
    }
    let all_are_readable = runs.iter().all(|(_, row)| row.error.is_none());
    Ok(if all_are_readable { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Row {
    fn of(folder: &RunFolder) -> Self {
        let path = folder.journal();
        let mut row = Self { id: folder.id.clone(), status: UNREADABLE, ..Self::default() };
        let read = journal::header(&path).and_then(|header| {
            (row.kind, row.started) = (Some(header.kind), Some(header.started));
            (row.repo, row.task) = (Some(header.repo), Some(header.task));
            let is_live = journal::is_live(&path);
            row.status = saved::status(journal::ending(&path)?.as_ref(), is_live);
            Ok(())
        });
        Self { error: read.err().map(|error| format!("{error:#}")), ..row }
    }
}

fn table(runs: &[(&RunFolder, Row)]) -> String {
    let (zone, home) = (TimeZone::system(), std::env::home_dir());
    let cells = runs.iter().map(|(folder, row)| {
        let started = row
            .started
            .map(|time| time.to_zoned_datetime(zone.clone()).strftime("%F %R").to_string());
        let repo = row.repo.as_ref().map(|repo| {
            match home.as_ref().and_then(|home| repo.strip_prefix(home).ok()) {
                Some(rest) => format!("~/{}", rest.display()),
                None => repo.display().to_string(),
            }
        });
        let last = row.error.clone().or(row.task.as_ref().map(|task| first_line(task, TASK_WIDTH)));
        let (id, status) = (folder.short_id().to_owned(), row.status.to_owned());
        [Some(id), Some(status), started, repo, last].map(Option::unwrap_or_default)
    });
    let heading = ["RUN", "STATUS", "STARTED", "REPO", "TASK"].map(String::from);
    output::columns(&[heading].into_iter().chain(cells).collect::<Vec<_>>()).join("\n") + "\n"
}

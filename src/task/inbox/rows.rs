//! A line for each task.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::places::short_names;
use super::scan::{Entry, State};
use super::tasks::{Task, tasks};
use super::tickets;
use crate::protocol::{Ending, Status};
use crate::run::Summary;
use crate::task::backlog_record::BacklogRecord;
use crate::text::first_line;
use crate::view::{Act, Activity, Cost, Listing, RunRow, figures, format, totals};

const WHY_LIMIT: usize = 200;

/// The inbox's list: a row for each task that is not discarded, and today's totals.
pub(super) fn listing(entries: &[&Entry], mut backlogs: Vec<BacklogRecord>) -> Listing {
    let now = Timestamp::now();
    backlogs.retain(|backlog| !backlog.waiting.is_empty() && !backlog.is_discarded());
    let tasks = tasks(entries);
    let mut listed = Vec::new();
    for task in &tasks {
        if let Some(lead) = task.lead() {
            listed.push((task, lead));
        }
    }
    listed.sort_by_cached_key(|(_, lead)| Reverse(lead.sorted_at()));

    let mut repos: BTreeSet<_> = listed.iter().filter_map(|(_, lead)| repo_of(lead)).collect();
    repos.extend(backlogs.iter().map(|backlog| backlog.repo.as_path()));
    let places = short_names(&repos);
    let place =
        |repo: Option<&Path>| repo.and_then(|repo| places.get(repo)).cloned().unwrap_or_default();

    let mut rows = Vec::new();
    for (task, lead) in listed {
        rows.push(row(task, lead, place(repo_of(lead)), now));
    }
    for backlog in &backlogs {
        rows.extend(tickets::rows(backlog, entries, &place(Some(&backlog.repo))));
    }
    rows.sort_by_key(|row| row.activity.rank());
    Listing { totals: totals(&rows, cost_today(entries, now)), rows, ..Listing::default() }
}

fn cost_today(entries: &[&Entry], now: Timestamp) -> Cost {
    let start_of_day = now.to_zoned_datetime(TimeZone::system()).start_of_day();
    let midnight = start_of_day.ok().map(|start| start.timestamp());
    let today = entries.iter().filter(|entry| entry.active_at() >= midnight);
    Cost::of(today.filter_map(|entry| entry.glance()))
}

fn repo_of(entry: &Entry) -> Option<&Path> {
    entry.header.as_ref().map(|header| header.repo.as_path())
}

fn row(task: &Task<'_>, lead: &Entry, place: String, now: Timestamp) -> RunRow {
    let title = match task.runs.first().and_then(|first| first.header.as_ref()) {
        Some(header) => header.task.trim_start_matches("# "),
        None => lead.folder.short_id(),
    };
    let age = lead.active_at().map(|at| format::age(now.as_second() - at.as_second()));
    let activity = lead.activity();
    let result = if activity == Activity::Empty || lead.is_undone { None } else { lead.glance() };
    let others = task.runs.iter().map(|run| &run.folder.id).filter(|id| **id != lead.folder.id);
    RunRow {
        id: lead.folder.id.clone(),
        earlier_runs: others.cloned().collect(),
        activity,
        place,
        task: title.to_owned(),
        why: first_line(&why(lead), WHY_LIMIT),
        figures: figures(result, Cost::of(task.runs.iter().filter_map(|run| run.glance()))),
        age: age.unwrap_or_default(),
        acts: acts(lead),
    }
}

fn acts(entry: &Entry) -> Vec<Act> {
    match &entry.state {
        State::Live(_) | State::Suspended => vec![Act::Stop],
        State::Ended(ending) if ending.status.is_complete() => vec![Act::FollowUp, Act::Discard],
        State::Ended(_) | State::Killed if entry.has_lost_its_work() => {
            vec![Act::StartAgain, Act::Discard]
        }
        State::Ended(_) | State::Killed => vec![Act::Resume, Act::FollowUp, Act::Discard],
        State::Unreadable(_) => vec![Act::Discard],
    }
}

/// The row's few words on where the run stands.
fn why(entry: &Entry) -> String {
    match &entry.state {
        State::Live(Some(Summary { card: Some((_, title)), .. })) => {
            // The row has a column for the repository.
            let place = repo_of(entry).map(|repo| format!(" in {}", repo.display()));
            title.trim_end_matches(&place.unwrap_or_default()).to_owned()
        }
        State::Live(Some(Summary { doing, .. })) if !doing.is_empty() => doing.clone(),
        State::Live(_) => "running".into(),
        State::Ended(ending) if ending.status.is_complete() => how_it_ended(entry, ending),
        _ if entry.is_undone => "undone".into(),
        _ if entry.has_lost_its_work() => {
            "Its worktree is gone, so it can only start again.".into()
        }
        _ => entry.reason().unwrap_or_default(),
    }
}

fn how_it_ended(entry: &Entry, ending: &Ending) -> String {
    let caveat = if entry.is_undone {
        Some("undone")
    } else if entry.activity() != Activity::Doubtful {
        None
    } else if ending.status == Status::Unchecked {
        Some("accepted unchecked")
    } else {
        Some("accepted as doubtful")
    };
    match (caveat, &ending.flow) {
        (Some(caveat), Some(flow)) => format!("{caveat}: {}", flow.summary),
        (Some(caveat), None) => caveat.into(),
        (None, Some(flow)) => flow.summary.clone(),
        (None, None) => ending.status.name().into(),
    }
}

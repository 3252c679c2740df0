//! A line for each run.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::scan::{Entry, State};
use crate::protocol::Glance;
use crate::run::Summary;
use crate::text::first_line;
use crate::view::{Act, Listing, RunRow, figures, format, totals};

const WHY_LIMIT: usize = 200;

/// The inbox's list: a row for each run that is not discarded, and today's totals.
pub(super) fn listing(entries: Vec<&Entry>) -> Listing {
    let now = Timestamp::now();
    let start_of_day = now.to_zoned_datetime(TimeZone::system()).start_of_day();
    let midnight = start_of_day.ok().map(|start| start.timestamp());
    let today = entries.iter().filter(|entry| entry.active_at() >= midnight);
    let usd = today.filter_map(|entry| glance(entry)?.cost_usd).sum();
    let listed = entries.into_iter().filter(|entry| !entry.is_discarded);
    let rows: Vec<_> = listed.map(|entry| row(entry, now)).collect();
    Listing { totals: totals(&rows, usd), rows, ..Listing::default() }
}

fn row(entry: &Entry, now: Timestamp) -> RunRow {
    let header = entry.header.as_ref();
    let place = header.and_then(|header| header.repo.file_name()).unwrap_or_default();
    let task = match header {
        Some(header) => header.task.trim_start_matches("# "),
        None => entry.folder.short_id(),
    };
    let age = entry.active_at().map(|at| format::age(now.as_second() - at.as_second()));
    let acts = match &entry.state {
        State::Live(_) => vec![Act::Stop],
        State::Ended(ending) if ending.status.is_complete() => vec![Act::FollowUp, Act::Discard],
        State::Ended(_) | State::Killed => vec![Act::Resume, Act::FollowUp, Act::Discard],
        State::Unreadable(_) => vec![Act::Discard],
    };
    RunRow {
        id: entry.folder.id.clone(),
        activity: entry.activity(),
        place: place.to_string_lossy().into_owned(),
        task: task.to_owned(),
        why: first_line(&why(entry), WHY_LIMIT),
        figures: glance(entry).map(figures).unwrap_or_default(),
        age: age.unwrap_or_default(),
        acts,
    }
}

fn why(entry: &Entry) -> String {
    match &entry.state {
        State::Live(Some(Summary { card: Some((_, title)), .. })) => {
            // The row has a column for the repository.
            let place =
                entry.header.as_ref().map(|header| format!(" in {}", header.repo.display()));
            title.trim_end_matches(&place.unwrap_or_default()).to_owned()
        }
        State::Live(Some(Summary { doing, .. })) if !doing.is_empty() => doing.clone(),
        State::Live(_) => "running".into(),
        State::Ended(ending) if ending.status.is_complete() => {
            let summary = ending.flow.as_ref().map(|flow| flow.summary.clone());
            summary.unwrap_or_else(|| ending.status.name().into())
        }
        _ => entry.reason().unwrap_or_default(),
    }
}

fn glance(entry: &Entry) -> Option<&Glance> {
    match &entry.state {
        State::Live(summary) => summary.as_ref().map(|summary| &summary.glance),
        State::Ended(ending) => Some(&ending.glance),
        State::Killed | State::Unreadable(_) => None,
    }
}

//! A line for each run.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::scan::{Entry, State};
use crate::protocol::Glance;
use crate::run::Summary;
use crate::text::first_line;
use crate::view::{Act, Listing, RunRow, figures, format, totals};

const WHY_LIMIT: usize = 200;

pub(super) fn listing(entries: Vec<&Entry>) -> Listing {
    let now = Timestamp::now();
    let midnight =
        now.to_zoned_datetime(TimeZone::system()).start_of_day().map(|it| it.timestamp()).ok();
    let today = entries.iter().filter(|entry| entry.active_at() >= midnight);
    let usd = today.filter_map(|entry| glance(entry)?.cost_usd).sum();
    let rows: Vec<_> =
        entries.into_iter().filter(|it| !it.is_discarded).map(|it| row(it, now)).collect();
    Listing { totals: totals(&rows, usd), rows, ..Listing::default() }
}

fn row(entry: &Entry, now: Timestamp) -> RunRow {
    let place = entry.header.as_ref().and_then(|it| it.repo.file_name()).unwrap_or_default();
    let acts = match &entry.state {
        State::Live(_) => vec![Act::Stop],
        State::Ended(ending) if ending.status.is_complete() => vec![Act::FollowUp, Act::Discard],
        State::Ended(_) | State::Killed => vec![Act::Resume, Act::FollowUp, Act::Discard],
        State::Unreadable(_) => vec![Act::Discard],
    };
    RunRow {
        id: entry.folder.id.clone(),
        standing: entry.standing(),
        place: place.to_string_lossy().into_owned(),
        task: entry
            .header
            .as_ref()
            .map_or(entry.folder.short_id(), |it| it.task.trim_start_matches("# "))
            .to_owned(),
        why: first_line(&why(entry), WHY_LIMIT),
        figures: glance(entry).map(figures).unwrap_or_default(),
        age: entry
            .active_at()
            .map(|at| format::age(now.as_second() - at.as_second()))
            .unwrap_or_default(),
        acts,
    }
}

fn why(entry: &Entry) -> String {
    match &entry.state {
        State::Live(Some(Summary { card: Some((_, title)), .. })) => {
            let repo = entry.header.iter().map(|it| format!(" in {}", it.repo.display()));
            title.trim_end_matches(&repo.collect::<String>()).to_owned()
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
        State::Live(summary) => summary.as_ref().map(|it| &it.glance),
        State::Ended(ending) => Some(&ending.glance),
        State::Killed | State::Unreadable(_) => None,
    }
}

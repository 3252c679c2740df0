//! The tickets of backlogs that have no run yet, as rows.

use std::collections::HashMap;
use std::path::Path;

use super::scan::{Entry, State};
use crate::flow::ticket;
use crate::task::backlog_record::{BacklogRecord, WaitingTicket};
use crate::view::{Act, Activity, RunRow};

const ID_START: &str = "ticket-";

/// The name of the backlog's record, if `id` is that of such a row.
pub(super) fn backlog_of(id: &str) -> Option<&str> {
    id.strip_prefix(ID_START)?.split('-').next()
}

/// A row for each ticket of `backlog` that is still in its folder, and that none of `entries` is about.
pub(super) fn rows(backlog: &BacklogRecord, entries: &[&Entry], place: &str) -> Vec<RunRow> {
    let runs = newest_runs(backlog, entries);
    let is_running = backlog.is_running();
    let waiting: HashMap<_, _> =
        backlog.waiting.iter().map(|ticket| (&*ticket.address, ticket)).collect();
    let mut rows = Vec::new();
    for (number, ticket) in backlog.waiting.iter().enumerate() {
        let has_a_run =
            runs.get(&*ticket.address).is_some_and(|run| is_about(run, ticket, backlog));
        if has_a_run || !Path::new(&ticket.address).exists() {
            continue;
        }
        let unmet = ticket.needs.iter().find_map(|need| title_unless_landed(need, &runs, &waiting));
        let why = match unmet {
            Some(title) => format!("waits for \"{title}\""),
            None if is_running => "waits for its turn".into(),
            None => "its backlog stopped before its turn".into(),
        };
        rows.push(RunRow {
            id: format!("{ID_START}{}-{number}", backlog.name()),
            earlier_runs: Vec::new(),
            activity: Activity::NotStarted,
            place: place.to_owned(),
            task: ticket.title.clone(),
            why,
            figures: String::new(),
            age: String::new(),
            acts: if is_running { Vec::new() } else { vec![Act::Resume, Act::Discard] },
        });
    }
    rows
}

/// The newest run of each ticket in the backlog's repository, by the ticket's address.
fn newest_runs<'a>(backlog: &BacklogRecord, entries: &[&'a Entry]) -> HashMap<&'a str, &'a Entry> {
    let mut runs = Vec::new();
    for entry in entries {
        if let Some(header) = &entry.header
            && let Some(ticket) = &header.ticket
            && header.repo == backlog.repo
        {
            runs.push((header.started, ticket.as_str(), *entry));
        }
    }
    runs.sort_by_key(|(started, ..)| *started);
    runs.into_iter().map(|(_, ticket, entry)| (ticket, entry)).collect()
}

/// Whether `run` was for this ticket. An older run under the same file name may have been for other
/// work.
fn is_about(run: &Entry, ticket: &WaitingTicket, backlog: &BacklogRecord) -> bool {
    let Some(header) = &run.header else { return false };
    header.started >= backlog.started || ticket::title(&header.task) == ticket.title
}

/// The title of the ticket at `address`, if others must still wait for it.
fn title_unless_landed(
    address: &str,
    runs: &HashMap<&str, &Entry>,
    waiting: &HashMap<&str, &WaitingTicket>,
) -> Option<String> {
    let Some(run) = runs.get(address) else {
        return waiting.get(address).map(|ticket| ticket.title.clone());
    };
    let has_landed = matches!(&run.state, State::Ended(ending) if ending.status.is_complete())
        && run.activity() != Activity::Empty;
    if has_landed { None } else { Some(ticket::title(&run.header.as_ref()?.task)) }
}

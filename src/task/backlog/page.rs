//! A backlog's tickets as a list of runs, for `--page`.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, bail};

use super::table::{Row, Table, TicketStatus};
use crate::config::Settings;
use crate::protocol::Span;
use crate::task::inbox::Inbox;
use crate::text::first_line;
use crate::view::{Act, Activity, FrontEnd, Listing, Port, RunRow, Runs, WAITING_FOR_YOU};

/// What the page lists, and its way to each ticket's run.
pub(super) struct Tickets {
    inbox: Inbox,
    listing: Mutex<Listing>,
}

impl Tickets {
    /// An empty list for the backlog of `repo`.
    pub(super) fn new(repo: &Path, settings: &Settings) -> Result<Self> {
        let title = format!("The backlog of {}", repo.file_name().unwrap_or_default().display());
        Ok(Self {
            inbox: Inbox::new(settings, None)?,
            listing: Mutex::new(Listing { title, ..Listing::default() }),
        })
    }

    /// Lists the tickets as `table` now has them.
    pub(super) fn show(&self, table: &Table) {
        let mut rows: Vec<_> = table.rows.iter().map(listed_row).collect();
        rows.sort_by_key(|row| row.activity.rank());
        let mut listing = self.listing.lock().unwrap_or_else(PoisonError::into_inner);
        listing.rows = rows;
        listing.totals = vec![table.tally()];
    }
}

fn listed_row(row: &Row) -> RunRow {
    let activity = match row.status {
        TicketStatus::Running if row.summary == WAITING_FOR_YOU => Activity::Waiting,
        TicketStatus::Running => Activity::Working,
        TicketStatus::Pending => Activity::NotStarted,
        TicketStatus::Pass => Activity::Done,
        TicketStatus::Unchanged => Activity::Empty,
        TicketStatus::Skipped => Activity::Stopped,
        TicketStatus::Fail | TicketStatus::Paused | TicketStatus::Error => Activity::Stuck,
    };
    RunRow {
        id: row.run.clone().unwrap_or_default(),
        earlier_runs: Vec::new(),
        activity,
        task: row.ticket.clone(),
        why: first_line(&row.summary, 200),
        place: String::new(),
        figures: String::new(),
        age: String::new(),
        acts: Vec::new(),
    }
}

impl Runs for Tickets {
    fn list(&self) -> Listing {
        self.listing.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn attach(&self, id: &str, open: &dyn Fn(Port) -> Result<Arc<dyn FrontEnd>>) -> Result<()> {
        self.inbox.attach(id, open)
    }

    fn describe(&self, id: &str) -> Result<String> {
        self.inbox.describe(id)
    }

    fn change(&self, id: &str) -> Result<Option<(Port, Span)>> {
        self.inbox.change(id)
    }

    fn act(&self, _: Act, _: &str, _: &str) -> Result<String> {
        bail!("this page only answers questions; `dev-agent inbox` can do that")
    }
}

//! A list of runs, as the template takes it.

use std::sync::Arc;

use serde::Serialize;

use super::site::Front;
use crate::protocol::Tone;
use crate::text::safe_line;
use crate::view::{Act, Activity, Listing, RunRow, Runs, format};

/// Those that need the person come first, so only old runs are left out.
const MOST_ROWS: usize = 300;

/// The list that a run's page belongs to.
#[derive(Clone)]
pub(super) struct Home {
    pub(super) path: String,
    pub(super) runs: Arc<dyn Runs>,
    pub(super) front: Front,
}

#[derive(Serialize)]
pub(super) struct RunList {
    /// Absent where the list is the whole page.
    heading: Option<String>,
    rows: Vec<Row>,
    more: usize,
    /// The repository that a new task would be for.
    here: Option<String>,
    /// Whether the browser goes on to the next question by itself.
    leads_on: bool,
    someone_waits: bool,
}

#[derive(Serialize)]
struct Row {
    id: String,
    symbol: char,
    tone: Tone,
    place: String,
    task: String,
    why: String,
    figures: String,
    age: String,
    acts: Vec<&'static str>,
}

impl Home {
    pub(super) fn whole(&self, listing: &Listing) -> RunList {
        RunList {
            heading: None,
            rows: listing.rows.iter().take(MOST_ROWS).map(row).collect(),
            more: listing.rows.len().saturating_sub(MOST_ROWS),
            here: listing.here.as_deref().map(format::from_home),
            leads_on: self.front == Front::WaitingRun,
            someone_waits: listing.rows.iter().any(|row| row.activity == Activity::Waiting),
        }
    }

    /// All of a backlog, and of the inbox only what needs the person.
    pub(super) fn beside_a_run(&self) -> RunList {
        let mut listing = Listing { here: None, ..self.runs.list() };
        listing
            .rows
            .retain(|row| self.front == Front::WaitingRun || row.activity == Activity::Waiting);
        listing.rows.iter_mut().for_each(|row| row.acts.clear());
        RunList {
            heading: Some(format!("{}: {}", listing.title, listing.totals.join(", "))),
            ..self.whole(&listing)
        }
    }
}

fn row(row: &RunRow) -> Row {
    let tone = match row.activity {
        Activity::Waiting => Tone::Warning,
        Activity::Stuck => Tone::Bad,
        Activity::Working => Tone::Plain,
        Activity::Done => Tone::Good,
        Activity::NotStarted | Activity::Stopped => Tone::Quiet,
    };
    Row {
        id: row.id.clone(),
        symbol: row.activity.symbol(),
        tone,
        place: safe_line(&row.place),
        task: safe_line(&row.task),
        why: safe_line(&row.why),
        figures: row.figures.clone(),
        age: row.age.clone(),
        acts: row.acts.iter().copied().map(Act::name).collect(),
    }
}

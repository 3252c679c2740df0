//! A list of runs, as the template takes it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde::Serialize;

use crate::protocol::Tone;
use crate::text::safe_line;
use crate::view::{Act, Activity, Listing, RunRow, Runs, format};

/// Those that need the person come first, so only old runs are left out.
const MAX_ROWS: usize = 300;

/// What a list's address itself shows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Front {
    List,
    /// The first run that waits, with the list under it, or else the list.
    WaitingRun,
}

/// The list that a run's page belongs to.
#[derive(Clone)]
pub(super) struct Home {
    pub(super) path: String,
    pub(super) runs: Arc<dyn Runs>,
    pub(super) front: Front,
}

/// The tasks that a page lists.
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
    /// How many tasks wait for the person, besides the one that the page is about.
    waiting: usize,
    /// It changes with anything in the list.
    pub(super) version: u64,
}

#[derive(Serialize)]
struct Row {
    id: String,
    /// Whether there is a run to open.
    has_a_page: bool,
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
    /// All of `listing`, as a page of its own.
    pub(super) fn whole(&self, listing: &Listing) -> RunList {
        RunList {
            heading: None,
            rows: listing.rows.iter().take(MAX_ROWS).map(row).collect(),
            more: listing.rows.len().saturating_sub(MAX_ROWS),
            here: listing.here.as_deref().map(format::from_home),
            leads_on: self.front == Front::WaitingRun,
            waiting: listing.rows.iter().filter(|row| row.activity == Activity::Waiting).count(),
            version: version(listing),
        }
    }

    /// Only the task that an ended run's page is about, with what can be done to it.
    pub(super) fn only(&self, task: RunRow) -> RunList {
        let mut list = self.whole(&Listing { rows: vec![task], ..Listing::default() });
        for row in &mut list.rows {
            row.has_a_page = false;
        }
        RunList { leads_on: false, ..list }
    }

    /// The list under the page of `run`: all of a backlog, and of the inbox only what needs the person.
    pub(super) fn beside_a_run(&self, run: &str) -> RunList {
        let mut listing = Listing { here: None, ..self.runs.list() };
        if self.front == Front::List {
            listing.rows.retain(|row| row.activity == Activity::Waiting);
        }
        for row in &mut listing.rows {
            row.acts.clear();
        }
        let others = listing.rows.iter().filter(|row| row.id != run);
        RunList {
            waiting: others.filter(|row| row.activity == Activity::Waiting).count(),
            heading: Some(format!("{}: {}", listing.title, listing.totals.join(", "))),
            ..self.whole(&listing)
        }
    }
}

impl RunList {
    /// Whether a person can type in it, so that the page must not load itself again.
    pub(super) fn takes_text(&self) -> bool {
        self.here.is_some() || self.rows.iter().any(|row| !row.acts.is_empty())
    }
}

/// A number that changes with anything in `listing`.
pub(super) fn version(listing: &Listing) -> u64 {
    let mut hasher = DefaultHasher::new();
    listing.hash(&mut hasher);
    hasher.finish()
}

fn row(row: &RunRow) -> Row {
    let tone = match row.activity {
        Activity::Waiting | Activity::Suspended | Activity::Doubtful => Tone::Warning,
        Activity::Stuck => Tone::Bad,
        Activity::Working => Tone::Plain,
        Activity::Done => Tone::Good,
        Activity::NotStarted | Activity::Stopped | Activity::Empty => Tone::Quiet,
    };
    Row {
        id: row.id.clone(),
        has_a_page: row.run().is_some(),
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

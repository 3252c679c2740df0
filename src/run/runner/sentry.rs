//! Noticing an edit that is made while a card is open.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::git::Snapshots;
use crate::process::Writes;
use crate::protocol::{Changes, Snapshot, Span};

/// Piped answers come sooner than this, so they never pay for a look.
const FIRST_LOOK: Duration = Duration::from_millis(400);
const LEAST_REST: Duration = Duration::from_secs(1);
/// After a look, we wait this many times as long as it took.
const REST: u32 = 10;

pub(super) struct Sentry {
    shown: Snapshot,
    pub(super) due: Instant,
    /// Spares the looks while nothing is written. Without it, each one walks the tree.
    writes: Option<Writes>,
    has_looked: bool,
    /// How the files differ from those that the card is about.
    pub(super) edits: Option<Changes>,
}

impl Sentry {
    pub(super) fn over(shown: Snapshot) -> Self {
        Self {
            shown,
            due: Instant::now() + FIRST_LOOK,
            writes: None,
            has_looked: false,
            edits: None,
        }
    }

    /// Says whether there is news. A look that fails is none, since a yes is checked again anyway.
    pub(super) fn look(&mut self, snapshots: &Snapshots) -> bool {
        let (began, is_first) = (Instant::now(), !std::mem::replace(&mut self.has_looked, true));
        if is_first {
            self.writes = snapshots.writes(&self.shown).unwrap_or_default();
        }
        let is_quiet = !is_first && self.writes.as_ref().is_some_and(|writes| !writes.are_new());
        let edits = (!is_quiet).then(|| self.edits_in(snapshots).ok()).flatten();
        self.due = Instant::now() + LEAST_REST.max(began.elapsed() * REST);
        edits.is_some_and(|edits| std::mem::replace(&mut self.edits, edits) != self.edits)
    }

    fn edits_in(&self, snapshots: &Snapshots) -> Result<Option<Changes>> {
        let to = Snapshot { tree: snapshots.current_tree(&self.shown)?, ..self.shown.clone() };
        let span = Span { from: self.shown.clone(), to };
        span.moved().then(|| snapshots.changes(&span)).transpose()
    }
}

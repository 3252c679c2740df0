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

/// Looks now and then at the files that an open card is about, to see whether they have changed.
pub(super) struct EditWatcher {
    shown: Snapshot,
    next_look: Instant,
    /// Spares the looks while nothing is written. Without it, each one walks the tree.
    writes: Option<Writes>,
    has_looked: bool,
    /// How the files differ from those that the card is about.
    pub(super) edits: Option<Changes>,
}

impl EditWatcher {
    /// Watches for differences from the tree that the card has `shown`.
    pub(super) fn new(shown: Snapshot) -> Self {
        Self {
            shown,
            next_look: Instant::now() + FIRST_LOOK,
            writes: None,
            has_looked: false,
            edits: None,
        }
    }

    /// Returns how long it is until the next look is due.
    pub(super) fn due_in(&self) -> Duration {
        self.next_look.saturating_duration_since(Instant::now())
    }

    /// Looks at the files, and returns whether [`Self::edits`] has changed.
    pub(super) fn look(&mut self, snapshots: &Snapshots) -> bool {
        let began = Instant::now();
        let may_have_changed = if self.has_looked {
            self.writes.as_ref().is_none_or(Writes::are_new)
        } else {
            self.has_looked = true;
            self.writes = snapshots.watcher().writes(&self.shown).unwrap_or_default();
            true
        };

        let mut has_news = false;
        // A look that fails is no news, since a yes is checked again anyway.
        if may_have_changed && let Ok(edits) = self.edits_in(snapshots) {
            has_news = edits != self.edits;
            self.edits = edits;
        }
        self.next_look = Instant::now() + LEAST_REST.max(began.elapsed() * REST);
        has_news
    }

    fn edits_in(&self, snapshots: &Snapshots) -> Result<Option<Changes>> {
        let to = Snapshot { tree: snapshots.current_tree(&self.shown)?, ..self.shown.clone() };
        let span = Span { from: self.shown.clone(), to };
        if !span.moved() {
            return Ok(None);
        }
        Ok(Some(snapshots.differ().changes(&span)?))
    }
}

//! What the runner has shown, as the server's requests see it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::protocol::{Card, Id, Reply, Said};
use crate::view::View;

/// The last view of a run, and what has been answered so far.
#[derive(Default)]
pub(super) struct PageState {
    pub(super) view: View,
    /// Goes up whenever a page that was drawn before is out of date.
    pub(super) version: u64,
    shown_at: Option<Instant>,
    /// What the runner recorded for each card, whoever gave it.
    pub(super) replies: BTreeMap<Id, Reply>,
    /// For each card whose word about a part has been dealt with, why that was refused, if it was.
    pub(super) dealt_with: BTreeMap<Id, Option<String>>,
    /// What the page has answered. The view may not have caught up with the last.
    pub(super) sent: BTreeMap<Id, Said>,
    /// When a browser was last given a page that it will ask for again.
    pub(super) followed_at: Option<Instant>,
    pub(super) is_closed: bool,
}

impl PageState {
    /// Takes in a new view.
    pub(super) fn show(&mut self, view: View) {
        self.replies.extend(view.answered.clone());
        self.dealt_with.extend(view.dealt_with.clone());
        self.view = view;
        self.shown_at = Some(Instant::now());
        self.version += 1;
    }

    /// The card that this page can still answer, if there is one.
    pub(super) fn open_card(&self) -> Option<&(Id, Card)> {
        if self.is_closed {
            return None;
        }
        self.view.card.as_ref().filter(|(id, _)| !self.sent.contains_key(id))
    }

    /// Whether a person answered `card`, and not on this page.
    pub(super) fn was_answered_elsewhere(&self, card: Id) -> bool {
        matches!(self.replies.get(&card), Some(Reply::Said(_))) && !self.sent.contains_key(&card)
    }

    /// Whether it is closed, and its last view came more than `time` ago.
    pub(super) fn has_been_closed_for(&self, time: Duration) -> bool {
        self.is_closed && self.shown_at.is_none_or(|at| at.elapsed() > time)
    }

    /// Whether nothing more will happen in the run.
    pub(super) fn is_over(&self) -> bool {
        self.is_closed || self.view.verdict.is_some()
    }

    /// Whether the run's process went away before the run had ended.
    pub(super) fn is_cut_off(&self) -> bool {
        self.is_closed && self.view.verdict.is_none()
    }

    /// The run's clock, which goes on between views.
    pub(super) fn elapsed_ms(&self) -> u64 {
        let since = match self.shown_at {
            Some(at) if !self.is_over() => at.elapsed(),
            _ => Duration::ZERO,
        };
        self.view.elapsed_ms + since.as_millis() as u64
    }
}

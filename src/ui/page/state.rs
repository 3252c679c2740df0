//! What the runner has shown, as the server's requests see it.

use std::collections::BTreeMap;

use crate::protocol::{Card, Id, Reply};
use crate::view::View;

#[derive(Default)]
pub(super) struct PageState {
    pub(super) view: View,
    /// What the runner recorded for each card, whoever gave it.
    pub(super) replies: BTreeMap<Id, Reply>,
    /// The last card that the page answered. Its view may not have caught up yet.
    pub(super) sent: Option<Id>,
    /// The last page that was served reloads itself, so a browser is about to ask again.
    pub(super) is_watched: bool,
    pub(super) is_closed: bool,
}

impl PageState {
    pub(super) fn show(&mut self, view: View) {
        self.replies.extend(view.answered.clone());
        self.view = view;
    }

    pub(super) fn open_card(&self) -> Option<&(Id, Card)> {
        let is_open = |(id, _): &&(Id, Card)| !self.is_closed && self.sent != Some(*id);
        self.view.card.as_ref().filter(is_open)
    }
}

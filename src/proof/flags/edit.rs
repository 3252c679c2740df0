//! A changed file, as the rules for flags see it.

use std::cell::OnceCell;

use crate::checks::{Side, Texts};
use crate::protocol::{ChangeKind, FileChange, Flag, FlagKind};
use crate::text::file::normalize;

/// One changed file. Its texts are fetched once, and only if a rule asks for them.
pub(super) struct Edit<'a> {
    change: &'a FileChange,
    texts: &'a Texts<'a>,
    old_text: OnceCell<String>,
    new_text: OnceCell<String>,
}

impl<'a> Edit<'a> {
    pub(super) fn new(change: &'a FileChange, texts: &'a Texts<'a>) -> Self {
        Self { change, texts, old_text: OnceCell::new(), new_text: OnceCell::new() }
    }

    /// Its path on one side, which differs only after a rename.
    pub(super) fn path(&self, side: Side) -> &str {
        match (&self.change.kind, side) {
            (ChangeKind::Renamed { from }, Side::Old) => from,
            _ => &self.change.path,
        }
    }

    /// Its text on one side. Empty where the file does not exist.
    pub(super) fn text(&self, side: Side) -> &str {
        let cell = match side {
            Side::Old => &self.old_text,
            Side::New => &self.new_text,
        };
        cell.get_or_init(|| match (&self.change.kind, side) {
            (ChangeKind::Added, Side::Old) | (ChangeKind::Deleted, Side::New) => String::new(),
            _ => normalize(&(self.texts)(side, self.path(side)).unwrap_or_default()),
        })
    }

    /// Its text on one side, or nothing unless `is_wanted` holds for its path. So a rename away is
    /// a removal.
    pub(super) fn text_if(&self, side: Side, is_wanted: impl Fn(&str) -> bool) -> &str {
        if is_wanted(self.path(side)) { self.text(side) } else { "" }
    }

    /// Makes a flag on this file.
    pub(super) fn flag(&self, kind: FlagKind, line: Option<u32>, message: String) -> Flag {
        Flag { kind, path: self.change.path.clone(), line, message }
    }
}

//! A changed file as the guard sees it, and the guard's entry point.

use std::cell::OnceCell;

use super::{definitions, settings, suites};
use crate::checks::{Side, Texts};
use crate::diff::Diff;
use crate::protocol::{ChangeKind, FileChange, Flag, FlagKind, Project};
use crate::text::file::normalize;

/// The flags for `diff`, given the project as it was detected `before` it and as it is `now`.
pub(crate) fn flags(diff: &Diff, before: &Project, now: &Project, texts: &Texts<'_>) -> Vec<Flag> {
    let edits: Vec<_> = diff.files.iter().map(|file| Edit::new(&file.change, texts)).collect();
    let mut flags = definitions::flags(&edits, before, now);
    for edit in &edits {
        if !flags.iter().any(|flag| flag.path == edit.path(Side::New)) {
            flags.extend(settings::flag(edit, before).or_else(|| settings::silenced(edit)));
        }
    }
    flags.extend(suites::flags(&edits));
    flags
}

/// Its texts are fetched once, and only if a rule asks for them.
pub(super) struct Edit<'a> {
    pub(super) change: &'a FileChange,
    texts: &'a Texts<'a>,
    fetched: [OnceCell<String>; 2],
}

impl<'a> Edit<'a> {
    fn new(change: &'a FileChange, texts: &'a Texts<'a>) -> Self {
        Self { change, texts, fetched: Default::default() }
    }

    pub(super) fn path(&self, side: Side) -> &str {
        match (&self.change.kind, side) {
            (ChangeKind::Renamed { from }, Side::Old) => from,
            _ => &self.change.path,
        }
    }

    /// Empty where the file does not exist.
    pub(super) fn text(&self, side: Side) -> &str {
        self.fetched[side as usize].get_or_init(|| match (&self.change.kind, side) {
            (ChangeKind::Added, Side::Old) | (ChangeKind::Deleted, Side::New) => String::new(),
            _ => normalize(&(self.texts)(side, self.path(side)).unwrap_or_default()),
        })
    }

    /// The text at a path for which `is_wanted` holds, so that a rename away is a removal.
    pub(super) fn text_if(&self, side: Side, is_wanted: impl Fn(&str) -> bool) -> &str {
        if is_wanted(self.path(side)) { self.text(side) } else { "" }
    }

    pub(super) fn flag(&self, kind: FlagKind, line: Option<u32>, message: String) -> Flag {
        Flag { kind, path: self.change.path.clone(), line, message }
    }
}

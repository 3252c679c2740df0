//! A change, line by line. It is made from two snapshots when it is needed, and is never stored.
//!
//! A [`Diff`] holds a [`FileDiff`] for each file, and that holds [`Hunk`]s of [`DiffLine`]s. `git/`
//! makes them. [`Diff::locate`] finds the place that a person names, and [`take_back`] undoes edits
//! in a file's bytes. Nothing here does any I/O.

mod locate;
pub(crate) mod take_back;

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::protocol::{ChangeKind, FileChange};
use crate::text::is_secret_path;

/// The differences between two snapshots.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Diff {
    pub(crate) files: Vec<FileDiff>,
    /// Whether the limit on diffs cut it short.
    pub(crate) truncated: bool,
}

impl Diff {
    /// Removes the lines of the files at secret paths, so that a model can be shown the diff. Those
    /// files are still named.
    pub(crate) fn without_secrets(mut self) -> Self {
        for file in &mut self.files {
            if file.is_secret() {
                file.hunks.clear();
            }
        }
        self
    }
}

/// The differences in one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileDiff {
    pub(crate) change: FileChange,
    /// Git's old and new mode, where they differ or a new file is not an ordinary one (old is 0).
    pub(crate) modes: Option<(u32, u32)>,
    pub(crate) binary: bool,
    pub(crate) hunks: Vec<Hunk>,
    /// A binary's bytes before and after. This and what follows are filled in only for a person.
    pub(crate) sizes: [Option<u64>; 2],
    pub(crate) generated: bool,
    /// It was never committed, and leaves the tree only because git now ignores it.
    #[serde(default)]
    pub(crate) is_now_ignored: bool,
}

impl FileDiff {
    pub(crate) fn new(change: FileChange) -> Self {
        Self {
            change,
            modes: None,
            binary: false,
            hunks: Vec::new(),
            sizes: [None; 2],
            generated: false,
            is_now_ignored: false,
        }
    }

    /// Returns the file's path before the change, which differs only if it was renamed.
    pub(crate) fn old_path(&self) -> &str {
        match &self.change.kind {
            ChangeKind::Renamed { from } => from,
            _ => &self.change.path,
        }
    }

    /// Whether the file is at a secret path, or was before the change.
    fn is_secret(&self) -> bool {
        is_secret_path(&self.change.path) || is_secret_path(self.old_path())
    }

    /// Returns the lines of all the hunks, in order.
    pub(crate) fn lines(&self) -> impl Iterator<Item = &DiffLine> {
        self.hunks.iter().flat_map(|hunk| &hunk.lines)
    }

    /// Returns a copy with up to `by` more lines of `new_text` around each hunk. The hunks and their
    /// headers stay the same, so that each is still what `drop` would take back.
    pub(crate) fn widened(&self, new_text: &str, by: usize) -> Self {
        let source: Vec<_> = new_text.split_terminator('\n').collect();
        let mut widened = self.clone();
        let mut shown_to = 0;
        for (index, hunk) in widened.hunks.iter_mut().enumerate() {
            let [old, new] = hunk.ranges();
            let next_start = match self.hunks.get(index + 1) {
                Some(next) => next.new_range().start,
                None => source.len(),
            };

            // Remove the context that an earlier widening added.
            hunk.lines.retain(|line| {
                line.new.is_none_or(|number| new.contains(&(number as usize).wrapping_sub(1)))
            });

            let above = new.start.saturating_sub(by).max(shown_to)..new.start;
            let below = new.end..new.end.saturating_add(by).min(next_start);
            shown_to = below.end;
            hunk.lines.splice(..0, context_lines(&source, above, old.start, new.start));
            hunk.lines.extend(context_lines(&source, below, old.end, new.end));
        }
        widened
    }
}

/// Returns the lines of the new file `source` at `indices`, as unchanged lines. They lie next to an edge
/// of a hunk, which is at `old_edge` in the old file and at `new_edge` in the new one.
fn context_lines(
    source: &[&str],
    indices: Range<usize>,
    old_edge: usize,
    new_edge: usize,
) -> Vec<DiffLine> {
    let mut lines = Vec::new();
    for index in indices {
        if let Some(old_index) = (index + old_edge).checked_sub(new_edge)
            && let Some(text) = source.get(index)
        {
            lines.push(DiffLine {
                old: u32::try_from(old_index + 1).ok(),
                new: u32::try_from(index + 1).ok(),
                text: (*text).to_owned(),
            });
        }
    }
    lines
}

/// A group of nearby changed lines, with the unchanged lines around them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hunk {
    /// The `@@` line.
    pub(crate) header: String,
    pub(crate) lines: Vec<DiffLine>,
}

impl Hunk {
    /// Returns the old and the new lines that its header names, counted from 0.
    pub(crate) fn ranges(&self) -> [Range<usize>; 2] {
        [self.old_range(), self.new_range()]
    }

    fn old_range(&self) -> Range<usize> {
        parse_range(self.header.split(' ').nth(1).unwrap_or_default())
    }

    fn new_range(&self) -> Range<usize> {
        parse_range(self.header.split(' ').nth(2).unwrap_or_default())
    }

    /// Returns the line numbers in the new file, counted from 1, that name this hunk to `drop`.
    pub(crate) fn numbers(&self) -> std::ops::RangeInclusive<u32> {
        let new = self.new_range();
        let number = |line: usize| u32::try_from(line).unwrap_or(u32::MAX);
        number(new.start + 1)..=number(new.end.max(new.start + 1))
    }
}

/// Parses one side of a hunk's header, such as `-3,7` or `+4`, into lines counted from 0.
fn parse_range(word: &str) -> Range<usize> {
    let numbers = word.get(1..).unwrap_or_default();
    let (first, length) = numbers.split_once(',').unwrap_or((numbers, "1"));
    let first: usize = first.parse().unwrap_or(0);
    let length: usize = length.parse().unwrap_or(0);
    // An empty range is named by the line before it.
    let start = if length == 0 { first } else { first.saturating_sub(1) };
    start..start + length
}

/// One line of a hunk, with its numbers in the old and the new file.
///
/// A line with only `new` was added, and one with only `old` was removed. One with neither is
/// git's note that a file has no final newline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DiffLine {
    pub(crate) old: Option<u32>,
    pub(crate) new: Option<u32>,
    pub(crate) text: String,
}

impl DiffLine {
    /// Returns the character that starts this line in a unified diff.
    pub(crate) fn sign(&self) -> char {
        match (self.old, self.new) {
            (None, Some(_)) => '+',
            (Some(_), None) => '-',
            (Some(_), Some(_)) => ' ',
            (None, None) => '\\',
        }
    }
}

/// The unified form.
impl fmt::Display for Diff {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for file in &self.files {
            file.fmt(formatter)?;
        }
        if self.truncated {
            writeln!(formatter, "… the rest of this diff is over the limit, and is not shown")?;
        }
        Ok(())
    }
}

impl fmt::Display for FileDiff {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = &self.change.path;
        let (old, new) = match &self.change.kind {
            ChangeKind::Added => ("/dev/null".into(), format!("b/{path}")),
            ChangeKind::Deleted => (format!("a/{path}"), "/dev/null".into()),
            ChangeKind::Modified => (format!("a/{path}"), format!("b/{path}")),
            ChangeKind::Renamed { from } => (format!("a/{from}"), format!("b/{path}")),
        };
        writeln!(formatter, "--- {old}\n+++ {new}")?;
        if let Some((old, new)) = self.modes {
            writeln!(formatter, "mode {old:06o} → {new:06o}")?;
        }
        if self.binary {
            writeln!(formatter, "binary file")?;
        }
        for hunk in &self.hunks {
            writeln!(formatter, "{}", hunk.header)?;
            for line in &hunk.lines {
                writeln!(formatter, "{}{}", line.sign(), line.text)?;
            }
        }
        Ok(())
    }
}

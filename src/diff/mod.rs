//! A change, line by line. It is made from two snapshots when it is needed, and is never stored.

mod locate;
pub(crate) mod take_back;

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::protocol::{ChangeKind, FileChange};
use crate::text::is_secret_path;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Diff {
    pub(crate) files: Vec<FileDiff>,
    /// Whether the limit on diffs cut it short.
    pub(crate) truncated: bool,
}

impl Diff {
    /// For a model: the files at secret paths are still named, but their lines are gone.
    pub(crate) fn without_secrets(mut self) -> Self {
        for FileDiff { change, hunks, .. } in &mut self.files {
            let was_secret =
                matches!(&change.kind, ChangeKind::Renamed { from } if is_secret_path(from));
            if was_secret || is_secret_path(&change.path) {
                hunks.clear();
            }
        }
        self
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileDiff {
    pub(crate) change: FileChange,
    /// Git's old and new mode, where they differ or a new file is not an ordinary one (old is 0).
    pub(crate) modes: Option<(u32, u32)>,
    pub(crate) binary: bool,
    pub(crate) hunks: Vec<Hunk>,
    /// A binary's bytes before and after. This and the next are filled in only for a person.
    pub(crate) sizes: [Option<u64>; 2],
    pub(crate) generated: bool,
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
        }
    }

    pub(crate) fn old_path(&self) -> &str {
        match &self.change.kind {
            ChangeKind::Renamed { from } => from,
            _ => &self.change.path,
        }
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = &DiffLine> {
        self.hunks.iter().flat_map(|hunk| &hunk.lines)
    }

    /// With up to `by` more lines of `new_text` around each hunk. The hunks and their headers stay
    /// the same, so that each is still what `drop` would take back.
    pub(crate) fn widened(&self, new_text: &str, by: usize) -> Self {
        let (source, mut wide, mut shown) =
            (Vec::from_iter(new_text.split_terminator('\n')), self.clone(), 0);
        for (at, hunk) in wide.hunks.iter_mut().enumerate() {
            let [old, new] = hunk.ranges();
            let next = self.hunks.get(at + 1).map_or(source.len(), |next| next.ranges()[1].start);
            let context = |range: Range<usize>, (old_edge, new_edge): (usize, usize)| {
                let number = |index: usize| u32::try_from(index + 1).ok();
                let lines = range.filter_map(|index| {
                    Some(DiffLine {
                        old: number((index + old_edge).checked_sub(new_edge)?),
                        new: number(index),
                        text: (*source.get(index)?).to_owned(),
                    })
                });
                lines.collect::<Vec<_>>()
            };
            // It may have been widened before.
            let is_within = |number: Option<u32>, range: &Range<usize>| {
                number.is_none_or(|it| range.contains(&(it as usize).wrapping_sub(1)))
            };
            hunk.lines.retain(|line| is_within(line.new, &new));
            let above = new.start.saturating_sub(by).max(shown)..new.start;
            shown = new.end.saturating_add(by).min(next);
            hunk.lines.splice(..0, context(above, (old.start, new.start)));
            hunk.lines.extend(context(new.end..shown, (old.end, new.end)));
        }
        wide
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hunk {
    /// The `@@` line.
    pub(crate) header: String,
    pub(crate) lines: Vec<DiffLine>,
}

impl Hunk {
    /// The old and the new lines that its header names, counted from 0.
    pub(crate) fn ranges(&self) -> [Range<usize>; 2] {
        let mut words = self.header.split(' ').skip(1);
        [(); 2].map(|()| {
            let range = words.next().and_then(|word| word.get(1..)).unwrap_or_default();
            let (first, length) = range.split_once(',').unwrap_or((range, "1"));
            let [first, length] = [first, length].map(|it| it.parse::<usize>().unwrap_or(0));
            // An empty range is named by the line before it.
            let start = first.saturating_sub(length.min(1));
            start..start + length
        })
    }

    /// The lines of the new file by which `drop` knows it, counted from 1.
    pub(crate) fn numbers(&self) -> std::ops::RangeInclusive<u32> {
        let [_, new] = self.ranges();
        let number = |line: usize| u32::try_from(line).unwrap_or(u32::MAX);
        number(new.start + 1)..=number(new.end.max(new.start + 1))
    }
}

/// A line with only `new` was added, and one with only `old` was removed. One with neither is
/// git's note that a file has no final newline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DiffLine {
    pub(crate) old: Option<u32>,
    pub(crate) new: Option<u32>,
    pub(crate) text: String,
}

impl DiffLine {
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
        self.files.iter().try_for_each(|file| file.fmt(formatter))?;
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
            hunk.lines
                .iter()
                .try_for_each(|line| writeln!(formatter, "{}{}", line.sign(), line.text))?;
        }
        Ok(())
    }
}

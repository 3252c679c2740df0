//! A change, line by line. It is made from two snapshots when it is needed, and is never stored.

use std::fmt;

use crate::protocol::{ChangeKind, FileChange};
use crate::text::is_secret_path;

#[derive(Clone, Debug, Default, PartialEq)]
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

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FileDiff {
    pub(crate) change: FileChange,
    /// Git's old and new mode, where they differ or a new file is not an ordinary one (old is 0).
    pub(crate) modes: Option<(u32, u32)>,
    pub(crate) binary: bool,
    pub(crate) hunks: Vec<Hunk>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Hunk {
    /// The `@@` line.
    pub(crate) header: String,
    pub(crate) lines: Vec<DiffLine>,
}

/// A line with only `new` was added, and one with only `old` was removed. One with neither is
/// git's note that a file has no final newline.
#[derive(Clone, Debug, PartialEq)]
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

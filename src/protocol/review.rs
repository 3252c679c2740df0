//! The part of a change that a person drops, or comments on.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Span, is_default};
use crate::text::safe_line;

/// A `drop` or a `comment` as it was typed, and the change that the person was looking at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pointer {
    pub(crate) typed: String,
    pub(crate) change: Span,
}

/// What a [`Pointer`] led to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Part {
    pub(crate) path: String,
    /// In the new file. With none, it is the whole file.
    pub(crate) line: Option<u32>,
    /// The lines there, in the form of a diff.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) code: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) comment: String,
}

/// The option that has `drop` take back only what is new since the person's last look.
pub(crate) const ONLY_WHAT_IS_NEW: &str = "--new ";

/// A line of a file, counted from 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileLine {
    pub(crate) path: String,
    pub(crate) line: u32,
}

/// A line that a comment or a finding is about, before and after a change to the tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct MovedLine {
    pub(crate) from: FileLine,
    pub(crate) to: FileLine,
}

impl MovedLine {
    /// Returns where `line` of `path` is now, if it is one of those that have `moved`.
    pub(crate) fn find<'a>(moved: &'a [Self], path: &str, line: u32) -> Option<&'a FileLine> {
        let entry =
            moved.iter().find(|entry| entry.from.path == path && entry.from.line == line)?;
        Some(&entry.to)
    }
}

/// `PATH` or `PATH:LINE`.
impl fmt::Display for Part {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = safe_line(&self.path);
        match self.line {
            Some(line) => write!(formatter, "{path}:{line}"),
            None => formatter.write_str(&path),
        }
    }
}

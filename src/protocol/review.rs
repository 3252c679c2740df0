//! The part of a change that a person drops, or comments on.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Span, is_default};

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

/// `PATH` or `PATH:LINE`.
impl fmt::Display for Part {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(formatter, "{}{line}", crate::text::safe_line(&self.path))
    }
}

//! What a change would give away.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A secret, or a file that was ignored, which a change would give away. It never holds the value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Leak {
    pub(crate) path: String,
    pub(crate) line: Option<u32>,
    pub(crate) kind: LeakKind,
}

/// What a [`Leak`] would give away, and how it got into the change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LeakKind {
    /// The change adds a secret of this kind, such as `a private key`.
    Secret(String),
    /// A commit that a push would take along has such a secret, though a later one may have removed
    /// it.
    InHistory(String),
    /// It was ignored when the task began, and has been added to git's index since.
    Added,
    /// It was ignored when the task began and is so no longer. It is left out of the change.
    Exposed,
}

impl fmt::Display for Leak {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.path)?;
        if let Some(line) = self.line {
            write!(formatter, ":{line}")?;
        }
        match &self.kind {
            LeakKind::Secret(what) => write!(formatter, " adds {what}"),
            LeakKind::InHistory(what) => {
                write!(formatter, " has {what} in an earlier commit, which would be pushed")
            }
            LeakKind::Added => formatter.write_str(
                " was ignored, and is now in the change; `git rm -r --cached` takes it out",
            ),
            LeakKind::Exposed => formatter.write_str(
                " is no longer ignored; it stays out of the change unless you `git add` it",
            ),
        }
    }
}

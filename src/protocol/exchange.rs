//! How the step loop's worktree and the person's checkout are kept alike.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Install, Snapshot, is_default};

/// A snapshot of the checkout, and one of the worktree from the same moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BothTrees {
    pub(crate) checkout: Snapshot,
    pub(crate) worktree: Snapshot,
}

/// Hands the run's change back to the checkout, and brings the person's edits into the worktree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Exchange {
    /// When the two were last alike.
    pub(crate) agreed: BothTrees,
    /// As last surveyed.
    pub(crate) seen: BothTrees,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) handing: Handing,
}

/// What becomes of the worktree's change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Handing {
    /// It is merged into the checkout, unless anything is in its way.
    #[default]
    IfClean,
    /// It is merged in any case, with markers around each conflict.
    WithMarkers,
    /// It is taken out of the worktree.
    Discarded,
}

/// Why the two trees cannot be made alike without a person's decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Obstacle {
    pub(crate) reason: String,
    /// The files that both sides changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) conflicts: Vec<String>,
}

impl Obstacle {
    /// Makes an obstacle that lies in no particular file.
    pub(crate) fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), conflicts: Vec::new() }
    }
}

/// A worktree that has just been made, or found made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredOpening")]
pub(crate) struct Opened {
    /// The folder that the run works in.
    pub(crate) root: PathBuf,
    /// Absent if it was found made.
    pub(crate) made: Option<MadeWorktree>,
}

/// What there is to say of a new worktree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct MadeWorktree {
    /// For the step loop: the run's current tree, as the worktree has it.
    pub(crate) snapshot: Option<Snapshot>,
    /// What the checkout has and the worktree lacks, a sentence for each kind.
    pub(crate) left_out: Vec<String>,
    /// The files of the checkout that it lacks because they may hold a secret.
    pub(crate) withheld: Vec<PathBuf>,
    /// For the step loop: what would bring the dependencies in line with the lockfile.
    pub(crate) installs: Vec<Install>,
}

/// An [`Opened`] in any form that a journal may hold. Those before version 3 have only the folder.
#[derive(Deserialize)]
#[serde(untagged)]
enum StoredOpening {
    Folder(PathBuf),
    Whole { root: PathBuf, made: Option<MadeWorktree> },
}

impl From<StoredOpening> for Opened {
    fn from(stored: StoredOpening) -> Self {
        match stored {
            StoredOpening::Folder(root) => Self { root, made: None },
            StoredOpening::Whole { root, made } => Self { root, made },
        }
    }
}

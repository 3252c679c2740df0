//! Snapshots of the working tree, and what changed between them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Inspection, Install, Leak, MovedLine, is_default};
use crate::text::safe_line;

/// The id of the tree that `git add -A` would commit, less our traces and the by-products.
///
/// Git converts some files, such as their line ends, and checks read the bytes on disk. So once
/// such a file has changed, `+` and a mark of those bytes follow. Only git's id is displayed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct TreeId(pub(crate) String);

impl TreeId {
    /// Returns the id that a commit of this tree has: git's own, without the mark.
    pub(crate) fn in_git(&self) -> Self {
        Self(self.to_string())
    }

    /// Returns the mark of the bytes that git converts, or 0 if there is none.
    pub(crate) fn mark(&self) -> u128 {
        let Some((_, mark)) = self.0.split_once('+') else { return 0 };
        u128::from_str_radix(mark, 16).unwrap_or(0)
    }

    /// Returns the same tree of git's with another mark.
    pub(crate) fn with_mark(&self, mark: u128) -> Self {
        if mark == 0 { self.in_git() } else { Self(format!("{self}+{mark:x}")) }
    }
}

impl fmt::Display for TreeId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.split_once('+') {
            Some((in_git, _mark)) => formatter.pad(in_git),
            None => formatter.pad(&self.0),
        }
    }
}

/// One look at the tree. Two with the same `tree` can still differ in permissions, which the run's
/// folder keeps under `serial`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub(crate) serial: u32,
    pub(crate) tree: TreeId,
}

/// Two snapshots, which stand for what changed from the one to the other.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) from: Snapshot,
    pub(crate) to: Snapshot,
}

impl Span {
    /// Whether the tree changed.
    pub(crate) fn moved(&self) -> bool {
        self.from.tree != self.to.tree
    }

    /// Returns the ids of the earlier tree and the later one.
    pub(crate) fn trees(&self) -> (&TreeId, &TreeId) {
        (&self.from.tree, &self.to.tree)
    }

    /// Returns the span from the start of the first of `spans` to the end of the last.
    pub(crate) fn over<'a>(spans: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        spans.into_iter().cloned().reduce(|first, last| Self { from: first.from, to: last.to })
    }

    /// Whether a commit would show it. Git converts a change of line ends away.
    pub(crate) fn moved_in_git(&self) -> bool {
        self.from.tree.in_git() != self.to.tree.in_git()
    }
}

/// A request to take a snapshot, and to compare it with earlier ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SurveyRequest {
    pub(crate) cause: Cause,
    /// The run's first snapshot and its latest. Absent for the first survey.
    pub(crate) so_far: Option<Span>,
    /// Globs that a worker may not change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) protect: Vec<String>,
    /// Globs that must each match a file that is not empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) expect: Vec<String>,
}

/// Who may have changed the tree since the last snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    /// The person: nothing of ours ran, or we did not see it end.
    Outside,
    Worker,
    /// A worker ran, but the run died before it looked, so the person may have edited too.
    Unwatched,
    /// A check ran. Most new untracked paths are by-products.
    Check,
    /// An install ran. New untracked paths are by-products too, but a lockfile never is.
    Install,
    Undo,
}

impl Cause {
    /// Whether an agent ran, whether or not we watched it to its end.
    pub(crate) fn is_a_worker(self) -> bool {
        matches!(self, Self::Worker | Self::Unwatched)
    }
}

/// A new snapshot, and all that comparing it with earlier ones showed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Survey {
    pub(crate) snapshot: Snapshot,
    /// The person's own tree, where the step loop works in a worktree.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) checkout: Option<Snapshot>,
    /// Since the previous snapshot.
    pub(crate) latest: Changes,
    /// Since the run's first snapshot. Absent, like the fields below that are optional, when the
    /// tree has not moved and the previous survey's value still holds.
    pub(crate) whole_run: Option<Changes>,
    /// `whole_run` as a bounded diff without secret files, for a worker to read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) patch: String,
    /// Only where the run builds on earlier work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) whole_task: Option<TaskChange>,
    /// Signs of weakened checks, over the whole task.
    pub(crate) flags: Option<Vec<Flag>>,
    /// The secrets that the whole task adds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) secrets: Option<Vec<Leak>>,
    /// What was ignored when the run began, and is so no longer. Every survey has it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) exposed: Vec<Leak>,
    pub(crate) inspection: Option<Inspection>,
    /// Untracked paths that a check created. A folder ends in `/`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) by_products: Vec<String>,
    /// Ignored paths that a worker has just written or removed, other than the usual caches.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) newly_ignored: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) no_longer_ignored: Vec<String>,
    /// What undo cannot bring back, a sentence each.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) uncovered: Vec<String>,
    /// Says so if a commit was made or the branch switched since the previous snapshot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) head_moved: Option<String>,
    /// The paths in `latest` that match `protect`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) protected: Vec<String>,
    /// The globs of `expect` that are not met.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) missing: Vec<String>,
    /// The installs that `latest` calls for, because it changed a manifest's dependencies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) installs: Vec<Install>,
    /// The lines with comments or findings that `latest` has moved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) moved_lines: Vec<MovedLine>,
}

/// A run's change together with the earlier work that it builds on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TaskChange {
    /// The tree that the run began with, less that work.
    pub(crate) origin: TreeId,
    pub(crate) changes: Changes,
}

impl Survey {
    /// Makes a survey that found nothing to report.
    pub(crate) fn of(snapshot: Snapshot) -> Self {
        Self {
            snapshot,
            checkout: None,
            moved_lines: Vec::new(),
            latest: Changes::default(),
            whole_run: None,
            patch: String::new(),
            whole_task: None,
            flags: None,
            secrets: None,
            exposed: Vec::new(),
            inspection: None,
            by_products: Vec::new(),
            newly_ignored: Vec::new(),
            no_longer_ignored: Vec::new(),
            uncovered: Vec::new(),
            head_moved: None,
            protected: Vec::new(),
            missing: Vec::new(),
            installs: Vec::new(),
        }
    }
}

/// The files that differ between two trees, and by how many lines.
///
/// Paths are relative to the folder that the run works in; one outside it starts with `../`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Changes {
    /// At most [`Changes::LISTED`] of them.
    pub(crate) files: Vec<FileChange>,
    pub(crate) total_files: usize,
    pub(crate) added: u64,
    pub(crate) removed: u64,
}

impl Changes {
    /// The most files that are listed by name.
    pub(crate) const LISTED: usize = 500;

    /// Returns the paths of the listed files.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| file.path.as_str())
    }

    /// Whether every changed file is listed.
    pub(crate) fn is_whole(&self) -> bool {
        self.files.len() == self.total_files
    }

    /// Whether `path` is listed, at either end of a rename.
    pub(crate) fn has(&self, path: &str) -> bool {
        self.files.iter().any(|file| file.path == path || file.renamed_from() == Some(path))
    }

    /// Adds the changes that came after these. A file that both have is listed once.
    pub(crate) fn and(mut self, later: &Self) -> Self {
        let new_files: Vec<_> =
            later.files.iter().filter(|file| !self.has(&file.path)).cloned().collect();
        let already_listed = later.files.len() - new_files.len();

        self.total_files += later.total_files.saturating_sub(already_listed);
        self.files.extend(new_files);
        self.added += later.added;
        self.removed += later.removed;
        self
    }
}

/// What happened to one file, and how many lines it gained and lost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileChange {
    pub(crate) path: String,
    pub(crate) kind: ChangeKind,
    pub(crate) added: u64,
    pub(crate) removed: u64,
}

impl FileChange {
    /// Returns the file's old path, if it was renamed.
    pub(super) fn renamed_from(&self) -> Option<&str> {
        match &self.kind {
            ChangeKind::Renamed { from } => Some(from),
            _ => None,
        }
    }
}

/// Whether a file was added, modified, deleted or renamed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ChangeKind {
    Added,
    Modified,
    Deleted,
    Renamed { from: String },
}

/// A change that could make a check pass for the wrong reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Flag {
    pub(crate) kind: FlagKind,
    pub(crate) path: String,
    /// In the new file, or in the old one for what was removed.
    pub(crate) line: Option<u32>,
    /// Such as "added `.skip`".
    pub(crate) message: String,
}

/// The way in which a flagged change may have weakened the checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FlagKind {
    DefinitionChanged,
    TestDeleted,
    AssertionRemoved,
    SkipAdded,
}

impl fmt::Display for Flag {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = safe_line(&self.path);
        match self.line {
            Some(line) => write!(formatter, "{path}:{line}: {}", self.message),
            None => write!(formatter, "{path}: {}", self.message),
        }
    }
}

/// Which paths an undo put back, and which it did not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct UndoReport {
    pub(crate) restored: Vec<String>,
    /// Paths that were left as they are, each with the reason.
    pub(crate) kept: Vec<(String, String)>,
}

//! The paths that one command may write and read.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The paths that one command may write and read. Each has its links resolved, and stands for all
/// that is below it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(in crate::process) struct Enclosure {
    pub(super) write: Vec<PathBuf>,
    /// These cannot be read. Everything else can.
    pub(super) hidden: Vec<PathBuf>,
    /// These can be read even below a hidden path.
    pub(super) read: Vec<PathBuf>,
    /// The command's own `TMPDIR`, which its keeper removes.
    pub(in crate::process) temporary: PathBuf,
}

impl Enclosure {
    /// Whether the command may write `path`.
    pub(super) fn may_write(&self, path: &Path) -> bool {
        self.write.iter().any(|open| path.starts_with(open))
    }

    /// The hidden path that keeps `path` from being read, if there is one.
    pub(super) fn hiding(&self, path: &Path) -> Option<&Path> {
        let mut exceptions = self.write.iter().chain(self.readable_though_hidden());
        if exceptions.any(|open| path.starts_with(open)) {
            return None;
        }
        self.hidden.iter().find(|folder| path.starts_with(folder)).map(PathBuf::as_path)
    }

    /// Those of `read` that are hidden or lie below a hidden path. The others change nothing.
    pub(super) fn readable_though_hidden(&self) -> impl Iterator<Item = &PathBuf> {
        self.read.iter().filter(|open| self.hidden.iter().any(|hidden| open.starts_with(hidden)))
    }
}

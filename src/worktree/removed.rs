//! The person's ignored files that an agent removed from a worktree.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Replica;
use super::ledger::{Key, Ledger};
use super::written::{may_hold_work, was_written_during};
use crate::files;
use crate::files::readable_entries;

impl Replica {
    /// What the copy was given below the `ignored` folders, and lost during one of `calls`. A
    /// folder stands for all that was in it.
    pub(crate) fn removed_during(
        &self,
        ignored: &[PathBuf],
        calls: &[[SystemTime; 2]],
    ) -> Vec<PathBuf> {
        let changed = folders_written_during(&self.top, ignored, calls);
        if changed.is_empty() {
            return Vec::new();
        }

        let ledger = Ledger::read(&self.ledger);
        let mut removed = Vec::new();
        for folder in changed {
            for entry in readable_entries(&self.checkout.join(&folder)) {
                let path = folder.join(entry.file_name());
                let is_gone = self.top.join(&path).symlink_metadata().is_err();
                if is_gone && may_hold_work(&self.checkout, &path) && self.was_given(&path, &ledger)
                {
                    removed.push(path);
                }
            }
        }
        removed.sort();
        removed
    }

    /// Whether `path`, or a file below it, was copied from the checkout.
    fn was_given(&self, path: &Path, ledger: &Ledger) -> bool {
        let is_listed = |path: &Path| ledger.get(Key::of(path, false)).is_some();
        is_listed(path)
            || files::list(&self.checkout.join(path), |_| true)
                .iter()
                .any(|name| is_listed(&path.join(name)))
    }
}

/// The folders at or below the `ignored` paths that gained or lost an entry during one of `calls`.
fn folders_written_during(
    top: &Path,
    ignored: &[PathBuf],
    calls: &[[SystemTime; 2]],
) -> Vec<PathBuf> {
    let mut written = Vec::new();
    let mut to_visit = ignored.to_vec();
    to_visit.retain(|path| may_hold_work(top, path));
    while let Some(folder) = to_visit.pop() {
        let full = top.join(&folder);
        let Ok(metadata) = full.symlink_metadata() else { continue };
        if !metadata.is_dir() {
            continue;
        }
        for entry in readable_entries(&full) {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                to_visit.push(folder.join(entry.file_name()));
            }
        }
        if was_written_during(&metadata, calls) {
            written.push(folder);
        }
    }
    written
}

//! The person's ignored files that an agent removed from a worktree.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Replica;
use super::ledger::{Key, Ledger};
use super::written::{may_hold_work, was_written_during};
use crate::files;

impl Replica {
    /// What the copy was given below the `ignored` folders, and lost during one of `calls`. A folder
    /// stands for all that was in it.
    pub(crate) fn removed_during(
        &self,
        ignored: &[PathBuf],
        calls: &[[SystemTime; 2]],
    ) -> Vec<PathBuf> {
        let mut changed = Vec::new();
        let mut waiting = ignored.to_vec();
        waiting.retain(|path| may_hold_work(&self.top, path));
        while let Some(folder) = waiting.pop() {
            let full = self.top.join(&folder);
            let Ok(metadata) = full.symlink_metadata() else { continue };
            if !metadata.is_dir() {
                continue;
            }
            for entry in fs::read_dir(full).into_iter().flatten().flatten() {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    waiting.push(folder.join(entry.file_name()));
                }
            }
            if was_written_during(&metadata, calls) {
                changed.push(folder);
            }
        }
        if changed.is_empty() {
            return changed;
        }
        let ledger = Ledger::read(&self.ledger);
        let mut removed = Vec::new();
        for folder in changed {
            for entry in fs::read_dir(self.checkout.join(&folder)).into_iter().flatten().flatten() {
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
        let below = || files::list(&self.checkout.join(path), |_| true);
        is_listed(path) || below().iter().any(|name| is_listed(&path.join(name)))
    }
}

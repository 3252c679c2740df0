//! The ignored files that were written while an agent worked. In a worktree, nobody else can have.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::holds_dependencies;
use super::ledger::{Key, Ledger, Version, change_time};
use crate::{files, git};

/// What git, test runners and bundlers write as they go.
const CACHES: [&str; 7] =
    [".git", ".cache", ".tmp", ".vite", ".vite-temp", ".vitest", "__pycache__"];

/// The files at or under `ignored` that were written during one of `calls`, and not by copying them
/// from the checkout, as the file `ledger` would say.
pub(crate) fn written_during(
    top: &Path,
    ignored: &[PathBuf],
    calls: &[[SystemTime; 2]],
    ledger: &Path,
) -> Vec<PathBuf> {
    let mut written = Vec::new();
    if calls.is_empty() {
        return written;
    }
    for path in ignored {
        if may_hold_work(top, path) {
            written.extend(files_under(top, path, |file| was_written_during(file, calls)));
        }
    }
    if written.is_empty() {
        return written;
    }

    let ledger = Ledger::read(ledger);
    written.retain(|path| {
        let as_copied = ledger.get(Key::of(path, false)).map(|record| record.copy);
        let now = top.join(path).symlink_metadata().ok().map(|file| Version::of(&file));
        as_copied != now
    });
    written
}

/// Whether the ignored `path` is more than what a tool keeps for itself.
pub(super) fn may_hold_work(top: &Path, path: &Path) -> bool {
    let full = top.join(path);
    holds_dependencies(&full) || !(git::is_a_cache(path) || git::is_built(&full))
}

/// Whether the file's times say that it was written during one of `calls`, each a start and an end.
pub(super) fn was_written_during(file: &Metadata, calls: &[[SystemTime; 2]]) -> bool {
    let is_within = |time: SystemTime| calls.iter().any(|[from, to]| (*from..=*to).contains(&time));
    if file.modified().is_ok_and(is_within) {
        return true;
    }
    // A package manager's hard link from elsewhere changes this time too, and writes nothing.
    file.nlink() == 1 && is_within(change_time(file))
}

/// The files at or under `path` for which `is_wanted` holds, less caches and build output.
pub(super) fn files_under(
    top: &Path,
    path: &Path,
    is_wanted: impl Fn(&Metadata) -> bool,
) -> Vec<PathBuf> {
    let from = top.join(path);
    if git::is_built(&from) {
        return Vec::new();
    }
    let inside = files::list(&from, |name| !CACHES.iter().any(|cache| name.ends_with(cache)));
    let mut paths: Vec<_> = inside.into_iter().map(|name| path.join(name)).collect();
    paths.push(path.to_owned());
    paths.retain(|name| {
        top.join(name).symlink_metadata().is_ok_and(|file| !file.is_dir() && is_wanted(&file))
    });
    paths
}

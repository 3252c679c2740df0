//! The lock files that a git of ours leaves when it is killed, as in a container that stops.
//!
//! One is ours if it is on the run's own worktree or branch, or if it was not there when we noted
//! that our git would take it, and that git was never seen to end. Even then, it stays for as long
//! as any git is running there.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::{Lock, Worktree};
use crate::git::repo_path::{RepoPath, fields};
use crate::{files, process};

const CLAIMS: &str = "claims";
/// A lock must last for all of these looks, which no editor's does.
const LOOKS: u32 = 10;
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

impl Worktree {
    /// Runs `work` with the repository's writes under `lock`, and no lock file of ours in the way.
    pub(super) fn writing<T>(
        &self,
        lock: &Lock,
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let (this, common) = (self.holding(lock), self.common_dir()?);
        let mut own = vec![common.join(format!("{}.lock", self.own_ref()))];
        let in_the_clone = files::list(&self.git_dir(), |path| !path.ends_with("objects"));
        let is_a_lock = |path: &&PathBuf| path.extension().is_some_and(|it| it == "lock");
        own.extend(in_the_clone.iter().filter(is_a_lock).map(|path| self.git_dir().join(path)));
        remove_if_stale(own, std::slice::from_ref(&self.top));
        this.clear_claimed(lock);
        // Deleting any ref takes the first, and most commands delete one.
        claim(
            lock,
            &self.checkout,
            [common.join("packed-refs"), common.join("reftable/tables.list")],
        );
        let result = work(&this);
        let _ = fs::remove_file(lock.note(CLAIMS));
        result
    }

    /// Removes what a killed git left of the locks that were claimed under `lock`.
    pub(super) fn clear_claimed(&self, lock: &Lock) {
        let claims = fs::read(lock.note(CLAIMS)).unwrap_or_default();
        let paths = fields(&claims).map(|path| RepoPath::new(path).path().to_owned());
        let (mut folders, locks): (Vec<_>, Vec<_>) = paths.partition(|path| path.is_dir());
        folders.push(self.top.clone());
        remove_if_stale(locks, &folders);
    }
}

/// Notes that a git of ours in `folder` is about to lock `files`.
pub(super) fn claim(lock: &Lock, folder: &Path, files: impl IntoIterator<Item = PathBuf>) {
    let locks = files.into_iter().map(|file| file.with_added_extension("lock"));
    let paths = locks.filter(|lock| !lock.exists()).chain([folder.to_owned()]);
    let paths: Vec<_> =
        paths.flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
    // A full disk must not keep `prune` from working. Without the note, git's error names the lock.
    let note = File::options().append(true).create(true).open(lock.note(CLAIMS));
    let _ = note.and_then(|mut note| note.write_all(&paths));
}

fn remove_if_stale(mut locks: Vec<PathBuf>, folders: &[PathBuf]) {
    for _ in 0..LOOKS {
        locks.retain(|lock| lock.exists());
        if locks.is_empty() {
            return;
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
    if !process::is_running_in("git", folders) {
        // If this fails, git's error names the lock.
        locks.iter().for_each(|lock| drop(fs::remove_file(lock)));
    }
}

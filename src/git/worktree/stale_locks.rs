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

use super::Lock;
use crate::git::repo_path::{RepoPath, fields};
use crate::{files, process};

const CLAIMS: &str = "claims";
/// A lock must last for all of these looks, which no editor's does.
const LOOKS: u32 = 10;
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// The note, kept beside a [`Lock`], of the files that our git is about to lock.
#[derive(Clone, Copy)]
pub(super) struct Claims<'a> {
    pub(super) lock: &'a Lock,
    /// The top of the run's worktree.
    pub(super) worktree: &'a Path,
}

impl Claims<'_> {
    /// Notes that a git of ours in `folder` is about to lock `files`.
    pub(super) fn add(&self, folder: &Path, files: impl IntoIterator<Item = PathBuf>) {
        let lock_files = files.into_iter().map(|file| file.with_added_extension("lock"));
        let mut bytes = Vec::new();
        for path in lock_files.filter(|file| !file.exists()).chain([folder.to_owned()]) {
            bytes.extend(path.as_os_str().as_bytes());
            bytes.push(0);
        }
        // A full disk must not keep `prune` from working. Without the note, git's error names the
        // lock.
        if let Ok(mut note) = File::options().append(true).create(true).open(self.lock.note(CLAIMS))
        {
            let _ = note.write_all(&bytes);
        }
    }

    /// Removes the note, once our git has been seen to end.
    pub(super) fn withdraw(&self) {
        let _ = fs::remove_file(self.lock.note(CLAIMS));
    }

    /// Removes what a killed git left of the locks in the note.
    pub(super) fn clear_claimed_locks(&self) {
        let note = fs::read(self.lock.note(CLAIMS)).unwrap_or_default();
        let paths = fields(&note).map(|path| RepoPath::new(path).path().to_owned());
        let (mut folders, locks): (Vec<_>, Vec<_>) = paths.partition(|path| path.is_dir());
        folders.push(self.worktree.to_owned());
        remove_if_stale(locks, &folders);
    }

    /// Removes the stale locks that need no claim: those in the worktree's repository, and the one
    /// on `branch_file`, which is the run's branch in the user's.
    pub(super) fn clear_own_locks(&self, branch_file: &Path) {
        let git_dir = self.worktree.join(".git");
        let mut locks = vec![branch_file.with_added_extension("lock")];
        for path in files::list(&git_dir, |path| !path.ends_with("objects")) {
            if path.extension().is_some_and(|extension| extension == "lock") {
                locks.push(git_dir.join(path));
            }
        }
        remove_if_stale(locks, &[self.worktree.to_owned()]);
    }
}

/// Removes those of `locks` that last, unless a git is running in one of `folders`.
fn remove_if_stale(mut locks: Vec<PathBuf>, folders: &[PathBuf]) {
    for _ in 0..LOOKS {
        locks.retain(|lock| lock.exists());
        if locks.is_empty() {
            return;
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
    if !process::is_running_in("git", folders) {
        for lock in locks {
            // If this fails, git's error names the lock.
            let _ = fs::remove_file(lock);
        }
    }
}

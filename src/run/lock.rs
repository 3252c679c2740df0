//! One loop to a working tree. The kernel drops the lock when its process dies.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use crate::text::file::is_git_top;

pub(crate) struct TreeLock {
    _held: File,
}

impl TreeLock {
    pub(super) fn take(locks: &Path, repo: &Path) -> Result<Self> {
        let tree = top_level(repo).unwrap_or(repo);
        let path = locks.join(hex::encode(Sha256::digest(tree.as_os_str().as_bytes())));
        let cannot = || format!("cannot lock {}", path.display());
        let mut file =
            File::options().append(true).create(true).open(&path).with_context(cannot)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(error).with_context(cannot),
            Err(TryLockError::WouldBlock) => bail!(
                "another dev-agent (process {}) is working in {}; let it end, or use a git worktree",
                fs::read_to_string(&path).unwrap_or_default(),
                tree.display()
            ),
        }
        file.set_len(0)
            .and_then(|()| write!(file, "{}", std::process::id()))
            .with_context(cannot)?;
        Ok(Self { _held: file })
    }
}

/// The top of the working tree that holds `path`, if it is in one.
pub(super) fn top_level(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| is_git_top(folder))
}

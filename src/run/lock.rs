//! One loop to a working tree, and one delivery to a ticket. A claim dies with its process.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use crate::text::file::is_git_top;

/// A lock on a working tree or a ticket, which is held until this is dropped.
pub(crate) struct Claim {
    _held: File,
}

impl Claim {
    /// Claims the working tree that holds `repo`, and fails if another process has it.
    pub(super) fn on_tree(locks: &Path, repo: &Path) -> Result<Self> {
        let tree = top_level(repo).unwrap_or(repo);
        match Self::take(locks, tree.as_os_str().as_bytes())? {
            Ok(claim) => Ok(claim),
            Err(process) => bail!(
                "another dev-agent (process {process}) is working in {}; \
                 let it end, or use a git worktree",
                tree.display()
            ),
        }
    }

    /// Claims a ticket of `repo`. Returns `None` if another process has it.
    pub(super) fn on_ticket(locks: &Path, repo: &Path, ticket: &str) -> Result<Option<Self>> {
        let name = [repo.as_os_str().as_bytes(), ticket.as_bytes()].join(&0);
        Ok(Self::take(locks, &name)?.ok())
    }

    /// Returns the claim, or else the id of the process that has it.
    fn take(locks: &Path, name: &[u8]) -> Result<Result<Self, String>> {
        let path = locks.join(hex::encode(Sha256::digest(name)));
        let cannot_lock = || format!("cannot lock {}", path.display());
        let mut file =
            File::options().append(true).create(true).open(&path).with_context(cannot_lock)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(error).with_context(cannot_lock),
            Err(TryLockError::WouldBlock) => {
                return Ok(Err(fs::read_to_string(&path).unwrap_or_default()));
            }
        }

        file.set_len(0).with_context(cannot_lock)?;
        write!(file, "{}", std::process::id()).with_context(cannot_lock)?;
        Ok(Ok(Self { _held: file }))
    }
}

/// Returns the top of the working tree that holds `path`, if it is in one.
pub(crate) fn top_level(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| is_git_top(folder))
}

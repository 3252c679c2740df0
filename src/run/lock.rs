//! One loop to a working tree, and one delivery to a ticket. A claim dies with its process.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use sha2::{Digest, Sha256};

use crate::text::file::is_git_top;

pub(crate) struct Claim {
    _held: File,
}

impl Claim {
    pub(super) fn on_tree(locks: &Path, repo: &Path) -> Result<Self> {
        let tree = top_level(repo).unwrap_or(repo);
        Self::take(locks, tree.as_os_str().as_bytes())?.map_err(|process| {
            anyhow!(
                "another dev-agent (process {process}) is working in {}; \
                 let it end, or use a git worktree",
                tree.display()
            )
        })
    }

    pub(super) fn on_ticket(locks: &Path, repo: &Path, ticket: &str) -> Result<Option<Self>> {
        let name = [repo.as_os_str().as_bytes(), ticket.as_bytes()].join(&0);
        Ok(Self::take(locks, &name)?.ok())
    }

    /// The claim, or else the id of the process that has it.
    fn take(locks: &Path, name: &[u8]) -> Result<Result<Self, String>> {
        let path = locks.join(hex::encode(Sha256::digest(name)));
        let cannot = || format!("cannot lock {}", path.display());
        let mut file =
            File::options().append(true).create(true).open(&path).with_context(cannot)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(error).with_context(cannot),
            Err(TryLockError::WouldBlock) => {
                return Ok(Err(fs::read_to_string(&path).unwrap_or_default()));
            }
        }
        file.set_len(0)
            .and_then(|()| write!(file, "{}", std::process::id()))
            .with_context(cannot)?;
        Ok(Ok(Self { _held: file }))
    }
}

/// The top of the working tree that holds `path`, if it is in one.
pub(crate) fn top_level(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| is_git_top(folder))
}

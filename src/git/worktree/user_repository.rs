//! The user's own repository, which a worktree is cloned from and lands in.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::Lock;
use crate::files::{self, Copying};
use crate::git::Git;
use crate::job::Job;
use crate::process::Environment;

/// What git itself keeps in its folder, besides names in capitals. Anything else belongs to a tool,
/// such as git-crypt's key or the files of Git LFS, and its filter needs it.
const GITS_OWN: [&str; 26] = [
    "branches",
    "commondir",
    "config",
    "description",
    "dev-agent-",
    "fsmonitor",
    "gc.",
    "gitdir",
    "hooks",
    "index",
    "info",
    "locked",
    "logs",
    "modules",
    "objects",
    "packed-refs",
    "rebase-",
    "refs",
    "reftable",
    "remotes",
    "rr-cache",
    "sequencer",
    "shallow",
    "sharedindex.",
    "svn",
    "worktrees",
];

/// The user's repository, as seen from the checkout that the run began in.
#[derive(Clone)]
pub(super) struct UserRepository {
    /// The top of that checkout.
    pub(super) top: PathBuf,
    pub(super) git: Git,
    /// The folder in which all runs keep their locks.
    locks: PathBuf,
    folders: Arc<OnceLock<GitFolders>>,
}

/// A working tree that the repository knows.
pub(super) struct Checkout {
    pub(super) path: PathBuf,
    /// Absent when its `HEAD` is detached.
    pub(super) branch: Option<String>,
}

impl UserRepository {
    pub(super) fn new(top: PathBuf, locks: PathBuf, environment: Environment) -> Self {
        Self { git: Git::new(&top, environment), top, locks, folders: Arc::default() }
    }

    /// The same repository, whose git commands share `lock`.
    pub(super) fn holding(&self, lock: &Lock) -> Self {
        Self { git: self.git.holding(lock), ..self.clone() }
    }

    /// Waits for the lock that all runs in this repository take for one `purpose`.
    pub(super) fn lock(&self, purpose: &str, job: &Job) -> Result<Lock> {
        let name = hex::encode(Sha256::digest(self.common_dir()?.as_os_str().as_bytes()));
        Lock::wait_for(&self.locks.join(format!("{name}.{purpose}")), job)
    }

    /// Where git keeps the repository. Git is asked only once.
    pub(super) fn folders(&self) -> Result<&GitFolders> {
        if let Some(folders) = self.folders.get() {
            return Ok(folders);
        }
        let own = self.git.path(&["--git-dir"])?;
        let common = self.git.path(&["--git-common-dir"])?;
        Ok(self.folders.get_or_init(|| GitFolders { own, common }))
    }

    /// The folder that all of the repository's checkouts share.
    pub(super) fn common_dir(&self) -> Result<&Path> {
        Ok(&self.folders()?.common)
    }

    /// Lists the repository's checkouts.
    pub(super) fn checkouts(&self) -> Result<Vec<Checkout>> {
        // The user's own comes first, since git lists it wrongly if its `.git` is apart.
        let current = self.git.line(&["branch", "--show-current"])?;
        let branch = if current.is_empty() { None } else { Some(current) };
        let mut checkouts = vec![Checkout { path: self.top.clone(), branch }];

        let listing = self.git.run(&["worktree", "list", "--porcelain"])?;
        for line in listing.split(|byte| *byte == b'\n') {
            if let Some(path) = line.strip_prefix(b"worktree ") {
                checkouts.push(Checkout { path: OsStr::from_bytes(path).into(), branch: None });
            } else if let Some(name) = line.strip_prefix(b"branch refs/heads/")
                && let Some(last) = checkouts.last_mut()
            {
                last.branch = Some(String::from_utf8_lossy(name).into_owned());
            }
        }
        Ok(checkouts)
    }

    /// Whether `branch` is being rebased in the checkout at `folder`.
    pub(super) fn is_rebasing(&self, folder: &Path, branch: &str) -> bool {
        let Ok(git_dir) = self.git.elsewhere(folder).path(&["--git-dir"]) else { return false };
        ["rebase-merge", "rebase-apply"].iter().any(|kind| {
            let name = fs::read_to_string(git_dir.join(kind).join("head-name"));
            name.is_ok_and(|name| name.trim_end().strip_prefix("refs/heads/") == Some(branch))
        })
    }

    /// Whether `branch` exists and has `commit`.
    pub(super) fn branch_has(&self, branch: &str, commit: &str) -> Result<bool> {
        let Some(tip) = self.git.tip_of(branch)? else { return Ok(false) };
        Ok(self.git.has_commit(commit)? && self.git.is_ancestor(commit, &tip)?)
    }

    /// Deletes `branch`, unless it is checked out somewhere.
    pub(super) fn delete_branch(&self, branch: &str) -> Result<()> {
        if self.git.tip_of(branch)?.is_none() {
            return Ok(());
        }
        let checkouts = self.checkouts()?;
        if !checkouts.iter().any(|checkout| checkout.branch.as_deref() == Some(branch)) {
            self.git.run(&["update-ref", "-d", &format!("refs/heads/{branch}")])?;
        }
        Ok(())
    }

    /// Lines that tell this repository from a clone of it, wherever it is moved. They say when it
    /// was made.
    pub(super) fn identity(&self) -> String {
        let Ok(folder) = self.common_dir() else { return String::new() };
        let created = folder.metadata().and_then(|folder| folder.created());
        // This one outlives a move to another disk.
        let described = folder.join("description").metadata().and_then(|file| file.modified());
        let times: String =
            [created, described].into_iter().flatten().map(|time| format!("{time:?}\n")).collect();
        if !times.is_empty() {
            return times;
        }
        folder.metadata().map(|folder| folder.ino().to_string()).unwrap_or_default()
    }
}

/// Where git keeps a repository.
pub(in crate::git) struct GitFolders {
    /// Git's folder for one checkout.
    pub(in crate::git) own: PathBuf,
    /// The folder that all checkouts share.
    pub(in crate::git) common: PathBuf,
}

impl GitFolders {
    /// Copies what is not git's own from both folders to `git_dir`.
    pub(in crate::git) fn copy_what_tools_keep(&self, git_dir: &Path) -> io::Result<()> {
        for folder in [&self.common, &self.own] {
            let (objects, others): (Vec<_>, Vec<_>) = files::list(folder, belongs_to_a_tool)
                .into_iter()
                .partition(|path| path.iter().any(|part| part == "objects"));
            files::copy(folder, git_dir, &objects, Copying::Linked)?;
            files::copy(folder, git_dir, &others, Copying::WithTimes)?;
        }
        Ok(())
    }
}

fn belongs_to_a_tool(path: &Path) -> bool {
    let name = path.iter().next().unwrap_or_default().to_string_lossy();
    !GITS_OWN.iter().any(|own| name.starts_with(own))
        && !name.starts_with(char::is_uppercase)
        && !name.ends_with(".lock")
}

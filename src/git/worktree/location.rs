//! Where a run's worktree is, how it relates to the user's checkout, and how it is removed.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::Lock;
use super::start::top_of;
use crate::git::Git;
use crate::git::repo_path::fields;
use crate::job::Job;
use crate::process::Environment;
use crate::protocol::StartPoint;

/// A worktree that need not exist yet.
#[derive(Clone)]
pub(crate) struct Worktree {
    pub(crate) top: PathBuf,
    /// The top of the user's checkout.
    pub(crate) checkout: PathBuf,
    pub(crate) branch: String,
    /// For what belongs with the worktree, and must not be in it.
    pub(crate) run_folder: PathBuf,
    pub(crate) start: StartPoint,
    pub(super) git: Git,
    pub(super) in_checkout: Git,
    locks: PathBuf,
    /// The repository's own folder, which names its locks.
    common_dir: Arc<OnceLock<PathBuf>>,
}

/// What becomes of the run's branch when its worktree is removed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Branch {
    Keep,
    Delete,
}

/// A working tree that the repository knows.
pub(super) struct Registered {
    pub(super) path: PathBuf,
    /// Absent when its `HEAD` is detached.
    pub(super) branch: Option<String>,
}

impl Worktree {
    /// `repo` is the folder of the checkout that `start` was taken in. `locks` is a folder that all
    /// runs share.
    pub(crate) fn new(
        repo: &Path,
        start: &StartPoint,
        (top, branch): (PathBuf, String),
        (run_folder, locks): (PathBuf, PathBuf),
        environment: Environment,
    ) -> Self {
        let checkout = top_of(repo, &start.prefix).to_owned();
        // If the worktree is damaged, git must not settle for a repository further up.
        let git = Git::new(&top, environment.clone())
            .with_variable("GIT_CEILING_DIRECTORIES", top.parent().unwrap_or(&top));
        let in_checkout = Git::new(&checkout, environment);
        let (start, common_dir) = (start.clone(), Arc::default());
        Self { git, in_checkout, top, checkout, branch, run_folder, start, locks, common_dir }
    }

    /// The folder that the run works in.
    pub(crate) fn root(&self) -> PathBuf {
        self.top.iter().chain(&self.start.prefix).collect()
    }

    pub(crate) fn existing_root(&self) -> Result<PathBuf> {
        let top = self.top.display();
        ensure!(
            self.top.join(".git").exists(),
            "the run's worktree {top} is gone; start another run"
        );
        Ok(self.root())
    }

    /// Whoever has this may move the repository's branches.
    pub(crate) fn landing_lock(&self, job: &Job) -> Result<Lock> {
        self.lock("landing", job)
    }

    /// Git fails to list the worktrees while another git is adding or removing one.
    pub(super) fn registry_lock(&self, job: &Job) -> Result<Lock> {
        self.lock("worktrees", job)
    }

    pub(super) fn common_dir(&self) -> Result<&Path> {
        if let Some(known) = self.common_dir.get() {
            return Ok(known);
        }
        let found = self.in_checkout.path(&["--git-common-dir"])?;
        Ok(self.common_dir.get_or_init(|| found))
    }

    fn lock(&self, purpose: &str, job: &Job) -> Result<Lock> {
        let name = hex::encode(Sha256::digest(self.common_dir()?.as_os_str().as_bytes()));
        Lock::wait_for(&self.locks.join(format!("{name}.{purpose}")), job)
    }

    pub(super) fn holding(&self, lock: &Lock) -> Self {
        let (git, in_checkout) = (self.git.holding(lock), self.in_checkout.holding(lock));
        Self { git, in_checkout, ..self.clone() }
    }

    pub(super) fn own_ref(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    /// The caller has the registry's lock.
    pub(super) fn registered(&self) -> Result<Vec<Registered>> {
        let mut all: Vec<Registered> = Vec::new();
        for field in fields(&self.in_checkout.run(&["worktree", "list", "--porcelain", "-z"])?) {
            if let Some(path) = field.strip_prefix(b"worktree ") {
                all.push(Registered { path: OsStr::from_bytes(path).into(), branch: None });
            } else if let Some(name) = field.strip_prefix(b"branch refs/heads/")
                && let Some(last) = all.last_mut()
            {
                last.branch = Some(String::from_utf8_lossy(name).into_owned());
            }
        }
        Ok(all)
    }

    /// Whether the branch that the run started from has `commit`.
    pub(crate) fn has_landed(&self, commit: &str) -> Result<bool> {
        let Some(branch) = &self.start.branch else { return Ok(false) };
        match self.in_checkout.resolve(&format!("refs/heads/{branch}"))? {
            Some(tip) => Ok(self.in_checkout.is_ancestor(commit, &tip)?),
            None => Ok(false),
        }
    }

    /// The commit on the run's branch, while there is such a branch.
    pub(crate) fn branch_tip(&self) -> Result<Option<String>> {
        Ok(self.in_checkout.resolve(&self.own_ref())?)
    }

    /// Whether the worktree or its branch differs from the start, or git cannot tell.
    pub(crate) fn may_hold_work(&self) -> bool {
        let is_clean = || {
            self.git
                .read(&["status", "--porcelain", "-unormal"], 1)
                .is_ok_and(|it| it.bytes.is_empty())
        };
        let has_commits =
            self.branch_tip().is_ok_and(|tip| tip.is_some_and(|tip| tip != self.start.commit));
        has_commits || self.top.exists() && !is_clean()
    }

    /// Whether the checkout has the run's branch, or with no worktree left, its first commit.
    pub(crate) fn fits_its_checkout(&self) -> bool {
        let first = format!("{}^{{commit}}", self.start.commit);
        let mark = if self.top.exists() { self.own_ref() } else { first };
        self.has_a_repository() && self.in_checkout.resolve(&mark).is_ok_and(|id| id.is_some())
    }

    /// Tells the worktree where its repository has moved to.
    pub(crate) fn reconnect(&self) {
        // It also fails for faults in other worktrees. One in ours shows at its next use.
        let _ = self.top.exists().then(|| self.in_checkout.run(&["worktree", "repair"]));
    }

    pub(crate) fn has_a_repository(&self) -> bool {
        self.checkout.join(".git").exists()
    }

    /// Removes whatever is left of the worktree.
    pub(crate) fn remove(&self, branch: Branch, job: &Job) -> Result<()> {
        self.remove_files()?;
        self.writing(&self.registry_lock(job)?, |this| this.unregister(branch))
    }

    pub(super) fn remove_files(&self) -> Result<()> {
        match fs::remove_dir_all(&self.top) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot remove {}", self.top.display())),
        }
    }

    /// The caller has the registry's lock. A branch that somebody has checked out stays.
    pub(super) fn unregister(&self, branch: Branch) -> Result<()> {
        // Git can neither list nor remove a worktree that it was killed while making.
        for folder in self.registrations(self.common_dir()?) {
            fs::remove_dir_all(folder)?;
        }
        let (ours, others): (Vec<_>, Vec<_>) =
            self.registered()?.into_iter().partition(|known| known.path == self.top);
        if !ours.is_empty() {
            let remove = ["worktree", "remove", "--force", "--force"].map(OsStr::new);
            self.in_checkout.run(&[&remove[..], &[self.top.as_os_str()]].concat())?;
        }
        let is_in_use = others.iter().any(|known| known.branch.as_ref() == Some(&self.branch));
        if branch == Branch::Delete && !is_in_use && self.branch_tip()?.is_some() {
            self.in_checkout.run(&["update-ref", "-d", &self.own_ref()])?;
        }
        Ok(())
    }
}

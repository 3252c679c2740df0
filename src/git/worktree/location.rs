//! Where a run's worktree is, how it relates to the user's checkout, and how it is removed.

use std::ffi::OsStr;

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::Lock;
use super::start::top_of;
use crate::files;
use crate::git::Git;
use crate::job::Job;
use crate::process::Environment;
use crate::protocol::{Destination, FlowSetup, StartPoint};

pub(super) const BIRTHMARKS: &str = "dev-agent-origin";

/// A worktree that need not exist yet.
#[derive(Clone)]
pub(crate) struct Worktree {
    pub(crate) top: PathBuf,
    /// The folder that holds it and the copies of its neighbours. With none, that is `top`.
    pub(crate) home: PathBuf,
    /// The top of the user's checkout.
    pub(crate) checkout: PathBuf,
    pub(crate) branch: String,
    /// For what belongs with the worktree, and must not be in it.
    pub(crate) run_folder: PathBuf,
    pub(crate) start: StartPoint,
    pub(super) git: Git,
    pub(super) in_checkout: Git,
    locks: PathBuf,
    users_folders: Arc<OnceLock<[PathBuf; 2]>>,
}

/// A file in the run's folder, for as long as its worktree is being removed.
const REMOVING: &str = ".removing-worktree";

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
        FlowSetup { start, nest, .. }: &FlowSetup,
        (home, branch): (PathBuf, String),
        (run_folder, locks): (PathBuf, PathBuf),
        environment: Environment,
    ) -> Self {
        let top: PathBuf = home.iter().chain(nest).collect();
        let checkout = top_of(repo, &start.prefix).to_owned();
        // If the worktree is damaged, git must not settle for a repository further up.
        let git = Git::new(&top, environment.clone())
            .with_variable("GIT_CEILING_DIRECTORIES", top.parent().unwrap_or(&top));
        let in_checkout = Git::new(&checkout, environment);
        let (start, users_folders) = (start.clone(), Arc::default());
        Self {
            git,
            in_checkout,
            top,
            home,
            checkout,
            branch,
            run_folder,
            start,
            locks,
            users_folders,
        }
    }

    /// The folder that the run works in.
    pub(crate) fn root(&self) -> PathBuf {
        self.top.iter().chain(&self.start.prefix).collect()
    }

    pub(crate) fn existing_root(&self) -> Result<PathBuf> {
        let top = self.top.display();
        ensure!(
            self.git_dir().exists() || self.unlinked_git_dir().exists(),
            "the run's worktree {top} is gone; start another run"
        );
        Ok(self.root())
    }

    /// Whoever has this may move the repository's branches.
    pub(crate) fn landing_lock(&self, job: &Job) -> Result<Lock> {
        self.lock("landing", job)
    }

    /// Git's folder for the checkout, and the one that all of the repository's checkouts share.
    pub(super) fn users_folders(&self) -> Result<&[PathBuf; 2]> {
        if let Some(known) = self.users_folders.get() {
            return Ok(known);
        }
        let found =
            [self.in_checkout.path(&["--git-dir"])?, self.in_checkout.path(&["--git-common-dir"])?];
        Ok(self.users_folders.get_or_init(|| found))
    }

    pub(super) fn common_dir(&self) -> Result<&Path> {
        Ok(&self.users_folders()?[1])
    }

    /// The branch that a commit is for.
    pub(crate) fn target<'a>(&'a self, to: Destination, name: Option<&'a str>) -> &'a str {
        let named = if to == Destination::Current { self.start.branch.as_deref() } else { name };
        named.unwrap_or(&self.branch)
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

    /// The user's checkouts. Their own comes first, since git lists it wrongly if its `.git` is apart.
    pub(super) fn registered(&self) -> Result<Vec<Registered>> {
        let own = self.in_checkout.line(&["branch", "--show-current"])?;
        let branch = Some(own).filter(|it| !it.is_empty());
        let mut all = vec![Registered { path: self.checkout.clone(), branch }];
        for line in
            self.in_checkout.run(&["worktree", "list", "--porcelain"])?.split(|it| *it == b'\n')
        {
            if let Some(path) = line.strip_prefix(b"worktree ") {
                all.push(Registered { path: OsStr::from_bytes(path).into(), branch: None });
            } else if let Some(name) = line.strip_prefix(b"branch refs/heads/")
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
            Some(tip) => Ok(self.in_checkout.has_commit(commit)?
                && self.in_checkout.is_ancestor(commit, &tip)?),
            None => Ok(false),
        }
    }

    /// Whether the ref `name` is there, with a commit that the checkout lacks.
    pub(crate) fn is_ahead_of_the_checkout(&self, name: &str) -> bool {
        self.in_checkout.is_ancestor(name, "HEAD").is_ok_and(|is_merged| !is_merged)
    }

    /// The commit on the run's branch in the user's repository, while they have that branch.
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
        let has_moved = |tip: Option<String>| tip.is_some_and(|tip| tip != self.start.commit);
        self.branch_tip().is_ok_and(has_moved)
            || self.top.exists() && (!is_clean() || self.git.resolve("HEAD").is_ok_and(has_moved))
    }

    /// Whether the checkout is the very one that the run began in. Once the worktree has gone, any
    /// with the run's first commit will do.
    pub(crate) fn fits_its_checkout(&self) -> bool {
        let has = |commit: &str| self.in_checkout.has_commit(commit).unwrap_or(false);
        self.has_a_repository()
            && match fs::read_to_string(self.git_dir().join(BIRTHMARKS)) {
                Ok(then) => self.birthmarks().lines().any(|mark| then.lines().any(|it| it == mark)),
                // Release 0.1.0 kept the run's branch there.
                Err(_) if self.top.exists() => has(&self.own_ref()),
                Err(_) => has(&self.start.commit),
            }
    }

    /// What tells the user's repository from a clone of it, wherever it is moved: when it was made.
    /// The second outlives a move to another disk.
    pub(super) fn birthmarks(&self) -> String {
        let Ok(folder) = self.common_dir() else { return String::new() };
        let made = folder.metadata().and_then(|it| it.created());
        let described = folder.join("description").metadata().and_then(|it| it.modified());
        let marks = [made, described].into_iter().flatten().map(|time| format!("{time:?}\n"));
        let marks: String = marks.collect();
        if marks.is_empty() {
            folder.metadata().map(|it| it.ino().to_string()).unwrap_or_default()
        } else {
            marks
        }
    }

    /// Tells a linked worktree, as release 0.1.0 made, where its repository has moved to.
    pub(crate) fn reconnect(&self) {
        // It also fails for faults in other worktrees. One in ours shows at its next use.
        let _ = self.git_dir().is_file().then(|| self.in_checkout.run(&["worktree", "repair"]));
    }

    pub(crate) fn has_a_repository(&self) -> bool {
        self.checkout.join(".git").exists()
    }

    /// Whether the clone has a stash, which would go with it. A linked worktree's is the user's own.
    pub(crate) fn has_a_stash(&self) -> bool {
        self.git_dir().is_dir() && matches!(self.git.resolve("refs/stash"), Ok(Some(_)))
    }

    /// What git gets, for whatever else looks at the worktree.
    pub(crate) fn environment(&self) -> Environment {
        self.in_checkout.environment()
    }

    /// Whether a removal began and did not end.
    pub(crate) fn is_being_removed(&self) -> bool {
        self.run_folder.join(REMOVING).exists()
    }

    /// Removes whatever is left of the worktree.
    pub(crate) fn remove(&self, branch: Branch, job: &Job) -> Result<()> {
        self.remove_files()?;
        if branch == Branch::Keep || self.branch_tip()?.is_none() {
            return Ok(());
        }
        self.writing(&self.lock("branches", job)?, Self::delete_the_branch)
    }

    pub(super) fn remove_files(&self) -> Result<()> {
        // Without this mark, a removal that is cut short only leaves more for `prune`.
        let mark = self.run_folder.join(REMOVING);
        let _ = std::fs::write(&mark, "");
        files::remove_all(&self.home)
            .with_context(|| format!("cannot remove {}", self.home.display()))?;
        let _ = std::fs::remove_file(mark);
        self.forget_the_link()
    }

    /// Removes the run's branch from the user's repository, unless they have it checked out.
    pub(super) fn delete_the_branch(&self) -> Result<()> {
        let is_ours = |known: &Registered| known.branch.as_ref() == Some(&self.branch);
        if self.branch_tip()?.is_some() && !self.registered()?.iter().any(is_ours) {
            self.in_checkout.run(&["update-ref", "-d", &self.own_ref()])?;
        }
        Ok(())
    }
}

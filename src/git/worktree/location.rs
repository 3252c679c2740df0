//! Where a run's worktree is, what state it is in, and the way to each of its parts.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::backlog::Tickets;
use super::clone::{IDENTITY, PrivateClone};
use super::commit::Committer;
use super::ignored::IgnoredFiles;
use super::mover::Mover;
use super::neighbours::Neighbours;
use super::start::top_of;
use super::unlink::OldLink;
use super::user_repository::UserRepository;
use super::{Console, Lock};
use crate::git::Git;
use crate::process::Environment;
use crate::protocol::{Destination, FlowSetup, StartPoint};

/// A workflow's worktree, which need not exist yet.
#[derive(Clone)]
pub(crate) struct Worktree {
    pub(crate) top: PathBuf,
    /// The folder that holds it and the copies of its neighbours. With none, that is `top`.
    pub(crate) home: PathBuf,
    /// The top of the user's checkout.
    pub(crate) checkout: PathBuf,
    /// The run's own branch.
    pub(crate) branch: String,
    /// For what belongs with the worktree, and must not be in it.
    pub(crate) run_folder: PathBuf,
    pub(crate) start: StartPoint,
    pub(super) git: Git,
    pub(super) user: UserRepository,
}

impl Worktree {
    /// Describes the worktree of `flow`, and makes nothing. `repo` is the folder of the checkout
    /// that the run starts in, and `locks` is a folder that all runs share.
    pub(crate) fn new(
        repo: &Path,
        flow: &FlowSetup,
        home: PathBuf,
        branch: String,
        run_folder: PathBuf,
        locks: PathBuf,
        environment: Environment,
    ) -> Self {
        let top: PathBuf = home.iter().chain(&flow.nest).collect();
        let checkout = top_of(repo, &flow.start.prefix).to_owned();
        // If the worktree is damaged, git must not settle for a repository further up.
        let git = Git::new(&top, environment.clone())
            .with_variable("GIT_CEILING_DIRECTORIES", top.parent().unwrap_or(&top));
        let user = UserRepository::new(checkout.clone(), locks, environment);
        Self { top, home, checkout, branch, run_folder, start: flow.start.clone(), git, user }
    }

    /// The same worktree, whose git commands share `lock`.
    pub(super) fn holding(&self, lock: &Lock) -> Self {
        Self { git: self.git.holding(lock), user: self.user.holding(lock), ..self.clone() }
    }

    /// The folder that the run works in.
    pub(crate) fn root(&self) -> PathBuf {
        self.private_clone().root()
    }

    /// As [`Self::root`], but it fails if the worktree is gone.
    pub(crate) fn existing_root(&self) -> Result<PathBuf> {
        let top = self.top.display();
        ensure!(
            self.private_clone().git_dir().exists() || self.old_link().new_git_dir().exists(),
            "the run's worktree {top} is gone; start another run"
        );
        Ok(self.root())
    }

    /// The branch that a commit is for. `name` is the one that the person asked for, if any.
    pub(crate) fn target<'a>(&'a self, to: Destination, name: Option<&'a str>) -> &'a str {
        let name = if to == Destination::Current { self.start.branch.as_deref() } else { name };
        name.unwrap_or(&self.branch)
    }

    /// The variables that git gets, for whatever else looks at the worktree.
    pub(crate) fn environment(&self) -> Environment {
        self.user.git.environment()
    }

    /// Whether the branch that the run started from has `commit`.
    pub(crate) fn has_landed(&self, commit: &str) -> Result<bool> {
        match &self.start.branch {
            Some(branch) => self.user.branch_has(branch, commit),
            None => Ok(false),
        }
    }

    /// Whether the ref `name` is there, with a commit that the checkout lacks.
    pub(crate) fn is_ahead_of_the_checkout(&self, name: &str) -> bool {
        self.user.git.is_ancestor(name, "HEAD").is_ok_and(|is_merged| !is_merged)
    }

    /// The commit on the run's branch in the user's repository, while they have that branch.
    pub(crate) fn branch_tip(&self) -> Result<Option<String>> {
        Ok(self.user.git.tip_of(&self.branch)?)
    }

    /// Whether the worktree or its branch differs from the start, or git cannot tell.
    pub(crate) fn may_hold_work(&self) -> bool {
        let has_moved = |tip: Option<String>| tip.is_some_and(|tip| tip != self.start.commit);
        if self.branch_tip().is_ok_and(has_moved) {
            return true;
        }
        if !self.top.exists() {
            return false;
        }
        let status = self.git.read(&["status", "--porcelain", "-unormal"], 1);
        let is_clean = status.is_ok_and(|status| status.bytes.is_empty());
        !is_clean || self.git.resolve("HEAD").is_ok_and(has_moved)
    }

    /// Whether the checkout is the very one that the run began in. Once the worktree has gone, any
    /// with the run's first commit will do.
    pub(crate) fn fits_its_checkout(&self) -> bool {
        if !self.has_a_repository() {
            return false;
        }
        let clone = self.private_clone();
        if let Ok(recorded) = fs::read_to_string(clone.git_dir().join(IDENTITY)) {
            let identity = self.user.identity();
            return identity.lines().any(|line| recorded.lines().any(|old| old == line));
        }
        // Release 0.1.0 recorded no identity, and kept the run's branch in the user's repository.
        let commit = if self.top.exists() { &clone.own_ref() } else { &self.start.commit };
        self.user.git.has_commit(commit).unwrap_or(false)
    }

    /// Whether the user's checkout is still a repository.
    pub(crate) fn has_a_repository(&self) -> bool {
        self.checkout.join(".git").exists()
    }

    /// Whether the clone has a stash, which would go with it. A linked worktree's is the user's
    /// own.
    pub(crate) fn has_a_stash(&self) -> bool {
        self.private_clone().git_dir().is_dir()
            && matches!(self.git.resolve("refs/stash"), Ok(Some(_)))
    }
}

/// The parts. Each has one job, and borrows only what that needs.
impl Worktree {
    /// Makes commits as the user would, with their hooks and their signature on `console`.
    pub(crate) fn committer<'a>(&'a self, console: &'a Console<'a>) -> Committer<'a> {
        Committer { clone: self.private_clone(), console }
    }

    /// Moves the worktree to another commit.
    pub(crate) fn mover(&self) -> Mover<'_> {
        Mover { clone: self.private_clone() }
    }

    /// Keeps the person's ignored files from landing.
    pub(crate) fn ignored_files(&self) -> IgnoredFiles<'_> {
        IgnoredFiles { clone: self.private_clone() }
    }

    /// Looks after the copies of what the project needs from beside it.
    pub(crate) fn neighbours(&self) -> Neighbours<'_> {
        Neighbours {
            checkout: &self.checkout,
            prefix: &self.start.prefix,
            top: &self.top,
            home: &self.home,
        }
    }

    /// Looks tickets and their commits up in the user's repository.
    pub(crate) fn tickets(&self) -> Tickets<'_> {
        Tickets { git: &self.user.git, checkout: &self.checkout, branch: &self.branch }
    }

    /// The worktree's own repository.
    pub(super) fn private_clone(&self) -> PrivateClone<'_> {
        PrivateClone {
            top: &self.top,
            git: &self.git,
            branch: &self.branch,
            start: &self.start,
            user: &self.user,
        }
    }

    /// What ties a worktree of release 0.1.0 to the user's repository.
    pub(super) fn old_link(&self) -> OldLink<'_> {
        OldLink { clone: self.private_clone(), run_name: self.run_folder.file_name() }
    }
}

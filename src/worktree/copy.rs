//! A short-lived copy of a snapshot, with the ignored files of the live tree around it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::neighbourhood::{last_parts, link_neighbours};
use super::original::Original;
use super::replica::Replica;
use super::warm::{Warm, WarmCache};
use super::{
    Policy, Pool, active_twin, for_copy, holds_dependencies, nest_for, twin_active_virtualenv,
};
use crate::files::{self, Copying, Scratch};
use crate::git::{self, Snapshots};
use crate::job::Job;
use crate::process::Environment;
use crate::protocol::{RepoConfig, SandboxTerms, Snapshot};

/// The most that is taken from the checkout in place of one path that an agent wrote or removed.
const REPLACED_LIMIT: u64 = 1 << 30;

/// The folders that copies are made in, and that they start warm from.
pub(crate) struct Storage {
    /// Holds the copies, and is removed with this.
    pub(crate) copies: Scratch,
    /// The live tree's twin of the active virtualenv, where that tree is a worktree.
    pub(crate) twin: PathBuf,
    /// The live tree's ledger, where that tree is a worktree.
    pub(crate) ledger: PathBuf,
    pub(crate) pool: Pool,
    pub(crate) warm_cache: WarmCache,
}

impl Storage {
    /// Makes an empty private folder.
    pub(crate) fn scratch(&self) -> std::io::Result<Scratch> {
        Scratch::new(self.copies.path(), "")
    }
}

/// Where copies come from, and where they go.
pub(crate) struct Copier<'a> {
    /// Those of the live tree.
    pub(crate) snapshots: &'a Snapshots,
    pub(crate) storage: &'a Storage,
    /// The top of the user's checkout, which their variables speak of.
    pub(crate) checkout: &'a Path,
    pub(crate) policy: Policy,
    pub(crate) environment: &'a Environment,
    /// For how many levels upwards a copy has the live tree's neighbours.
    pub(crate) levels: usize,
    pub(crate) job: &'a Job,
}

/// The ignored files of the live tree that a copy does not get.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Without {
    pub(crate) dependencies: bool,
    /// Those that may hold a secret, unless they are asked for.
    pub(crate) secrets: bool,
    /// From the top. Where the live tree is a worktree, the copy has these as the checkout does.
    pub(crate) paths: Vec<PathBuf>,
    /// Ignored paths that the copy lacks altogether, as a fresh clone would.
    pub(crate) absent: Vec<PathBuf>,
}

/// A copy of a snapshot. Dropping it gives it back to the pool.
pub(crate) struct TreeCopy {
    pub(crate) top: PathBuf,
    /// The folder that the run works in.
    pub(crate) root: PathBuf,
    pub(crate) environment: Environment,
    replica: Replica,
    scratch: Scratch,
}

impl<'a> Copier<'a> {
    /// Makes a copier for the person's checkout itself, whose project has the settings `config`.
    pub(crate) fn of_a_checkout(
        snapshots: &'a Snapshots,
        storage: &'a Storage,
        config: &RepoConfig,
        environment: &'a Environment,
        job: &'a Job,
    ) -> Result<Self> {
        let checkout = snapshots.top();
        let root = checkout.join(snapshots.prefix());
        let neighbours: Vec<_> =
            config.neighbours.iter().map(|path| git::plain(&root.join(path))).collect();
        let policy = Policy::new(&SandboxTerms::new(config, false), checkout, snapshots.prefix())?;
        let levels = nest_for(checkout, &neighbours).iter().count();
        Ok(Self { snapshots, storage, checkout, policy, environment, levels, job })
    }

    /// Makes a copy with the files of `snapshot`, and the live tree's ignored files less those in
    /// `without`.
    pub(crate) fn copy(&self, snapshot: &Snapshot, without: &Without) -> Result<TreeCopy> {
        self.make(snapshot, without).context("the tree could not be copied")
    }

    fn make(&self, snapshot: &Snapshot, without: &Without) -> Result<TreeCopy> {
        let live = self.snapshots.top();
        let scratch = self.storage.scratch()?;
        let home = scratch.path().join("tree");
        let top =
            if self.levels == 0 { home.clone() } else { home.join(last_parts(live, self.levels)) };
        let replica = Replica {
            top: top.clone(),
            checkout: self.checkout.to_owned(),
            ledger: scratch.path().join("ledger"),
            pool: self.storage.pool.clone(),
            warm_cache: self.storage.warm_cache.clone(),
        };

        let mut policy = self.policy.without(&without.paths).without(&without.absent);
        policy.withholds_secrets = without.secrets;
        policy.has_node_modules = !without.dependencies;
        policy.has_virtualenvs = !without.dependencies;

        let original = Original::of(self.snapshots, snapshot)?.with_ledger(&self.storage.ledger);
        replica.fill(&original, &policy, self.environment, self.job, || {
            self.snapshots.twin().correct_copy(&top, snapshot)?;
            self.take_from_the_checkout(without, &top)?;
            git::lend_repository(live, &top, self.environment)
        })?;
        link_neighbours(live, &top, &home)?;

        let root: PathBuf = top.iter().chain(self.snapshots.prefix()).collect();
        std::fs::create_dir_all(&root)?;
        let twin = active_twin(scratch.path());
        twin_active_virtualenv(Some(&self.storage.twin), live, &top, &twin)?;
        // What the copy borrows lies among our own files, if there is no other place for worktrees.
        let environment = self.environment.clone().reading(live).reading(&self.storage.twin);
        let environment = for_copy(self.checkout, scratch.path(), &top, &root, &twin, environment);
        Ok(TreeCopy { top, root, environment, replica, scratch })
    }

    /// Gives the copy at `top` the checkout's own version of each of `without.paths`, where that is safe
    /// and small.
    fn take_from_the_checkout(&self, without: &Without, top: &Path) -> Result<()> {
        if self.checkout == self.snapshots.top() {
            return Ok(());
        }
        for path in &without.paths {
            let theirs = self.checkout.join(path);
            let may_be_copied = theirs.symlink_metadata().is_ok_and(|file| !file.is_symlink())
                && !without.absent.iter().any(|absent| path.starts_with(absent))
                && !self.policy.withholds(path)
                && !self.policy.is_not_needed(path)
                && !theirs.ancestors().any(holds_dependencies)
                && files::size_within(&theirs, |_| true, REPLACED_LIMIT).is_some();
            if may_be_copied {
                files::copy_all(&theirs, &top.join(path), Copying::WithTimes)?;
            }
        }
        Ok(())
    }
}

impl TreeCopy {
    /// The cache of installs and builds, as this copy uses it.
    pub(crate) fn warm(&self) -> Warm<'_> {
        Warm {
            warm_cache: &self.replica.warm_cache,
            origin: &self.replica.checkout,
            home: &self.top,
            top: &self.top,
        }
    }

    /// A place outside the tree, which goes with the copy.
    pub(crate) fn beside(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }
}

impl Drop for TreeCopy {
    fn drop(&mut self) {
        self.replica.release();
    }
}

//! The folder that a run's effects work in: the checkout, the step loop's worktree, or a workflow's.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{Context, Result};

use super::past::Past;
use super::{Executor, TraceFile};
use crate::core::RunRecord;
use crate::git::{self, Git, Head, Snapshots, TreePaths, Worktree};
use crate::job::Job;
use crate::parallel::both;
use crate::process::Environment;
use crate::protocol::{Outcome, Snapshot};
use crate::text::{redact_json, redirect};
use crate::worktree::{
    Following, Original, Policy, Replica, active_twin, for_copy, link_neighbours,
    twin_active_virtualenv,
};

/// A folder that effects work in, with the environment and the snapshots that go with it.
pub(super) struct Workdir {
    /// The project's folder.
    pub(super) root: PathBuf,
    pub(super) environment: Environment,
    pub(super) snapshots: Snapshots,
}

/// The folders of one run. Each is opened on first use, since a worktree is made only once
/// something is to run.
#[derive(Default)]
pub(super) struct Workdirs {
    checkout: OnceLock<Workdir>,
    worktree: OnceLock<Workdir>,
    /// Whether the step loop has its worktree by now, and has not gone on in place.
    has_a_worktree: AtomicBool,
    freshness: Mutex<Freshness>,
}

/// How far this process has brought the worktree up to date.
#[derive(Default)]
pub(super) struct Freshness {
    /// Whether it has had all of the person's ignored files.
    pub(super) has_everything: bool,
    /// What the checkout had checked out when the step loop's worktree last got its repository.
    pub(super) head: Option<Head>,
}

impl Executor {
    /// Returns the folder that agents and checks run in now.
    pub(super) fn workdir(&self) -> Result<&Workdir> {
        match &self.worktree {
            Some(worktree) => {
                get_or_open(&self.workdirs.worktree, || self.workflows_workdir(worktree))
            }
            None if self.has_the_loops_worktree() => self.loops_workdir(),
            None => self.checkout(),
        }
    }

    /// Returns the person's own folder, for the step loop.
    pub(super) fn checkout(&self) -> Result<&Workdir> {
        get_or_open(&self.workdirs.checkout, || {
            let snapshots = self.folder.snapshots(&self.setup.repo, self.environment.clone())?;
            let environment = self.environment.clone().writing(snapshots.top());
            Ok(Workdir { root: self.setup.repo.clone(), environment, snapshots })
        })
    }

    /// Returns the step loop's worktree, whether or not it has been made yet.
    pub(super) fn loops_workdir(&self) -> Result<&Workdir> {
        get_or_open(&self.workdirs.worktree, || {
            let checkout = &self.checkout()?.snapshots;
            let top = self.replica()?.top;
            let root: PathBuf = top.iter().chain(checkout.prefix()).collect();
            let environment = self.environment_for(checkout.top(), &top, &root);
            Ok(Workdir { root, environment, snapshots: checkout.of_the_copy(&top) })
        })
    }

    fn workflows_workdir(&self, worktree: &Worktree) -> Result<Workdir> {
        let root = worktree.existing_root()?;
        worktree.restore_settings()?;
        let environment = self.environment_for(&worktree.checkout, &worktree.top, &root);
        let snapshots = self.folder.snapshots(&root, self.environment.clone())?;
        Ok(Workdir { root, environment, snapshots })
    }

    fn environment_for(&self, checkout: &Path, top: &Path, root: &Path) -> Environment {
        let home = self.folder.worktree_home();
        for_copy(
            checkout,
            &home,
            top,
            root,
            &active_twin(&self.folder.path),
            self.environment.clone(),
        )
    }

    /// Learns where the run works from now on.
    pub(super) fn follow_the_workplace(&self, record: &RunRecord) {
        let has_a_worktree = record.tree.workplace.has_a_worktree();
        self.workdirs.has_a_worktree.store(has_a_worktree, Ordering::Relaxed);
    }

    /// Whether this is a run of the step loop that works in a worktree by now.
    pub(super) fn has_the_loops_worktree(&self) -> bool {
        self.workdirs.has_a_worktree.load(Ordering::Relaxed)
    }

    /// Whether agents and checks run in a worktree of either kind.
    pub(super) fn is_in_a_worktree(&self) -> bool {
        self.worktree.is_some() || self.has_the_loops_worktree()
    }

    /// Returns the tree that the person edits while a card is open, and how `record` last saw it.
    pub(super) fn edited_tree<'a>(
        &self,
        record: &'a RunRecord,
    ) -> Result<Option<(&Snapshots, &'a Snapshot)>> {
        if let Some(seen) = record.tree.workplace.checkout() {
            return Ok(Some((&self.checkout()?.snapshots, seen)));
        }
        let snapshots = &self.workdir()?.snapshots;
        Ok(record.tree.current().map(|seen| (snapshots, seen)))
    }

    /// Returns the top of the person's checkout, and the project's folder from there.
    pub(super) fn checkout_and_prefix(&self) -> Result<(&Path, &Path)> {
        if let Some(worktree) = &self.worktree {
            return Ok((&worktree.checkout, &worktree.start.prefix));
        }
        let snapshots = &self.checkout()?.snapshots;
        Ok((snapshots.top(), snapshots.prefix()))
    }

    /// Returns the copy of the checkout that is the run's worktree.
    pub(super) fn replica(&self) -> Result<Replica> {
        let top = if let Some(worktree) = &self.worktree {
            worktree.top.clone()
        } else {
            let nest = self.setup.work.step_nest().context("this run has no worktree")?;
            self.folder.worktree_home().join(nest)
        };
        let (checkout, _) = self.checkout_and_prefix()?;
        Ok(self.folder.replica(top, checkout))
    }

    /// Says which of the person's ignored files the run's copies get.
    pub(super) fn policy(&self, past: &Past) -> Result<Policy> {
        let (checkout, prefix) = self.checkout_and_prefix()?;
        let mut policy = Policy::new(&past.sandbox, checkout, prefix)?;
        if self.worktree.is_some() {
            policy.withholds_secrets = true;
            let has_uvs_lockfile = checkout.join(prefix).join("uv.lock").exists();
            // Otherwise its install makes one.
            policy.has_virtualenvs = self.setup.config.setup.is_empty() && !has_uvs_lockfile;
        }
        Ok(policy)
    }

    /// Lists the checkout's files as a workflow copies them, where git brings the tree's own.
    pub(super) fn ignored_files_of<'a>(
        &'a self,
        checkout: &'a Path,
        git: &'a Git,
        tree: TreePaths,
    ) -> Result<Original<'a>> {
        Original::new(checkout, git, tree, |path| {
            TraceFile::is_ours(path) || self.folder.is_kept_in(&checkout.join(path))
        })
    }

    /// Copies the active virtualenv of `checkout`, for the worktree whose top is `top`.
    pub(super) fn copy_the_virtualenv(&self, checkout: &Path, top: &Path) -> Result<()> {
        twin_active_virtualenv(None, checkout, top, &active_twin(&self.folder.path))?;
        Ok(())
    }

    /// Locks the note of how far the worktree is up to date.
    pub(super) fn freshness(&self) -> MutexGuard<'_, Freshness> {
        self.workdirs.freshness.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the worktree what the checkout has gained outside the tree, before a command runs there.
    pub(super) fn bring_up_to_date(&self, past: &Past, job: &Job) -> Result<()> {
        let Some(snapshot) = &past.snapshot else { return Ok(()) };
        if !self.is_in_a_worktree() {
            return Ok(());
        }

        let mut freshness = self.freshness();
        let replica = self.replica()?;
        let following =
            if freshness.has_everything { Following::Settings } else { Following::Everything };
        let tree = self.workdir()?.snapshots.twin().paths(snapshot)?;
        if self.worktree.is_some() {
            self.update_workflows_worktree(&replica, tree, following, past, job)?;
        } else {
            self.update_loops_worktree(&replica, tree, following, &mut freshness, past, job)?;
        }

        if following == Following::Everything {
            self.copy_the_virtualenv(&replica.checkout, &replica.top)?;
        }
        freshness.has_everything = true;
        Ok(())
    }

    fn update_workflows_worktree(
        &self,
        replica: &Replica,
        tree: TreePaths,
        following: Following,
        past: &Past,
        job: &Job,
    ) -> Result<()> {
        // One from an earlier release has only what it was made with.
        if !replica.is_whole() {
            return Ok(());
        }
        let git = Git::new(&replica.checkout, self.environment.clone());
        let tree = TreePaths { by_products: Vec::new(), ..tree };
        let original = self.ignored_files_of(&replica.checkout, &git, tree)?;
        let original = original.only_ignored_by(self.workdir()?.snapshots.git())?;
        replica.follow(&original, &self.policy(past)?, following, job)?;
        Ok(())
    }

    fn update_loops_worktree(
        &self,
        replica: &Replica,
        tree: TreePaths,
        following: Following,
        freshness: &mut Freshness,
        past: &Past,
        job: &Job,
    ) -> Result<()> {
        replica.require_whole()?;
        let checkout = &self.checkout()?.snapshots;
        let (head, original) = both(
            || checkout.head(),
            || Original::new(checkout.top(), checkout.git(), tree, |path| checkout.is_ours(path)),
        );
        replica.follow(&original?, &self.policy(past)?, following, job)?;

        let head = Some(head?);
        if freshness.head != head {
            git::lend_repository(checkout.top(), &replica.top, &self.environment)?;
            freshness.head = head;
        }
        if following == Following::Everything {
            link_neighbours(checkout.top(), &replica.top, &self.folder.worktree_home())?;
        }
        Ok(())
    }

    /// Returns the tops of the step loop's worktree and of the checkout, if the run has such a worktree.
    pub(super) fn worktree_and_checkout(&self) -> Option<(&Path, &Path)> {
        if !self.has_the_loops_worktree() {
            return None;
        }
        let worktree = self.loops_workdir().ok()?.snapshots.top();
        let checkout = self.checkout().ok()?.snapshots.top();
        Some((worktree, checkout))
    }

    /// Replaces the paths of the step loop's worktree in `outcome` with those of the person's own
    /// files.
    pub(super) fn name_the_checkout_in(&self, outcome: &mut Outcome) {
        let Some((worktree, checkout)) = self.worktree_and_checkout() else { return };
        if !matches!(outcome, Outcome::Ran(_) | Outcome::Worked(_)) {
            return;
        }
        let Ok(mut json) = serde_json::to_value(&*outcome) else { return };
        redact_json(&mut json, &|text| redirect(text, worktree, checkout));
        if let Ok(renamed) = serde_json::from_value(json) {
            *outcome = renamed;
        }
    }
}

fn get_or_open(
    cell: &OnceLock<Workdir>,
    open: impl FnOnce() -> Result<Workdir>,
) -> Result<&Workdir> {
    if let Some(workdir) = cell.get() {
        return Ok(workdir);
    }
    let workdir = open()?;
    Ok(cell.get_or_init(|| workdir))
}

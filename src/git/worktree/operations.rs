//! The steps in a worktree's life: making it, landing its change, pushing that, and removing it.
//! Each puts several parts together, under the lock that it needs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::fast_forward::BranchMover;
use super::land::Lander;
use super::settings::RemoteAccess;
use super::stale_locks::Claims;
use super::{Console, Lock, Worktree};
use crate::files;
use crate::git::{Remotes, Snapshots};
use crate::job::Job;
use crate::protocol::{FlowSetup, LandRequest, Landing, RepoConfig, Route};

/// Set last, so a worktree without it holds no work.
const OPENED: &str = "refs/worktree/dev-agent/opened";
/// A file in the run's folder, for as long as its worktree is being removed.
const REMOVING: &str = ".removing-worktree";

/// What becomes of the run's branch when its worktree is removed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Branch {
    Keep,
    Delete,
}

impl Worktree {
    /// Makes the worktree, or finds it made. `fill` first puts the ignored files in its empty
    /// folder. What would stop the landing is found now, before any agent is paid.
    pub(crate) fn open(
        &self,
        flow: &FlowSetup,
        config: &RepoConfig,
        fill: impl FnOnce() -> Result<()>,
        console: &Console<'_>,
    ) -> Result<()> {
        if matches!(self.git.resolve(OPENED), Ok(Some(_))) {
            return Ok(());
        }
        for test in &flow.tests {
            self.tickets().require_committed(test, &self.start)?;
        }

        let result = self.make(flow, config, fill, console);
        if result.is_err() {
            // The first error is the one to report, and `prune` takes what this leaves.
            let _ = self.remove_files();
        }
        result
    }

    fn make(
        &self,
        flow: &FlowSetup,
        config: &RepoConfig,
        fill: impl FnOnce() -> Result<()>,
        console: &Console<'_>,
    ) -> Result<()> {
        let clone = self.private_clone();
        self.remove_files()?;
        fill()?;
        clone.create().with_context(|| format!("cannot make {}", self.top.display()))?;
        self.committer(console)
            .try_a_commit(self.target(flow.land, flow.commit.branch.as_deref()))?;

        clone.check_out_the_start()?;
        clone.submodules().fill()?;
        self.ignored_files().remove_what_is_not_ignored(&config.copy)?;
        self.neighbours().copy(&config.neighbours)?;
        self.neighbours().accept();

        self.git.run(&["update-ref", OPENED, &self.start.commit])?;
        Ok(())
    }

    /// Readies the repository for a git command of ours, whatever an agent did to its settings.
    pub(crate) fn restore_settings(&self) -> Result<()> {
        self.old_link().replace_with_a_clone()?;
        self.private_clone().write_settings(RemoteAccess::Without)
    }

    /// Has git look again at the files whose times have changed.
    pub(crate) fn refresh_the_index(&self) {
        // A stale index is only slower, to all but git's lowest commands.
        let _ = self.git.run(&["update-index", "-q", "--refresh"]);
    }

    /// Tells a linked worktree, as release 0.1.0 made, where its repository has moved to.
    pub(crate) fn reconnect(&self) {
        if self.old_link().exists() {
            // It also fails for faults in other worktrees. One in ours shows at its next use.
            let _ = self.user.git.run(&["worktree", "repair"]);
        }
    }

    /// Waits for the lock whose holder may move the repository's branches.
    pub(crate) fn landing_lock(&self, job: &Job) -> Result<Lock> {
        self.user.lock("landing", job)
    }

    /// Commits the change and moves its branch, or merges it with a branch that has moved. The same
    /// request gives the same result, however far an earlier try got.
    pub(crate) fn land(
        &self,
        request: &LandRequest,
        signoff: bool,
        snapshots: &Snapshots,
        lock: &Lock,
        console: &Console<'_>,
    ) -> Result<Landing> {
        self.writing(lock, |locked| {
            let lander = Lander {
                clone: locked.private_clone(),
                committer: locked.committer(console),
                branches: locked.branch_mover(lock),
                snapshots,
                request,
                target: locked.target(request.to, request.branch.as_deref()),
                signoff,
            };
            let landing = lander.land()?;
            // The run's own branch can only hold a draft that was left there after a conflict.
            if matches!(&landing, Landing::Landed { branch, .. } if *branch != locked.branch) {
                locked.user.delete_branch(&locked.branch)?;
            }
            Ok(landing)
        })
    }

    /// Adds a commit to `branch` that only moves a file one folder down, unless the branch lacks
    /// that file.
    pub(crate) fn commit_a_move(
        &self,
        branch: &str,
        from: &Path,
        to: &Path,
        job: &Job,
    ) -> Result<()> {
        let lock = self.landing_lock(job)?;
        let locked = self.holding(&lock);
        let tip = locked.user.git.tip_of(branch)?;
        let tip = tip.with_context(|| format!("the branch {branch} is gone"))?;
        // The commit is made apart and then fast-forwarded to, so a kill leaves nothing half
        // staged.
        let Some(commit) = locked.tickets().commit_that_moves(&tip, from, to)? else {
            return Ok(());
        };
        self.writing(&lock, |locked| {
            let branches = locked.branch_mover(&lock);
            branches.take_back_a_half_move()?;
            branches.fast_forward(branch, &tip, &commit)
        })
    }

    /// Pushes `commit`, with a move of its ticket if `filing` has the two paths for one. Returns
    /// the newest commit of the remote's branch, and brings the local `branch` up to it.
    pub(crate) fn push(
        &self,
        remotes: &Remotes,
        route: &Route,
        commit: &str,
        branch: &str,
        filing: Option<&[PathBuf; 2]>,
        job: &Job,
    ) -> Result<String> {
        let commit = match filing {
            Some([from, to]) => self.with_its_ticket_filed(commit, branch, from, to, job)?,
            None => commit.to_owned(),
        };
        let tip = remotes.push(&route.push, &commit, &route.head)?;

        let lock = self.landing_lock(job)?;
        // A branch that the person has moved, or is editing, stays where it is.
        let _ =
            self.writing(&lock, |locked| locked.branch_mover(&lock).follow(branch, &tip, remotes));
        Ok(tip)
    }

    /// The commit after `commit` that moves its ticket, or else `commit` itself.
    fn with_its_ticket_filed(
        &self,
        commit: &str,
        branch: &str,
        from: &Path,
        to: &Path,
        job: &Job,
    ) -> Result<String> {
        if self.user.git.tip_of(branch)?.as_deref() == Some(commit) {
            self.commit_a_move(branch, from, to, job)?;
        }
        let filing = self.tickets().move_after(commit, branch, from, to)?;
        Ok(filing.unwrap_or_else(|| commit.to_owned()))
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
        let lock = self.user.lock("branches", job)?;
        self.writing(&lock, |locked| locked.user.delete_branch(&locked.branch))
    }

    fn remove_files(&self) -> Result<()> {
        // Without this mark, a removal that is cut short only leaves more for `prune`.
        let mark = self.run_folder.join(REMOVING);
        let _ = fs::write(&mark, "");
        files::remove_all(&self.home)
            .with_context(|| format!("cannot remove {}", self.home.display()))?;
        let _ = fs::remove_file(mark);
        self.old_link().forget()
    }

    /// Runs `work` on a worktree whose git commands share `lock`, with no lock file of ours in the
    /// way.
    fn writing<T>(&self, lock: &Lock, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let locked = self.holding(lock);
        let common_dir = self.user.common_dir()?;
        let claims = Claims { lock, worktree: &self.top };
        claims.clear_own_locks(&common_dir.join(self.private_clone().own_ref()));
        claims.clear_claimed_locks();
        // Deleting any ref locks the first of these, and most commands delete one.
        let ref_stores = [common_dir.join("packed-refs"), common_dir.join("reftable/tables.list")];
        claims.add(&self.checkout, ref_stores);

        let result = work(&locked);
        claims.withdraw();
        result
    }

    fn branch_mover<'a>(&'a self, lock: &'a Lock) -> BranchMover<'a> {
        BranchMover { user: &self.user, lock, claims: Claims { lock, worktree: &self.top } }
    }
}

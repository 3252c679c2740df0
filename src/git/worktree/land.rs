//! Landing a change: one commit of the tree that passed, and then a fast-forward.

use anyhow::{Context, Result, bail, ensure};

use super::clone::PrivateClone;
use super::commit::{Committer, listed};
use super::fast_forward::BranchMover;
use super::merge::BranchMerge;
use super::publish::PUBLISHED;
use crate::git::Snapshots;
use crate::protocol::{Destination, LandRequest, Landing};

/// The other way out of a landing that cannot move the branch, to end a message with.
pub(super) const OR_THE_BRANCH: &str =
    "use `resume --land branch` to leave the commit on the run's own branch";

/// One try at landing a change, under the landing lock.
pub(super) struct Lander<'a> {
    pub(super) clone: PrivateClone<'a>,
    pub(super) committer: Committer<'a>,
    pub(super) branches: BranchMover<'a>,
    pub(super) snapshots: &'a Snapshots,
    pub(super) request: &'a LandRequest,
    /// The branch that the commit is for.
    pub(super) target: &'a str,
    pub(super) signoff: bool,
}

impl Lander<'_> {
    /// Lands the change, going on from wherever an earlier try stopped.
    pub(super) fn land(&self) -> Result<Landing> {
        let Self { clone, request, .. } = *self;
        self.branches.take_back_a_half_move()?;
        let earlier = self.committer.made_earlier(request)?;
        if let Some(commit) = &earlier
            && let Some(branch) = &clone.start.branch
            && clone.user.branch_has(branch, commit)?
        {
            return Ok(Landing::Landed { commit: commit.clone(), branch: branch.clone() });
        }

        if let Some(tip) = &request.published {
            clone.bring_objects()?;
            clone.set_branch(PUBLISHED, tip)?;
        }
        if let Some(merged) = self.merge().finish_an_earlier_one()? {
            return Ok(merged);
        }
        self.require_unchanged()?;
        clone.catch_up()?;
        if let Some(merged) = self.merge().find_one_made_by_hand()? {
            return Ok(merged);
        }

        self.import_objects()?;
        clone.stage(&request.base, &request.snapshot.tree)?;
        clone.submodules().require_no_work_inside()?;

        let earlier = earlier.as_deref();
        if let Some(tip) = &request.published {
            self.land_for_a_pull_request(tip, earlier)
        } else if request.to == Destination::Branch {
            self.land_on_a_new_branch(earlier)
        } else {
            self.land_on_the_start_branch(earlier)
        }
    }

    /// Only makes the commit. The local branch follows once the push has worked.
    fn land_for_a_pull_request(&self, tip: &str, earlier: Option<&str>) -> Result<Landing> {
        let git = self.clone.git;
        let was_pushed =
            earlier.is_some_and(|commit| git.is_ancestor(commit, tip).unwrap_or(false));
        if was_pushed || git.is_ancestor(tip, &self.request.base)? {
            return Ok(Landing::Landed {
                commit: self.commit(earlier)?,
                branch: self.target.to_owned(),
            });
        }
        self.merge().onto(PUBLISHED, tip)
    }

    fn land_on_a_new_branch(&self, earlier: Option<&str>) -> Result<Landing> {
        let users_git = &self.clone.user.git;
        let old = users_git.tip_of(self.target)?;
        let was_made_earlier = old.is_some() && old.as_deref() == earlier;
        if self.target != self.clone.branch && !was_made_earlier {
            users_git.require_a_free_branch(self.target)?;
        }
        let commit = self.commit(earlier)?;
        self.branches.move_ref(self.target, &old.unwrap_or_default(), &commit)?;
        Ok(Landing::Landed { commit, branch: self.target.to_owned() })
    }

    fn land_on_the_start_branch(&self, earlier: Option<&str>) -> Result<Landing> {
        let base = &self.request.base;
        let branch = self.clone.start.branch.clone().with_context(|| {
            format!("the run began on a detached HEAD, so no branch can move; {OR_THE_BRANCH}")
        })?;

        if self.tip_of(&branch)? == *base {
            let commit = self.commit(earlier)?;
            let outcome = self.branches.fast_forward(&branch, base, &commit);
            if self.clone.user.branch_has(&branch, &commit)? {
                return Ok(Landing::Landed { commit, branch });
            }
            // A person needs no lock to commit, and may have done so while the hooks ran.
            if self.tip_of(&branch)? == *base {
                outcome?;
                bail!(
                    "{branch} was switched just as the commit was about to land; resume to try again"
                );
            }
        }

        let tip = self.tip_of(&branch)?;
        self.clone.catch_up()?;
        self.merge().onto(&branch, &tip)
    }

    /// Makes the commit, or reuses the `earlier` one, and gives it to the user's repository.
    fn commit(&self, earlier: Option<&str>) -> Result<String> {
        let commit = self.committer.commit(
            self.request,
            self.target,
            self.signoff,
            earlier,
            self.snapshots,
        )?;
        self.clone.hand_over(&commit, &self.request.base)?;
        Ok(commit)
    }

    fn merge(&self) -> BranchMerge<'_> {
        BranchMerge { clone: self.clone, request: self.request }
    }

    /// The newest commit of the user's `branch`, which must still be there.
    fn tip_of(&self, branch: &str) -> Result<String> {
        self.clone.user.git.tip_of(branch)?.with_context(|| {
            format!("the branch {branch} is gone; put it back and resume, or {OR_THE_BRANCH}")
        })
    }

    fn require_unchanged(&self) -> Result<()> {
        let paths = self.snapshots.differences(&self.request.snapshot, None)?;
        ensure!(
            paths.is_empty(),
            "{} changed in the worktree after the checks and the approval, so nothing landed; \
             resume to check and approve it again",
            listed(&paths)
        );
        Ok(())
    }

    /// Gives the worktree's repository the objects that so far only the snapshots have.
    fn import_objects(&self) -> Result<()> {
        let base_tree = self.clone.tree_of(&self.request.base)?;
        let revisions = format!("{}\n^{base_tree}\n", self.request.snapshot.tree);
        Ok(self.snapshots.git().send_objects(revisions, self.clone.git)?)
    }
}

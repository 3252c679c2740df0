//! Landing a change: one commit of the tree that passed, and then a fast-forward.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};

use super::commit::listed;
use super::location::Registered;
use super::publish::PUBLISHED;
use super::stale_locks::claim;
use super::{Console, Lock, Worktree};
use crate::git::Snapshots;

use crate::protocol::{Destination, LandRequest, Landing, TreeId};

pub(super) const OR_THE_BRANCH: &str =
    "use `resume --land branch` to leave the commit on the run's own branch";

impl Worktree {
    /// The same request gives the same result, however far an earlier try got.
    pub(crate) fn land(
        &self,
        request: &LandRequest,
        signoff: bool,
        snapshots: &Snapshots,
        lock: &Lock,
        console: &Console<'_>,
    ) -> Result<Landing> {
        self.writing(lock, |this| {
            let landing = this.land_under_lock(request, signoff, snapshots, lock, console)?;
            // It can only hold a draft that was left there after a conflict.
            if matches!(&landing, Landing::Landed { branch, .. } if *branch != this.branch) {
                this.delete_the_branch()?;
            }
            Ok(landing)
        })
    }

    fn land_under_lock(
        &self,
        request: &LandRequest,
        signoff: bool,
        snapshots: &Snapshots,
        lock: &Lock,
        console: &Console<'_>,
    ) -> Result<Landing> {
        self.take_back_a_half_move(lock)?;
        let made = self.made_earlier(request)?;
        if let Some((commit, branch)) = made.clone().zip(self.start.branch.clone())
            && self.has_landed(&commit)?
        {
            return Ok(Landing::Landed { commit, branch });
        }
        if let Some(tip) = &request.published {
            self.bring_objects(&self.git_dir())?;
            self.git.run(&["update-ref", &format!("refs/heads/{PUBLISHED}"), tip])?;
        }
        if let Some(merged) = self.merged_earlier(request)? {
            return Ok(merged);
        }
        self.require_unchanged(request, snapshots)?;
        self.catch_up()?;
        if let Some(merged) = self.merged_by_hand(request)? {
            return Ok(merged);
        }
        self.import(request, snapshots)?;
        self.stage(&request.base, &request.snapshot.tree)?;
        self.require_nothing_inside_submodules()?;
        let target = self.target(request.to, request.branch.as_deref());
        let commit = || {
            let commit = self.commit(request, signoff, made.as_deref(), snapshots, console)?;
            self.hand_over(&commit, &request.base)?;
            anyhow::Ok(commit)
        };
        // The local branch follows once the push has worked.
        if let Some(tip) = &request.published {
            let was_pushed = made.iter().any(|it| self.git.is_ancestor(it, tip).unwrap_or(false));
            return match was_pushed || self.git.is_ancestor(tip, &request.base)? {
                true => Ok(Landing::Landed { commit: commit()?, branch: target.to_owned() }),
                false => self.merge(request, PUBLISHED, tip),
            };
        }
        if request.to == Destination::Branch {
            let name = format!("refs/heads/{target}");
            let old = self.in_checkout.resolve(&name)?;
            if target != self.branch && (old.is_none() || old != made) {
                self.in_checkout.require_a_free_branch(target)?;
            }
            let commit = commit()?;
            claim(lock, &self.checkout, [self.common_dir()?.join(&name)]);
            let old = old.unwrap_or_default();
            self.in_checkout.run(&["update-ref", "-m", "dev-agent: land", &name, &commit, &old])?;
            return Ok(Landing::Landed { commit, branch: target.to_owned() });
        }

        let branch = self.start.branch.clone().with_context(|| {
            format!("the run began on a detached HEAD, so no branch can move; {OR_THE_BRANCH}")
        })?;
        let tip = || {
            let tip = self.in_checkout.resolve(&format!("refs/heads/{branch}"))?;
            tip.with_context(|| {
                format!("the branch {branch} is gone; put it back and resume, or {OR_THE_BRANCH}")
            })
        };
        if tip()? == request.base {
            let commit = commit()?;
            let moved = self.fast_forward(&branch, [&request.base, &commit], lock);
            // A person needs no lock to commit, and may have done so while the hooks ran.
            if self.has_landed(&commit)? {
                return Ok(Landing::Landed { commit, branch });
            } else if tip()? == request.base {
                moved?;
                return Err(anyhow!(
                    "{branch} was switched just as the commit was about to land; resume to try again"
                ));
            }
        }
        let tip = tip()?;
        self.catch_up()?;
        self.merge(request, &branch, &tip)
    }

    fn require_unchanged(&self, request: &LandRequest, snapshots: &Snapshots) -> Result<()> {
        let paths = snapshots.differences(&request.snapshot, None)?;
        ensure!(
            paths.is_empty(),
            "{} changed in the worktree after the checks and the approval, so nothing landed; \
             resume checks and asks again",
            listed(&paths)
        );
        Ok(())
    }

    /// Gives the worktree's repository the objects that so far only the snapshots have.
    fn import(&self, request: &LandRequest, snapshots: &Snapshots) -> Result<()> {
        let wanted = format!("{}\n^{}\n", request.snapshot.tree, self.tree_of(&request.base)?);
        let pack = ["pack-objects", "--quiet", "--revs", "--stdout", "--window=0"];
        let pack = snapshots.repository.git.feed(&pack, wanted.into_bytes())?;
        Ok(self.git.feed(&["unpack-objects", "-q"], pack).map(drop)?)
    }

    /// Puts the run's branch at `base` and `tree` in the index, whatever an agent did with git. No
    /// file is touched.
    pub(super) fn stage(&self, base: &str, tree: &TreeId) -> Result<()> {
        self.git.run(&["symbolic-ref", "HEAD", &self.own_ref()])?;
        self.git.run(&["reset", "--quiet", "--mixed", base, "--"])?;
        self.git.run(&["read-tree", "--reset", &tree.to_string()])?;
        Ok(self.git.run(&["update-index", "-q", "--refresh"]).map(drop)?)
    }

    pub(super) fn tree_of(&self, commit: &str) -> Result<TreeId> {
        Ok(TreeId(self.git.line(&["rev-parse", &format!("{commit}^{{tree}}")])?))
    }

    pub(super) fn fast_forward(
        &self,
        branch: &str,
        [old, new]: [&str; 2],
        lock: &Lock,
    ) -> Result<()> {
        if let Some(folder) = self.where_checked_out(branch)? {
            return self.move_checkout((&folder, branch), [old, new], lock);
        }
        let name = format!("refs/heads/{branch}");
        claim(lock, &self.checkout, [self.common_dir()?.join(&name)]);
        Ok(self
            .in_checkout
            .run(&["update-ref", "-m", "dev-agent: land", &name, new, old])
            .map(drop)?)
    }

    fn where_checked_out(&self, branch: &str) -> Result<Option<PathBuf>> {
        let all = self.registered()?.into_iter().filter(|known| known.path.is_dir());
        for Registered { path, branch: there } in all {
            match there {
                Some(there) if there == branch => return Ok(Some(path)),
                Some(_) => {}
                None => ensure!(
                    !self.is_rebasing(&path, branch),
                    "{branch} is being rebased in {}; finish that and resume, or {OR_THE_BRANCH}",
                    path.display()
                ),
            }
        }
        Ok(None)
    }

    /// A rebase detaches `HEAD`, and cannot finish if its branch moves meanwhile.
    fn is_rebasing(&self, folder: &std::path::Path, branch: &str) -> bool {
        let Ok(state) = self.in_checkout.elsewhere(folder).path(&["--git-dir"]) else {
            return false;
        };
        ["rebase-merge", "rebase-apply"].iter().any(|kind| {
            let name = fs::read_to_string(state.join(kind).join("head-name"));
            name.is_ok_and(|name| name.trim_end().strip_prefix("refs/heads/") == Some(branch))
        })
    }
}

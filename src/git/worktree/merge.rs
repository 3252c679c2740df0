//! Carrying the change over to a branch that has moved. It is merged apart first, so a conflict
//! touches no file.

use anyhow::{Result, ensure};

use super::clone::PrivateClone;
use super::commit::listed;
use super::publish::PUBLISHED;
use super::tree_merge::TreeMerge;
use crate::files::Scratch;
use crate::git::command::trimmed;
use crate::protocol::{LandRequest, Landing, TreeId};

/// A merge of the branch and the change, set before the worktree's files are brought up to it.
const MERGED: &str = "refs/worktree/dev-agent/merged";

/// Merges the change of one landing with a branch that has moved since its base.
pub(super) struct BranchMerge<'a> {
    pub(super) clone: PrivateClone<'a>,
    pub(super) request: &'a LandRequest,
}

impl BranchMerge<'_> {
    /// Leaves the worktree on `tip`, the newest commit of `branch`, with the change on top and not
    /// committed.
    pub(super) fn onto(&self, branch: &str, tip: &str) -> Result<Landing> {
        let base = &self.request.base;
        let ours = self.draft(&self.request.snapshot.tree, &[base])?;
        // With the same parent, only our change is carried over, even if history was rewritten.
        let theirs = self.draft(&self.clone.tree_of(tip)?, &[base])?;

        let git_dir = self.clone.git_dir();
        let scratch = Scratch::new(&git_dir, "dev-agent-merge")?;
        let merge = TreeMerge { base, theirs: &theirs, ours: &ours };
        let tree =
            match merge.run(self.clone.git, &git_dir, scratch.path(), &self.clone.start.prefix)? {
                Ok(tree) => tree,
                Err(conflicts) => return self.leave_to_the_person(branch, &ours, &conflicts),
            };

        let merged = self.draft(&tree, &[tip, &ours])?;
        self.clone.git.run(&["update-ref", MERGED, &merged])?;
        self.check_out(&merged)
    }

    /// Finishes a merge of this very change that an earlier try began.
    pub(super) fn finish_an_earlier_one(&self) -> Result<Option<Landing>> {
        let git = self.clone.git;
        let Some(merged) = git.resolve(MERGED)? else { return Ok(None) };
        let ours = format!("{merged}^2");
        let is_this_change = self.clone.tree_of(&ours)? == self.request.snapshot.tree.in_git()
            && git.line(&["rev-parse", &format!("{ours}^")])? == self.request.base;
        if !is_this_change {
            return Ok(None);
        }
        Ok(Some(self.check_out(&merged)?))
    }

    /// Notices that somebody merged the branch into the worktree, or rebased the worktree on it.
    pub(super) fn find_one_made_by_hand(&self) -> Result<Option<Landing>> {
        let git = self.clone.git;
        ensure!(
            git.run(&["ls-files", "--unmerged"])?.is_empty(),
            "a merge in {} still has conflicts; resolve them, commit, and resume",
            self.clone.top.display()
        );
        let branch = match &self.clone.start.branch {
            _ if self.request.published.is_some() => PUBLISHED,
            Some(branch) => branch,
            None => return Ok(None),
        };
        let Some(tip) = git.tip_of(branch)? else { return Ok(None) };

        let being_merged = git.resolve("MERGE_HEAD")?;
        let mut args = vec!["merge-base", &tip, "HEAD"];
        args.extend(being_merged.as_deref());
        let (is_related, output) = git.answer(&args)?;
        let base = trimmed(&output);
        if !is_related || git.is_ancestor(&base, &self.request.base)? {
            return Ok(None);
        }
        Ok(Some(Landing::Merged { tree: self.clone.tree_of(&base)?, base }))
    }

    /// Makes a commit of `tree` with the change's message, and runs no hook.
    fn draft(&self, tree: &TreeId, parents: &[&str]) -> Result<String> {
        let tree = tree.to_string();
        let mut args = vec!["commit-tree", &tree];
        for parent in parents {
            args.extend(["-p", parent]);
        }
        Ok(trimmed(&self.clone.git.feed(&args, self.request.message.clone().into_bytes())?))
    }

    /// Puts the `draft` of the change on the run's branch, and says how to resolve its `conflicts`.
    fn leave_to_the_person(
        &self,
        branch: &str,
        draft: &str,
        conflicts: &[String],
    ) -> Result<Landing> {
        let conflicts = listed(conflicts);
        let top = self.clone.top.display();
        self.clone.set_own_branch(draft)?;
        // The run's branch is the pull request's, so the draft stays in the worktree.
        if self.request.published.is_some() {
            return Ok(Landing::Conflicted(format!(
                "Somebody has pushed to the pull request, and the fix conflicts with that in \
                 {conflicts}, so nothing was pushed. In {top}, run `git merge {branch}`, resolve and \
                 commit, and then resume, which checks the result"
            )));
        }

        self.clone.hand_over(draft, &self.request.base)?;
        self.clone.user.git.run(&["update-ref", &self.clone.own_ref(), draft])?;
        Ok(Landing::Conflicted(format!(
            "{branch} has moved, and the change conflicts with it in {conflicts}, so nothing landed. \
             The change is committed on {}. In {top}, run `git merge {branch}`, resolve and commit, \
             and then resume, which checks the result. Or use `resume --land branch` to leave \
             the commit on that branch",
            self.clone.branch
        )))
    }

    /// Gives the worktree the files of `merged`, as a change on top of its first parent.
    fn check_out(&self, merged: &str) -> Result<Landing> {
        let base = self.clone.git.line(&["rev-parse", &format!("{merged}^")])?;
        self.clone.git.run(&["read-tree", "--reset", "-u", merged])?;
        self.clone.set_own_branch(&base)?;
        self.clone.submodules().fill()?;
        Ok(Landing::Merged { tree: self.clone.tree_of(&base)?, base })
    }
}

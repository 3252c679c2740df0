//! Carrying the change over to a branch that has moved. It is merged apart first, so a conflict
//! touches no file.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::files::{self, Scratch};

use super::Worktree;
use super::commit::listed;
use crate::git::Git;
use crate::git::repo_path::{RepoPath, fields};
use crate::protocol::{LandRequest, Landing, TreeId};

/// A merge of the branch and the change, set before the worktree's files are brought up to it.
const MERGED: &str = "refs/worktree/dev-agent/merged";

impl Worktree {
    /// Leaves the worktree on `tip`, with the change on top and not committed.
    pub(super) fn merge(&self, request: &LandRequest, branch: &str, tip: &str) -> Result<Landing> {
        let draft = |tree: &TreeId, parents: &[&str]| {
            let tree = tree.to_string();
            let parents = parents.iter().flat_map(|parent| ["-p", parent]);
            let args: Vec<_> = ["commit-tree", &tree].into_iter().chain(parents).collect();
            let id = self.git.feed(&args, request.message.clone().into_bytes())?;
            anyhow::Ok(String::from_utf8_lossy(&id).trim_end().to_owned())
        };
        let ours = draft(&request.snapshot.tree, &[&request.base])?;
        // With the same parent, only our change is carried over, even if history was rewritten.
        let theirs = draft(&self.tree_of(tip)?, &[&request.base])?;
        let (git_dir, sides) = (self.git_dir(), [&*request.base, &theirs, &ours]);
        let scratch = Scratch::new(&git_dir, "dev-agent-merge")?;
        let merged = merge_apart((&self.git, &git_dir), scratch.path(), sides, &self.start.prefix)?;
        let tree = match merged {
            Ok(tree) => tree,
            // The run's branch is the pull request's, so the draft stays in the worktree.
            Err(paths) if request.published.is_some() => {
                self.git.run(&["update-ref", &self.own_ref(), &ours])?;
                return Ok(Landing::Conflicted(format!(
                    "Somebody has pushed to the pull request, and the fix conflicts with that in {}, \
                     so nothing was pushed. In {}, run `git merge {branch}`, resolve and commit, and \
                     then resume, which checks and asks again",
                    listed(&paths),
                    self.top.display()
                )));
            }
            Err(paths) => {
                self.git.run(&["update-ref", &self.own_ref(), &ours])?;
                self.hand_over(&ours, &request.base)?;
                self.in_checkout.run(&["update-ref", &self.own_ref(), &ours])?;
                return Ok(Landing::Conflicted(format!(
                    "{branch} has moved, and the change conflicts with it in {}, so nothing landed. \
                 The change is committed on {}. In {}, run `git merge {branch}`, resolve and \
                 commit, and then resume, which checks and asks again. Or use `resume --land branch` to leave the commit on that branch",
                    listed(&paths),
                    self.branch,
                    self.top.display()
                )));
            }
        };
        let merged = draft(&tree, &[tip, &ours])?;
        self.git.run(&["update-ref", MERGED, &merged])?;
        self.check_out(&merged)
    }

    /// Finishes a merge of this very change that an earlier try began.
    pub(super) fn merged_earlier(&self, request: &LandRequest) -> Result<Option<Landing>> {
        let Some(merged) = self.git.resolve(MERGED)? else { return Ok(None) };
        let ours = format!("{merged}^2");
        let is_the_same = self.tree_of(&ours)? == request.snapshot.tree.in_git()
            && self.git.line(&["rev-parse", &format!("{ours}^")])? == request.base;
        is_the_same.then(|| self.check_out(&merged)).transpose()
    }

    /// Notices that somebody merged the branch into the worktree, or rebased the worktree on it.
    pub(super) fn merged_by_hand(&self, request: &LandRequest) -> Result<Option<Landing>> {
        ensure!(
            self.git.run(&["ls-files", "--unmerged"])?.is_empty(),
            "a merge in {} still has conflicts; resolve them, commit, and resume",
            self.top.display()
        );
        let published = request.published.as_ref().map(|_| super::publish::PUBLISHED);
        let Some(branch) = published.or(self.start.branch.as_deref()) else { return Ok(None) };
        let Some(tip) = self.git.resolve(&format!("refs/heads/{branch}"))? else { return Ok(None) };
        let pending = self.git.resolve("MERGE_HEAD")?;
        let args = ["merge-base", &tip, "HEAD"].into_iter().chain(pending.as_deref());
        let (is_related, shared) = self.git.answer(&args.collect::<Vec<_>>())?;
        let base = String::from_utf8_lossy(&shared).trim_end().to_owned();
        if !is_related || self.git.is_ancestor(&base, &request.base)? {
            return Ok(None);
        }
        Ok(Some(Landing::Merged { tree: self.tree_of(&base)?, base }))
    }

    /// Moves a worktree that holds no change from `base` to its branch's newest commit, if that has
    /// all of `base`. It can be done again after a kill, and overwrites no edit.
    pub(crate) fn move_to_the_tip(&self, base: &str) -> Result<Option<Landing>> {
        let Some(branch) = &self.start.branch else { return Ok(None) };
        let tip = self.in_checkout.resolve(&format!("refs/heads/{branch}"))?;
        let Some(tip) = tip.filter(|tip| tip != base) else { return Ok(None) };
        if !self.in_checkout.is_ancestor(base, &tip)? {
            return Ok(None);
        }
        self.catch_up()?;
        self.git.answer(&["update-index", "-q", "--refresh"])?;
        self.git.run(&["read-tree", "-m", "-u", base, &tip])?;
        self.git.run(&["update-ref", &self.own_ref(), &tip])?;
        self.fill_submodules()?;
        Ok(Some(Landing::Merged { tree: self.tree_of(&tip)?, base: tip }))
    }

    fn check_out(&self, merged: &str) -> Result<Landing> {
        let base = self.git.line(&["rev-parse", &format!("{merged}^")])?;
        self.git.run(&["read-tree", "--reset", "-u", merged])?;
        self.git.run(&["update-ref", &self.own_ref(), &base])?;
        self.fill_submodules()?;
        Ok(Landing::Merged { tree: self.tree_of(&base)?, base })
    }
}

/// The merged tree, or the paths that conflict. `git merge-tree` would need git 2.38.
pub(in crate::git) fn merge_apart(
    (git, git_dir): (&Git, &Path),
    scratch: &Path,
    [base, theirs, ours]: [&str; 3],
    prefix: &Path,
) -> Result<Result<TreeId, Vec<String>>> {
    let folder = scratch.join("tree");
    files::make_private(&folder)?;
    let git = git
        .in_folder(&folder)
        .with_variable("GIT_DIR", git_dir)
        .with_variable("GIT_WORK_TREE", &folder)
        .with_variable("GIT_INDEX_FILE", scratch.join("index"))
        .with_settings(&["core.sparseCheckout=false", "index.sparse=false"]);
    git.run(&["read-tree", theirs])?;
    if git.answer(&["merge-recursive", base, "--", theirs, ours])?.0 {
        return Ok(Ok(TreeId(git.line(&["write-tree"])?)));
    }
    let unmerged = git.run(&["diff-files", "-z", "--name-only", "--diff-filter=U"])?;
    Ok(Err(fields(&unmerged).map(|name| RepoPath::new(name).seen_from(prefix)).collect()))
}

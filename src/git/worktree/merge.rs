//! Carrying the change over to a branch that has moved. It is merged in memory first, so a conflict
//! touches no file.

use anyhow::{Context, Result, ensure};

use super::Worktree;
use super::commit::listed;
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
        let merge = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"];
        let (is_clean, output) = (self.git.answer(&[&merge[..], &[&theirs, &ours]].concat()))
            .with_context(|| format!("{branch} has moved, and merging needs git 2.38 or later"))?;
        let mut output = fields(&output);
        let tree = output.next().context("git merged into no tree")?;
        let tree = TreeId(String::from_utf8_lossy(tree).into_owned());
        if !is_clean {
            self.git.run(&["update-ref", &self.own_ref(), &ours])?;
            let paths: Vec<_> =
                output.map(|name| RepoPath::new(name).seen_from(&self.start.prefix)).collect();
            return Ok(Landing::Conflicted(format!(
                "{branch} has moved, and the change conflicts with it in {}, so nothing landed. \
                 The change is committed on {}. In {}, run `git merge {branch}`, resolve and \
                 commit, and then resume, which checks and asks again. Or `resume --land branch` \
                 stops at that branch",
                listed(&paths),
                self.branch,
                self.top.display()
            )));
        }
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
        let Some(branch) = &self.start.branch else { return Ok(None) };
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

    fn check_out(&self, merged: &str) -> Result<Landing> {
        let base = self.git.line(&["rev-parse", &format!("{merged}^")])?;
        self.git.run(&["read-tree", "--reset", "-u", merged])?;
        self.git.run(&["update-ref", &self.own_ref(), &base])?;
        self.fill_submodules()?;
        Ok(Landing::Merged { tree: self.tree_of(&base)?, base })
    }
}

//! What a pull request needs of a worktree: starting with an earlier run's change, keeping up with
//! what others push, and pushing.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::Worktree;
use super::backlog::move_subject;
use super::commit::listed;
use super::merge::merge_apart;
use crate::git::{Git, Remotes, Snapshots};
use crate::job::Job;
use crate::process::Environment;
use crate::protocol::{Landing, Route, Span, TreeId};

/// A branch of the worktree's own, at the newest commit of the pull request.
pub(super) const PUBLISHED: &str = "pull-request";

/// `onto` with what `spans` did and nothing else. No file, ref or index of the user's is touched.
pub(crate) fn carry_over(
    snapshots: &Snapshots,
    spans: &[Span],
    mut onto: TreeId,
    environment: &Environment,
) -> Result<TreeId> {
    let git = Git::new(snapshots.top(), environment.clone());
    let git_dir = git.path(&["--git-dir"])?;
    for Span { from, to } in spans {
        let sides = [from.tree.to_string(), onto.to_string(), to.tree.to_string()];
        let wanted = format!("{}\n{}\n^{onto}\n", from.tree, to.tree);
        let pack = ["pack-objects", "--quiet", "--revs", "--stdout", "--window=0"];
        let pack = snapshots.repository.git.feed(&pack, wanted.into_bytes())?;
        git.feed(&["unpack-objects", "-q"], pack)?;
        let (scratch, sides) = (tempfile::tempdir()?, sides.each_ref().map(String::as_str));
        let merged = merge_apart((&git, &git_dir), scratch.path(), sides, snapshots.prefix())?;
        onto = merged.map_err(|paths| {
            anyhow!(
                "the run's change cannot be told apart from other edits to {}; commit the edits that \
                 it builds on, or all of the working tree, and try again",
                listed(&paths)
            )
        })?;
    }
    Ok(onto)
}

impl Worktree {
    /// It can be done again after a kill, and overwrites no edit.
    pub(crate) fn move_files(&self, from: &str, to: &str) -> Result<()> {
        self.bring_objects(&self.git_dir())?;
        self.git.answer(&["update-index", "-q", "--refresh"])?;
        self.git.run(&["read-tree", "-m", "-u", from, to])?;
        self.fill_submodules()
    }

    pub(crate) fn move_to(&self, from: &str, to: &str) -> Result<Landing> {
        self.return_to_own_branch()?;
        self.move_files(from, to)?;
        self.git.run(&["update-ref", &self.own_ref(), to])?;
        Ok(Landing::Merged { tree: self.tree_of(to)?, base: to.to_owned() })
    }

    /// Gives the newest commit of the remote's branch, and brings the local `branch` up to it.
    pub(crate) fn push(
        &self,
        (remotes, route): (&Remotes, &Route),
        (commit, branch): (&str, &str),
        filing: Option<&[PathBuf; 2]>,
        job: &Job,
    ) -> Result<String> {
        let name = format!("refs/heads/{branch}");
        let filed = filing.map(|[from, to]| self.filed(commit, branch, [from, to], job));
        let commit = filed.transpose()?.unwrap_or_else(|| commit.to_owned());
        let tip = remotes.push(&route.push, &commit, &route.head)?;
        let lock = self.landing_lock(job)?;
        // A branch that the person has moved, or is editing, stays where it is.
        let _ = self.writing(&lock, |this| match this.in_checkout.resolve(&name)? {
            None => Ok(this.in_checkout.run(&["update-ref", &name, &tip, ""]).map(drop)?),
            Some(old) if old != tip && remotes.holds(&tip, &old) => {
                this.take_back_a_half_move(&lock)?;
                this.fast_forward(branch, [&old, &tip], &lock)
            }
            Some(_) => Ok(()),
        });
        Ok(tip)
    }

    /// The commit after `commit` that moves its ticket, or else `commit` itself.
    fn filed(&self, commit: &str, branch: &str, paths: [&Path; 2], job: &Job) -> Result<String> {
        let name = format!("refs/heads/{branch}");
        if self.in_checkout.resolve(&name)?.is_some_and(|tip| tip == commit) {
            self.commit_a_move(branch, paths, job)?;
        }
        let log = ["log", "-1", "--no-show-signature", "--format=%P %s %H", &name, "--"];
        let (tip, ours) =
            (self.in_checkout.line(&log)?, format!("{commit} {} ", move_subject(paths)));
        Ok(tip.strip_prefix(&ours).unwrap_or(commit).to_owned())
    }
}

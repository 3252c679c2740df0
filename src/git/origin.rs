//! The tree that a task began with, as seen from a later run of it.

use std::path::Path;

use anyhow::{Context, Result};

use super::objects::WRITING;
use super::repository::Repository;
use super::tree;
use super::worktree::TreeMerge;
use crate::files::Scratch;
use crate::protocol::{EarlierWork, TreeId};

/// Works out and keeps the trees that a task's runs compare their work with.
pub(crate) struct Origins<'a> {
    pub(super) repository: &'a Repository,
    pub(super) scratch_folder: &'a Path,
}

impl Origins<'_> {
    /// `base` with `work` taken back out of it, so that what others have changed since then is no
    /// part of the task. If they changed the same lines, it is the tree from before `work`.
    pub(crate) fn origin(&self, work: &EarlierWork, base: &TreeId) -> Result<TreeId> {
        let _nothing_is_freed = self.repository.objects.hold()?;
        let origin = self.without(work, base).context(
            "cannot read the files of the earlier work that this run builds on; start a new run",
        )?;
        tree::secure(self.repository, &origin, Some(base))?;
        Ok(origin)
    }

    /// Keeps, for as long as these snapshots, all that another's `tree` has beyond our `own`.
    pub(crate) fn keep(&self, tree: &TreeId, own: &TreeId) -> Result<()> {
        let _nothing_is_freed = self.repository.objects.hold()?;
        tree::secure(self.repository, &tree.in_git(), Some(own))
    }

    fn without(&self, work: &EarlierWork, base: &TreeId) -> Result<TreeId> {
        if work.to.in_git() == base.in_git() {
            return Ok(work.from.in_git());
        }
        let git = self.repository.git.clone().with_settings(&WRITING);
        let git_dir = git.path(&["--git-dir"])?;
        let scratch = Scratch::new(self.scratch_folder, "origin")?;
        // The work is merged in backwards.
        let merge = TreeMerge {
            base: &work.to.to_string(),
            theirs: &base.to_string(),
            ours: &work.from.to_string(),
        };
        let merged = merge.run(&git, &git_dir, scratch.path(), &self.repository.prefix)?;
        Ok(merged.unwrap_or_else(|_conflicts| work.from.in_git()))
    }
}

//! The tree that a task began with, as seen from a later run of it.

use anyhow::{Context, Result};

use super::Snapshots;
use super::objects::WRITING;
use super::tree;
use super::worktree::merge_apart;
use crate::files::Scratch;
use crate::protocol::{EarlierWork, TreeId};

impl Snapshots {
    /// `base` with `work` taken back out of it, so that what others have changed since then is no
    /// part of the task. If they changed the same lines, it is the tree from before `work`.
    pub(crate) fn origin(&self, work: &EarlierWork, base: &TreeId) -> Result<TreeId> {
        let _nothing_is_freed = self.repository.objects.hold()?;
        let origin = self.without(work, base).context(
            "cannot read the files of the earlier work that this run builds on; start a new run",
        )?;
        tree::secure(&self.repository, &origin, Some(base))?;
        Ok(origin)
    }

    /// Keeps, for as long as these snapshots, all that another's `tree` has beyond our `own`.
    pub(crate) fn keep(&self, tree: &TreeId, own: &TreeId) -> Result<()> {
        let _nothing_is_freed = self.repository.objects.hold()?;
        tree::secure(&self.repository, &tree.in_git(), Some(own))
    }

    fn without(&self, work: &EarlierWork, base: &TreeId) -> Result<TreeId> {
        if work.to.in_git() == base.in_git() {
            return Ok(work.from.in_git());
        }
        let git = self.repository.git.clone().with_settings(&WRITING);
        let git_dir = git.path(&["--git-dir"])?;
        let scratch = Scratch::new(&self.store.folder, "origin")?;
        let sides = [&work.to, base, &work.from].map(TreeId::to_string);
        let sides = sides.each_ref().map(String::as_str);
        let merged = merge_apart((&git, &git_dir), scratch.path(), sides, self.prefix())?;
        Ok(merged.unwrap_or_else(|_conflicts| work.from.in_git()))
    }
}

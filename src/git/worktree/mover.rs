//! Moving the worktree to another commit. Each move can be done again after a kill, and overwrites
//! no edit.

use anyhow::Result;

use super::clone::PrivateClone;
use crate::protocol::Landing;

/// Brings the worktree's files, and its branch, from one commit or tree to another.
pub(crate) struct Mover<'a> {
    pub(super) clone: PrivateClone<'a>,
}

impl Mover<'_> {
    /// Changes the files as they differ between `from` and `to`, and moves no branch.
    pub(crate) fn move_files(&self, from: &str, to: &str) -> Result<()> {
        self.clone.bring_objects()?;
        self.update_files(from, to)?;
        self.clone.submodules().fill()
    }

    /// Moves the files and the run's branch from the commit `from` to `to`.
    pub(crate) fn move_to(&self, from: &str, to: &str) -> Result<Landing> {
        self.clone.return_to_own_branch()?;
        self.move_files(from, to)?;
        self.clone.set_own_branch(to)?;
        Ok(Landing::Merged { tree: self.clone.tree_of(to)?, base: to.to_owned() })
    }

    /// Moves a worktree that holds no change from `base` to the newest commit of the branch that
    /// the run started from, if that has all of `base`.
    pub(crate) fn move_to_the_tip(&self, base: &str) -> Result<Option<Landing>> {
        let users_git = &self.clone.user.git;
        let Some(branch) = &self.clone.start.branch else { return Ok(None) };
        let Some(tip) = users_git.tip_of(branch)? else { return Ok(None) };
        if tip == base || !users_git.is_ancestor(base, &tip)? {
            return Ok(None);
        }

        self.clone.catch_up()?;
        self.update_files(base, &tip)?;
        self.clone.set_own_branch(&tip)?;
        self.clone.submodules().fill()?;
        Ok(Some(Landing::Merged { tree: self.clone.tree_of(&tip)?, base: tip }))
    }

    fn update_files(&self, from: &str, to: &str) -> Result<()> {
        self.clone.git.answer(&["update-index", "-q", "--refresh"])?;
        self.clone.git.run(&["read-tree", "-m", "-u", from, to])?;
        Ok(())
    }
}

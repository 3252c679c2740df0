//! Release 0.1.0 made linked worktrees, which share the user's repository. This turns one into a
//! private clone.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::clone::PrivateClone;
use crate::files::{self, Copying};

/// What git keeps for a linked worktree that a clone has in another form, or not at all.
const NOT_COPIED: [&str; 6] =
    ["commondir", "gitdir", "config.worktree", "HEAD", "refs", "reftable"];

/// The link between a worktree and the user's repository, if it has one.
pub(super) struct OldLink<'a> {
    pub(super) clone: PrivateClone<'a>,
    /// The name of the run's folder, which git's record of the worktree has too.
    pub(super) run_name: Option<&'a OsStr>,
}

impl OldLink<'_> {
    /// Whether the worktree is still a linked one.
    pub(super) fn exists(&self) -> bool {
        self.clone.git_dir().is_file()
    }

    /// Where the clone's repository is made, before it takes the link's place.
    pub(super) fn new_git_dir(&self) -> PathBuf {
        self.clone.top.with_added_extension("git")
    }

    /// Gives a linked worktree a repository of its own, in the same state.
    pub(super) fn replace_with_a_clone(&self) -> Result<()> {
        let link = self.clone.git_dir();
        let new_git_dir = self.new_git_dir();
        if self.exists() {
            self.clone_into(&new_git_dir)?;
            fs::remove_file(&link)?;
        }
        // An earlier try may have been killed at this point.
        if new_git_dir.exists() && !link.exists() {
            self.forget()?;
            fs::rename(&new_git_dir, &link)
                .context("the worktree's repository could not be moved")?;
        }
        Ok(())
    }

    fn clone_into(&self, git_dir: &Path) -> Result<()> {
        let git = self.clone.git;
        files::remove_all(git_dir)?;
        self.clone.fill(git_dir)?;
        let linked = git.path(&["--git-dir"])?;
        let state =
            files::list(&linked, |path| !NOT_COPIED.iter().any(|name| path.starts_with(name)));
        files::copy(&linked, git_dir, &state, Copying::WithTimes)?;

        let marks = git.line(&["for-each-ref", "--format=%(refname)", "refs/worktree"]);
        for mark in marks.unwrap_or_default().lines() {
            self.copy_ref(mark, git_dir, mark)?;
        }
        self.copy_ref("HEAD", git_dir, &self.clone.own_ref())
    }

    /// Points the ref `to` in `git_dir` at the commit of the linked worktree's ref `from`.
    fn copy_ref(&self, from: &str, git_dir: &Path, to: &str) -> Result<()> {
        // The user's `git gc` may have taken the commit.
        if let Ok(Some(commit)) = self.clone.git.resolve(&format!("{from}^{{commit}}")) {
            let git = self.clone.git.clone().with_variable("GIT_DIR", git_dir);
            git.run(&["update-ref", to, &commit])?;
        }
        Ok(())
    }

    /// Removes git's record of the linked worktree, even one that is half made.
    pub(super) fn forget(&self) -> Result<()> {
        for record in files::readable_entries(&self.clone.user.common_dir()?.join("worktrees")) {
            let folder = record.path();
            let target = fs::read_to_string(folder.join("gitdir")).unwrap_or_default();
            if folder.file_name() == self.run_name
                || Path::new(target.trim_end()) == self.clone.git_dir()
            {
                fs::remove_dir_all(folder)?;
            }
        }
        Ok(())
    }
}

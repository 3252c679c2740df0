//! The person's ignored files that a workflow's worktree has, none of which may land.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::clone::PrivateClone;
use crate::git::repo_path::{RepoPath, fields};
use crate::git::{Snapshots, disk, ignored_paths};
use crate::protocol::LandRequest;
use crate::text::globs;

/// What tells agents how to work here.
const GUIDANCE: [&str; 4] = ["AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md"];

/// Lists the worktree's ignored files, and keeps them from landing.
pub(crate) struct IgnoredFiles<'a> {
    pub(super) clone: PrivateClone<'a>,
}

impl IgnoredFiles<'_> {
    /// What git ignores in the worktree, from its top. A folder stands for all that is in it.
    pub(crate) fn list(&self) -> Result<Vec<PathBuf>> {
        ignored_paths(self.clone.git)
    }

    /// Removes what came from the checkout and would land, since only an uncommitted rule ignores
    /// it.
    pub(super) fn remove_what_is_not_ignored(&self, copy: &[String]) -> Result<()> {
        let PrivateClone { top, git, start, .. } = self.clone;
        let copy = globs(copy)?;
        let untracked = git.run(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        for name in fields(&untracked).map(RepoPath::new) {
            let path = name.seen_from(&start.prefix);
            ensure!(
                !copy.is_match(&path),
                "`copy` names {path}, which no committed rule ignores, so it would land; commit the \
                 rule in .gitignore, and start again"
            );
            crate::files::remove_all(&top.join(name.path()))?;
            disk::remove_empty_folders(top, name.path().ancestors().skip(1));
        }
        Ok(())
    }

    /// Fails if `request` would commit a file that the person ignores, and that the worktree has
    /// through the `copy` patterns or as guidance for agents.
    pub(crate) fn require_no_copy_in(
        &self,
        request: &LandRequest,
        copy: &[String],
        snapshots: &Snapshots,
    ) -> Result<()> {
        // A copied file often holds a secret, and an agent can drop the rule that ignores it.
        let copy = globs(copy)?;
        let prefix = &self.clone.start.prefix;
        let base_tree = self.clone.tree_of(&request.base)?;
        for name in snapshots.differ().changed(&base_tree, &request.snapshot.tree)? {
            let path = name.path();
            let is_copied = path.strip_prefix(prefix).is_ok_and(|path| copy.is_match(path))
                || GUIDANCE.iter().any(|name| path.ends_with(name));
            if is_copied && self.is_ignored_in_the_checkout(path)? {
                bail!(
                    "{} came from `copy` or is your own guidance for agents, and the change would \
                     commit it, so nothing landed. Put back the rule that ignores it in {}, or ask \
                     the agent to do that with `resume --note TEXT`",
                    name.seen_from(prefix),
                    self.clone.root().display()
                );
            }
        }
        Ok(())
    }

    /// Whether the user has a file at `path`, and their rules ignore it.
    fn is_ignored_in_the_checkout(&self, path: &Path) -> Result<bool> {
        let user = self.clone.user;
        if !user.top.join(path).exists() {
            return Ok(false);
        }
        let (is_ignored, _) =
            user.git.answer(&["check-ignore", "--quiet", "--", &path.to_string_lossy()])?;
        Ok(is_ignored)
    }
}

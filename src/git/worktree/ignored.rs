//! The person's ignored files that a workflow's worktree has, none of which may land.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Worktree;
use crate::git::repo_path::{RepoPath, fields};
use crate::git::{Snapshots, ignored_paths};
use crate::protocol::LandRequest;
use crate::text::globs;

/// What tells agents how to work here.
const GUIDANCE: [&str; 4] = ["AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md"];

impl Worktree {
    pub(crate) fn ignored(&self) -> Result<Vec<PathBuf>> {
        ignored_paths(&self.git)
    }

    /// Has git look again at the files whose times have changed.
    pub(crate) fn refresh_the_index(&self) {
        // A stale index is only slower, to all but git's lowest commands.
        let _ = self.git.run(&["update-index", "-q", "--refresh"]);
    }

    /// Removes what came from the checkout and would land, since only an uncommitted rule ignores it.
    pub(super) fn remove_what_is_not_ignored(&self, copy: &[String]) -> Result<()> {
        let wanted = globs(copy)?;
        let untracked = self.git.run(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        for name in fields(&untracked).map(RepoPath::new) {
            let path = name.seen_from(&self.start.prefix);
            ensure!(
                !wanted.is_match(&path),
                "`copy` names {path}, which no committed rule ignores, so it would land; commit the \
                 rule in .gitignore, and start again"
            );
            crate::files::remove_all(&self.top.join(name.path()))?;
            for folder in name.path().ancestors().skip(1) {
                if fs::remove_dir(self.top.join(folder)).is_err() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// A copied file often holds a secret, and an agent can drop the rule that ignores it.
    pub(crate) fn require_no_copy_in(
        &self,
        request: &LandRequest,
        patterns: &[String],
        snapshots: &Snapshots,
    ) -> Result<()> {
        let (globs, prefix) = (globs(patterns)?, &self.start.prefix);
        for name in snapshots.changed(&self.tree_of(&request.base)?, &request.snapshot.tree)? {
            let path = name.path();
            let is_named = path.strip_prefix(prefix).is_ok_and(|path| globs.is_match(path))
                || GUIDANCE.iter().any(|name| path.ends_with(name));
            let is_the_users = || {
                let ignored = ["check-ignore", "--quiet", "--", &path.to_string_lossy()];
                anyhow::Ok(
                    self.checkout.join(path).exists() && self.in_checkout.answer(&ignored)?.0,
                )
            };
            ensure!(
                !(is_named && is_the_users()?),
                "{} came from `copy` or is your own guidance for agents, and the change would commit it, so nothing landed. Have git \
                 ignore it again in {}, or tell the builder to with `resume --note`",
                name.seen_from(prefix),
                self.root().display()
            );
        }
        Ok(())
    }
}

//! Bringing along the ignored files that `copy` names.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::Worktree;
use crate::git::repo_path::{RepoPath, fields};
use crate::git::{Snapshots, globs};
use crate::protocol::LandRequest;

impl Worktree {
    pub(super) fn copy_ignored(&self, patterns: &[String]) -> Result<()> {
        if patterns.is_empty() {
            return Ok(());
        }
        let (globs, prefix) = (globs(patterns)?, &self.start.prefix);
        let untracked = ["ls-files", "-z", "--others", "--exclude-standard"];
        let ignored = self.in_checkout.run(&[&untracked[..], &["--ignored"]].concat())?;
        for name in fields(&ignored).map(RepoPath::new) {
            if name.path().strip_prefix(prefix).is_ok_and(|path| globs.is_match(path)) {
                let failed = || format!("cannot copy {} to the worktree", name.seen_from(prefix));
                self.copy_one(name.path()).with_context(failed)?;
            }
        }
        if let Some(exposed) = fields(&self.git.run(&untracked)?).next() {
            bail!(
                "`copy` names {}, which no committed rule ignores, so it would land; commit the \
                 rule in .gitignore, and start again",
                RepoPath::new(exposed).seen_from(prefix)
            );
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
        if patterns.is_empty() {
            return Ok(());
        }
        let (globs, prefix) = (globs(patterns)?, &self.start.prefix);
        for name in snapshots.changed(&self.tree_of(&request.base)?, &request.snapshot.tree)? {
            let path = name.path();
            let is_named = path.strip_prefix(prefix).is_ok_and(|path| globs.is_match(path));
            let is_the_users = || {
                let ignored = ["check-ignore", "--quiet", "--", &path.to_string_lossy()];
                anyhow::Ok(
                    self.checkout.join(path).exists() && self.in_checkout.answer(&ignored)?.0,
                )
            };
            ensure!(
                !(is_named && is_the_users()?),
                "{} came from `copy`, and the change would commit it, so nothing landed. Have git \
                 ignore it again in {}, or tell the builder to with `resume --note`",
                name.seen_from(prefix),
                self.root().display()
            );
        }
        Ok(())
    }

    fn copy_one(&self, path: &Path) -> io::Result<()> {
        let (from, to) = (self.checkout.join(path), self.top.join(path));
        // The worktree has a virtualenv of its own, and a copied one would lead to the checkout.
        let is_furnished = path.ancestors().any(|up| self.top.join(up).join("pyvenv.cfg").exists());
        if is_furnished || to.symlink_metadata().is_ok() {
            return Ok(());
        }
        fs::create_dir_all(to.parent().unwrap_or(&self.top))?;
        let kind = from.symlink_metadata()?.file_type();
        if kind.is_file() {
            fs::copy(from, to)?;
        } else if kind.is_symlink()
            && let Ok(target) = from.canonicalize()
        {
            // A link within the checkout must stay within the worktree.
            let inside = target.strip_prefix(&self.checkout).map(|path| self.top.join(path));
            symlink(inside.as_ref().unwrap_or(&target), to)?;
        }
        Ok(())
    }
}

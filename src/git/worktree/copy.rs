//! The files that git ignores, and bringing along those that a run needs.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Worktree, is_a_virtualenv};
use crate::files::{self, Copying};
use crate::git::notices::is_cache;
use crate::git::repo_path::{RepoPath, fields};
use crate::git::{Git, Snapshots, globs};
use crate::protocol::{LandRequest, RepoConfig};

/// What tells agents how to work here. It comes along even if git ignores it.
const GUIDANCE: [&str; 4] = ["AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md"];

/// The ignored files, with a wholly ignored folder standing for all that is in it.
fn ignored(git: &Git) -> Result<Vec<PathBuf>> {
    let list = ["ls-files", "-z", "--others", "--exclude-standard", "--ignored", "--directory"];
    Ok(fields(&git.run(&list)?).map(|name| RepoPath::new(name).path().to_owned()).collect())
}

impl Worktree {
    pub(crate) fn ignored(&self) -> Result<Vec<PathBuf>> {
        ignored(&self.git)
    }

    pub(crate) fn ignores(&self, path: &Path) -> bool {
        let answer = self.git.answer(&["check-ignore", "--quiet", "--", &path.to_string_lossy()]);
        answer.is_ok_and(|(is_ignored, _)| is_ignored)
    }

    /// What git ignores in the checkout and the worktree lacks, less what tools keep for themselves.
    pub(crate) fn lacking_ignored(&self) -> Result<Vec<PathBuf>> {
        let (mut paths, mut lacking) = (ignored(&self.in_checkout)?, Vec::<PathBuf>::new());
        paths.sort();
        for path in paths {
            let is_a_cache = path
                .file_name()
                .is_some_and(|it| it != "node_modules" && is_cache(&it.to_string_lossy()));
            let is_lacking = self.top.join(&path).symlink_metadata().is_err()
                && !self.home.starts_with(self.checkout.join(&path));
            if is_lacking && !is_a_cache && !lacking.last().is_some_and(|it| path.starts_with(it)) {
                lacking.push(path);
            }
        }
        Ok(lacking)
    }

    /// Has git look again at the files whose times have changed.
    pub(crate) fn refresh_the_index(&self) {
        // A stale index is only slower, to all but git's lowest commands.
        let _ = self.git.run(&["update-index", "-q", "--refresh"]);
    }

    pub(super) fn copy_in(&self, config: &RepoConfig) -> Result<()> {
        self.copy_neighbours(&config.neighbours)?;
        self.accept_neighbours();
        let is_guidance = |path: &&PathBuf| GUIDANCE.iter().any(|name| path.ends_with(name));
        for path in ignored(&self.in_checkout)?.iter().filter(is_guidance) {
            if self.ignores(path) {
                self.copy_one(path).with_context(|| format!("cannot copy {}", path.display()))?;
            }
        }
        if config.copy.is_empty() && config.neighbours.is_empty() {
            return Ok(());
        }
        let (globs, prefix) = (globs(&config.copy)?, &self.start.prefix);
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

    fn copy_one(&self, path: &Path) -> io::Result<()> {
        let (from, to) = (self.checkout.join(path), self.top.join(path));
        // The worktree has a virtualenv of its own, and a copied one would lead to the checkout.
        let is_furnished = path.ancestors().any(|up| is_a_virtualenv(&self.top.join(up)));
        if is_furnished || to.symlink_metadata().is_ok() {
            return Ok(());
        }
        fs::create_dir_all(to.parent().unwrap_or(&self.top))?;
        let kind = from.symlink_metadata()?.file_type();
        if kind.is_file() {
            files::copy_all(&from, &to, Copying::Fresh)?;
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

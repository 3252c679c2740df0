//! The old and the new version of each changed file, on disk.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Git;
use super::differ::Differ;
use super::repo_path::{RepoPath, fields, joined};
use super::repository::Repository;
use crate::parallel::both;
use crate::process::Environment;
use crate::protocol::{Snapshot, Span};

/// A submodule that is at another commit at each end of a span.
pub(crate) struct MovedSubmodule {
    /// From the top.
    pub(crate) name: PathBuf,
    pub(crate) old: String,
    pub(crate) new: String,
}

/// Makes the files of the repository in `folder` those of `commit`.
pub(crate) fn check_out(folder: &Path, commit: &str, environment: &Environment) -> Result<()> {
    // Git would look upwards, and find the repository around it.
    ensure!(folder.join(".git").exists(), "it is empty; run `git submodule update --init`");
    let git = Git::new(folder, environment.clone());
    if git.resolve("HEAD")?.as_deref() != Some(commit) {
        ensure!(git.has_commit(commit)?, "it lacks the commit {commit:.12}; run `git fetch` in it");
        git.run(&["checkout", "--quiet", "--force", "--detach", commit])?;
    }
    Ok(())
}

/// Lays out the old and the new version of a change, so that a proof can mix them.
pub(crate) struct BothEnds<'a> {
    pub(super) repository: &'a Repository,
    pub(super) differ: Differ<'a>,
}

impl BothEnds<'_> {
    /// The submodules that both ends of `span` have, at different commits.
    pub(crate) fn moved_submodules(&self, span: &Span) -> Result<Vec<MovedSubmodule>> {
        let from = span.from.tree.to_string();
        let to = span.to.tree.to_string();
        let args = ["diff-tree", "-r", "-z", "--ignore-submodules=none", &from, &to];
        let listing = self.repository.git.run(&args)?;

        let fields: Vec<_> = fields(&listing).collect();
        let mut moved = Vec::new();
        for [status, name] in fields.as_chunks().0 {
            let status = String::from_utf8_lossy(status);
            if let [":160000", "160000", old, new, _] = status.split(' ').collect::<Vec<_>>()[..] {
                let name = RepoPath::new(name).path().to_owned();
                moved.push(MovedSubmodule { name, old: old.into(), new: new.into() });
            }
        }
        Ok(moved)
    }

    /// Writes each file that changed over `span` into the two folders, as a checkout of either end
    /// would have it. Returns their names from the top, each with how the project's folder sees it.
    pub(crate) fn write(
        &self,
        span: &Span,
        old_folder: &Path,
        new_folder: &Path,
    ) -> Result<Vec<(PathBuf, String)>> {
        let names: BTreeSet<_> = self.differ.changed_in(span)?.into_iter().collect();
        if !names.is_empty() {
            let (old, new) = both(
                || self.write_end(&span.from, &names, old_folder),
                || self.write_end(&span.to, &names, new_folder),
            );
            old?;
            new?;
        }
        Ok(names.iter().map(|name| (name.path().to_owned(), self.repository.shown(name))).collect())
    }

    /// Writes those of `names` that the snapshot `end` has into `folder`.
    fn write_end(&self, end: &Snapshot, names: &BTreeSet<RepoPath>, folder: &Path) -> Result<()> {
        let git = self.repository.git.with_own_index(&folder.with_extension("index"));
        git.run(&["read-tree", &end.tree.to_string()])?;
        let listing = git.run(&["ls-files", "-z"])?;
        let present = fields(&listing).filter_map(|name| names.get(name));
        let into = format!("--prefix={}/", folder.display());
        git.feed(&["checkout-index", &into, "-z", "--stdin"], joined(present))?;
        Ok(())
    }
}

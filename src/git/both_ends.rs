//! The old and the new version of each changed file, on disk.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::repo_path::{RepoPath, fields, joined};
use super::{Git, Snapshots};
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

impl Snapshots {
    /// The submodules that both ends of `span` have, at different commits.
    pub(crate) fn moved_submodules(&self, span: &Span) -> Result<Vec<MovedSubmodule>> {
        let [from, to] = [&span.from, &span.to].map(|end| end.tree.to_string());
        let listing = self.repository.git.run(&[
            "diff-tree",
            "-r",
            "-z",
            "--ignore-submodules=none",
            &from,
            &to,
        ])?;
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
    /// would have it. Gives their names from the top, each with how the project's folder sees it.
    pub(crate) fn write_both_ends(
        &self,
        span: &Span,
        folders: [&Path; 2],
    ) -> Result<Vec<(PathBuf, String)>> {
        let names = BTreeSet::from_iter(self.changed(&span.from.tree, &span.to.tree)?);
        let write = |end: &Snapshot, folder: &Path| {
            let git = self.repository.git.clone().with_settings(&["core.sparseCheckout=false"]);
            let git = git.with_variable("GIT_INDEX_FILE", folder.with_extension("index"));
            git.run(&["read-tree", &end.tree.to_string()])?;
            let listed = git.run(&["ls-files", "-z"])?;
            let present: Vec<_> = fields(&listed).filter_map(|name| names.get(name)).collect();
            let into = format!("--prefix={}/", folder.display());
            git.feed(&["checkout-index", &into, "-z", "--stdin"], joined(present))
        };
        if !names.is_empty() {
            let (old, new) = both(|| write(&span.from, folders[0]), || write(&span.to, folders[1]));
            old.and(new)?;
        }
        Ok(names
            .iter()
            .map(|name| (name.path().to_owned(), name.seen_from(&self.repository.prefix)))
            .collect())
    }
}

//! The old and the new version of each changed file, on disk.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Snapshots;
use super::repo_path::{fields, joined};
use crate::parallel::both;
use crate::protocol::{Snapshot, Span};

impl Snapshots {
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

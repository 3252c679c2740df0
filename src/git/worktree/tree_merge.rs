//! Merging two trees in a scratch folder, so that a conflict touches no file of anybody's.

use std::path::Path;

use anyhow::Result;

use crate::files;
use crate::git::Git;
use crate::git::repo_path::{RepoPath, fields};
use crate::protocol::TreeId;

/// A merge that makes the change from `base` to `ours` in `theirs`. Each is a tree or a commit.
pub(in crate::git) struct TreeMerge<'a> {
    pub(in crate::git) base: &'a str,
    pub(in crate::git) theirs: &'a str,
    pub(in crate::git) ours: &'a str,
}

impl TreeMerge<'_> {
    /// Returns the merged tree, or the paths that conflict, as seen from the folder `prefix`.
    pub(in crate::git) fn run(
        &self,
        git: &Git,
        git_dir: &Path,
        scratch: &Path,
        prefix: &Path,
    ) -> Result<Result<TreeId, Vec<String>>> {
        let folder = scratch.join("tree");
        files::make_private(&folder)?;
        let git = git
            .in_folder(&folder)
            .with_variable("GIT_DIR", git_dir)
            .with_variable("GIT_WORK_TREE", &folder)
            .with_own_index(&scratch.join("index"))
            .with_settings(&["index.sparse=false"]);

        // `git merge-tree` would need git 2.38.
        git.run(&["read-tree", self.theirs])?;
        let (is_clean, _) =
            git.answer(&["merge-recursive", self.base, "--", self.theirs, self.ours])?;
        if is_clean {
            return Ok(Ok(TreeId(git.line(&["write-tree"])?)));
        }
        let unmerged = git.run(&["diff-files", "-z", "--name-only", "--diff-filter=U"])?;
        Ok(Err(fields(&unmerged).map(|name| RepoPath::new(name).seen_from(prefix)).collect()))
    }
}

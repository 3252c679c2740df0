//! Starting a pull request with an earlier run's change.

use anyhow::{Result, anyhow};

use super::commit::listed;
use super::tree_merge::TreeMerge;
use crate::git::{Git, Snapshots};
use crate::process::Environment;
use crate::protocol::{Span, TreeId};

/// A branch of the worktree's own, at the newest commit of the pull request.
pub(super) const PUBLISHED: &str = "pull-request";

/// Returns the tree `onto` with what `spans` did and nothing else. No file, ref or index of the
/// user's is touched.
pub(crate) fn carry_over(
    snapshots: &Snapshots,
    spans: &[Span],
    mut onto: TreeId,
    environment: &Environment,
) -> Result<TreeId> {
    let git = Git::new(snapshots.top(), environment.clone());
    let git_dir = git.path(&["--git-dir"])?;
    for Span { from, to } in spans {
        let revisions = format!("{}\n{}\n^{onto}\n", from.tree, to.tree);
        snapshots.git().send_objects(revisions, &git)?;

        let scratch = tempfile::tempdir()?;
        let merge = TreeMerge {
            base: &from.tree.to_string(),
            theirs: &onto.to_string(),
            ours: &to.tree.to_string(),
        };
        let merged = merge.run(&git, &git_dir, scratch.path(), snapshots.prefix())?;
        onto = merged.map_err(|paths| {
            anyhow!(
                "the run's change cannot be told apart from other edits to {}; commit the edits that \
                 it builds on, or all of the working tree, and try again",
                listed(&paths)
            )
        })?;
    }
    Ok(onto)
}

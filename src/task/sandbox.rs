//! How checks are confined when a task goes on. A change cannot widen its own sandbox.

use std::path::Path;

use anyhow::Result;

use crate::config::repo::{self, FILE_NAME};
use crate::core::RunRecord;
use crate::protocol::SandboxTerms;

/// The terms that the run of `record` goes on with, or that a run which follows it starts with.
pub(super) fn terms_after(
    record: &RunRecord,
    repo: &Path,
    no_sandbox: bool,
) -> Result<SandboxTerms> {
    let is_declined = no_sandbox || record.sandbox.is_declined;
    // `dev-agent.toml` is read again, so that a person can add a line and resume, unless an agent or a
    // check may have written what is in it now.
    if task_may_have_changed_the_file(record) {
        return Ok(SandboxTerms { is_declined, ..record.sandbox.clone() });
    }
    Ok(SandboxTerms::new(&repo::load(repo, &[])?, is_declined))
}

/// Whether the checkout's `dev-agent.toml` may hold a part of the task's change.
fn task_may_have_changed_the_file(record: &RunRecord) -> bool {
    let tree = &record.tree;
    let changes = tree.task_changes();
    let is_changed = changes.has(FILE_NAME) || !changes.is_whole();
    if record.is_a_workflow() {
        return is_changed && (tree.landed.is_some() || tree.task.earlier.is_some());
    }
    if tree.workplace.is_private {
        return is_changed;
    }
    // A snapshot does not see a file that git ignores.
    is_changed || tree.owed.is_some() || tree.ignored.iter().any(|path| path == FILE_NAME)
}

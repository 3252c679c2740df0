//! Where effects run: the user's own folder for the step loop, and a worktree for a workflow.
//!
//! A check in a worktree must test the worktree. So nothing there may lead back to the checkout: no
//! variable, no entry of `PATH`, and no editable install.

mod copy;
mod project;
mod variables;
mod virtualenv;

pub(super) use copy::copy_worktree;
pub(crate) use copy::{Borrowing, Copier, TreeCopy, holds_dependencies};
pub(super) use project::committed_project;
pub(crate) use project::fresh_project;
pub(super) use variables::for_worktree;
pub(super) use virtualenv::make_twins;

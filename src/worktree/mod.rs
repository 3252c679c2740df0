//! Private copies of a tree: making one, what it borrows, and the variables of what runs there.
//!
//! A check in a worktree must test the worktree. So nothing there may lead back to the checkout: no
//! variable, no entry of `PATH`, and no editable install.

mod copy;
mod project;
mod variables;
mod virtualenv;
mod warm;

pub(crate) use copy::copy_worktree;
pub(crate) use copy::{Borrowing, Copier, NEIGHBOURHOOD, Storage, TreeCopy, holds_dependencies};
pub(crate) use project::committed_project;
pub(crate) use project::fresh_project;
pub(crate) use variables::for_worktree;
pub(crate) use virtualenv::make_twins;
pub(crate) use warm::{Shelf, Warm};

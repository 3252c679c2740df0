//! Private copies of a tree, for the step loop, for workflows and for proof.
//!
//! A copy is a faithful twin, ignored files included, and nothing in it leads back to the checkout:
//! no link, no variable, and no editable install.
//!
//! Start at [`Replica`], which fills a folder from an [`Original`] under a [`Policy`], keeps it up
//! to date, and gives it back to the [`Pool`]. Inside, `inventory` decides what a copy should have,
//! `mirror` makes it so, and the `ledger` spares both the files that have not changed. [`Copier`]
//! makes the short-lived copies of a proof. Handing a change back and landing it are in `git/`.

mod clues;
mod copy;
mod dependencies;
mod inventory;
mod ledger;
mod left_out;
mod mirror;
mod neighbourhood;
mod original;
mod policy;
mod pool;
mod project;
mod removed;
mod replica;
#[cfg(test)]
mod tests;
mod variables;
mod virtualenv;
mod warm;
mod written;

pub(crate) use clues::{names_the_checkout, names_the_file};
pub(crate) use copy::{Copier, Storage, TreeCopy, Without};
pub(crate) use dependencies::{Installed, holds_dependencies, is_patched};
pub(crate) use neighbourhood::{link_neighbours, nest_for};
pub(crate) use original::Original;
pub(crate) use policy::Policy;
pub(crate) use pool::Pool;
pub(crate) use project::{committed_project, fresh_project};
pub(crate) use replica::{Following, Replica};
pub(crate) use variables::for_copy;
pub(crate) use virtualenv::{active_twin, twin_active_virtualenv};
pub(crate) use warm::{Warm, WarmCache};
pub(crate) use written::written_during;

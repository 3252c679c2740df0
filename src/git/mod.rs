//! The only module that runs git, and the snapshots of the working tree that it makes.
//!
//! A snapshot has two halves. The git tree is what diffs and commits are made from. The manifest
//! has what git's form loses, the raw bytes and the full modes, and is what undo and copies work
//! from. Both are kept with the runs: only `worktree` writes to the user's repository.
//!
//! Start at [`Snapshots`], which takes them, and hands out one part for each thing that is done
//! with them: comparing, reading, undoing, merging and so on. [`Worktree`] is a workflow's private
//! clone, [`Remotes`] fetches and pushes, and [`Git`] runs every command.

mod both_ends;
mod by_products;
mod bytecode;
mod capture;
mod command;
mod contents;
mod conversions;
mod corrections;
mod differ;
mod disk;
mod drop;
mod exclude;
mod for_review;
mod hand_back;
mod head;
mod leaks;
mod lending;
mod listing;
mod manifest;
mod manifest_store;
mod notices;
mod objects;
mod origin;
mod patch;
mod remotes;
mod repo_path;
mod repository;
mod restore;
mod saved;
mod snapshots;
mod spelling;
mod steps;
mod take;
#[cfg(test)]
mod tests;
mod text_merge;
mod tree;
mod twin;
mod undo;
mod watch;
mod worktree;

pub(crate) use both_ends::{MovedSubmodule, check_out};
pub(crate) use by_products::Output;
pub(crate) use command::{CappedOutput, Git, GitError};
pub(crate) use differ::Binaries;
pub(crate) use hand_back::{Conflict, Markers};
pub(crate) use head::Head;
pub(crate) use lending::lend_repository;
pub(crate) use listing::{ignored_among, ignored_paths};
pub(crate) use notices::is_a_cache;
pub(crate) use objects::free_unneeded;
pub(crate) use remotes::{ConfiguredRemote, Remotes};
pub(crate) use snapshots::{OwnFiles, Snapshots};
pub(crate) use take::Captured;
pub(crate) use twin::TreePaths;
pub(crate) use worktree::{
    Base, Branch, Console, Lock, Terminal, Worktree, base_of_the_change, carry_over,
    export_outline, has_a_hook, has_a_message_hook, is_a_virtualenv, is_built, nest, plain,
    require_a_free_branch, require_a_recent_git, stacked_on, start_again, start_point,
    text_on_the_branch, top_of,
};

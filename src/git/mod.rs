//! The one door to git, and the snapshots of the working tree that are made through it.
//!
//! A snapshot has two halves. The git tree is its identity, and what diffs are made from. The
//! manifest has what git's form loses, the raw bytes and the full modes, and is what undo and export
//! work from. Both are kept in the run's folder: only `worktree` writes to the user's repository.

mod compare;
mod contents;
mod disk;
mod door;
mod export;
mod globs;
mod listing;
mod manifest;
mod name;
mod notes;
mod patch;
mod repair;
mod repository;
mod snapshots;
mod store;
mod take;
#[cfg(test)]
mod tests;
mod tree;
mod undo;
mod worktree;

pub(crate) use door::{Bounded, Git, GitError};
pub(crate) use globs::globs;
pub(crate) use snapshots::{Own, Snapshots};
pub(crate) use worktree::{Console, Lock, Terminal, Worktree, export_outline, start_point};

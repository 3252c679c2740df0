//! What a proof is given.

use std::path::PathBuf;
use std::time::SystemTime;

use super::memory::Memory;
use crate::job::Job;
use crate::protocol::{Combination, Command, Concessions, Flag, ProofRequest, Span, TreeId};
use crate::worktree::Copier;

/// What is to be proven, and with what.
pub(crate) struct Inputs<'a> {
    pub(crate) copier: Copier<'a>,
    /// The base, and the tree with the change.
    pub(crate) span: &'a Span,
    pub(crate) request: &'a ProofRequest,
    pub(crate) concessions: &'a Concessions,
    /// What reading the diff has found.
    pub(crate) flags: &'a [Flag],
    /// When each call to an agent that could write began and ended.
    pub(crate) calls: &'a [[SystemTime; 2]],
    /// The ignored paths that an agent removed from the live tree, from its top.
    pub(crate) removed: &'a [PathBuf],
    /// The files of the checkout that the live tree lacks because they may hold a secret.
    pub(crate) withheld: &'a [PathBuf],
    pub(crate) memory: Memory,
    pub(crate) job: &'a Job,
    /// Called before each command runs, with a description of what it runs on.
    pub(crate) announce: &'a dyn Fn(&Command, &str),
}

impl Inputs<'_> {
    /// The project's folder in the live tree.
    pub(super) fn root(&self) -> PathBuf {
        self.copier.snapshots.top().join(self.copier.snapshots.prefix())
    }

    /// The tree with the change.
    pub(super) fn new_tree(&self) -> &TreeId {
        &self.span.to.tree
    }

    /// The tree that `combination` is. A mixture of old and new has no id.
    pub(super) fn tree_of(&self, combination: Combination) -> Option<&TreeId> {
        match combination {
            Combination::NewCodeNewTests => Some(&self.span.to.tree),
            Combination::OldCodeOldTests => Some(&self.span.from.tree),
            Combination::NewCodeOldTests | Combination::OldCodeNewTests => None,
        }
    }
}

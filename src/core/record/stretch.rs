//! The units of a tree's history: the stretch between two snapshots, and an agent's attempt.

use crate::protocol::{Cause, Changes, Install, Span};

/// The time from one snapshot to the next.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stretch {
    pub(crate) span: Span,
    pub(crate) cause: Cause,
    pub(crate) changes: Changes,
    pub(crate) installs: Vec<Install>,
    /// The paths that changed though they are protected, and the globs that protect them.
    pub(crate) protected: Vec<String>,
    pub(crate) protect: Vec<String>,
    pub(crate) put_back: bool,
    /// It is of the checkout itself, so the person may have edited during it.
    pub(crate) is_in_place: bool,
    /// It was thrown away before it reached the checkout, or it is what threw that away.
    pub(crate) is_discarded: bool,
}

impl Stretch {
    /// Whether a worker, and nobody else, changed a protected path.
    pub(crate) fn changed_protected_paths(&self) -> bool {
        self.cause == Cause::Worker && !self.is_in_place && !self.protected.is_empty()
    }

    /// Whether an agent changed a protected path in it, and that has not been put back yet.
    pub(crate) fn must_be_put_back(&self) -> bool {
        self.changed_protected_paths() && !self.put_back
    }
}

/// A worker's change, with what our own installs and checks then did to it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Attempt {
    pub(crate) spans: Vec<Span>,
    pub(crate) changes: Changes,
    /// Whether the person's own edits may be in it.
    pub(crate) unwatched: bool,
    /// It is a person's `drop`, so undoing it brings work back.
    pub(crate) is_a_drop: bool,
}

impl Attempt {
    /// Returns the span from before the attempt to after its last change.
    pub(crate) fn span(&self) -> Option<Span> {
        Span::over(&self.spans)
    }
}

//! What a worker is told in full, where the state keeps only an excerpt.

use crate::protocol::{Hit, Issue, WorkerFault};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Briefing {
    /// The task, or the person's edit of it.
    pub(super) instruction: String,
    pub(super) issue: Option<Issue>,
    pub(super) hits: Vec<Hit>,
    /// Clarifications, notes and reasons, oldest first.
    pub(super) said: Vec<String>,
    /// Why the last call did not succeed.
    pub(super) fault: Option<WorkerFault>,
}

//! An engine that its service will not let work for now.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A usage limit that an engine has met.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Limit {
    pub(crate) engine: String,
    /// When to try again: the reset that the CLI named, or else a guess.
    pub(crate) until: Timestamp,
    /// False when the credit is used up, which no waiting fixes.
    pub(crate) resets: bool,
}

/// What a run starts or resumes with, for usage limits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LimitTerms {
    /// `--wait-for-limits`: the longest wait for one limit.
    pub(crate) wait_ms: Option<u64>,
    /// What other runs of a backlog have found out.
    pub(crate) known: Vec<Limit>,
}

impl Limit {
    /// Describes the limit, as in `codex is at its usage limit`.
    pub(crate) fn words(&self) -> String {
        let state = if self.resets { "is at its usage limit" } else { "has no credit left" };
        format!("{} {state}", self.engine)
    }
}

//! Proving a working tree with no run, for `prove` and for a hook, and what is kept of that.

mod challenger;
mod saved_proof;
mod standalone;

pub(crate) use saved_proof::{SavedProof, Subject};
pub(crate) use standalone::{ProofJob, warm_up};

//! Proving a working tree with no run, for `prove` and for a hook, and what is kept of that.
//!
//! [`ProofJob::prove`] makes a proof, and stores it as the repository's last. [`Subject`] finds that
//! [`SavedProof`] again, or else a run, for `show`, `verify` and `pr`.

mod challenger;
mod saved_proof;
mod standalone;

pub(crate) use saved_proof::{SavedProof, Subject};
pub(crate) use standalone::{ProofJob, warm_up};

//! `pr`: a pull request for a run that has ended well, or for a proof.
//!
//! [`propose`] finds the [`change`] of that run, with those of the runs that it follows up on, and
//! starts a new run that adopts it. That run pushes, and answers CI and reviews. Where a run has been
//! proposed before, [`lineage`] finds the run that now speaks for its pull request.

mod change;
mod lineage;
mod of_a_proof;
mod open;
mod source;

pub(crate) use of_a_proof::account_of;
pub(crate) use open::propose;
pub(crate) use source::ProposalOptions;

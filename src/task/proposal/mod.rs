//! `pr`: a pull request for a run that has ended well.
//!
//! [`propose`] finds the [`change`] of that run, with those of the runs that it follows up on, and
//! starts a new run that adopts it. That run pushes, and answers CI and reviews.

mod change;
mod open;

pub(crate) use open::{ProposalOptions, propose};

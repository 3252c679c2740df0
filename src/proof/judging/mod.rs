//! From the results of the four combinations to concerns and a verdict, with nothing run.
//!
//! A [`Comparison`] is what the runs of one check come to. [`conclude`] puts those together.

mod compare;
mod comparison;
mod flaky;
mod lost_tests;
mod observed;
mod old_tests;
mod red_to_green;
mod verdict;

pub(super) use comparison::{Comparison, InQuestion};
pub(super) use flaky::{FailedRun, Flaky};
pub(super) use observed::Runs;
pub(super) use verdict::{conclude, objections};

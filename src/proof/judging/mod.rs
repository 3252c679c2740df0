//! Turns the results of the four combinations into concerns and a verdict. Nothing here runs
//! anything.
//!
//! [`compare_runs`] takes the runs of one check and gives a [`Comparison`]. [`conclude`] puts the
//! comparisons of all checks together.

mod compare;
mod comparison;
mod flaky;
mod lost_tests;
mod observed;
mod old_tests;
#[cfg(test)]
mod properties;
mod red_to_green;
mod verdict;

pub(super) use compare::compare_runs;
pub(super) use comparison::{Comparison, InQuestion, TurnedGreen};
pub(super) use flaky::{FailedRun, Flaky};
pub(super) use observed::Runs;
pub(super) use verdict::{conclude, objections};

//! From the results of the four combinations to a verdict, with nothing run.

mod comparison;

pub(super) use comparison::{Runs, Weighing, conclude};

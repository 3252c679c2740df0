//! A base, a change and checks in; a verdict out. It knows no run.

mod flags;
mod judging;
mod reading;
mod running;
mod standalone;
#[cfg(test)]
mod tests;

pub(crate) use flags::flags;
pub(crate) use running::{Change, Checked, Labs, Memory, Prover, Where, run_check};
pub(crate) use standalone::{Proved, Standalone};

//! `flow` and `deliver`.

mod args;
mod given;
mod report;

pub(super) use args::Terms;
pub(super) use report::Reporter;

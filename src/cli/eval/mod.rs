//! `eval`: how well the selected provider routes, on states whose right answers are known.

mod cases;
mod command;
mod report;
mod score;

pub(super) use command::{EvalArgs, run};

//! `eval`: how well the selected provider routes, on states whose right answers are known.
//!
//! [`run`] loads the `cases` and asks about each. `score` turns the answers into figures, and `report`
//! prints them.

mod cases;
mod command;
mod report;
mod score;

pub(super) use command::{EvalArgs, run};

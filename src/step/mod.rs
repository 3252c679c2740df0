//! The step loop, with no I/O: what is known, what to do next, and how to say it.
//!
//! An iteration goes from [`RunState`] to the bounded [`ModelState`], to an `Assessment` by a
//! model or the [`router`], through the [`policy`], to a candidate that a person approves.

mod assessment;
mod driver;
mod facts;
mod learning;
mod model_state;
mod named;
mod packet;
pub(crate) mod policy;
mod preparation;
mod questions;
pub(crate) mod router;
mod signs;
mod state;
pub(crate) mod trace;
mod validation;

pub(crate) use driver::StepDriver;
pub(crate) use facts::Facts;
pub(crate) use model_state::ModelState;
pub(crate) use questions::questions;
pub(crate) use state::RunState;

pub(crate) const CALLS_PER_WORKER: u32 = 2;
pub(crate) const DEFAULT_ITERATIONS: u32 = 8;
/// The longest task on the command line, in UTF-16 units, and all that the model is sent of one.
pub(crate) const TASK_LIMIT: usize = 4000;

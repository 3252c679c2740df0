//! The step loop, with no I/O: what is known, what to do next, and how to say it.
//!
//! It keeps no books. An iteration goes from the record, through its projection [`RunState`], to the bounded [`ModelState`], to an `Assessment` by a
//! model or the [`router`], through the [`policy`], to a candidate that a person approves.

mod assessment;
mod driver;
mod facts;
mod model_state;
mod packet;
pub(crate) mod policy;
mod preparation;
mod projection;
mod questions;
pub(crate) mod router;
mod signs;
mod state;
mod tool_result;
pub(crate) mod trace;
mod validation;

pub(crate) use driver::StepDriver;
pub(crate) use facts::Facts;
pub(crate) use model_state::ModelState;
pub(crate) use questions::questions;
pub(crate) use state::RunState;

pub(crate) use crate::core::CALLS_PER_WORKER;

pub(crate) const DEFAULT_ITERATIONS: u32 = 8;
/// The longest task on the command line, in UTF-16 units, and all that the model is sent of one.
pub(crate) const TASK_LIMIT: usize = 4000;

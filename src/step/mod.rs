//! The step loop behind `dev-agent run`: what is known, what to do next, and how to say it. It does
//! no I/O, and keeps nothing that the run's record does not hold.
//!
//! Enter through [`StepDriver`]. Each iteration goes through these stages:
//!
//! 1. The record is projected into a [`RunState`], and that is cut down to a [`ModelState`].
//! 2. A model, or the fixed rules in [`router`], answers the five [`questions()`] about it.
//! 3. The [`policy`] checks the suggested action against the [`Facts`].
//! 4. The action becomes a candidate with exact effects, which a person approves.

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

/// How many iterations a run gets without `--max-iterations`.
pub(crate) const DEFAULT_ITERATIONS: u32 = 8;
/// The longest task on the command line, in UTF-16 units, and all that the model is sent of one.
pub(crate) const TASK_LIMIT: usize = 4000;

//! The workflow file.
//!
//! [`WorkflowFile::parse`] finds every mistake by reading the steps with stand-ins for the inputs.
//! [`WorkflowFile::bind`] reads them again with the real ones, so the two cannot disagree.

mod field;
mod graph;
mod implicit;
mod input;
mod kind;
mod mistake;
mod seat;
mod steps;
mod template;
#[cfg(test)]
mod tests;
mod workflow_file;

pub(crate) use input::{InputType, Value, Values};
pub(crate) use mistake::{Mistakes, nearest, unknown};
pub(crate) use seat::{SeatChoices, SeatSpec, panel_of};
pub(crate) use workflow_file::{Binding, FILE_LIMIT, WorkflowFile};

//! The workflow file: reading its TOML into a `Workflow`, and reporting each mistake with its place.
//!
//! [`WorkflowFile::parse`] finds every mistake by reading the steps with placeholders for the inputs.
//! [`WorkflowFile::bind`] reads them again with the real ones, so the two cannot disagree.

mod field;
mod graph;
mod implicit;
mod input;
mod kind;
mod mistake;
mod node;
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

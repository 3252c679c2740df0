//! Team workflows: the file that describes one, and the rules that run it. Nothing here does I/O.
//!
//! [`file::WorkflowFile`] reads a workflow and [`ticket::Ticket`] reads what it is to build.
//! [`FlowDriver`] then decides, one step at a time, what the run does next. [`message`] and
//! [`description`] write the text of the commit and of the pull request.

pub(crate) mod built_in;
pub(crate) mod description;
mod driver;
pub(crate) mod family;
pub(crate) mod file;
pub(crate) mod lint;
pub(crate) mod message;
mod reply;
mod template;
pub(crate) mod ticket;

pub(crate) use driver::{FlowDriver, FlowReport, run_line};

//! Team workflows: the file that describes one, and the rules that run it. Nothing here does I/O.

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

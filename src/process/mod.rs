//! The only place that starts a child.

mod environment;
mod tool;

pub(crate) use environment::Environment;
pub(crate) use tool::Tool;

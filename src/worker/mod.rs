//! Calling a coding agent's CLI, and reading what came of it.
//!
//! Each built-in engine is an `Adapter`: how to start the CLI, and which `Fact`s an event of its
//! stream holds. The rest is shared. A custom engine has no stream, only a reply.

mod adapter;
mod call;
mod claude;
mod claude_login;
mod codex;
mod fault;
mod listener;
mod opencode;
mod probe;
mod profile;
mod rename;
#[cfg(test)]
mod tests;

pub(crate) use call::call;
pub(crate) use probe::probe;
pub(crate) use profile::{Overrides, is_installed, profile};
pub(crate) use rename::rename_main_if_asked;

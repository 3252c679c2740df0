//! Calling a coding agent's CLI, and reading what came of it.
//!
//! [`Profiles`] works out an agent's settings, [`call()`] runs it once, and [`probe()`] checks that
//! it would start.
//!
//! Each built-in engine is an `Adapter`: how to start the CLI, and what it loads. A CLI tells us
//! `Fact`s, in a stream of its own or over the Agent Client Protocol. The rest is shared. A custom
//! engine has no stream, only a reply.

mod acp;
mod adapter;
mod call;
mod claude;
mod codex;
mod context;
mod events;
mod fault;
mod gemini;
mod instructions;
mod invocation;
mod listener;
mod opencode;
mod probe;
mod profile;
mod rename;
mod reset;
mod signs;
#[cfg(test)]
mod tests;

pub(crate) use adapter::session_command;
pub(crate) use call::{Site, call};
pub(crate) use context::user_folder;
pub(crate) use probe::probe;
pub(crate) use profile::{Overrides, Profiles, is_installed};
pub(crate) use rename::rename_main_if_asked;

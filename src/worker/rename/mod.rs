//! The `rename_file` tool: the one thing that Claude Code cannot do with its own file tools and no
//! shell.
//!
//! [`server_entry`] tells Claude Code to start this binary as an MCP server, and
//! [`rename_main_if_asked`] is where that process begins.

mod rules;
mod server;

pub(crate) use server::rename_main_if_asked;
pub(super) use server::server_entry;

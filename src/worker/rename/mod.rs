//! `rename_file`: the one thing that Claude cannot do with its own file tools and no shell.

mod rules;
mod server;

pub(crate) use server::rename_main_if_asked;
pub(super) use server::server_entry;

//! Settings, and where each one came from.
//!
//! [`Settings`] holds what is the user's to say: variables and `config.toml`. [`repo`] holds the
//! little that a repository may say.

mod endpoint;
mod forges;
mod provider;
pub(crate) mod repo;
mod selection;
mod settings;
mod toml_file;
mod user;
mod variables;

pub(crate) use endpoint::{Endpoint, is_loopback};
pub(crate) use forges::{FORGE_TOKENS, ForgeAccess, ForgeKind};
pub(crate) use provider::Provider;
pub(crate) use selection::{RouterFlags, Selection};
pub(crate) use settings::Settings;
pub(crate) use user::WorkerSettings;
pub(crate) use variables::{Source, Sourced, wants_a_debug_log};

#[cfg(test)]
mod tests;

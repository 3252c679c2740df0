//! Settings, and where each one came from.
//!
//! [`Settings::load`] reads what the user decides: the environment, `--env-file` and `config.toml`.
//! Its methods then give the decision model's [`Endpoint`], a forge's [`ForgeAccess`] and the rest.
//! [`repo::load`] reads the little that a repository may decide, from its `dev-agent.toml`.

mod endpoint;
mod env_file;
mod forges;
mod provider;
pub(crate) mod repo;
mod selection;
mod settings;
mod toml_file;
mod user;
mod variables;

pub(crate) use endpoint::{Endpoint, NoKey, is_loopback};
pub(crate) use forges::{FORGE_TOKENS, ForgeAccess, ForgeKind};
pub(crate) use provider::Provider;
pub(crate) use selection::{RouterFlags, Selection};
pub(crate) use settings::Settings;
pub(crate) use user::WorkerSettings;
pub(crate) use variables::{Source, Sourced, wants_a_debug_log};

#[cfg(test)]
mod tests;

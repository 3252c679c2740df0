//! The variables that a child process gets, which are the person's own less our keys.

use crate::config::Settings;
use crate::process::Environment;
use crate::protocol::Router;

/// The environment for the children of work that asks no decision model, such as a proof or a push.
pub(crate) fn child_environment(settings: &Settings) -> Environment {
    child_environment_with(&Router::Rules, settings)
}

/// The environment for the children of work that asks `router`, whose key is hidden too.
pub(crate) fn child_environment_with(router: &Router, settings: &Settings) -> Environment {
    Environment::hiding(settings.hidden_variables(router))
}

//! An engine's defaults, the user's settings and a run's own choices, made into one profile.

use std::path::Path;
use std::sync::OnceLock;

use super::adapter::{adapter, program};
use super::claude;
use super::context::Inventory;
use crate::config::Settings;
use crate::process::Environment;
use crate::protocol::{DEFAULT_TIMEOUT_MS, Engine, Router, WorkerProfile};

/// As a model or an effort, it leaves the choice to the CLI.
const LEFT_TO_THE_CLI: &str = "default";

/// What a flag or a workflow's seat says, which outranks `config.toml`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Overrides {
    pub(crate) model: Option<String>,
    pub(crate) effort: Option<String>,
    pub(crate) network: bool,
}

/// Makes the profiles for work in one folder. It starts no agent, so a profile does not prove that
/// an installed CLI works.
pub(crate) struct Profiles<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) dir: &'a Path,
    /// `--own-setup`.
    own_setup: bool,
    claude_has_a_sandbox: OnceLock<bool>,
}

impl<'a> Profiles<'a> {
    /// Makes profiles for work in `dir`. `own_setup` is the flag `--own-setup`.
    pub(crate) fn new(settings: &'a Settings, dir: &'a Path, own_setup: bool) -> Self {
        Self { settings, dir, own_setup, claude_has_a_sandbox: OnceLock::new() }
    }

    /// The profile of `engine`, with that of its fallback if one is configured and installed.
    pub(crate) fn of(&self, engine: Engine, overrides: &Overrides) -> WorkerProfile {
        let fallback = self
            .installed_fallback(&engine)
            .map(|fallback| Box::new(self.without_fallback(fallback, &Overrides::default())));
        WorkerProfile { fallback, ..self.without_fallback(engine, overrides) }
    }

    fn installed_fallback(&self, engine: &Engine) -> Option<Engine> {
        let name = self.settings.worker_settings(engine.name()).fallback?;
        self.settings.engine(&name).filter(is_installed)
    }

    fn without_fallback(&self, engine: Engine, overrides: &Overrides) -> WorkerProfile {
        let adapter = adapter(&engine);
        let settings = self.settings.worker_settings(engine.name());
        let own_setup = self.own_setup || settings.own_setup;
        let installed = is_installed(&engine);
        // Named commands may need the network or a cache, which a sandbox would keep from them.
        let wants_a_sandbox = installed && engine == Engine::Claude && settings.commands.is_empty();

        let defaults = if own_setup { None } else { adapter };
        let default_model = defaults.and_then(|adapter| adapter.model);
        let default_effort = defaults.and_then(|adapter| adapter.effort);

        let mut inventory = Inventory::new(self.dir, own_setup);
        if installed && let Some(adapter) = adapter {
            (adapter.list_context)(&mut inventory);
        }

        WorkerProfile {
            model: choose(overrides.model.as_deref(), settings.model.as_deref(), default_model),
            effort: choose(overrides.effort.as_deref(), settings.effort.as_deref(), default_effort),
            timeout_ms: settings.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS),
            installed,
            network: overrides.network && engine == Engine::Codex,
            commands: if engine == Engine::Codex { Vec::new() } else { settings.commands },
            args: settings.args,
            pass_env: settings.pass_env,
            billed_to: adapter.and_then(|adapter| (adapter.billed_to)()),
            sandboxed: wants_a_sandbox && self.claude_has_a_sandbox(),
            own_setup,
            context: inventory.finish(),
            fallback: None,
            engine,
        }
    }

    /// The profile of each engine that is installed.
    pub(crate) fn installed(&self) -> Vec<WorkerProfile> {
        let engines = self.settings.engines().filter(is_installed);
        engines.map(|engine| self.of(engine, &Overrides::default())).collect()
    }

    /// A run's profile made again for this machine, with what was chosen for that run.
    pub(crate) fn renewed(&self, old: &WorkerProfile) -> WorkerProfile {
        let defaults = adapter(&old.engine);
        let overrides = Overrides {
            model: as_override(old.model.as_deref(), defaults.and_then(|adapter| adapter.model)),
            effort: as_override(old.effort.as_deref(), defaults.and_then(|adapter| adapter.effort)),
            network: old.network,
        };
        let profiles = Self::new(self.settings, self.dir, self.own_setup || old.own_setup);
        let new = profiles.of(old.engine.clone(), &overrides);
        let commands = if new.sandboxed { Vec::new() } else { old.commands.clone() };
        WorkerProfile { timeout_ms: old.timeout_ms, commands, ..new }
    }

    fn claude_has_a_sandbox(&self) -> bool {
        *self.claude_has_a_sandbox.get_or_init(|| {
            let environment = Environment::hiding(self.settings.hidden_variables(&Router::Rules));
            claude::sandbox::is_available(&environment, self.settings.masker())
        })
    }
}

/// Picks a model or an effort, or none if the choice is left to the CLI.
fn choose(flag: Option<&str>, setting: Option<&str>, default: Option<&str>) -> Option<String> {
    let name = flag.or(setting).or(default)?;
    if name.eq_ignore_ascii_case(LEFT_TO_THE_CLI) { None } else { Some(name.to_owned()) }
}

/// The override that keeps an earlier run's model or effort. Our own default needs none.
fn as_override(value: Option<&str>, default: Option<&str>) -> Option<String> {
    match value {
        None => Some(LEFT_TO_THE_CLI.to_owned()),
        Some(_) if value == default => None,
        Some(name) => Some(name.to_owned()),
    }
}

/// Whether the engine's program can be found.
pub(crate) fn is_installed(engine: &Engine) -> bool {
    which::which(program(engine)).is_ok()
}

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
    pub(crate) fn new(settings: &'a Settings, dir: &'a Path, own_setup: bool) -> Self {
        Self { settings, dir, own_setup, claude_has_a_sandbox: OnceLock::new() }
    }

    /// With its fallback, if that is installed.
    pub(crate) fn of(&self, engine: Engine, overrides: &Overrides) -> WorkerProfile {
        let named = self.settings.worker_settings(engine.name()).fallback;
        let fallback = named.and_then(|name| self.settings.engine(&name)).filter(is_installed);
        let fallback = fallback.map(|it| Box::new(self.alone(it, &Overrides::default())));
        WorkerProfile { fallback, ..self.alone(engine, overrides) }
    }

    fn alone(&self, engine: Engine, overrides: &Overrides) -> WorkerProfile {
        let (adapter, settings) = (adapter(&engine), self.settings.worker_settings(engine.name()));
        let (own_setup, installed) = (self.own_setup || settings.own_setup, is_installed(&engine));
        let defaults = adapter.filter(|_| !own_setup);
        let choose = |flag: &Option<String>, setting: &Option<String>, default: Option<&str>| {
            let chosen = flag.as_deref().or(setting.as_deref()).or(default);
            chosen.filter(|name| !name.eq_ignore_ascii_case(LEFT_TO_THE_CLI)).map(str::to_owned)
        };
        // Named commands may need the network or a cache, which a sandbox would keep from them.
        let wants_a_sandbox = installed && engine == Engine::Claude && settings.commands.is_empty();
        let mut inventory = Inventory::new(self.dir, own_setup);
        adapter.iter().filter(|_| installed).for_each(|it| (it.list_context)(&mut inventory));
        WorkerProfile {
            model: choose(&overrides.model, &settings.model, defaults.and_then(|it| it.model)),
            effort: choose(&overrides.effort, &settings.effort, defaults.and_then(|it| it.effort)),
            timeout_ms: settings.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS),
            installed,
            network: overrides.network && engine == Engine::Codex,
            commands: if engine == Engine::Codex { Vec::new() } else { settings.commands },
            args: settings.args,
            pass_env: settings.pass_env,
            billed_to: adapter.and_then(|known| (known.billed_to)()),
            sandboxed: wants_a_sandbox && self.claude_has_a_sandbox(),
            own_setup,
            context: inventory.finish(),
            fallback: None,
            engine,
        }
    }

    pub(crate) fn installed(&self) -> Vec<WorkerProfile> {
        let engines = self.settings.engines().filter(is_installed);
        engines.map(|engine| self.of(engine, &Overrides::default())).collect()
    }

    /// A run's profile made again for this machine, with what was chosen for that run.
    pub(crate) fn renewed(&self, old: &WorkerProfile) -> WorkerProfile {
        let defaults = adapter(&old.engine);
        let chosen = |value: &Option<String>, default: Option<&str>| match value.as_deref() {
            None => Some(LEFT_TO_THE_CLI.to_owned()),
            value if value == default => None,
            _ => value.clone(),
        };
        let overrides = Overrides {
            model: chosen(&old.model, defaults.and_then(|it| it.model)),
            effort: chosen(&old.effort, defaults.and_then(|it| it.effort)),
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

pub(crate) fn is_installed(engine: &Engine) -> bool {
    which::which(program(engine)).is_ok()
}

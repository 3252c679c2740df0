//! An engine's defaults, the user's settings and a run's own choices, made into one profile.

use super::adapter::{adapter, program};
use crate::config::WorkerSettings;
use crate::protocol::{DEFAULT_TIMEOUT_MS, Engine, WorkerProfile};

/// As a model or an effort, it leaves the choice to the CLI.
const LEFT_TO_THE_CLI: &str = "default";

/// What a flag or a workflow's seat says, which outranks `config.toml`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Overrides {
    pub(crate) model: Option<String>,
    pub(crate) effort: Option<String>,
    pub(crate) network: bool,
}

/// Starts no process, and so does not prove that an installed CLI works.
pub(crate) fn profile(
    engine: Engine,
    settings: &WorkerSettings,
    overrides: &Overrides,
) -> WorkerProfile {
    let adapter = adapter(&engine);
    let choose = |flag: &Option<String>, setting: &Option<String>, pinned: Option<&str>| {
        let chosen = flag.as_deref().or(setting.as_deref()).or(pinned);
        chosen.filter(|name| !name.eq_ignore_ascii_case(LEFT_TO_THE_CLI)).map(str::to_owned)
    };
    WorkerProfile {
        model: choose(&overrides.model, &settings.model, adapter.and_then(|known| known.model)),
        effort: choose(&overrides.effort, &settings.effort, adapter.and_then(|known| known.effort)),
        timeout_ms: settings.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS),
        installed: is_installed(&engine),
        network: overrides.network && engine == Engine::Codex,
        commands: if engine == Engine::Claude { settings.commands.clone() } else { Vec::new() },
        args: settings.args.clone(),
        pass_env: settings.pass_env.clone(),
        billed_to: adapter.and_then(|known| (known.billed_to)()),
        engine,
    }
}

pub(crate) fn is_installed(engine: &Engine) -> bool {
    which::which(program(engine)).is_ok()
}

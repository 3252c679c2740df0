//! The user's `config.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::forges::{ForgeSettings, site_at};
use super::provider::is_word;
use super::toml_file::{self, CommandLine};
use crate::protocol::{Allow, Engine, SandboxRules};
use crate::text::names_a_secret;

const BUILT_IN: [Engine; 4] = [Engine::Codex, Engine::Claude, Engine::OpenCode, Engine::Gemini];

/// The contents of `config.toml`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct UserConfig {
    #[serde(rename = "version")]
    _version: IgnoredAny,
    pub(super) provider: Option<String>,
    pub(super) model: Option<String>,
    pub(super) accept_rounding: Option<bool>,
    pub(super) worker: Option<String>,
    pub(super) solo: Option<String>,
    pub(super) challenge: Option<String>,
    pub(super) allow: Vec<Allow>,
    pub(super) trusted_reviewers: Vec<String>,
    pub(super) notify: Option<CommandLine>,
    pub(super) workers: BTreeMap<String, WorkerSettings>,
    engines: BTreeMap<String, CustomEngine>,
    pub(super) forges: BTreeMap<String, ForgeSettings>,
    pub(super) sandbox: SandboxRules,
}

/// A `[workers.NAME]` table.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WorkerSettings {
    pub(crate) model: Option<String>,
    pub(crate) effort: Option<String>,
    #[serde(rename = "timeout", deserialize_with = "toml_file::timeout")]
    pub(crate) timeout_ms: Option<u64>,
    pub(crate) args: Vec<String>,
    pub(crate) pass_env: Vec<String>,
    pub(crate) commands: Vec<String>,
    pub(crate) own_setup: bool,
    pub(crate) fallback: Option<String>,
}

/// An `[engines.NAME]` table.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct CustomEngine {
    command: CommandLine,
    protocol: Option<Protocol>,
}

#[derive(Clone, Copy, Deserialize)]
enum Protocol {
    #[serde(rename = "acp", alias = "ACP")]
    Acp,
}

impl CustomEngine {
    fn named(&self, name: &str) -> Engine {
        let name = name.to_owned();
        let command = self.command.0.argv.clone();
        match self.protocol {
            Some(Protocol::Acp) => Engine::Acp { name, command },
            None => Engine::Custom { name, command },
        }
    }
}

impl UserConfig {
    /// Reads and checks the file at `path`, which may be absent.
    pub(super) fn load(path: &Path) -> anyhow::Result<Self> {
        let config: Self = toml_file::load(path, misplaced)?.unwrap_or_default();
        config.check().with_context(|| path.display().to_string())?;
        Ok(config)
    }

    /// The built-in engines, and then the user's own.
    pub(super) fn engines(&self) -> impl Iterator<Item = Engine> {
        let built_in =
            BUILT_IN.into_iter().filter(|engine| !self.engines.contains_key(engine.name()));
        let custom = self.engines.iter().map(|(name, engine)| engine.named(name));
        built_in.chain(custom)
    }

    fn check(&self) -> anyhow::Result<()> {
        check_sandbox(&self.sandbox)?;
        for host in self.forges.keys() {
            ensure!(
                site_at(host).is_some(),
                "[forges]: write only a host and any port, as in [forges.\"git.example.com:3000\"]"
            );
        }
        self.check_custom_engines()?;
        self.check_chosen_engines()
    }

    /// Fails unless each `[engines.NAME]` table has a valid name that is free.
    fn check_custom_engines(&self) -> anyhow::Result<()> {
        for name in self.engines.keys() {
            ensure!(is_word(name, "._-"), "[engines.{name}]: use letters, digits, `.`, `_` or `-`");
            // A file from before Gemini was built in may define it, and then that definition is used.
            ensure!(
                BUILT_IN.iter().all(|engine| engine.name() != name || *engine == Engine::Gemini),
                "[engines.{name}]: that agent is built in; choose another name"
            );
        }
        Ok(())
    }

    /// Fails unless each setting that names an engine names one that it can use.
    fn check_chosen_engines(&self) -> anyhow::Result<()> {
        for (name, settings) in &self.workers {
            ensure!(
                settings.fallback.as_ref() != Some(name),
                "[workers.{name}]: an agent cannot be its own fallback; name another"
            );
        }

        let known: Vec<String> = self.engines().map(|engine| engine.name().to_owned()).collect();
        let fallbacks = self.workers.values().flat_map(|settings| &settings.fallback);
        let chosen = [&self.solo, &self.worker, &self.challenge].into_iter().flatten();
        for name in self.workers.keys().chain(chosen).chain(fallbacks) {
            ensure!(
                known.contains(name),
                "`{name}` is not a known agent; choose from {}, or add [engines.{name}]",
                known.join(", ")
            );
        }
        Ok(())
    }
}

/// Fails unless each entry of a `[sandbox]` table is a path or a name, whichever it must be.
pub(super) fn check_sandbox(rules: &SandboxRules) -> anyhow::Result<()> {
    for grant in rules.grants() {
        grant.check().map_err(|fault| anyhow!("[sandbox]: {fault}"))?;
    }
    Ok(())
}

/// Says where `key` belongs, if it is a setting that `config.toml` may not make.
fn misplaced(key: &str) -> Option<&'static str> {
    match key {
        "checks" | "setup" | "copy" | "protect" => {
            Some("it belongs in a repository's dev-agent.toml")
        }
        _ => only_a_variable(key),
    }
}

/// Says where `key` belongs, if it names a secret or an address. No settings file may hold those.
pub(super) fn only_a_variable(key: &str) -> Option<&'static str> {
    let key = key.to_ascii_lowercase();
    if names_a_secret(&key) || key.ends_with("_url") {
        return Some("keys and addresses come only from the environment or --env-file");
    }
    None
}

//! The user's settings, read once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use etcetera::base_strategy::{BaseStrategy, Xdg};

use super::user::UserConfig;
use super::variables::{self, SANDBOX_WRITE, Variables};
use super::{Provider, Source, WorkerSettings, env_file};
use crate::protocol::{Allow, Engine, Grant, Router, SandboxRules};
use crate::text::{Masker, secret_in_variable};

const FOLDER: &str = "dev-agent";

/// The user's variables and `config.toml`.
///
/// A variable is checked only when it is used, so that `--mock` works whatever they hold.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(super) variables: Variables,
    pub(super) user: UserConfig,
}

impl Settings {
    /// Reads the environment, `env_file` and the user's `config.toml`.
    pub(crate) fn load(env_file: Option<&Path>) -> anyhow::Result<Self> {
        let from_the_file = match env_file {
            Some(path) => env_file::read(path)?,
            None => BTreeMap::new(),
        };
        let user = match Self::config_path() {
            Some(path) => UserConfig::load(&path)?,
            None => UserConfig::default(),
        };
        Ok(Self { variables: Variables::new(variables::read_environment(), from_the_file), user })
    }

    /// Reads the environment alone, which works even when `config.toml` is broken.
    pub(crate) fn from_environment() -> Self {
        Self::from_variables(variables::read_environment())
    }

    /// Settings that consist of these variables alone.
    pub(crate) fn from_variables(variables: BTreeMap<String, String>) -> Self {
        Self { variables: Variables::new(variables, BTreeMap::new()), user: UserConfig::default() }
    }

    /// Where `config.toml` is, or would be.
    pub(crate) fn config_path() -> Option<PathBuf> {
        Some(Xdg::new().ok()?.config_dir().join(FOLDER).join("config.toml"))
    }

    /// The folder that runs are kept under. It may not exist yet.
    pub(crate) fn state_dir(&self) -> anyhow::Result<PathBuf> {
        let state = Xdg::new().ok().and_then(|folders| folders.state_dir());
        Ok(state.context("there is no home folder to keep runs in; set HOME")?.join(FOLDER))
    }

    /// The command that notifies the person when a run needs them or ends.
    pub(crate) fn notify(&self) -> Option<&[String]> {
        self.user.notify.as_ref().map(|line| &line.0.argv[..])
    }

    /// The worker to use where `--worker` names none.
    pub(crate) fn worker(&self) -> Option<Engine> {
        self.engine(self.user.worker.as_ref()?)
    }

    /// The name of the engine that challenges every change, where `--challenge` names none.
    pub(crate) fn challenger(&self) -> Option<&str> {
        self.user.challenge.as_deref()
    }

    /// The engine that fills every seat of a workflow.
    pub(crate) fn solo(&self) -> Option<Engine> {
        self.engine(self.user.solo.as_ref()?)
    }

    /// The standing approvals that `config.toml` gives.
    pub(crate) fn allow(&self) -> &[Allow] {
        &self.user.allow
    }

    /// The logins whose comments go to an agent, even if they cannot write to the repository.
    pub(crate) fn trusted_reviewers(&self) -> &[String] {
        &self.user.trusted_reviewers
    }

    /// The built-in engines, and then the user's own.
    pub(crate) fn engines(&self) -> impl Iterator<Item = Engine> {
        self.user.engines()
    }

    /// Finds the engine with this name, as it is written or in lower case.
    pub(crate) fn engine(&self, name: &str) -> Option<Engine> {
        let find = |name: &str| self.engines().find(|engine| engine.name() == name);
        find(name).or_else(|| find(&name.to_lowercase()))
    }

    /// The engine's `[workers.NAME]` table, or the defaults if it has none.
    pub(crate) fn worker_settings(&self, engine: &str) -> WorkerSettings {
        self.user.workers.get(engine).cloned().unwrap_or_default()
    }

    /// Masks our keys and the agents', whether or not this run uses them. Whatever reads a project
    /// must mask that project's secrets too.
    pub(crate) fn masker(&self) -> Masker {
        Masker::new(self.keys().into_iter().map(|(_, value)| value))
    }

    /// Masks whatever in the environment looks secret, for text in which too much does no harm.
    pub(crate) fn cautious_masker(&self) -> Masker {
        let suspects =
            self.environment().iter().filter_map(|(name, value)| secret_in_variable(name, value));
        let keys = self.keys().into_iter().map(|(_, value)| value);
        Masker::new(keys.chain(suspects.map(str::to_owned)))
    }

    /// Our keys and the agents', with their names.
    pub(crate) fn keys(&self) -> Vec<(String, String)> {
        self.variables.keys()
    }

    /// The variables that a child would inherit.
    pub(crate) fn environment(&self) -> &BTreeMap<String, String> {
        self.variables.environment()
    }

    /// What `config.toml` and the environment let the checks of every repository do.
    pub(crate) fn sandbox(&self) -> anyhow::Result<SandboxRules> {
        let mut rules = self.user.sandbox.clone();
        let paths = self.environment().get(SANDBOX_WRITE).map_or("", String::as_str);
        for path in paths.split(':').filter(|path| !path.is_empty()) {
            let grant = Grant::Write(path.to_owned());
            ensure!(grant.check().is_ok(), "{SANDBOX_WRITE} has {path:?}; write each path in full");
            rules.add(&grant);
        }
        Ok(rules)
    }

    /// Names the variables that no child inherits: our keys, and any variable that contains one.
    pub(crate) fn hidden_variables(&self, router: &Router) -> Vec<String> {
        let mut keys: Vec<_> = variables::key_names().collect();
        // Agents and tests have uses of their own for an OpenAI key, unless it is ours.
        let openai = Provider::OpenAi;
        if !matches!(router, Router::Model { provider, .. } if provider == openai.name()) {
            keys.retain(|name| !openai.key_variables().contains(name));
        }

        let mut hidden = self.variables.carrying(&keys);
        hidden.extend(keys.into_iter().map(str::to_owned));
        hidden
    }

    /// Where the provider's key is set, if it is.
    pub(crate) fn key_source(&self, provider: Provider) -> Option<Source> {
        self.variables.first(provider.key_variables()).map(|key| key.source)
    }

    /// Variables that `--env-file` sets, but that count only in the environment.
    pub(crate) fn ignored_in_env_file(&self) -> Vec<&'static str> {
        self.variables.ignored_in_file().collect()
    }
}

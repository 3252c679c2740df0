//! The user's settings, read once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use etcetera::base_strategy::{BaseStrategy, Xdg};

use super::user::UserConfig;
use super::variables::{self, SANDBOX_WRITE, Variables};
use super::{Provider, Source, WorkerSettings};
use crate::protocol::{Allow, Engine, Grant, Router, SandboxRules};
use crate::text::{Masker, secret_in_variable};

const FOLDER: &str = "dev-agent";

/// A variable is judged only when it is used, so that `--mock` works whatever they hold.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(super) variables: Variables,
    pub(super) user: UserConfig,
}

impl Settings {
    /// Reads the environment, `env_file` and the user's `config.toml`.
    pub(crate) fn load(env_file: Option<&Path>) -> anyhow::Result<Self> {
        let env_file = env_file.map(variables::read_env_file).transpose()?.unwrap_or_default();
        let user = Self::config_path().map(|path| UserConfig::load(&path)).transpose()?;
        let variables = Variables::new(variables::read_environment(), env_file);
        Ok(Self { variables, user: user.unwrap_or_default() })
    }

    /// The environment's variables alone, which can be read even when `config.toml` cannot.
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

    /// The command that tells the person of a run.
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

    pub(crate) fn allow(&self) -> &[Allow] {
        &self.user.allow
    }

    pub(crate) fn trusted_reviewers(&self) -> &[String] {
        &self.user.trusted_reviewers
    }

    /// The built-in engines, and then the user's own.
    pub(crate) fn engines(&self) -> impl Iterator<Item = Engine> {
        self.user.engines()
    }

    pub(crate) fn engine(&self, name: &str) -> Option<Engine> {
        let named = |name: &str| self.engines().find(|engine| engine.name() == name);
        named(name).or_else(|| named(&name.to_lowercase()))
    }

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

    /// The variables that no child inherits: our keys, and any other that carries one.
    pub(crate) fn hidden_variables(&self, router: &Router) -> Vec<String> {
        // Agents and tests have uses of their own for an OpenAI key, unless it is ours.
        let openai = Provider::OpenAi;
        let is_ours = matches!(router, Router::Model { provider, .. } if provider == openai.name());
        let keys = variables::key_names();
        let keys: Vec<_> =
            keys.filter(|name| is_ours || !openai.key_variables().contains(name)).collect();
        self.variables.carrying(&keys).into_iter().chain(keys.into_iter().map(Into::into)).collect()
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

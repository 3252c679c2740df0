//! The user's settings, read once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Context;
use etcetera::base_strategy::{BaseStrategy, Xdg};

use super::user::UserConfig;
use super::variables::{self, Variables};
use super::{Provider, Source, WorkerSettings};
use crate::protocol::{Allow, Engine, Router};
use crate::text::Masker;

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

    /// The engine that fills every seat of a workflow.
    pub(crate) fn solo(&self) -> Option<Engine> {
        self.engine(self.user.solo.as_ref()?)
    }

    pub(crate) fn allow(&self) -> &[Allow] {
        &self.user.allow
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

    /// Masks every key that is set, whether or not this run uses it.
    pub(crate) fn masker(&self) -> Masker {
        Masker::new(self.variables.key_values())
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

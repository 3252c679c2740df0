//! How a child's variables differ from ours.

use std::ffi::OsString;
use std::process::Command;

#[derive(Clone, Debug, Default)]
pub(crate) struct Environment {
    hidden: Vec<String>,
    added: Vec<(String, OsString)>,
    /// For the child's keeper to carry, as [`super::ancestry`] explains.
    pub(super) mark: Option<String>,
}

impl Environment {
    /// Our own variables, less those that hold keys.
    pub(crate) fn hiding(names: impl IntoIterator<Item = String>) -> Self {
        Self { hidden: names.into_iter().collect(), ..Self::default() }
    }

    /// For workers and checks, which may not act as the person on the runs with this mark.
    pub(crate) fn marked(self, mark: String) -> Self {
        Self { mark: Some(mark), ..self }
    }

    /// Lets the child see variables that would be hidden.
    pub(crate) fn passing(mut self, names: &[String]) -> Self {
        self.hidden.retain(|name| !names.contains(name));
        self
    }

    pub(crate) fn without(mut self, name: &str) -> Self {
        self.added.retain(|(added, _)| added != name);
        self.hidden.push(name.to_owned());
        self
    }

    pub(crate) fn with(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.added.push((name.to_owned(), value.into()));
        self
    }

    pub(super) fn apply(&self, command: &mut Command) {
        for name in &self.hidden {
            command.env_remove(name);
        }
        command.envs(self.added.iter().map(|(name, value)| (name, value)));
    }
}

//! How a child's variables differ from ours, and what confines it if it is a check.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use super::Sandbox;
use crate::protocol::Grant;

/// The variables that a child gets, as changes to our own, and the sandbox for it if it is a check.
#[derive(Clone, Debug, Default)]
pub(crate) struct Environment {
    hidden: Vec<String>,
    added: Vec<(String, OsString)>,
    /// The mark for the child's keeper to carry, as [`super::ancestry`] explains.
    pub(super) mark: Option<String>,
    /// This and the next two hold for [`super::run_command`] alone. An agent has a sandbox of its
    /// own, which would not start inside ours.
    pub(super) sandbox: Option<Arc<Sandbox>>,
    pub(super) writable: Vec<PathBuf>,
    pub(super) readable: Vec<PathBuf>,
}

impl Environment {
    /// Starts from our own variables, less those with these `names`, which hold keys.
    pub(crate) fn hiding(names: impl IntoIterator<Item = String>) -> Self {
        Self { hidden: names.into_iter().collect(), ..Self::default() }
    }

    /// Marks the child as an agent or a check, which may not act as the person on the runs with
    /// this `mark`.
    pub(crate) fn marked(self, mark: String) -> Self {
        Self { mark: Some(mark), ..self }
    }

    /// Lets the child see variables that would be hidden.
    pub(crate) fn passing(mut self, names: &[String]) -> Self {
        self.hidden.retain(|name| !names.contains(name));
        self
    }

    /// Hides the variable `name` from the child.
    pub(crate) fn without(mut self, name: &str) -> Self {
        self.added.retain(|(added, _)| added != name);
        self.hidden.push(name.to_owned());
        self
    }

    /// Sets the variable `name` for the child.
    pub(crate) fn with(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.added.push((name.to_owned(), value.into()));
        self
    }

    /// Adds `option` to a variable that holds a list of them.
    pub(crate) fn with_one_more(self, name: &str, option: &str) -> Self {
        let mut options = self.get(name).unwrap_or_default();
        if !options.is_empty() {
            options.push(" ");
        }
        options.push(option);
        self.with(name, options)
    }

    /// Runs the project's own commands in `sandbox`. Without one, they have all of the person's
    /// rights.
    pub(crate) fn within(self, sandbox: Option<Sandbox>) -> Self {
        Self { sandbox: sandbox.map(Arc::new), ..self }
    }

    /// Lets a command in the sandbox write `folder`.
    pub(crate) fn writing(mut self, folder: &Path) -> Self {
        self.writable.push(folder.to_owned());
        self
    }

    /// Lets a command in the sandbox read `folder`, though it may lie among our own files.
    pub(crate) fn reading(mut self, folder: &Path) -> Self {
        self.readable.push(folder.to_owned());
        self
    }

    /// The variables and the credential stores that the sandbox keeps from a check.
    pub(crate) fn withheld(&self) -> Vec<Grant> {
        match &self.sandbox {
            Some(sandbox) => sandbox.withheld(self),
            None => Vec::new(),
        }
    }

    /// The value that the child gets for the variable `name`.
    pub(crate) fn get(&self, name: &str) -> Option<OsString> {
        if let Some((_, value)) = self.added.iter().rfind(|(added, _)| added == name) {
            return Some(value.clone());
        }
        if self.hidden.iter().any(|hidden| hidden == name) {
            return None;
        }
        std::env::var_os(name)
    }

    /// Whether the child gets this variable.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// All the variables that the child gets, sorted by name.
    pub(crate) fn variables(&self) -> BTreeMap<String, OsString> {
        let own = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let names = own.chain(self.added.iter().map(|(name, _)| name.clone()));
        names.filter_map(|name| Some((name.clone(), self.get(&name)?))).collect()
    }

    /// Gives `command` these variables.
    pub(super) fn apply(&self, command: &mut Command) {
        for name in &self.hidden {
            command.env_remove(name);
        }
        command.envs(self.added.iter().map(|(name, value)| (name, value)));
    }
}

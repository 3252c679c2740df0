//! What inspection finds in a repository.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Check, Command, Proving, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Inspection {
    pub(crate) layout: Layout,
    pub(crate) project: Project,
}

/// The files and git's view of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Layout {
    pub(crate) git_branch: Option<String>,
    pub(crate) git_status: Vec<String>,
    /// Folders end in `/`.
    pub(crate) top_level_files: Vec<String>,
    /// The files that the task names and that are safe to read.
    pub(crate) named_files: Vec<String>,
    /// Top-level files that must not be read: secret, not regular, or linked out of the root.
    pub(crate) unreadable: Vec<String>,
}

/// How the project is checked and installed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Project {
    /// `npm`, `pnpm`, `yarn` or `bun`.
    pub(crate) package_manager: Option<String>,
    pub(crate) package_name: Option<String>,
    /// The names of the scripts in `package.json`.
    pub(crate) scripts: Vec<String>,
    /// Every check that can be run, in the order of preference.
    pub(crate) checks: Vec<Check>,
    /// The names of those that must pass. The others are suggestions.
    pub(crate) required: Vec<String>,
    /// For each check, the checks that pass with it, itself included.
    pub(crate) coverage: BTreeMap<String, Vec<String>>,
    /// The commands that fetch the dependencies and leave the manifests as they are.
    pub(crate) install: Vec<Command>,
    /// What was left out and why, such as a script that rewrites files or a broken manifest.
    pub(crate) notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Install {
    pub(crate) command: Command,
    /// The packages that a manifest gained, or whose version changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) packages: Vec<String>,
}

impl Install {
    pub(crate) fn of(command: Command) -> Self {
        Self { command, packages: Vec::new() }
    }
}

/// A repository's `dev-agent.toml` with `--check` laid over it, as it stood when the run began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RepoConfig {
    /// If there are any, they replace detection.
    pub(crate) checks: Vec<Check>,
    /// If there are any, they replace the detected install.
    pub(crate) setup: Vec<Command>,
    pub(crate) copy: Vec<String>,
    pub(crate) protect: Vec<String>,
    /// What a worktree needs from outside the project's folder, such as `../library`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) neighbours: Vec<PathBuf>,
    /// What a worktree is right to lack, even if a check behaves otherwise with it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) not_needed: Vec<PathBuf>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) signoff: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) proving: Proving,
}

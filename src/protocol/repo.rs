//! What inspection finds in a repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Changes, Check, Command, Concessions, FileChange, Proving, SandboxRules, is_default};
use crate::text::is_code;

/// What one look at a repository found: its files, and how it is checked.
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
    /// Which code the required checks are for. It is empty where the user gave the checks.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) areas: Vec<Area>,
    /// The programs of required checks that are not on `PATH`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) missing_tools: Vec<String>,
}

/// One ecosystem's part of a repository.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Area {
    /// Empty for the folder that the run works in.
    pub(crate) folder: PathBuf,
    /// The extensions of the files that its tests cover. With none, they may cover any.
    pub(crate) extensions: Vec<String>,
    pub(crate) checks: Vec<String>,
    /// The other folders that its project depends on.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) uses: Vec<PathBuf>,
}

impl Area {
    /// Whether it is a project in a subfolder.
    pub(crate) fn is_below(&self) -> bool {
        !self.folder.as_os_str().is_empty()
    }

    fn holds(&self, path: &str) -> bool {
        Path::new(path).starts_with(&self.folder)
    }

    /// Whether its tests may cover the file at `path`.
    fn covers(&self, path: &str) -> bool {
        let extension = path.rsplit('.').next().unwrap_or_default();
        self.holds(path)
            && (self.extensions.is_empty() || self.extensions.iter().any(|own| own == extension))
    }

    fn is_affected_by(&self, path: &str) -> bool {
        self.holds(path) || self.uses.iter().any(|used| Path::new(path).starts_with(used))
    }
}

impl Project {
    /// Returns the subfolder whose change makes the check `name` required, if it depends on one.
    pub(crate) fn folder_of(&self, name: &str) -> Option<&Path> {
        let area = self.areas_below().find(|area| area.checks.iter().any(|check| check == name))?;
        Some(&area.folder)
    }

    /// Returns the checks that must pass for `changes`, in the order of preference.
    pub(crate) fn checks_required_by(&self, changes: &Changes) -> Vec<&Check> {
        let spared = self.spared_by(changes);
        self.checks
            .iter()
            .filter(|check| self.required.contains(&check.name) && !spared.contains(&check.name))
            .collect()
    }

    /// Returns the checks that `changes` cannot affect: those of the projects in subfolders whose
    /// own files and dependencies are untouched.
    pub(crate) fn spared_by(&self, changes: &Changes) -> Vec<String> {
        let old_paths = changes.files.iter().filter_map(FileChange::renamed_from);
        let paths: Vec<_> = changes.paths().chain(old_paths).collect();

        // Any project may read a file that belongs to none, so a change to one spares no check.
        if !changes.is_whole()
            || !paths.iter().any(|path| self.has_an_area_for(path))
            || !paths.iter().all(|path| self.has_an_area_for(path) || is_prose(path))
        {
            return Vec::new();
        }

        self.areas_below()
            .filter(|area| !paths.iter().any(|path| area.is_affected_by(path)))
            .flat_map(|area| area.checks.clone())
            .collect()
    }

    /// Returns the changed source files that no detected test is for.
    pub(crate) fn unchecked(&self, changes: &Changes) -> Vec<String> {
        if self.areas.is_empty() {
            return Vec::new();
        }
        changes.paths().filter(|path| is_code(path) && !self.covers(path)).map(Into::into).collect()
    }

    fn areas_below(&self) -> impl Iterator<Item = &Area> {
        self.areas.iter().filter(|area| area.is_below())
    }

    /// Whether `path` belongs to a project in a subfolder, or is code that some test is for.
    fn has_an_area_for(&self, path: &str) -> bool {
        self.areas_below().any(|area| area.holds(path)) || (is_code(path) && self.covers(path))
    }

    fn covers(&self, path: &str) -> bool {
        self.areas.iter().any(|area| area.covers(path))
    }
}

fn is_prose(path: &str) -> bool {
    [".md", ".rst", ".adoc"].iter().any(|extension| path.ends_with(extension))
}

/// A command that fetches the project's dependencies, and the packages that it is run for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Install {
    pub(crate) command: Command,
    /// The packages that a manifest gained, or whose version changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) packages: Vec<String>,
}

impl Install {
    /// Makes an install that no particular package calls for.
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
    /// The files and variables that a check is right to lack, even if it behaves otherwise with
    /// them.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) not_needed: Vec<PathBuf>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) signoff: bool,
    /// Whether `run` works in the checkout itself.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) in_place: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) proving: Proving,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) concessions: Concessions,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) sandbox: SandboxRules,
}

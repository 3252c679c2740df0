//! What inspection finds in a repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{ChangeKind, Changes, Check, Command, Concessions, Proving, SandboxRules, is_default};
use crate::text::is_code;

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
    /// Those of the files that its tests cover. With none, they may cover any.
    pub(crate) extensions: Vec<String>,
    pub(crate) checks: Vec<String>,
    /// The other folders that its project depends on.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) uses: Vec<PathBuf>,
}

impl Area {
    pub(crate) fn is_below(&self) -> bool {
        !self.folder.as_os_str().is_empty()
    }

    fn holds(&self, path: &str) -> bool {
        Path::new(path).starts_with(&self.folder)
    }

    fn is_affected_by(&self, path: &str) -> bool {
        self.holds(path) || self.uses.iter().any(|used| Path::new(path).starts_with(used))
    }
}

impl Project {
    /// The folder below whose change makes the check `name` required, if it depends on one.
    pub(crate) fn folder_of(&self, name: &str) -> Option<&Path> {
        let has_it = |area: &&Area| area.is_below() && area.checks.iter().any(|it| it == name);
        self.areas.iter().find(has_it).map(|area| &*area.folder)
    }

    /// The checks that must pass for `changes`, in the order of preference.
    pub(crate) fn checks_required_by(&self, changes: &Changes) -> Vec<&Check> {
        let spared = self.spared_by(changes);
        let is_required =
            |check: &&Check| self.required.contains(&check.name) && !spared.contains(&check.name);
        self.checks.iter().filter(is_required).collect()
    }

    /// The checks of the projects below that `changes` leave alone, with all that they use. Any project may read a file
    /// that belongs to none, so a change to such a file spares no check.
    pub(crate) fn spared_by(&self, changes: &Changes) -> Vec<String> {
        let renamed = changes.files.iter().filter_map(|file| match &file.kind {
            ChangeKind::Renamed { from } => Some(&**from),
            _ => None,
        });
        let paths: Vec<_> = changes.paths().chain(renamed).collect();
        let below = || self.areas.iter().filter(|area| area.is_below());
        let is_placed =
            |path: &&str| below().any(|it| it.holds(path)) || (is_code(path) && self.covers(path));
        let is_prose = |path: &str| [".md", ".rst", ".adoc"].iter().any(|it| path.ends_with(it));
        if !changes.is_whole()
            || !paths.iter().any(is_placed)
            || !paths.iter().all(|it| is_placed(it) || is_prose(it))
        {
            return Vec::new();
        }
        let untouched = below().filter(|area| !paths.iter().any(|path| area.is_affected_by(path)));
        untouched.flat_map(|area| area.checks.clone()).collect()
    }

    /// The changed source files that no detected test is for.
    pub(crate) fn unchecked(&self, changes: &Changes) -> Vec<String> {
        let paths = changes.paths().filter(|path| is_code(path) && !self.covers(path));
        paths.filter(|_| !self.areas.is_empty()).map(Into::into).collect()
    }

    fn covers(&self, path: &str) -> bool {
        let extension = path.rsplit('.').next().unwrap_or_default();
        self.areas.iter().any(|area| {
            area.holds(path)
                && (area.extensions.is_empty() || area.extensions.iter().any(|it| it == extension))
        })
    }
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
    /// The files and variables that a check is right to lack, even if it behaves otherwise with them.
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

//! What a package's files say: its manifest, its dependencies and its package manager.

use serde_json::Value;

use crate::checks::dependencies;
use crate::checks::ecosystem::command;
use crate::checks::folder::Folder;
use crate::checks::scripts::MANAGERS;
use crate::protocol::Command;

/// Each lockfile, and the package manager that writes it.
const LOCKFILES: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("package-lock.json", "npm"),
    ("npm-shrinkwrap.json", "npm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
];

/// A package's manager, and the folder where that installs: the root of its workspace, if any.
pub(in crate::checks) struct Manager {
    pub(in crate::checks) name: &'static str,
    home: Folder,
}

impl Manager {
    /// Finds the manager of the package in `folder`. It is npm unless a file says otherwise.
    pub(in crate::checks) fn of(folder: &Folder) -> Self {
        let name = folder
            .upwards()
            .find_map(|above| declared_manager(&above).or_else(|| manager_of_lockfile(&above)));
        let home = folder
            .upwards()
            .find(|above| manager_of_lockfile(above).is_some() || is_workspace(above));
        let home = home.filter(is_workspace).unwrap_or_else(|| folder.clone());
        let fallback = if home.has("pnpm-workspace.yaml") { "pnpm" } else { "npm" };
        Self { name: name.unwrap_or(fallback), home }
    }

    /// Whether it installs for a whole workspace.
    pub(super) fn has_a_workspace(&self) -> bool {
        is_workspace(&self.home)
    }

    /// Returns the command that fetches the dependencies, and writes no lockfile.
    pub(super) fn install(&self) -> Command {
        self.command(match (self.name, self.is_locked()) {
            ("npm", true) => "ci",
            ("npm", false) => "install --no-package-lock",
            ("yarn", true) if self.is_modern_yarn() => "install --immutable",
            ("yarn", false) if self.is_modern_yarn() => "install",
            (_, true) => "install --frozen-lockfile",
            ("bun", false) => "install --no-save",
            (_, false) => "install --no-lockfile",
        })
    }

    /// Returns the command that fetches the dependencies, and updates the lockfile if there is one.
    pub(in crate::checks) fn update(&self) -> Command {
        if !self.is_locked() {
            return self.install();
        }
        match self.name {
            // Both freeze the lockfile by themselves where `CI` is set.
            "pnpm" => self.command("install --no-frozen-lockfile"),
            "yarn" if self.is_modern_yarn() => self.command("install --no-immutable"),
            _ => self.command("install"),
        }
    }

    fn is_locked(&self) -> bool {
        LOCKFILES.iter().any(|(file, manager)| *manager == self.name && self.home.has(file))
    }

    fn is_modern_yarn(&self) -> bool {
        let manifest = manifest(&self.home);
        match manifest["packageManager"].as_str().and_then(|pin| pin.strip_prefix("yarn@")) {
            Some(version) => !version.starts_with("1."),
            None => self.home.has(".yarnrc.yml"),
        }
    }

    fn command(&self, args: &str) -> Command {
        Command { dir: self.home.relative.clone(), ..command(&format!("{} {args}", self.name)) }
    }
}

/// Reads the folder's `package.json`. It is null if that is missing or malformed.
pub(in crate::checks) fn manifest(folder: &Folder) -> Value {
    folder
        .text("package.json")
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default()
}

/// Whether this package, or one above it, depends on `package`.
pub(in crate::checks) fn depends_on(folder: &Folder, package: &str) -> bool {
    let mut all = folder.upwards().flat_map(|above| dependencies::node(&manifest(&above)));
    all.any(|(name, _)| name == package)
}

fn declared_manager(folder: &Folder) -> Option<&'static str> {
    let manifest = manifest(folder);
    let name = manifest["packageManager"].as_str()?.split('@').next()?;
    MANAGERS.into_iter().find(|known| *known == name)
}

fn manager_of_lockfile(folder: &Folder) -> Option<&'static str> {
    LOCKFILES.iter().find(|(file, _)| folder.has(file)).map(|(_, manager)| *manager)
}

fn is_workspace(folder: &Folder) -> bool {
    folder.has("pnpm-workspace.yaml") || !manifest(folder)["workspaces"].is_null()
}

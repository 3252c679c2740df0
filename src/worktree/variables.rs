//! The variables of whatever runs in a worktree.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::virtualenv;
use super::warm::digest;
use crate::git::Git;
use crate::process::Environment;
use crate::text::redirect;

/// Each names a folder of build output that the checkout and every worktree would share. Cargo, for
/// one, would then take the checkout's newer binary for the worktree's.
const SHARED_OUTPUT: [&str; 4] = [
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_BUILD_BUILD_DIR",
    "UV_PROJECT_ENVIRONMENT",
];

const MISE_TRUSTS: &str = "MISE_TRUSTED_CONFIG_PATHS";

/// These say where the person or an agent keeps its own state, which must outlive a copy.
const NEVER_MOVED: [&str; 7] =
    ["PWD", "OLDPWD", "HOME", "XDG_", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "DEV_AGENT_"];

/// The variables for whatever runs in a copy of `checkout`. `home` is the folder that holds the
/// copy, `top` its top, `root` the project's folder, and `twin` the twin of the active virtualenv.
pub(crate) fn for_copy(
    checkout: &Path,
    home: &Path,
    top: &Path,
    root: &Path,
    twin: &Path,
    environment: Environment,
) -> Environment {
    let moves = Moves::new(checkout, top, twin);
    let mut environment =
        moves.apply_to_all(Git::detached(environment).writing(home).writing(twin));

    // Or else `docker compose down -v` in a test would remove the person's own containers and
    // volumes.
    let project = format!("dev-agent-{:.8}", digest(top.as_os_str().as_encoded_bytes()));
    environment = environment.with("COMPOSE_PROJECT_NAME", project);

    for name in SHARED_OUTPUT {
        environment = environment.without(name);
    }
    if shares_cargos_output(root) {
        environment = environment.with("CARGO_TARGET_DIR", root.join("target"));
    }

    // Mise trusts a project by its path. To run its checks is to trust it already.
    environment = environment.with(MISE_TRUSTS, trusted_by_mise_and(top));

    // Where no virtualenv is active, the editable install may be the user's own or conda's.
    let is_installable = ["pyproject.toml", "setup.py"].iter().any(|name| root.join(name).exists());
    if is_installable
        && virtualenv::active().is_none()
        && let Some(path) = python_path(root, &moves)
    {
        environment = environment.with("PYTHONPATH", path);
    }
    environment
}

/// The folders that mise trusts already, and `top`.
fn trusted_by_mise_and(top: &Path) -> OsString {
    let mut folders = Vec::new();
    if let Some(trusted) = env::var_os(MISE_TRUSTS) {
        folders.extend(env::split_paths(&trusted));
    }
    folders.push(top.to_owned());
    env::join_paths(folders).unwrap_or_default()
}

/// Whether the user's settings for Cargo send every project's output to one folder.
fn shares_cargos_output(root: &Path) -> bool {
    if !root.join("Cargo.toml").exists() {
        return false;
    }
    let Some(home) = cargo_home() else { return false };
    std::fs::read_to_string(home.join("config.toml"))
        .is_ok_and(|config| config.contains("target-dir"))
}

fn cargo_home() -> Option<PathBuf> {
    match env::var_os("CARGO_HOME") {
        Some(home) => Some(home.into()),
        None => Some(env::home_dir()?.join(".cargo")),
    }
}

/// A `PYTHONPATH` that has Python look in `root` before any editable install, and then where the
/// user's own says.
fn python_path(root: &Path, moves: &Moves) -> Option<OsString> {
    let mut folders = Vec::new();
    // A `src` that is a package holds modules, which must not hide the standard library's.
    if !root.join("src/__init__.py").exists() {
        folders.push(root.join("src"));
    }
    folders.push(root.to_owned());
    if let Some(theirs) = env::var_os("PYTHONPATH") {
        let theirs = moves.apply("PYTHONPATH", &theirs).unwrap_or(theirs);
        folders.extend(env::split_paths(&theirs));
    }
    env::join_paths(folders).ok()
}

/// Folders of the user's, each with the one that stands for it. The first that fits counts.
struct Moves(Vec<(PathBuf, PathBuf)>);

impl Moves {
    fn new(checkout: &Path, top: &Path, twin: &Path) -> Self {
        let mut moves = Vec::new();
        if let Some(active) = virtualenv::active() {
            moves.push((active, twin.to_owned()));
        }
        // In a repository of dotfiles, all of the user's tools are inside the checkout.
        let holds_home = env::home_dir().is_some_and(|home| home.starts_with(checkout));
        if !holds_home {
            moves.push((checkout.to_owned(), top.to_owned()));
        }
        Self(moves)
    }

    /// Gives a new value to each variable of `environment` that names one of the folders.
    fn apply_to_all(&self, mut environment: Environment) -> Environment {
        for (name, value) in env::vars_os() {
            if let Some(name) = name.to_str()
                && environment.has(name)
                && let Some(moved) = self.apply(name, &value)
            {
                environment = environment.with(name, moved);
            }
        }
        environment
    }

    /// The variable's new value, if it needs one.
    fn apply(&self, name: &str, value: &OsStr) -> Option<OsString> {
        if is_never_moved(name) {
            return None;
        }
        let paths = env::split_paths(value).map(|path| self.moved(&path).unwrap_or(path));
        let as_paths = env::join_paths(paths).ok()?;
        if as_paths != value {
            return Some(as_paths);
        }

        // A folder may also stand inside other text, as in `sqlite:////home/me/shop/dev.db`.
        let mut text = value.to_str()?.to_owned();
        for (from, to) in &self.0 {
            text = redirect(&text, from, to);
        }
        (value != text.as_str()).then(|| text.into())
    }

    /// The path that stands for `path`, if that lies in one of the folders.
    fn moved(&self, path: &Path) -> Option<PathBuf> {
        if !path.is_absolute() {
            return None;
        }
        // A path may reach the checkout by a link.
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        self.0.iter().find_map(|(from, to)| {
            let rest = real.strip_prefix(from).ok()?;
            Some(to.iter().chain(rest).collect())
        })
    }
}

fn is_never_moved(name: &str) -> bool {
    NEVER_MOVED.iter().any(|entry| {
        let is_a_prefix = entry.ends_with('_');
        if is_a_prefix { name.starts_with(entry) } else { name == *entry }
    })
}

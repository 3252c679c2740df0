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

/// For a copy of `checkout`. Its paths are the folder that holds it, its top, the project's folder, and the
/// twin of the active virtualenv.
pub(crate) fn for_copy(
    checkout: &Path,
    [home, top, root, twin]: [&Path; 4],
    environment: Environment,
) -> Environment {
    let moves = Moves::new(checkout, top, twin);
    let mut environment = Git::detached(environment).writing(home).writing(twin);
    for (name, value) in env::vars_os() {
        if let Some(name) = name.to_str()
            && environment.has(name)
            && let Some(moved) = moves.apply(name, &value)
        {
            environment = environment.with(name, moved);
        }
    }
    // Or else `docker compose down -v` in a test would remove the person's own containers and volumes.
    let project = format!("dev-agent-{:.8}", digest(top.as_os_str().as_encoded_bytes()));
    let environment = environment.with("COMPOSE_PROJECT_NAME", project);
    let environment = SHARED_OUTPUT.into_iter().fold(environment, Environment::without);
    let environment = match shares_cargos_output(root) {
        true => environment.with("CARGO_TARGET_DIR", root.join("target")),
        false => environment,
    };
    // Mise trusts a project by its path. To run its checks is to trust it already.
    let trusted = env::var_os(MISE_TRUSTS)
        .into_iter()
        .flat_map(|it| env::split_paths(&it).collect::<Vec<_>>());
    let copies = [top.to_owned()];
    let environment =
        environment.with(MISE_TRUSTS, env::join_paths(trusted.chain(copies)).unwrap_or_default());
    // Where no virtualenv is active, the editable install may be the user's own or conda's.
    let is_installable = ["pyproject.toml", "setup.py"].iter().any(|name| root.join(name).exists());
    if !is_installable || virtualenv::active().is_some() {
        return environment;
    }
    let theirs = env::var_os("PYTHONPATH").map(|it| moves.apply("PYTHONPATH", &it).unwrap_or(it));
    importing_from(root, theirs, environment)
}

/// Whether the user's settings for Cargo send every project's output to one folder.
fn shares_cargos_output(root: &Path) -> bool {
    let home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")));
    let says_so = |home: PathBuf| {
        std::fs::read_to_string(home.join("config.toml")).is_ok_and(|it| it.contains("target-dir"))
    };
    root.join("Cargo.toml").exists() && home.is_some_and(says_so)
}

/// Has Python look in `root` before any editable install, and then in the folders of `also`.
fn importing_from(root: &Path, also: Option<OsString>, environment: Environment) -> Environment {
    // A `src` that is a package holds modules, which must not hide the standard library's.
    let src = Some(root.join("src")).filter(|src| !src.join("__init__.py").exists());
    let folders = src.into_iter().chain([root.to_owned()]);
    match env::join_paths(folders.chain(also.iter().flat_map(env::split_paths))) {
        Ok(paths) => environment.with("PYTHONPATH", paths),
        Err(_) => environment,
    }
}

/// Folders of the user's, each with the one that stands for it. The first that fits counts.
struct Moves(Vec<(PathBuf, PathBuf)>);

impl Moves {
    fn new(checkout: &Path, top: &Path, twin: &Path) -> Self {
        let twin = virtualenv::active().map(|active| (active, twin.to_owned()));
        // In a repository of dotfiles, all of the user's tools are inside the checkout.
        let holds_home = env::home_dir().is_some_and(|home| home.starts_with(checkout));
        let tree = (!holds_home).then(|| (checkout.to_owned(), top.to_owned()));
        Self(twin.into_iter().chain(tree).collect())
    }

    /// The variable's new value, if it needs one.
    fn apply(&self, name: &str, value: &OsStr) -> Option<OsString> {
        let is_or_starts_with =
            |known: &&str| name == *known || (known.ends_with('_') && name.starts_with(known));
        if NEVER_MOVED.iter().any(is_or_starts_with) {
            return None;
        }
        // A path may reach the checkout by a link.
        let moved = |path: &PathBuf| {
            let real = path.is_absolute().then(|| path.canonicalize().unwrap_or(path.clone()))?;
            self.0.iter().find_map(|(from, to)| {
                Some(to.iter().chain(real.strip_prefix(from).ok()?).collect())
            })
        };
        let paths = env::split_paths(value).map(|path| moved(&path).unwrap_or(path));
        let mut new = env::join_paths(paths).ok()?;
        // It may also stand inside other text, as in `sqlite:////home/me/shop/dev.db`.
        if new == value {
            let text = value.to_str()?.to_owned();
            new = self.0.iter().fold(text, |text, (from, to)| redirect(&text, from, to)).into();
        }
        (new != value).then_some(new)
    }
}

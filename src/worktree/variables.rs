//! The variables of whatever runs in a worktree.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::virtualenv;
use crate::git::{Git, Worktree};
use crate::process::Environment;

/// Each names a folder of build output that the checkout and every worktree would share. Cargo, for
/// one, would then take the checkout's newer binary for the worktree's.
const SHARED_OUTPUT: [&str; 4] = [
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_BUILD_BUILD_DIR",
    "UV_PROJECT_ENVIRONMENT",
];

const MISE_TRUSTS: &str = "MISE_TRUSTED_CONFIG_PATHS";

pub(crate) fn for_worktree(worktree: &Worktree, environment: Environment) -> Environment {
    let twin = virtualenv::active_twin(&worktree.run_folder);
    let environment = environment.writing(&worktree.home);
    for_copy(&worktree.checkout, [&worktree.top, &worktree.root(), &twin], environment)
}

/// For a copy of `checkout` with this top, project's folder, and twin of the active virtualenv.
pub(super) fn for_copy(
    checkout: &Path,
    [top, root, twin]: [&Path; 3],
    environment: Environment,
) -> Environment {
    let moves = Moves::new(checkout, top, twin);
    let mut environment = Git::detached(environment).writing(top).writing(twin);
    for (name, value) in env::vars_os() {
        if let Some(name) = name.to_str()
            && let Some(moved) = moves.apply(name, &value)
        {
            environment = environment.with(name, moved);
        }
    }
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

    /// The variable's new value, if it needs one. A search path always moves. Any other moves only
    /// to something that is there, since it may name a cache or a key that git ignores.
    fn apply(&self, name: &str, value: &OsStr) -> Option<OsString> {
        if name.ends_with("PWD") {
            return None;
        }
        let moved = |path: &PathBuf| {
            let real = path.is_absolute().then(|| path.canonicalize().unwrap_or(path.clone()))?;
            let moved: PathBuf = self.0.iter().find_map(|(from, to)| {
                Some(to.iter().chain(real.strip_prefix(from).ok()?).collect())
            })?;
            (name.ends_with("PATH") || moved.exists()).then_some(moved)
        };
        let paths = env::split_paths(value).map(|path| moved(&path).unwrap_or(path));
        env::join_paths(paths).ok().filter(|new| new != value)
    }
}

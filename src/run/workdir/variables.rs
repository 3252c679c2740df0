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

pub(in crate::run) fn for_worktree(worktree: &Worktree, environment: Environment) -> Environment {
    let moves = Moves::to(worktree);
    let mut environment = Git::detached(environment);
    for (name, value) in env::vars_os() {
        if let Some(name) = name.to_str()
            && let Some(moved) = moves.apply(name, &value)
        {
            environment = environment.with(name, moved);
        }
    }
    let environment = SHARED_OUTPUT.into_iter().fold(environment, Environment::without);
    // Mise trusts a project by its path. To run its checks is to trust it already.
    let trusted = env::var_os(MISE_TRUSTS)
        .into_iter()
        .flat_map(|it| env::split_paths(&it).collect::<Vec<_>>());
    let copies = worktree.home.parent().map(Path::to_owned);
    let environment =
        environment.with(MISE_TRUSTS, env::join_paths(trusted.chain(copies)).unwrap_or_default());
    // Where no virtualenv is active, the editable install may be the user's own or conda's.
    let root = worktree.root();
    let is_installable = ["pyproject.toml", "setup.py"].iter().any(|name| root.join(name).exists());
    if !is_installable || virtualenv::active().is_some() {
        return environment;
    }
    let theirs = env::var_os("PYTHONPATH").map(|it| moves.apply("PYTHONPATH", &it).unwrap_or(it));
    importing_from(&root, theirs, environment)
}

/// Has Python look in `root` before any editable install, and then in the folders of `also`.
pub(in crate::run) fn importing_from(
    root: &Path,
    also: Option<OsString>,
    environment: Environment,
) -> Environment {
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
    fn to(worktree: &Worktree) -> Self {
        let twin = virtualenv::active().map(|active| (active, virtualenv::active_twin(worktree)));
        // In a repository of dotfiles, all of the user's tools are inside the checkout.
        let holds_home = env::home_dir().is_some_and(|home| home.starts_with(&worktree.checkout));
        let tree = (!holds_home).then(|| (worktree.checkout.clone(), worktree.top.clone()));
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

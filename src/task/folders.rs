//! The folder that a command works in.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::protocol::RepoConfig;
use crate::text::file::is_git_top;
use crate::{checks, config, git};

/// Resolves the links in `path`, and fails unless it is a folder with a UTF-8 path.
pub(crate) fn folder(path: &Path) -> Result<PathBuf> {
    let advice = || format!("{} is not a directory; give the path of a repository", path.display());
    let resolved = path.canonicalize().with_context(advice)?;
    ensure!(resolved.is_dir(), advice());
    ensure!(resolved.to_str().is_some(), "{} is not a UTF-8 path; rename it", resolved.display());
    Ok(resolved)
}

/// The project around the current folder: the nearest folder in the repository that has checks.
///
/// That is the current folder itself in a monorepo's package, and one above it in `src/`.
pub(crate) fn project_folder(given_checks: &[String]) -> Result<PathBuf> {
    let here = folder(Path::new("."))?;
    // The checks of the command line are meant for the folder where they were typed.
    Ok(if given_checks.is_empty() { project_around(&here) } else { here })
}

/// Finds the nearest folder that has checks, from `here` up to the top of its repository.
pub(crate) fn project_around(here: &Path) -> PathBuf {
    let levels = here.ancestors().position(is_git_top).unwrap_or_default();
    if levels == 0 {
        return here.to_owned();
    }
    let found = here.ancestors().take(levels + 1).find(|folder| is_a_project(folder));
    found.unwrap_or(here).to_owned()
}

/// The full paths of the folders beside `repo` that its `dev-agent.toml` lists as neighbours.
pub(super) fn neighbours_of(repo: &Path, config: &RepoConfig) -> Vec<PathBuf> {
    config.neighbours.iter().map(|path| git::plain(&repo.join(path))).collect()
}

fn is_a_project(folder: &Path) -> bool {
    let Ok(config) = config::repo::load(folder, &[]) else {
        // A broken `dev-agent.toml` marks a project too, and the run will say what is wrong with it.
        return true;
    };
    let project = checks::detect(folder, &config);
    !project.checks.is_empty() || !project.notes.is_empty()
}

//! The checks and the install of a worktree that does not exist yet.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::virtualenv;
use crate::git::Git;
use crate::process::Environment;
use crate::protocol::{Project, RepoConfig, StartPoint};
use crate::{checks, files, git};

/// Those that tell detection which tool a project uses. npm needs none, and `npm ci` would fail on
/// a stale one.
const LOCKFILES: [&str; 7] =
    ["uv.lock", "poetry.lock", "pdm.lock", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb"];

/// What a fresh worktree of `repo` will need. Files that are not committed have no say in it.
pub(crate) fn fresh_project(
    repo: &Path,
    start: &StartPoint,
    config: &RepoConfig,
    environment: &Environment,
) -> Result<Project> {
    let mut project = committed_project(repo, &start.commit, &start.prefix, config, environment)?;
    if config.setup.is_empty() {
        // The twin of a virtualenv has its packages already, and may well have no pip.
        project.install.retain(|command| !command.is_pip());
    }
    Ok(project)
}

/// What detection would find in the folder `prefix` of a worktree of `commit`.
pub(crate) fn committed_project(
    repo: &Path,
    commit: &str,
    prefix: &Path,
    config: &RepoConfig,
    environment: &Environment,
) -> Result<Project> {
    detect_in_an_outline(repo, commit, prefix, config, environment)
        .context("cannot read the committed files to find the checks")
}

fn detect_in_an_outline(
    repo: &Path,
    commit: &str,
    prefix: &Path,
    config: &RepoConfig,
    environment: &Environment,
) -> Result<Project> {
    let folder = tempfile::tempdir()?;
    let root = git::export_outline(
        repo,
        commit,
        prefix,
        checks::is_a_manifest,
        environment,
        folder.path(),
    )?;
    add_what_is_ignored(repo, &root, config, environment)?;
    Ok(checks::detect(&root, config))
}

/// Gives each project in the `outline` of `repo` a stand-in for its ignored lockfile and its
/// virtualenv. A worktree has both, and they decide how its tests are run.
fn add_what_is_ignored(
    repo: &Path,
    outline: &Path,
    config: &RepoConfig,
    environment: &Environment,
) -> Result<()> {
    let mut projects = BTreeSet::from([PathBuf::new()]);
    for path in files::list(outline, |path| !path.ends_with(".git")) {
        if path.file_name().is_some_and(|name| checks::is_a_manifest(&name.to_string_lossy())) {
            projects.extend(path.parent().map(Path::to_owned));
        }
    }

    let mut lockfiles = Vec::new();
    for project in &projects {
        for path in LOCKFILES.iter().map(|name| project.join(name)) {
            if repo.join(&path).is_file() && !outline.join(&path).exists() {
                lockfiles.push(path);
            }
        }
    }
    if !lockfiles.is_empty() {
        for path in git::ignored_among(&Git::new(repo, environment.clone()), &lockfiles)? {
            fs::write(outline.join(path), "")?;
        }
    }

    for project in &projects {
        let folder = outline.join(project);
        for name in virtualenv::in_the_project(&repo.join(project), &folder, config) {
            fs::create_dir_all(folder.join(name).join("bin"))?;
            fs::write(folder.join(name).join("bin/python"), "")?;
        }
    }
    Ok(())
}

//! The checks and the install of a worktree that does not exist yet.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::virtualenv;
use crate::process::Environment;
use crate::protocol::{Project, RepoConfig, StartPoint};
use crate::{checks, git};

/// What a fresh worktree of `repo` will need. Files that are not committed have no say in it.
pub(crate) fn fresh_project(
    repo: &Path,
    start: &StartPoint,
    config: &RepoConfig,
    environment: &Environment,
) -> Result<Project> {
    let mut project = committed_project(repo, (&start.commit, &start.prefix), config, environment)?;
    if config.setup.is_empty() {
        // The twin of a virtualenv has its packages already, and may well have no pip.
        project.install.retain(|command| !command.is_pip());
    }
    Ok(project)
}

/// What detection would find in a worktree of `at`: a commit, and a folder in it.
pub(crate) fn committed_project(
    repo: &Path,
    at: (&str, &Path),
    config: &RepoConfig,
    environment: &Environment,
) -> Result<Project> {
    let detect = || {
        let folder = tempfile::tempdir()?;
        let root =
            git::export_outline(repo, at, checks::is_a_manifest, environment, folder.path())?;
        for name in virtualenv::in_the_project(repo, &root, config) {
            fs::create_dir_all(root.join(name).join("bin"))?;
            fs::write(root.join(name).join("bin/python"), "")?;
        }
        anyhow::Ok(checks::detect(&root, config))
    };
    detect().context("cannot read the committed files to find the checks")
}

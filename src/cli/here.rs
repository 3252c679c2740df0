//! The folder that a command works in when it is given none.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::args::folder;
use crate::text::file::is_git_top;
use crate::{checks, config};

/// The current folder if it has checks, as a monorepo's package does. From one such as `src/`, the
/// nearest above it in the repository that has some. `checks` are those of the command line, which
/// are meant for the folder where they were typed.
pub(super) fn project_folder(checks: &[String]) -> Result<PathBuf> {
    let here = folder(Path::new("."))?;
    if !checks.is_empty() {
        return Ok(here);
    }
    let levels = here.ancestors().position(is_git_top).unwrap_or_default();
    // A broken `dev-agent.toml` marks a project too, and the run will say what is wrong with it.
    let has_checks = |folder: &&Path| match config::repo::load(folder, &[]) {
        Ok(config) => {
            let project = checks::detect(folder, &config);
            !(project.checks.is_empty() && project.notes.is_empty())
        }
        Err(_) => true,
    };
    let found = here.ancestors().take(levels + 1).filter(|_| levels > 0).find(has_checks);
    Ok(found.unwrap_or(&here).to_owned())
}

//! Mix.

use super::{Detected, command, installed_and_tested_by};
use crate::checks::folder::Folder;
use crate::protocol::Project;

/// Finds the test command of a Mix project.
pub(super) fn detect(folder: &Folder) -> Detected {
    let has_tests = folder.has("mix.exs") && (folder.has("test") || folder.has("apps"));
    if !has_tests {
        return Ok(Project::default());
    }
    Ok(installed_and_tested_by(command("mix deps.get"), command("mix test")))
}

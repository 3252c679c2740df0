//! Swift packages.

use super::{Detected, command, installed_and_tested_by};
use crate::checks::folder::Folder;
use crate::protocol::Project;

/// Finds the test command of a Swift package.
pub(super) fn detect(folder: &Folder) -> Detected {
    let has_tests = folder.text("Package.swift").is_some_and(|text| text.contains("testTarget"));
    if !has_tests {
        return Ok(Project::default());
    }
    Ok(installed_and_tested_by(command("swift package resolve"), command("swift test")))
}

//! Dart and Flutter.

use super::{Detected, command, installed_and_tested_by};
use crate::checks::folder::Folder;
use crate::protocol::Project;

/// Finds the test command of a Dart or Flutter package.
pub(super) fn detect(folder: &Folder) -> Detected {
    let Some(manifest) = folder.text("pubspec.yaml") else { return Ok(Project::default()) };
    if !folder.has("test") {
        return Ok(Project::default());
    }
    let tool = if manifest.contains("sdk: flutter") { "flutter" } else { "dart" };
    Ok(installed_and_tested_by(
        command(&format!("{tool} pub get")),
        command(&format!("{tool} test")),
    ))
}

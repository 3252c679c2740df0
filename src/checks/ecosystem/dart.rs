//! Dart and Flutter.

use super::{Detected, command, tested_by};
use crate::checks::folder::Folder;
use crate::protocol::Project;

pub(super) fn detect(folder: &Folder) -> Detected {
    let Some(manifest) = folder.text("pubspec.yaml").filter(|_| folder.has("test")) else {
        return Ok(Project::default());
    };
    let tool = if manifest.contains("sdk: flutter") { "flutter" } else { "dart" };
    Ok(tested_by(command(&format!("{tool} test")), &format!("{tool} pub get")))
}

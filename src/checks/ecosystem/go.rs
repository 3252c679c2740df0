//! Go modules.

use super::{Detected, command, project};
use crate::checks::folder::Folder;
use crate::protocol::Project;

/// Finds the checks of a module, or of a package inside one.
pub(super) fn detect(folder: &Folder) -> Detected {
    if !folder.has("go.mod") && !is_a_package(folder) {
        return Ok(Project::default());
    }
    Ok(project([("test", command("go test ./...")), ("lint", command("go vet ./..."))]))
}

fn is_a_package(folder: &Folder) -> bool {
    folder.upwards().any(|above| above.has("go.mod"))
        && folder.names().iter().any(|name| name.ends_with(".go"))
}

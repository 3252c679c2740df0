//! Go modules.

use super::{Detected, command, project};
use crate::checks::folder::Folder;
use crate::protocol::Project;

pub(in crate::checks) fn detect(folder: &Folder) -> Detected {
    let is_package = || {
        folder.upwards().any(|above| above.has("go.mod"))
            && folder.names().iter().any(|name| name.ends_with(".go"))
    };
    if !folder.has("go.mod") && !is_package() {
        return Ok(Project::default());
    }
    Ok(project([("test", command("go test ./...")), ("lint", command("go vet ./..."))]))
}

//! Swift packages.

use super::{Detected, command, tested_by};
use crate::checks::folder::Folder;
use crate::protocol::Project;

pub(super) fn detect(folder: &Folder) -> Detected {
    Ok(match folder.text("Package.swift").is_some_and(|it| it.contains("testTarget")) {
        true => tested_by(command("swift test"), "swift package resolve"),
        false => Project::default(),
    })
}

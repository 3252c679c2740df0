//! Cargo.

use super::{Detected, command, project};
use crate::checks::folder::{Folder, toml_at, toml_table};
use crate::protocol::Project;

pub(in crate::checks) fn detect(folder: &Folder) -> Detected {
    let Some(manifest) = folder.parse("Cargo.toml", toml_table)? else {
        return Ok(Project::default());
    };
    // Beside a root package, Cargo leaves the other members out unless it is asked.
    let has = |key| toml_at(&manifest, key).is_some();
    let has_members = has("workspace.members") && !has("workspace.default-members");
    let scope = if has_members { "--workspace" } else { "" };
    Ok(project([
        ("test", command(&format!("cargo test {scope}"))),
        ("lint", command(&format!("cargo clippy {scope} --all-targets -- -D warnings"))),
        ("format", command("cargo fmt --check")),
    ]))
}

//! Cargo.

use super::{Detected, command, project};
use crate::checks::ci::Ci;
use crate::checks::folder::{Folder, toml_at, toml_table};
use crate::protocol::Project;

/// Finds the checks of a crate or a workspace.
pub(super) fn detect(folder: &Folder) -> Detected {
    let Some(manifest) = folder.parse("Cargo.toml", toml_table)? else {
        return Ok(Project::default());
    };

    let mut flags = Vec::new();
    // Beside a root package, Cargo leaves the other members out unless it is asked.
    let has = |key| toml_at(&manifest, key).is_some();
    if has("workspace.members") && !has("workspace.default-members") {
        flags.push("--workspace");
    }
    let ci = Ci::around(folder);
    if ["test", "nextest"].iter().any(|runner| ci.runs(&["cargo", runner, "--all-features"])) {
        flags.push("--all-features");
    }

    let flags = flags.join(" ");
    Ok(project([
        ("test", command(&format!("cargo test {flags}"))),
        ("lint", command(&format!("cargo clippy {flags} --all-targets -- -D warnings"))),
        ("format", command("cargo fmt --check")),
    ]))
}

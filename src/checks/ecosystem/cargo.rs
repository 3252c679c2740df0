//! Cargo.

use super::{Detected, command, project};
use crate::checks::ci::Ci;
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
    let ci = Ci::around(folder);
    let has_all = ["test", "nextest"].iter().any(|it| ci.runs(&["cargo", it, "--all-features"]));
    let scope = format!("{scope} {}", if has_all { "--all-features" } else { "" });
    Ok(project([
        ("test", command(&format!("cargo test {scope}"))),
        ("lint", command(&format!("cargo clippy {scope} --all-targets -- -D warnings"))),
        ("format", command("cargo fmt --check")),
    ]))
}

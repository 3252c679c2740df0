//! A detector for each ecosystem. Each looks at one folder, and starts no program.

pub(super) mod cargo;
pub(super) mod go;
pub(super) mod jvm;
pub(super) mod node;
pub(super) mod python;
pub(super) mod tasks;

use crate::protocol::{Check, Command, Project};

/// What a detector found, which is nothing outside its ecosystem, or what is wrong with a manifest.
pub(super) type Detected = Result<Project, String>;

/// Outside Node only `test` is required, and any other check is a suggestion.
fn project(checks: impl IntoIterator<Item = (&'static str, Command)>) -> Project {
    let check = |(name, command): (&str, _)| Check::new(name, command);
    let checks: Vec<_> = checks.into_iter().map(check).collect();
    let required = checks.iter().map(|check| check.name.clone()).filter(|name| name == "test");
    Project { required: required.collect(), checks, ..Project::default() }
}

/// A command whose words hold no spaces.
pub(super) fn command(line: &str) -> Command {
    Command::new(line.split_whitespace())
}

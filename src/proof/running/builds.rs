//! What must be built again before the tests run on other code.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::change::Change;
use super::inputs::Inputs;
use crate::checks::builds::{is_a_build, is_a_script, leaves_the_build_out, outputs_loaded_by};
use crate::checks::runners::is_a_test;
use crate::git;
use crate::protocol::{Check, Concern, ConcernKind};

/// The required checks that build, and what the tests load of their output.
pub(super) struct Builds<'a> {
    pub(super) checks: Vec<&'a Check>,
    /// Whether the tests may load anything that these make.
    pub(super) are_needed: bool,
    /// The folders that they are known to load, from the top. Git ignores them.
    pub(super) outputs: Vec<PathBuf>,
}

impl<'a> Builds<'a> {
    /// Finds the builds among the required checks. `ignored` is what the live tree has and its
    /// snapshot lacks.
    pub(super) fn of(inputs: &'a Inputs<'a>, change: &Change, ignored: &[PathBuf]) -> Result<Self> {
        let checks: Vec<_> =
            inputs.request.checks.iter().filter(|check| is_a_build(check)).collect();
        let loaded = folders_that_tests_load(inputs, change, &checks);
        let outputs = only_build_outputs(loaded, inputs, change, ignored)?;
        // Other tools build only what has changed, and nothing says what they make.
        let are_needed = checks.iter().any(|build| !is_a_script(build) || !outputs.is_empty());
        Ok(Self { checks, are_needed, outputs })
    }

    /// Returns a concern if the tests load what an earlier build left, and no required check builds
    /// it.
    pub(super) fn stale_output(&self, inputs: &Inputs<'_>, change: &Change) -> Option<Concern> {
        if !self.checks.is_empty() || !change.reading.sides.changes_code() {
            return None;
        }
        let top = inputs.copier.snapshots.top();
        let folder = self.outputs.iter().find(|folder| top.join(folder).exists())?;
        let message = format!(
            "the tests seem to load {}/, which git ignores and no required check builds. Require the \
             build too, as with --check 'npm run build'",
            folder.display()
        );
        Some(Concern::new(ConcernKind::NotInCommit, message))
    }
}

/// The folders, from the top, that the tests seem to load and do not build for themselves.
fn folders_that_tests_load(
    inputs: &Inputs<'_>,
    change: &Change,
    builds: &[&Check],
) -> Vec<PathBuf> {
    let root = inputs.root();
    let prefix = inputs.copier.snapshots.prefix();
    let mut folders = Vec::new();
    for check in inputs.request.checks.iter().filter(|check| is_a_test(check)) {
        if builds.iter().any(|build| is_a_script(build)) || leaves_the_build_out(check, &root) {
            let loaded = outputs_loaded_by(change.all_tests(), check, &root);
            folders.extend(loaded.iter().map(|folder| prefix.join(folder)));
        }
    }
    folders
}

/// Keeps those of `folders` that git ignores, and that hold no source.
fn only_build_outputs(
    mut folders: Vec<PathBuf>,
    inputs: &Inputs<'_>,
    change: &Change,
    ignored: &[PathBuf],
) -> Result<Vec<PathBuf>> {
    if folders.is_empty() {
        return Ok(folders);
    }
    let snapshots = inputs.copier.snapshots;
    let with_slashes: Vec<_> = folders.iter().map(|folder| folder.join("")).collect();
    let ignored_by_a_rule = git::ignored_among(snapshots.git(), &with_slashes).unwrap_or_default();

    let tracked = snapshots.twin().paths(&inputs.span.to)?.files;
    let changed = change.reading.sides.files.iter().map(|split| &split.file.name);
    let holds_source =
        |folder: &Path| tracked.iter().chain(changed.clone()).any(|file| file.starts_with(folder));
    folders.retain(|folder| {
        (ignored_by_a_rule.contains(folder) || ignored.contains(folder)) && !holds_source(folder)
    });
    Ok(folders)
}

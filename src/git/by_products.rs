//! Which of the new files that a command leaves belong to the change.

use std::path::Path;

use super::manifest::Manifest;
use super::repo_path::RepoPath;
use crate::text::is_code;

const LOCKFILES: [&str; 5] =
    ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "bun.lockb", "go.sum"];
/// The extensions of what Jest, Vitest, insta and syrupy record for a test.
const SNAPSHOTS: [&str; 2] = ["snap", "ambr"];
const MANIFESTS: [&str; 5] = ["package.json", "pyproject.toml", "Cargo.toml", "go.mod", "pom.xml"];

/// What becomes of the files that a check adds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Output {
    /// All are by-products: no agent has changed anything, or the person may have added them.
    LeftAside,
    /// Lockfiles, snapshots and generated source join the change.
    MayJoin,
}

/// Whether `path` is a package manager's lockfile.
pub(super) fn is_lockfile(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "lock" || extension == "lockfile")
        || LOCKFILES.iter().any(|name| path.ends_with(name))
}

/// Whether the new file `name` is a test's snapshot, or lies beside others of its kind.
pub(super) fn is_of_a_kept_kind(name: &RepoPath, before: &Manifest) -> bool {
    let path = name.path();
    let Some(extension) = path.extension() else { return false };
    if SNAPSHOTS.iter().any(|known| extension == *known) {
        return true;
    }

    let folder = path.parent().unwrap_or(Path::new(""));
    let start = RepoPath::new(name.folders().next().unwrap_or_default());
    let mut has_one_of_its_kind = false;
    let mut is_a_projects_top = folder.as_os_str().is_empty();
    for (other, entry) in before.entries_starting_with(&start) {
        if other.path().parent() == Some(folder) && !entry.is_by_product() {
            has_one_of_its_kind |= other.path().extension() == Some(extension);
            is_a_projects_top |= MANIFESTS.iter().any(|manifest| other.path().ends_with(manifest));
        }
    }
    // Beside `package.json`, a `coverage.json` is a report.
    has_one_of_its_kind && (!is_a_projects_top || is_code(&path.to_string_lossy()))
}

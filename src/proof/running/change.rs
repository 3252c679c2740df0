//! Both versions of each changed file, on disk and split into their sides.

use std::path::Path;

use anyhow::Result;

use super::Prover;
use crate::files::{self, Scratch};
use crate::proof::reading::{ChangedFile, Lineage, Sides};
use crate::text::is_test_path;

/// A larger file is swapped whole, and not read.
const TEXT_LIMIT: u64 = 2 << 20;
const TEST_FILES_READ: usize = 5000;

pub(crate) struct Change {
    pub(super) sides: Sides,
    pub(super) lineage: Lineage,
    pub(super) versions: Scratch,
}

impl Change {
    pub(crate) fn of(Prover { copier, span, request, .. }: &Prover<'_>) -> Result<Self> {
        let (versions, snapshots) = (copier.storage.scratch()?, copier.snapshots);
        let [old, new] = ["old", "new"].map(|side| versions.path().join(side));
        let files =
            snapshots.write_both_ends(span, [&old, &new])?.into_iter().map(|(name, path)| {
                let [old, new] = [&old, &new].map(|side| text_at(&side.join(&name)));
                ChangedFile { name, path, old, new }
            });
        let read = |path: &str| text_at(&snapshots.top().join(snapshots.prefix()).join(path));
        let sides = Sides::of(files.collect(), &request.checks, &read);
        Ok(Self { lineage: Lineage::of(&sides), sides, versions })
    }

    /// The text of each file under `root` that holds tests.
    pub(super) fn test_texts(&self, root: &Path) -> Vec<String> {
        let walk = ignore::WalkBuilder::new(root).require_git(false).build().flatten();
        let has_tests = |path: &Path| {
            let inside = path.strip_prefix(root).unwrap_or(path).to_string_lossy();
            let text = || text_at(path).filter(|_| path.is_file());
            match is_test_path(&inside) {
                true => text(),
                false => inside
                    .ends_with(".rs")
                    .then(text)??
                    .split_once("#[cfg(test)]")
                    .map(|it| it.1.to_owned()),
            }
        };
        walk.filter_map(|entry| has_tests(entry.path())).take(TEST_FILES_READ).collect()
    }
}

fn text_at(path: &Path) -> Option<String> {
    let is_a_folder = path.symlink_metadata().ok()?.is_dir();
    let is_readable =
        !path.is_symlink() && files::size_within(path, |_| true, TEXT_LIMIT).is_some();
    (!is_a_folder).then(|| {
        is_readable.then(|| std::fs::read_to_string(path).ok()).flatten().unwrap_or_default()
    })
}

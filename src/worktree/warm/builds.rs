//! Cargo's compiled dependencies. Go, Maven and Gradle keep theirs outside the project anyway.
//!
//! Cargo rebuilds whatever has a source newer than its output. So an entry is given only to a copy
//! whose every file was written after it, and the project's own code is always compiled again.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Warm;
use crate::files::{self, Copying};

const MARKS: [&str; 2] = [".rustc_info.json", "CACHEDIR.TAG"];
/// Cargo answers for what is in these. The rest, such as a program whose source has gone, or what a
/// test left, could pass for fresh.
const CHECKED_BY_CARGO: [&str; 3] = [".fingerprint", "build", "deps"];

/// A folder that has grown past this holds mostly old builds, and the cache is the better source.
const BORROWED_LIMIT: u64 = 4 << 30;

#[derive(Serialize, Deserialize)]
struct Built {
    folders: Vec<PathBuf>,
    files: usize,
}

impl Warm<'_> {
    fn builds_key(&self) -> String {
        format!("builds\0{}", self.origin.display())
    }

    /// No file of the copy may be older than `written`.
    pub(crate) fn restore_builds(&self, written: SystemTime, is_ignored: impl Fn(&Path) -> bool) {
        let entry = self.shelf.get::<Built>(&self.builds_key()).filter(|it| it.saved < written);
        let Some(entry) = entry else { return };
        for folder in &entry.facts.folders {
            let to = self.top.join(folder);
            if !to.exists()
                && to.parent().is_some_and(Path::exists)
                && is_ignored(&folder.join(MARKS[0]))
                && files::copy_all(&entry.files.join(folder), &to, Copying::WithTimes).is_err()
            {
                let _cargo_rebuilds_what_is_missing = files::remove_all(&to);
            }
        }
    }

    /// Copies what Cargo built in these `folders` of the `live` tree, and says whether it did.
    pub(crate) fn borrow_builds(
        &self,
        live: &Path,
        folders: &[PathBuf],
        written: SystemTime,
    ) -> bool {
        let borrow = |folder: &&PathBuf| {
            let (from, to) = (live.join(folder), self.top.join(folder));
            let paths = reusable_output(&from);
            let (mut bytes, mut is_older) = (0, true);
            for metadata in paths.iter().flat_map(|it| from.join(it).symlink_metadata()) {
                (bytes, is_older) = (
                    bytes + metadata.len(),
                    is_older && metadata.modified().is_ok_and(|it| it < written),
                );
            }
            from.join(MARKS[0]).exists()
                && bytes <= BORROWED_LIMIT
                && is_older
                && files::copy(&from, &to, &paths, Copying::WithTimes).is_ok()
        };
        folders.iter().filter(borrow).count() > 0
    }

    /// Keeps the build output among the `ignored` paths, if it is a tenth more than is kept already.
    pub(crate) fn keep_builds(&self, ignored: Vec<PathBuf>) -> Result<()> {
        let mut folders = ignored;
        folders.retain(|folder| self.top.join(folder).join(MARKS[0]).exists());
        let inside = |folder: &PathBuf| {
            let paths = reusable_output(&self.top.join(folder));
            paths.iter().map(|path| folder.join(path)).collect::<Vec<_>>()
        };
        let paths: Vec<_> = folders.iter().flat_map(inside).collect();
        let kept = self.shelf.get::<Built>(&self.builds_key()).map_or(0, |it| it.facts.files);
        if paths.len() * 10 <= kept * 11 {
            return Ok(());
        }
        self.shelf.put(&self.builds_key(), Built { folders, files: paths.len() }, self.top, &paths)
    }
}

/// What another copy of the project can use of Cargo's folder `target`.
fn reusable_output(target: &Path) -> Vec<PathBuf> {
    let is_checked =
        |path: &Path| path.iter().any(|it| CHECKED_BY_CARGO.iter().any(|own| it == *own));
    // The project's own programs and objects are large, and would be made again.
    let is_rebuilt = |path: &Path| {
        path.parent().is_some_and(|it| it.ends_with("deps"))
            && path.extension().is_none_or(|it| it == "o")
    };
    let mut paths =
        files::list(target, |it| !it.ends_with("incremental") && !it.starts_with("tmp"));
    paths.retain(|it| {
        is_checked(it) && !is_rebuilt(it) || MARKS.iter().any(|mark| it == Path::new(mark))
    });
    paths
}

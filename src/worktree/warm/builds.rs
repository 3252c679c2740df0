//! Cargo's compiled dependencies. Go, Maven and Gradle keep theirs outside the project anyway.
//!
//! Cargo rebuilds whatever has a source newer than its output. So a copy that gets these has each
//! of its own files made newer, and the project's own code is always compiled again.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Warm;
use super::cache::{Entry, WarmCache};
use crate::files;
use crate::files::readable_entries;
use crate::git::{self, Git};
use crate::worktree::inventory::{File, Item};
use crate::worktree::ledger::Version;

/// The file by which a build folder is known to be Cargo's.
const CARGOS_MARK: &str = ".rustc_info.json";
const MARKS: [&str; 2] = [CARGOS_MARK, "CACHEDIR.TAG"];
/// Cargo answers for what is in these. The rest, such as a program whose source has gone, or what a
/// test left, could pass for fresh.
const CHECKED_BY_CARGO: [&str; 3] = [".fingerprint", "build", "deps"];

/// A folder that has grown past this holds mostly old builds, and is not copied.
const BORROWED_LIMIT: u64 = 4 << 30;

/// What the cache notes about the build folders that it keeps.
#[derive(Serialize, Deserialize)]
struct Built {
    folders: Vec<PathBuf>,
    files: usize,
}

/// The build output that a new copy starts with: that of the cache, or else the checkout's.
pub(in crate::worktree) struct WarmBuilds {
    pub(in crate::worktree) folders: Vec<WarmFolder>,
    /// Keeps the cache's files in place while they are copied.
    _entry: Option<Entry<Built>>,
}

/// The reusable part of one build folder.
pub(in crate::worktree) struct WarmFolder {
    /// From the top of the copy.
    pub(in crate::worktree) path: PathBuf,
    pub(in crate::worktree) from: PathBuf,
    pub(in crate::worktree) item: Item,
    /// When the last of its files was written.
    pub(in crate::worktree) newest: SystemTime,
}

impl WarmBuilds {
    /// Finds the build output for a copy of a tree that `git` runs in, and that has these `ignored`
    /// paths.
    pub(in crate::worktree) fn find(
        warm_cache: &WarmCache,
        checkout: &Path,
        git: &Git,
        ignored: &HashSet<PathBuf>,
    ) -> Result<Self> {
        let entry = warm_cache.get::<Built>(&key(checkout));
        let mut folders = Vec::new();
        if let Some(entry) = &entry {
            let as_folders: Vec<_> = entry.facts.folders.iter().map(|path| path.join("")).collect();
            for path in git::ignored_among(git, &as_folders)? {
                folders.extend(WarmFolder::read(entry.files.join(&path), path, u64::MAX));
            }
        }

        for path in ignored {
            let from = checkout.join(path);
            if from.join(CARGOS_MARK).exists()
                && folders.iter().all(|known: &WarmFolder| known.path != *path)
            {
                folders.extend(WarmFolder::read(from, path.clone(), BORROWED_LIMIT));
            }
        }
        Ok(Self { folders, _entry: entry })
    }
}

impl WarmFolder {
    /// Lists what can be reused of the folder `from`. Returns `None` if that is over the `limit`.
    fn read(from: PathBuf, path: PathBuf, limit: u64) -> Option<Self> {
        let mut folder = Self { path, from, item: Item::Kept, newest: SystemTime::UNIX_EPOCH };
        let mut room = limit;
        folder.item = folder.reusable(Path::new(""), &mut room)?;
        Some(folder)
    }

    /// Lists the folder `inside`, and takes the size of its files off `room`.
    fn reusable(&mut self, inside: &Path, room: &mut u64) -> Option<Item> {
        let mut entries = Vec::new();
        let now = SystemTime::now();
        for entry in readable_entries(&self.from.join(inside)) {
            let path = inside.join(entry.file_name());
            let Ok(metadata) = entry.metadata() else { continue };
            if metadata.is_dir() && may_hold_reusable_output(&path) {
                entries.push((entry.file_name(), self.reusable(&path, room)?));
            } else if metadata.is_symlink() && is_reusable(&path) {
                let target = fs::read_link(entry.path()).ok()?;
                entries.push((entry.file_name(), Item::Link { target, is_in_the_tree: false }));
            } else if metadata.is_file() && is_reusable(&path) {
                *room = room.checked_sub(metadata.len())?;
                let file = File::new(Version::of_a_live_file(&metadata, now), &metadata, false);
                self.newest = self.newest.max(file.modified);
                entries.push((entry.file_name(), Item::File(file)));
            }
        }
        Some(Item::Folder { mode: 0o755, entries })
    }
}

impl Warm<'_> {
    /// Keeps the build output among the `ignored` paths, if it is a tenth more than is kept
    /// already.
    pub(crate) fn keep_builds(&self, ignored: Vec<PathBuf>) -> Result<()> {
        let mut folders = ignored;
        folders.retain(|folder| self.top.join(folder).join(CARGOS_MARK).exists());
        let mut paths = Vec::new();
        for folder in &folders {
            let inside = files::list(&self.top.join(folder), may_hold_reusable_output);
            paths.extend(
                inside.iter().filter(|path| is_reusable(path)).map(|path| folder.join(path)),
            );
        }

        let key = key(self.origin);
        let kept = self.warm_cache.get::<Built>(&key).map_or(0, |entry| entry.facts.files);
        if paths.len() * 10 <= kept * 11 {
            return Ok(());
        }
        self.warm_cache.put(&key, Built { folders, files: paths.len() }, self.top, &paths)
    }
}

fn key(checkout: &Path) -> String {
    format!("builds\0{}", checkout.display())
}

fn may_hold_reusable_output(path: &Path) -> bool {
    !path.ends_with("incremental") && !path.starts_with("tmp") && !path.starts_with("doc")
}

/// Whether another copy of the project can use this path of Cargo's folder `target`.
fn is_reusable(path: &Path) -> bool {
    let is_checked = path.iter().any(|part| CHECKED_BY_CARGO.iter().any(|own| part == *own));
    // The project's own programs and objects are large, and would be made again.
    let is_rebuilt = path.parent().is_some_and(|folder| folder.ends_with("deps"))
        && path.extension().is_none_or(|extension| extension == "o");
    (is_checked && !is_rebuilt) || MARKS.iter().any(|mark| path == Path::new(mark))
}

//! Removing Python's stale bytecode.
//!
//! Python trusts its bytecode if the source has the same size and was written in the same second.
//! So a quick edit could be tested as the code that it replaced.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;

use super::manifest_store::ManifestStore;
use crate::files;
use crate::protocol::Snapshot;

/// The compiled Python files of a working tree.
pub(crate) struct Bytecode<'a> {
    pub(super) top: &'a Path,
    pub(super) store: &'a ManifestStore,
}

impl Bytecode<'_> {
    /// Removes each compiled file whose source has been written or moved since.
    pub(crate) fn drop_stale(&self, snapshot: &Snapshot) -> Result<()> {
        let manifest = self.store.cached(snapshot)?;
        let sources = manifest.entries.keys().filter(|name| name.bytes().ends_with(b".py"));
        let mut folders: Vec<_> =
            sources.map(|name| name.folders().next().unwrap_or_default()).collect();
        folders.dedup();

        let prefixes = cache_prefixes();
        for folder in folders {
            let folder = self.top.join(OsStr::from_bytes(folder));
            drop_stale_in(&folder, &folder.join("__pycache__"));
            for prefix in &prefixes {
                drop_stale_in(&folder, &prefix.join(folder.strip_prefix("/")?));
            }
        }
        Ok(())
    }
}

/// The folders in which Python may keep the bytecode of all sources. Apple's has one by default.
fn cache_prefixes() -> Vec<PathBuf> {
    let mut prefixes = Vec::new();
    if let Some(prefix) = env::var_os("PYTHONPYCACHEPREFIX") {
        prefixes.push(PathBuf::from(prefix));
    }
    if let Some(home) = env::home_dir() {
        prefixes.push(home.join("Library/Caches/com.apple.python"));
    }
    prefixes
}

/// When the file was last written or moved, in seconds and nanoseconds.
fn change_time(path: &Path) -> Option<(i64, i64)> {
    let file = path.metadata().ok()?;
    Some((file.ctime(), file.ctime_nsec()))
}

fn drop_stale_in(sources: &Path, cache: &Path) {
    for entry in files::readable_entries(cache) {
        let compiled = entry.path();
        let source = sources.join(compiled.file_prefix().unwrap_or_default()).with_extension("py");
        let is_bytecode = compiled.extension().is_some_and(|extension| extension == "pyc");
        if is_bytecode && change_time(&source) >= change_time(&compiled) {
            // Python cannot replace what we cannot remove, and compiles afresh.
            let _ = fs::remove_file(compiled);
        }
    }
}

//! Python trusts its bytecode if the source has the same size and was written in the same second. So
//! a quick edit could be tested as the code that it replaced.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;

use super::Snapshots;
use crate::protocol::Snapshot;

impl Snapshots {
    /// Removes each compiled file whose source has been written or moved since.
    pub(crate) fn drop_stale_bytecode(&self, snapshot: &Snapshot) -> Result<()> {
        let manifest = self.manifest(snapshot)?;
        let sources = manifest.entries.keys().filter(|name| name.bytes().ends_with(b".py"));
        let mut folders: Vec<_> =
            sources.map(|name| name.folders().next().unwrap_or_default()).collect();
        folders.dedup();
        let prefixes = prefixes();
        for folder in folders {
            let folder = self.repository.top.join(OsStr::from_bytes(folder));
            drop_stale_bytecode(&folder, &folder.join("__pycache__"));
            for prefix in &prefixes {
                drop_stale_bytecode(&folder, &prefix.join(folder.strip_prefix("/")?));
            }
        }
        Ok(())
    }
}

/// The folders in which Python may keep the bytecode of all sources. Apple's has one by default.
fn prefixes() -> Vec<PathBuf> {
    let apples = env::home_dir().map(|home| home.join("Library/Caches/com.apple.python"));
    env::var_os("PYTHONPYCACHEPREFIX").map(PathBuf::from).into_iter().chain(apples).collect()
}

fn drop_stale_bytecode(sources: &Path, cache: &Path) {
    let changed = |path: &Path| path.metadata().ok().map(|file| (file.ctime(), file.ctime_nsec()));
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        let compiled = entry.path();
        let source = sources.join(compiled.file_prefix().unwrap_or_default()).with_extension("py");
        let is_bytecode = compiled.extension().is_some_and(|extension| extension == "pyc");
        if is_bytecode && changed(&source) >= changed(&compiled) {
            // Python cannot replace what we cannot remove, and compiles afresh.
            let _ = fs::remove_file(compiled);
        }
    }
}

//! Python trusts its bytecode if the source has the same size and was written in the same second. So
//! a quick edit could be tested as the code that it replaced.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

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
        for folder in folders {
            drop_stale_bytecode(&self.repository.top.join(OsStr::from_bytes(folder)));
        }
        Ok(())
    }
}

pub(super) fn drop_stale_bytecode(folder: &Path) {
    use std::os::unix::fs::MetadataExt;
    let changed = |path: &Path| path.metadata().ok().map(|it| (it.ctime(), it.ctime_nsec()));
    for compiled in fs::read_dir(folder.join("__pycache__")).into_iter().flatten().flatten() {
        let compiled = compiled.path();
        let source = folder.join(compiled.file_prefix().unwrap_or_default()).with_extension("py");
        if changed(&source) >= changed(&compiled) {
            // Python cannot replace what we cannot remove, and compiles afresh.
            let _ = fs::remove_file(compiled);
        }
    }
}

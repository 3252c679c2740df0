//! Manifests on disk. `N.json` says how snapshot `N` differs from its parent. It is never rewritten,
//! and nothing names `N` until it is synced, so a kill leaves only files that nobody reads.
//!
//! In version 1, `N.bytes` held the files that the snapshot copied.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::manifest::{ByteRange, Entry, Manifest};
use super::repo_path::RepoPath;
use super::repository::Head;

const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    parent: Option<u32>,
    delta: Delta,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Delta {
    pub(super) head: Head,
    /// Absent when it is the parent's.
    pub(super) unseen: Option<BTreeSet<RepoPath>>,
    pub(super) removed: Vec<RepoPath>,
    pub(super) written: Vec<(RepoPath, Entry)>,
}

impl Delta {
    pub(super) fn apply(self, manifest: &mut Manifest) {
        manifest.head = self.head;
        if let Some(unseen) = self.unseen {
            manifest.unseen = unseen;
        }
        manifest.ignored_at_first.get_or_insert_with(|| manifest.unseen.clone());
        for name in &self.removed {
            manifest.entries.remove(name);
        }
        manifest.entries.extend(self.written);
    }
}

pub(super) struct ManifestStore {
    pub(super) folder: PathBuf,
}

impl ManifestStore {
    pub(super) fn load(&self, serial: u32) -> Result<Manifest> {
        let (mut deltas, mut next) = (Vec::new(), Some(serial));
        while let Some(serial) = next {
            let path = self.file(serial, "json");
            let lost = || format!("the snapshot {} is missing or damaged", path.display());
            let record: Record =
                serde_json::from_slice(&fs::read(&path).with_context(lost)?).with_context(lost)?;
            ensure!(
                record.version <= VERSION,
                "{} has format version {}; upgrade dev-agent to read it",
                path.display(),
                record.version
            );
            ensure!(record.parent < Some(serial), lost());
            next = record.parent;
            deltas.push(record.delta);
        }
        let mut manifest = Manifest::default();
        deltas.into_iter().rev().for_each(|delta| delta.apply(&mut manifest));
        Ok(manifest)
    }

    pub(super) fn read(&self, place: ByteRange) -> Result<Vec<u8>> {
        let path = self.file(place.serial, "bytes");
        let mut bytes = vec![0; usize::try_from(place.length)?];
        File::open(&path)
            .and_then(|file| file.read_exact_at(&mut bytes, place.offset))
            .with_context(|| {
                format!("the saved files in {} are missing or damaged", path.display())
            })?;
        Ok(bytes)
    }

    /// When a snapshot was complete, by the file system's clock.
    pub(super) fn time_of(&self, serial: u32) -> io::Result<SystemTime> {
        fs::metadata(self.file(serial, "json"))?.modified()
    }

    /// Saves a snapshot under the next free number, and brings its parent's `manifest` up to it.
    pub(super) fn save(
        &self,
        parent: Option<u32>,
        delta: Delta,
        manifest: &mut Manifest,
    ) -> Result<u32> {
        let (mut serial, mut options) = (parent.unwrap_or(0), File::options());
        let mut file = loop {
            serial += 1;
            match options.write(true).create_new(true).mode(0o600).open(self.file(serial, "json")) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                other => break other?,
            }
        };
        let record = Record { version: VERSION, parent, delta };
        file.write_all(&serde_json::to_vec(&record)?)?;
        file.sync_all()?;
        File::open(&self.folder)?.sync_all()?;
        record.delta.apply(manifest);
        Ok(serial)
    }

    fn file(&self, serial: u32, extension: &str) -> PathBuf {
        self.folder.join(format!("{serial}.{extension}"))
    }
}

//! Manifests on disk. `N.json` says how snapshot `N` differs from its parent, and `N.bytes` holds
//! the files that it copied. Neither is ever rewritten, and nothing names `N` until both are
//! synced, so a kill leaves only files that nobody reads.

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

const VERSION: u32 = 1;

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

    /// Claims the next free number, even from another process.
    pub(super) fn begin(&self, parent: Option<u32>) -> io::Result<Draft<'_>> {
        let mut serial = parent.unwrap_or(0);
        loop {
            serial += 1;
            match self.create(serial, "bytes") {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                other => {
                    return Ok(Draft { store: self, parent, serial, bytes: other?, length: 0 });
                }
            }
        }
    }

    fn create(&self, serial: u32, extension: &str) -> io::Result<File> {
        File::options().write(true).create_new(true).mode(0o600).open(self.file(serial, extension))
    }

    fn file(&self, serial: u32, extension: &str) -> PathBuf {
        self.folder.join(format!("{serial}.{extension}"))
    }
}

/// A snapshot that is being written.
pub(super) struct Draft<'a> {
    store: &'a ManifestStore,
    parent: Option<u32>,
    serial: u32,
    bytes: File,
    pub(super) length: u64,
}

impl Draft<'_> {
    pub(super) fn save(&mut self, bytes: &[u8]) -> io::Result<ByteRange> {
        self.bytes.write_all(bytes)?;
        let place =
            ByteRange { serial: self.serial, offset: self.length, length: bytes.len() as u64 };
        self.length += place.length;
        Ok(place)
    }

    /// Makes the snapshot durable, brings its parent's `manifest` up to it, and gives its number.
    pub(super) fn finish(self, delta: Delta, manifest: &mut Manifest) -> Result<u32> {
        let record = Record { version: VERSION, parent: self.parent, delta };
        let mut file = self.store.create(self.serial, "json")?;
        file.write_all(&serde_json::to_vec(&record)?)?;
        file.sync_all()?;
        if self.length > 0 {
            self.bytes.sync_all()?;
        }
        File::open(&self.store.folder)?.sync_all()?;
        record.delta.apply(manifest);
        Ok(self.serial)
    }
}

//! Manifests on disk. `N.json` says how snapshot `N` differs from its parent. It is never
//! rewritten, and nothing names `N` until it is synced, so a kill leaves only files that nobody
//! reads.
//!
//! In version 1, `N.bytes` held the files that the snapshot copied.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::head::Head;
use super::manifest::{ByteRange, Entry, Manifest};
use super::repo_path::RepoPath;
use crate::protocol::Snapshot;

const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    parent: Option<u32>,
    delta: Delta,
}

/// How a manifest differs from its parent.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Delta {
    pub(super) head: Head,
    /// Absent when it is the parent's.
    pub(super) unseen: Option<BTreeSet<RepoPath>>,
    pub(super) removed: Vec<RepoPath>,
    pub(super) written: Vec<(RepoPath, Entry)>,
}

impl Delta {
    /// Whether [`Self::apply`] would leave `manifest` as it is.
    pub(super) fn changes_nothing_in(&self, manifest: &Manifest) -> bool {
        self.written.is_empty()
            && self.removed.is_empty()
            && self.unseen.is_none()
            && self.head == manifest.head
    }

    /// Turns the parent's `manifest` into this snapshot's.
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

/// The manifest that was used last, with its number, so that it need not be read again.
#[derive(Default)]
pub(super) struct ManifestCache(Option<(u32, Arc<Manifest>)>);

impl ManifestCache {
    /// Returns the manifest `serial`, and leaves it in the cache.
    pub(super) fn get_or_load(
        &mut self,
        serial: u32,
        store: &ManifestStore,
    ) -> Result<Arc<Manifest>> {
        let manifest = match self.0.take() {
            Some((cached, manifest)) if cached == serial => manifest,
            _ => Arc::new(store.load(serial)?),
        };
        self.put(serial, Arc::clone(&manifest));
        Ok(manifest)
    }

    /// Returns the manifest `serial` for editing, or an empty one, and leaves the cache empty.
    pub(super) fn take_or_load(
        &mut self,
        serial: Option<u32>,
        store: &ManifestStore,
    ) -> Result<Manifest> {
        let manifest = match serial {
            Some(serial) => self.get_or_load(serial, store)?,
            None => Arc::default(),
        };
        self.0 = None;
        Ok(Arc::unwrap_or_clone(manifest))
    }

    /// Makes `manifest` the one in the cache.
    pub(super) fn put(&mut self, serial: u32, manifest: Arc<Manifest>) {
        self.0 = Some((serial, manifest));
    }
}

/// Saves and loads the manifests of one run.
pub(super) struct ManifestStore {
    pub(super) folder: PathBuf,
    cache: Mutex<ManifestCache>,
}

impl ManifestStore {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, cache: Mutex::default() }
    }

    /// Returns the manifest of `snapshot` by way of the cache.
    pub(super) fn cached(&self, snapshot: &Snapshot) -> Result<Arc<Manifest>> {
        self.lock_cache().get_or_load(snapshot.serial, self)
    }

    /// Locks the cache. [`Self::cached`] waits for as long as the result is held.
    pub(super) fn lock_cache(&self) -> MutexGuard<'_, ManifestCache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads a manifest from disk, by applying the deltas that lead up to it.
    pub(super) fn load(&self, serial: u32) -> Result<Manifest> {
        let mut deltas = Vec::new();
        let mut next = Some(serial);
        while let Some(serial) = next {
            let record = self.read_record(serial)?;
            next = record.parent;
            deltas.push(record.delta);
        }

        let mut manifest = Manifest::default();
        for delta in deltas.into_iter().rev() {
            delta.apply(&mut manifest);
        }
        Ok(manifest)
    }

    fn read_record(&self, serial: u32) -> Result<Record> {
        let path = self.file(serial, "json");
        let damaged = || format!("the snapshot {} is missing or damaged", path.display());
        let bytes = fs::read(&path).with_context(damaged)?;
        let record: Record = serde_json::from_slice(&bytes).with_context(damaged)?;
        ensure!(
            record.version <= VERSION,
            "{} has format version {}; upgrade dev-agent to read it",
            path.display(),
            record.version
        );
        ensure!(record.parent < Some(serial), damaged());
        Ok(record)
    }

    /// Reads a file that a snapshot of version 1 copied.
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
        let mut options = File::options();
        options.write(true).create_new(true).mode(0o600);
        let mut serial = parent.unwrap_or(0);
        let mut file = loop {
            serial += 1;
            match options.open(self.file(serial, "json")) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                other => break other?,
            }
        };
        // The manifest counts only once both the file and its folder are synced.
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

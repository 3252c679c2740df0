//! What a backlog leaves on disk, so that the inbox can list the tickets that have no run yet, and
//! so that whoever finishes one of its runs can go on with the rest.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::files;
use crate::protocol::{RepoConfig, StartPoint};
use crate::run::Store;
use crate::text::file;

const VERSION: u32 = 1;
/// Above what the longest backlog writes.
const SIZE_LIMIT: usize = 64 << 20;

/// The newest `deliver` of one folder or tracker.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct BacklogRecord {
    version: u32,
    #[serde(skip)]
    path: PathBuf,
    /// The command line, from `deliver` on, with any key masked.
    pub(crate) arguments: Vec<String>,
    /// The folder that it was typed in.
    pub(crate) dir: PathBuf,
    pub(super) repo: PathBuf,
    /// The branch that its tickets land on, with that branch's settings.
    pub(super) origin: Option<(StartPoint, RepoConfig)>,
    pub(super) started: Timestamp,
    /// The tickets that had not started when this was written.
    pub(super) waiting: Vec<WaitingTicket>,
}

/// A ticket of a folder that has no run yet.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct WaitingTicket {
    /// Its path, as its run will have it.
    pub(super) address: String,
    pub(super) title: String,
    /// The addresses of the open tickets that it depends on.
    pub(super) needs: Vec<String>,
}

impl BacklogRecord {
    /// A record that is not saved yet. `source` tells this backlog from the others of `repo`.
    pub(super) fn new(store: &Store, repo: &Path, source: &str, dir: PathBuf) -> Self {
        let identity = format!("{}\0{source}", repo.display());
        let name = hex::encode(&Sha256::digest(identity)[..8]);
        Self {
            version: VERSION,
            path: path_of(store, &name),
            arguments: Vec::new(),
            dir,
            repo: repo.to_owned(),
            origin: None,
            started: Timestamp::now(),
            waiting: Vec::new(),
        }
    }

    /// Reads the record with this name.
    pub(crate) fn named(store: &Store, name: &str) -> Result<Self> {
        ensure!(hex::decode(name).is_ok(), "no backlog is called `{name}`");
        Self::read(&path_of(store, name))
    }

    /// Every record that can be read, in the order of their names.
    pub(super) fn all(store: &Store) -> Vec<Self> {
        let Ok(entries) = fs::read_dir(store.backlogs()) else { return Vec::new() };
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
        paths.sort();
        paths.iter().filter_map(|path| Self::read(path).ok()).collect()
    }

    fn read(path: &Path) -> Result<Self> {
        Self::parse_file(path)
            .with_context(|| format!("cannot read the backlog's record {}", path.display()))
    }

    fn parse_file(path: &Path) -> Result<Self> {
        let record: Self = serde_json::from_str(&file::read(path, SIZE_LIMIT)?)?;
        ensure!(record.version <= VERSION, "a later dev-agent wrote it; upgrade dev-agent");
        Ok(Self { path: path.to_owned(), ..record })
    }

    /// The name by which [`Self::named`] finds it.
    pub(super) fn name(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Whether the ticket at `address` had not started when this was written.
    pub(super) fn has_waiting(&self, address: &str) -> bool {
        self.waiting.iter().any(|ticket| ticket.address == address)
    }

    /// Writes it, in place of any earlier record of the same backlog.
    pub(super) fn save(&self) -> Result<()> {
        files::replace(&self.path, &serde_json::to_string(self)?)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Marks the backlog as running, for as long as the returned file stays open.
    pub(super) fn hold(&self) -> Result<File> {
        let path = self.path.with_extension("lock");
        lock_shared(&path).with_context(|| format!("cannot lock {}", path.display()))
    }

    /// Whether any process is working through the backlog.
    pub(super) fn is_running(&self) -> bool {
        let lock = File::open(self.path.with_extension("lock"));
        lock.is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
    }

    /// Takes its waiting tickets out of the inbox, or puts them back. Discarded ones do not start.
    pub(super) fn set_discarded(&self, is_discarded: bool) -> Result<()> {
        let mark = self.path.with_extension("discarded");
        let result = if is_discarded { fs::write(&mark, "") } else { files::remove_all(&mark) };
        result.with_context(|| format!("cannot write {}", mark.display()))
    }

    /// Whether the person has taken its waiting tickets out of the inbox.
    pub(super) fn is_discarded(&self) -> bool {
        self.path.with_extension("discarded").exists()
    }
}

fn path_of(store: &Store, name: &str) -> PathBuf {
    store.backlogs().join(format!("{name}.json"))
}

fn lock_shared(path: &Path) -> io::Result<File> {
    files::make_private(path.parent().unwrap_or(path))?;
    let file = File::options().append(true).create(true).open(path)?;
    file.lock_shared()?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_read() {
        let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/backlog-v1.json");
        let record = BacklogRecord::read(&sample).unwrap();
        assert_eq!(record.arguments[0], "deliver");
        assert_eq!(record.origin.unwrap().0.branch.as_deref(), Some("main"));
        assert_eq!(record.waiting[0].title, "Use the tax");
        assert_eq!(record.waiting[0].needs.len(), 1);
    }
}

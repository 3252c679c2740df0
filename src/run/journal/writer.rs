//! Writing a journal, under a lock that only one process can hold.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::log::EventLog;
use super::{Journal, read};
use crate::protocol::{Entry, Header, JOURNAL_VERSION};

const STILL_GOING: &str = "this run is still going in another process; stop it there first";

/// Appends to a journal. It holds the journal's lock, which is how a live run is told from a dead one.
pub(crate) struct Writer {
    file: File,
    path: PathBuf,
    log: EventLog,
}

impl Writer {
    /// Makes a journal at `path`. It appears with its header and these entries, or not at all.
    pub(in crate::run) fn create(path: &Path, header: &Header, entries: &[Entry]) -> Result<Self> {
        let draft = path.with_extension("new");
        let file = OpenOptions::new()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&draft)
            .with_context(|| cannot_write(path))?;
        file.set_len(0).with_context(|| cannot_write(path))?;
        let mut writer = Self::locked(file, path)?;

        writer.write_line(header)?;
        if path.exists() {
            // An older journal is being replaced, so none of these entries is news.
            for entry in entries {
                writer.write_line(entry)?;
            }
            writer.sync()?;
        } else {
            for entry in entries {
                writer.append(entry)?;
            }
        }

        std::fs::rename(draft, path).with_context(|| cannot_write(path))?;
        Ok(writer)
    }

    /// Takes over a run that is not live. A torn last line is dropped, and so is a failure that the
    /// run died of, as on a full disk, so that the effect is tried again. A journal of an older
    /// version is replaced by its migrated form.
    pub(crate) fn reopen(path: &Path) -> Result<(Self, Journal)> {
        let file =
            OpenOptions::new().append(true).open(path).with_context(|| cannot_write(path))?;
        let writer = Self::locked(file, path)?;
        // Another process may have replaced the file while we waited for its lock.
        ensure!(writer.file.metadata()?.ino() == path.metadata()?.ino(), STILL_GOING);

        let mut journal = read(path)?;
        journal.entries.truncate(journal.resume_point.entries);
        if journal.header.version < JOURNAL_VERSION {
            journal.header.version = JOURNAL_VERSION;
            journal.header.link(&journal.setup);
            return Ok((Self::create(path, &journal.header, &journal.entries)?, journal));
        }
        writer.file.set_len(journal.resume_point.bytes).with_context(|| cannot_write(path))?;
        Ok((writer, journal))
    }

    fn locked(file: File, path: &Path) -> Result<Self> {
        // A listing holds the lock for an instant, to see whether the run is live.
        for _ in 0..20 {
            match file.try_lock() {
                Ok(()) => return Ok(Self { file, path: path.to_owned(), log: EventLog::of(path) }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(error).context(cannot_write(path)),
            }
        }
        bail!(STILL_GOING)
    }

    /// Adds an entry to the journal, and tells the diagnostic log of it.
    pub(in crate::run) fn append(&mut self, entry: &Entry) -> Result<()> {
        self.write_line(entry)?;
        self.log.add(entry);
        Ok(())
    }

    fn write_line(&mut self, value: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(value).context("cannot record the run")?;
        line.push(b'\n');
        self.file.write_all(&line).with_context(|| cannot_write(&self.path))?;
        #[cfg(debug_assertions)]
        crate::run::signals::die_here_if_a_test_asks();
        Ok(())
    }

    /// Returns once all that has been written is on the disk.
    pub(in crate::run) fn sync(&self) -> Result<()> {
        self.file.sync_data().with_context(|| cannot_write(&self.path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the journal {}, so nothing more will run", path.display())
}

/// Removes the journal at `path`, and fails if its run is live.
pub(in crate::run) fn remove(path: &Path) -> Result<()> {
    let cannot_remove = || format!("cannot remove {}", path.display());
    let _lock = Writer::locked(File::open(path).with_context(cannot_remove)?, path)?;
    std::fs::remove_file(path).with_context(cannot_remove)
}

/// Whether a process is running the run whose journal is at `path`.
pub(crate) fn is_live(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

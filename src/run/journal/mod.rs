//! The one record of a run: a [`Header`] line, and then an [`Entry`] a line.

mod log;
mod migrate;
mod validate;

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use self::log::EventLog;
use crate::protocol::{Ending, Entry, Event, Header, JOURNAL_VERSION, Outcome, Setup};

/// A journal is read whole to resume or show it. A long run writes a few megabytes.
const SIZE_LIMIT: u64 = 512 * 1024 * 1024;
/// The first version whose header ties a run to the others of its task.
const FIRST_WITH_LINKS: u32 = 3;
const HEADER_LIMIT: u64 = 16 * 1024;
/// How far from the end the last line is looked for, first nearby and then further back.
const TAIL_WINDOWS: [u64; 2] = [8 * 1024, 1024 * 1024];

const STILL_GOING: &str = "this run is still going in another process; stop it there first";

/// Holds the journal's lock, which is how a live run is told from a dead one.
pub(crate) struct Writer {
    file: File,
    path: PathBuf,
    log: EventLog,
}

/// A whole journal.
pub(crate) struct Journal {
    pub(crate) header: Header,
    pub(crate) setup: Setup,
    /// All of them, `Started` included.
    pub(crate) entries: Vec<Entry>,
    /// How many entries a resume keeps, and where they end.
    kept: (usize, u64),
}

impl Journal {
    pub(crate) fn events(&self) -> impl DoubleEndedIterator<Item = &Event> {
        self.entries.iter().map(|entry| &entry.event)
    }

    /// How it ended, unless it is live or was killed.
    pub(crate) fn ending(&self) -> Option<&Ending> {
        match self.events().next_back()? {
            Event::Closed(ending) => Some(ending),
            _ => None,
        }
    }
}

impl Writer {
    /// The journal appears with its header and these entries, or not at all.
    pub(super) fn create(path: &Path, header: &Header, entries: &[Entry]) -> Result<Self> {
        let draft = path.with_extension("new");
        let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&draft);
        let file = file.and_then(|file| file.set_len(0).map(|()| file));
        let mut writer = Self::locked(file.with_context(|| cannot_write(path))?, path)?;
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
        journal.entries.truncate(journal.kept.0);
        if journal.header.version < JOURNAL_VERSION {
            journal.header.version = JOURNAL_VERSION;
            journal.header.link(&journal.setup);
            return Ok((Self::create(path, &journal.header, &journal.entries)?, journal));
        }
        writer.file.set_len(journal.kept.1).with_context(|| cannot_write(path))?;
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
    pub(super) fn append(&mut self, entry: &Entry) -> Result<()> {
        self.write_line(entry)?;
        self.log.add(entry);
        Ok(())
    }

    fn write_line(&mut self, value: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(value).context("cannot record the run")?;
        line.push(b'\n');
        self.file.write_all(&line).with_context(|| cannot_write(&self.path))?;
        #[cfg(debug_assertions)]
        super::signals::die_here_if_a_test_asks();
        Ok(())
    }

    pub(super) fn sync(&self) -> Result<()> {
        self.file.sync_data().with_context(|| cannot_write(&self.path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the journal {}, so nothing more will run", path.display())
}

/// Fails if the run is live.
pub(super) fn remove(path: &Path) -> Result<()> {
    let cannot = || format!("cannot remove {}", path.display());
    let _held = Writer::locked(File::open(path).with_context(cannot)?, path)?;
    std::fs::remove_file(path).with_context(cannot)
}

pub(crate) fn is_live(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub(crate) fn read(path: &Path) -> Result<Journal> {
    let read_all = || {
        let mut reader = BufReader::new(File::open(path)?);
        let size = reader.get_ref().metadata()?.len();
        ensure!(size <= SIZE_LIMIT, "it is larger than the limit of {} MiB", SIZE_LIMIT >> 20);
        let header = read_header(&mut reader)?;
        let (mut length, mut entries, mut line) =
            (reader.stream_position()?, Vec::new(), Vec::new());
        let mut kept = (0, length);
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let entry: Entry = serde_json::from_slice(&line)
                .with_context(|| format!("line {} is damaged", entries.len() + 2))?;
            length += line.len() as u64;
            if !matches!(entry.event, Event::Ended(_, Outcome::Failed(_))) {
                kept = (entries.len() + 1, length);
            }
            entries.push(entry);
            line.clear();
        }
        migrate::from(header.version, &mut entries);
        let Some(Event::Started(setup)) = entries.first().map(|entry| &entry.event) else {
            bail!("it does not say how the run started");
        };
        validate::steps_exist(setup, &entries)?;
        Ok(Journal { header, setup: (**setup).clone(), entries, kept })
    };
    read_all().with_context(|| cannot_read(path))
}

/// Reads only the first line.
pub(crate) fn header(path: &Path) -> Result<Header> {
    let read = || read_header(&mut BufReader::new(File::open(path)?));
    read().with_context(|| cannot_read(path))
}

/// As [`header`], with the links to the other runs of its task, which an older one keeps on its second line.
pub(crate) fn linked_header(path: &Path) -> Result<Header> {
    let mut header = header(path)?;
    if header.version < FIRST_WITH_LINKS
        && let Ok(setup) = setup(path)
    {
        header.link(&setup);
    }
    Ok(header)
}

/// Reads only the first two lines.
pub(crate) fn setup(path: &Path) -> Result<Setup> {
    let read = || {
        let (mut reader, mut line) = (BufReader::new(File::open(path)?), Vec::new());
        read_header(&mut reader)?;
        reader.take(SIZE_LIMIT).read_until(b'\n', &mut line)?;
        match serde_json::from_slice::<Entry>(&line)?.event {
            Event::Started(setup) => Ok(*setup),
            _ => bail!("it does not say how the run started"),
        }
    };
    read().with_context(|| cannot_read(path))
}

/// Reads only the last line. There is no ending if the run is live or was killed.
pub(crate) fn ending(path: &Path) -> Result<Option<Ending>> {
    let read = || {
        let mut file = File::open(path)?;
        let size = file.metadata()?.len();
        for window in TAIL_WINDOWS {
            let mut tail = Vec::with_capacity(window as usize);
            file.seek(SeekFrom::Start(size.saturating_sub(window)))?;
            (&file).take(window).read_to_end(&mut tail)?;
            let mut lines = tail.rsplit(|byte| *byte == b'\n').skip(1);
            if let (Some(last), Some(_)) = (lines.next(), lines.next()) {
                let entry: Entry =
                    serde_json::from_slice(last).context("its last line is damaged")?;
                return Ok(if let Event::Closed(ending) = entry.event {
                    Some(ending)
                } else {
                    None
                });
            }
        }
        anyhow::Ok(None)
    };
    read().with_context(|| cannot_read(path))
}

fn read_header(reader: &mut impl BufRead) -> Result<Header> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }

    let mut line = Vec::new();
    reader.take(HEADER_LIMIT).read_until(b'\n', &mut line)?;
    let Versioned { version } =
        serde_json::from_slice(&line).context("its first line is damaged")?;
    ensure!(
        version <= JOURNAL_VERSION,
        "it has format version {version}, and this dev-agent reads up to {JOURNAL_VERSION}; \
         upgrade dev-agent"
    );
    serde_json::from_slice(&line).context("its first line is damaged")
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read the journal {}", path.display())
}

//! Reading a journal, whole or in part. None of this takes its lock.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::{Journal, ResumePoint, migrate, validate};
use crate::protocol::{Ending, Entry, Event, Header, JOURNAL_VERSION, Outcome, Setup};

/// A journal is read whole to resume or show it. A long run writes a few megabytes.
const SIZE_LIMIT: u64 = 512 * 1024 * 1024;
/// The first version whose header ties a run to the others of its task.
const FIRST_WITH_LINKS: u32 = 3;
const HEADER_LIMIT: u64 = 16 * 1024;
/// How far from the end the last line is looked for, first nearby and then further back.
const TAIL_WINDOWS: [u64; 2] = [8 * 1024, 1024 * 1024];

/// Reads the whole journal at `path`, and brings its entries up to the current version.
pub(crate) fn read(path: &Path) -> Result<Journal> {
    read_with(path, read_all)
}

/// Reads only the first line.
pub(crate) fn header(path: &Path) -> Result<Header> {
    read_with(path, |file| read_header(&mut BufReader::new(file)))
}

/// Reads the header with its links to the other runs of its task, which an older journal keeps on
/// its second line.
pub(crate) fn linked_header(path: &Path) -> Result<Header> {
    let mut header = header(path)?;
    if header.version < FIRST_WITH_LINKS
        && let Ok(setup) = setup(path)
    {
        header.link(&setup);
    }
    Ok(header)
}

/// Reads how the run was set up, from the first two lines alone.
pub(crate) fn setup(path: &Path) -> Result<Setup> {
    read_with(path, read_setup)
}

/// Reads how the run ended, from the last line alone. A run that is live or was killed has no ending.
pub(crate) fn ending(path: &Path) -> Result<Option<Ending>> {
    read_with(path, read_ending)
}

/// Gives the file at `path` to `read`, and names the file in any error.
fn read_with<T>(path: &Path, read: impl FnOnce(File) -> Result<T>) -> Result<T> {
    let file = File::open(path).with_context(|| cannot_read(path))?;
    read(file).with_context(|| cannot_read(path))
}

fn read_all(file: File) -> Result<Journal> {
    let size = file.metadata()?.len();
    ensure!(size <= SIZE_LIMIT, "it is larger than the limit of {} MiB", SIZE_LIMIT >> 20);
    let mut reader = BufReader::new(file);
    let header = read_header(&mut reader)?;

    let mut bytes = reader.stream_position()?;
    let mut resume_point = ResumePoint { entries: 0, bytes };
    let mut entries = Vec::new();
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        let entry: Entry = serde_json::from_slice(&line)
            .with_context(|| format!("line {} is damaged", entries.len() + 2))?;
        bytes += line.len() as u64;
        if !matches!(entry.event, Event::Ended(_, Outcome::Failed(_))) {
            resume_point = ResumePoint { entries: entries.len() + 1, bytes };
        }
        entries.push(entry);
        line.clear();
    }

    migrate::from(header.version, &mut entries);
    let Some(Event::Started(setup)) = entries.first().map(|entry| &entry.event) else {
        bail!("it does not say how the run started");
    };
    validate::steps_exist(setup, &entries)?;
    Ok(Journal { header, setup: (**setup).clone(), entries, resume_point })
}

fn read_setup(file: File) -> Result<Setup> {
    let mut reader = BufReader::new(file);
    read_header(&mut reader)?;

    let mut line = Vec::new();
    reader.take(SIZE_LIMIT).read_until(b'\n', &mut line)?;
    match serde_json::from_slice::<Entry>(&line)?.event {
        Event::Started(setup) => Ok(*setup),
        _ => bail!("it does not say how the run started"),
    }
}

fn read_ending(mut file: File) -> Result<Option<Ending>> {
    let size = file.metadata()?.len();
    for window in TAIL_WINDOWS {
        let mut tail = Vec::with_capacity(window as usize);
        file.seek(SeekFrom::Start(size.saturating_sub(window)))?;
        (&file).take(window).read_to_end(&mut tail)?;

        // What follows the last line break is empty or torn, and the line before it is whole only if
        // the window holds the start of it too.
        let mut lines = tail.rsplit(|byte| *byte == b'\n').skip(1);
        if let Some(last) = lines.next()
            && lines.next().is_some()
        {
            let entry: Entry = serde_json::from_slice(last).context("its last line is damaged")?;
            return Ok(match entry.event {
                Event::Closed(ending) => Some(ending),
                _ => None,
            });
        }
    }
    Ok(None)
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

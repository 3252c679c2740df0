//! The diagnostic log: a file with a line for each of our `tracing` events.
//!
//! Any module adds a line with `tracing::debug!`, which costs nothing until [`start`] is called.
//! Give outside text with `%`, and never escaped or cut: every line is masked here, and only then
//! made safe and shortened. The events of libraries are dropped, since they can hold a request's
//! headers.

use std::fmt::{self, Write as _};
use std::fs::{self, File, TryLockError};
use std::io::{self, Write as _};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::text::{Masker, safe_line, truncate};

/// The start of the line on standard error that says where the log is.
pub(crate) const NOTICE: &str = "dev-agent: the diagnostic log is ";

/// A full file is set aside, in place of the one before it. So a log is at most twice this size.
const FILE_LIMIT: usize = 4 * 1024 * 1024;
/// The longest that a line's text can be, in characters.
const LINE_LIMIT: usize = 4000;
/// How many lines are kept while the keys are not yet known.
const HELD_LIMIT: usize = 1000;

static LOG: Mutex<Option<Log>> = Mutex::new(None);

fn log() -> MutexGuard<'static, Option<Log>> {
    LOG.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts the log of this process in a new file. Nothing is written until [`mask_with`] is called.
pub(crate) fn start(path: &Path) -> io::Result<()> {
    *log() = Some(Log::create(path, FILE_LIMIT)?);
    tracing::subscriber::set_global_default(ToFile).map_err(io::Error::other)
}

/// Gives the log its masker, unless it has one, and writes the lines that were waiting for that.
pub(crate) fn mask_with(masker: impl FnOnce() -> Masker) {
    if let Some(log) = log().as_mut()
        && log.masker.is_none()
    {
        log.set_masker(masker());
    }
}

/// Lists the logs in `folder` that no process has open, and that were last written at least `age`
/// ago.
pub(crate) fn unused_logs(folder: &Path, age: Duration) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.is_file() && is_unused(path, age).unwrap_or(false));
    paths
}

fn is_unused(path: &Path, age: Duration) -> io::Result<bool> {
    let file = File::open(path)?;
    let is_open = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    let is_old = file.metadata()?.modified()?.elapsed().is_ok_and(|idle| idle >= age);
    Ok(is_old && !is_open)
}

struct Log {
    path: PathBuf,
    file: File,
    size: usize,
    size_limit: usize,
    /// Absent until the keys are known.
    masker: Option<Masker>,
    /// The lines that wait for the masker.
    held: Vec<(Timestamp, String)>,
}

impl Log {
    fn create(path: &Path, size_limit: usize) -> io::Result<Self> {
        let file = create_locked(path)?;
        Ok(Self { path: path.into(), file, size: 0, size_limit, masker: None, held: Vec::new() })
    }

    fn set_masker(&mut self, masker: Masker) {
        self.masker = Some(masker);
        for (time, text) in std::mem::take(&mut self.held) {
            self.add(time, text);
        }
    }

    fn add(&mut self, time: Timestamp, text: String) {
        let Some(masker) = &self.masker else {
            if self.held.len() < HELD_LIMIT {
                self.held.push((time, text));
            }
            return;
        };
        let text = truncate(&masker.mask(&text), LINE_LIMIT);
        // A log that cannot be written must not stop a run.
        let _ = self.write(&format!("{time:.3} {}\n", safe_line(&text)));
    }

    fn write(&mut self, line: &str) -> io::Result<()> {
        if self.size + line.len() > self.size_limit {
            fs::rename(&self.path, self.path.with_extension("old.log"))?;
            self.file = create_locked(&self.path)?;
            self.size = 0;
        }
        self.size += line.len();
        self.file.write_all(line.as_bytes())
    }
}

/// Makes a file that only its owner can read, and that `prune` leaves alone while it is open.
fn create_locked(path: &Path) -> io::Result<File> {
    let file = File::options().append(true).create(true).mode(0o600).open(path)?;
    // Where the file system has no locks, the log is still worth having.
    let _ = file.try_lock();
    Ok(file)
}

/// Sends our own events to the log. We make no spans.
struct ToFile;

impl Subscriber for ToFile {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = Line::default();
        event.record(&mut line);
        if let Some(log) = log().as_mut() {
            log.add(Timestamp::now(), line.message + &line.fields);
        }
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

/// An event as text: its message, and then ` name=value` for each field.
#[derive(Default)]
struct Line {
    message: String,
    fields: String,
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        // As it is, since a key with escapes in it would not be recognised.
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        // Writing to a string cannot fail.
        let _ = match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.fields, " {name}={value:?}"),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_keeps_its_newest_lines_in_two_files() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.log");
        let mut log = Log::create(&path, 1000).unwrap();
        log.set_masker(Masker::default());
        for number in 0..500 {
            log.add(Timestamp::now(), format!("line {number}"));
        }
        let older = fs::read_to_string(folder.path().join("a.old.log")).unwrap();
        let newer = fs::read_to_string(&path).unwrap();
        assert!(older.len() <= 1000 && newer.len() <= 1000);
        assert!(newer.ends_with(" line 499\n"));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }

    #[test]
    fn a_key_is_masked_before_its_line_is_cut() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.log");
        let mut log = Log::create(&path, FILE_LIMIT).unwrap();
        for padding in LINE_LIMIT - 60..LINE_LIMIT {
            log.add(Timestamp::now(), "x".repeat(padding) + "sk-0123456789abcdef and more");
        }
        assert_eq!(fs::read_to_string(&path).unwrap(), "");
        log.set_masker(Masker::new(["sk-0123456789abcdef".into()]));
        let written = fs::read_to_string(&path).unwrap();
        assert_eq!(written.lines().count(), 60);
        assert!(!written.contains("sk-"));
    }
}

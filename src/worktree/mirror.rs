//! Making a folder hold what an inventory lists, by comparison. No link in the copy is ever
//! followed.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::num::NonZero;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow, ensure};

use super::inventory::{File, Item};
use super::ledger::{Key, Ledger, Record, Version};
use crate::files;
use crate::job::{Job, Live};

const MOST_THREADS: usize = 8;
/// How many files a thread takes at a time.
const BATCH: usize = 128;
const BETWEEN_REPORTS: Duration = Duration::from_secs(1);

/// What becomes of the things that were written in the copy.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OwnWrites {
    Undone,
    /// They stay, except where the original has changed too.
    Kept,
}

/// One update of a copy. It prepares each path, and then copies the files on several threads.
pub(super) struct Mirror<'a> {
    top: &'a Path,
    own_writes: OwnWrites,
    before: Ledger,
    after: Ledger,
    /// Paths that are not removed, though no inventory lists them.
    pub(super) spared: Vec<PathBuf>,
    /// Each file of the tree is made to look newer than this, so that a build takes it for changed.
    pub(super) newest_build: Option<SystemTime>,
    to_copy: Vec<PendingFile>,
}

/// A file that is still to be copied.
struct PendingFile {
    from: PathBuf,
    path: PathBuf,
    key: Key,
    version: Version,
    size: u64,
    modified: SystemTime,
}

impl<'a> Mirror<'a> {
    /// Begins an update of the copy at `top`, of which `ledger` is the last account.
    pub(super) fn new(top: &'a Path, ledger: Ledger, own_writes: OwnWrites) -> Self {
        let after = if own_writes == OwnWrites::Kept { ledger.clone() } else { Ledger::default() };
        Self {
            top,
            own_writes,
            before: ledger,
            after,
            spared: Vec::new(),
            newest_build: None,
            to_copy: Vec::new(),
        }
    }

    /// Makes `path` what `item` says, except that its files are only noted for [`Self::finish`].
    /// They come from `from`. The folder around `path` must be there.
    pub(super) fn prepare(&mut self, from: &Path, path: &Path, item: &Item) -> Result<()> {
        let present = self.top.join(path).symlink_metadata().ok();
        self.prepare_over(from, path, item, present.as_ref())
    }

    /// As [`Self::prepare`], where `present` is what the copy has at `path` now.
    fn prepare_over(
        &mut self,
        from: &Path,
        path: &Path,
        item: &Item,
        present: Option<&Metadata>,
    ) -> Result<()> {
        let result = match item {
            Item::Kept => Ok(()),
            Item::Folder { mode, entries } => {
                return self.prepare_folder(from, path, *mode, entries, present);
            }
            Item::File(file) => self.prepare_file(from, path, file, present),
            Item::Link { target, is_in_the_tree } => {
                let key = Key::of(path, *is_in_the_tree);
                let version = Version::of_bytes(target.as_os_str().as_bytes());
                self.write(path, key, version, present, |to| symlink(target, to))
            }
            Item::Text { text, mode } => {
                let key = Key::of(path, false);
                let version = Version::of_bytes(text.as_bytes());
                self.write(path, key, version, present, |to| {
                    fs::write(to, text)?;
                    fs::set_permissions(to, Permissions::from_mode(*mode))
                })
            }
        };
        result.with_context(|| self.cannot_write(path))
    }

    fn prepare_file(
        &mut self,
        from: &Path,
        path: &Path,
        file: &File,
        present: Option<&Metadata>,
    ) -> io::Result<()> {
        let key = Key::of(path, file.is_in_the_tree);
        let present_time = present.and_then(|metadata| metadata.modified().ok());
        let must_look_newer = present_time.is_some_and(|time| self.would_look_built(file, time));
        if !must_look_newer && self.keeps(key, file.version, present) {
            return Ok(());
        }

        let modified = if self.would_look_built(file, file.modified) {
            SystemTime::now()
        } else {
            file.modified
        };
        self.to_copy.push(PendingFile {
            from: from.to_owned(),
            path: path.to_owned(),
            key,
            version: file.version,
            size: file.size,
            modified,
        });
        self.clear(path, present)
    }

    /// Whether a build would take `file` for unchanged, if it was last modified at `time`.
    fn would_look_built(&self, file: &File, time: SystemTime) -> bool {
        file.is_in_the_tree && self.newest_build.is_some_and(|built| time <= built)
    }

    fn prepare_folder(
        &mut self,
        from: &Path,
        path: &Path,
        mode: u32,
        entries: &[(OsString, Item)],
        present: Option<&Metadata>,
    ) -> Result<()> {
        if self.own_writes == OwnWrites::Kept && present.is_some_and(|metadata| !metadata.is_dir())
        {
            return Ok(());
        }
        let mut contents =
            self.open_folder(path, mode, present).with_context(|| self.cannot_write(path))?;
        for (name, item) in entries {
            let present = contents.remove(name);
            self.prepare_over(&from.join(name), &path.join(name), item, present.as_ref())?;
        }
        for (name, metadata) in contents {
            let path = path.join(name);
            self.remove_extra(&path, &metadata).with_context(|| self.cannot_write(&path))?;
        }
        Ok(())
    }

    /// Makes the folder `path` if need be, and returns what is in it.
    fn open_folder(
        &self,
        path: &Path,
        mode: u32,
        present: Option<&Metadata>,
    ) -> io::Result<HashMap<OsString, Metadata>> {
        let folder = self.top.join(path);
        // The top holds the person's ignored files, so nobody else may enter it.
        let mode = if path.as_os_str().is_empty() { 0o700 } else { mode & 0o777 | 0o700 };
        let mut contents = HashMap::new();
        let Some(metadata) = present.filter(|metadata| metadata.is_dir()) else {
            self.clear(path, present)?;
            fs::create_dir(&folder)?;
            fs::set_permissions(folder, Permissions::from_mode(mode))?;
            return Ok(contents);
        };
        if self.own_writes == OwnWrites::Undone && metadata.permissions().mode() & 0o777 != mode {
            fs::set_permissions(&folder, Permissions::from_mode(mode))?;
        }
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            contents.insert(entry.file_name(), entry.metadata()?);
        }
        Ok(contents)
    }

    /// Removes what the original lacks. Where the copy's own writes are kept, that is only an
    /// ignored file which came from the original, and is still as it came.
    fn remove_extra(&mut self, path: &Path, metadata: &Metadata) -> io::Result<()> {
        if self.own_writes == OwnWrites::Undone {
            let is_spared = metadata.is_dir() && self.spared.iter().any(|spared| spared == path);
            return if is_spared { Ok(()) } else { self.clear(path, Some(metadata)) };
        }
        let key = Key::of(path, false);
        if self.before.get(key).is_some_and(|record| record.copy == Version::of(metadata)) {
            self.after.remove(key);
            return self.clear(path, Some(metadata));
        }
        Ok(())
    }

    /// Whether what is `present` can stay in place of this `version`. If so, its record is kept
    /// too.
    fn keeps(&mut self, key: Key, version: Version, present: Option<&Metadata>) -> bool {
        let Some(record) = self.before.get(key).filter(|record| record.original == version) else {
            return false;
        };
        if self.own_writes == OwnWrites::Undone && present.map(Version::of) != Some(record.copy) {
            return false;
        }
        self.after.insert(key, record);
        true
    }

    /// Has `write` make a link or a small file at once, unless the one that is `present` can stay.
    fn write(
        &mut self,
        path: &Path,
        key: Key,
        version: Version,
        present: Option<&Metadata>,
        write: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.keeps(key, version, present) {
            return Ok(());
        }
        self.clear(path, present)?;
        let to = self.top.join(path);
        write(&to)?;
        let copy = Version::of(&to.symlink_metadata()?);
        self.after.insert(key, Record { original: version, copy });
        Ok(())
    }

    fn clear(&self, path: &Path, present: Option<&Metadata>) -> io::Result<()> {
        if present.is_some() {
            files::remove_all(&self.top.join(path))?;
        }
        Ok(())
    }

    fn cannot_write(&self, path: &Path) -> String {
        format!("cannot write {}", self.top.join(path).display())
    }

    /// How many bytes are still to be copied.
    pub(super) fn bytes_to_copy(&self) -> u64 {
        self.to_copy.iter().map(|file| file.size).sum()
    }

    /// Copies the files. Returns the new ledger, and the paths that could not be read.
    pub(super) fn finish(mut self, job: &Job) -> Result<(Ledger, Vec<PathBuf>)> {
        let progress = Progress::new(self.to_copy.len(), job);
        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
        let threads = threads.min(self.to_copy.len().div_ceil(BATCH));
        let shares: Vec<_> = thread::scope(|scope| {
            let handles: Vec<_> =
                (0..threads).map(|_| scope.spawn(|| self.copy_batches(&progress))).collect();
            handles.into_iter().map(|handle| handle.join()).collect()
        });

        let mut unreadable = Vec::new();
        for share in shares {
            for (position, copy) in share.map_err(|_| anyhow!("the copying crashed"))?? {
                let file = &self.to_copy[position];
                match copy {
                    Some(copy) => {
                        self.after.insert(file.key, Record { original: file.version, copy });
                    }
                    None if file.from.exists() => unreadable.push(file.path.clone()),
                    None => {}
                }
            }
        }
        ensure!(!job.is_cancelled(), "it was cancelled");
        Ok((self.after, unreadable))
    }

    /// Copies batches until none is left. Returns the position of each file that it took, with the
    /// version of its copy if it has one.
    fn copy_batches(&self, progress: &Progress<'_>) -> Result<Vec<(usize, Option<Version>)>> {
        let mut copied = Vec::new();
        while let Some(start) = progress.next_batch() {
            for (position, file) in self.to_copy.iter().enumerate().skip(start).take(BATCH) {
                if progress.job.is_cancelled() {
                    break;
                }
                let copy = file.copy_to(&self.top.join(&file.path));
                copied.push((position, copy.with_context(|| self.cannot_write(&file.path))?));
            }
        }
        Ok(copied)
    }
}

impl PendingFile {
    /// Copies the file, or has the file system clone it. Returns `None` if the original is gone or
    /// cannot be read.
    fn copy_to(&self, to: &Path) -> io::Result<Option<Version>> {
        if let Err(error) = fs::copy(&self.from, to) {
            let is_readable = self.from.is_file() && fs::File::open(&self.from).is_ok();
            let is_about_the_original =
                [io::ErrorKind::NotFound, io::ErrorKind::InvalidInput].contains(&error.kind());
            return if is_readable && !is_about_the_original { Err(error) } else { Ok(None) };
        }
        let copy = fs::File::open(to)?;
        copy.set_modified(self.modified)?;
        Ok(Some(Version::of(&copy.metadata()?)))
    }
}

/// Hands out the files, and says now and then how far it has got.
struct Progress<'a> {
    total: usize,
    next: AtomicUsize,
    last_report: Mutex<Instant>,
    job: &'a Job,
}

impl<'a> Progress<'a> {
    fn new(total: usize, job: &'a Job) -> Self {
        Self { total, next: AtomicUsize::new(0), last_report: Mutex::new(Instant::now()), job }
    }

    /// The position of the first file of a batch that nobody has taken.
    fn next_batch(&self) -> Option<usize> {
        let start = self.next.fetch_add(BATCH, Ordering::Relaxed);
        if start >= self.total || self.job.is_cancelled() {
            return None;
        }
        if let Ok(mut last_report) = self.last_report.try_lock()
            && last_report.elapsed() >= crate::job::scaled(BETWEEN_REPORTS)
        {
            *last_report = Instant::now();
            self.job.emit(Live::Activity(&format!(
                "Copying the project: {start} of {} files",
                self.total
            )));
        }
        Some(start)
    }
}

//! What each file of a copy was copied from, and how it looked then.
//!
//! A record counts only while both files still have the inode and the times that it was made with.
//! So a ledger that is old, cut short or another copy's can cost a needless copy, and never hide a
//! change.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// Stands for a path, and for whether it is part of the tree.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key(u64);

/// Stands for one state of one file.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Version(u64);

/// The state of a file when it was copied, and that of its copy just afterwards.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub(super) original: Version,
    pub(super) copy: Version,
}

/// The records of one copy.
#[derive(Clone, Default)]
pub(super) struct Ledger(HashMap<Key, Record>);

impl Key {
    pub(super) fn of(path: &Path, is_in_the_tree: bool) -> Self {
        Self(digest((path.as_os_str().as_bytes(), is_in_the_tree)))
    }
}

impl Version {
    /// The version that a file has now, from its inode, mode, size and times.
    pub(super) fn of(file: &Metadata) -> Self {
        let times = (file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec());
        Self(digest((file.ino(), file.mode(), file.len(), times)))
    }

    /// The same for a file that somebody else may write at any moment. If the file system's clock
    /// may not have ticked since the last write, another could leave no trace, so no later look
    /// will match.
    pub(super) fn of_a_live_file(file: &Metadata, now: SystemTime) -> Self {
        let tick = Duration::from_millis(if file.ctime_nsec() == 0 { 2000 } else { 20 });
        if change_time(file) + tick >= now {
            return Self(digest(now));
        }
        Self::of(file)
    }

    /// The version of a file that is written from memory.
    pub(super) fn of_bytes(bytes: &[u8]) -> Self {
        Self(digest(bytes))
    }
}

impl Ledger {
    /// Reads the ledger at `path`. One that cannot be read is empty.
    pub(super) fn read(path: &Path) -> Self {
        let bytes = fs::read(path).unwrap_or_default();
        let numbers: Vec<_> =
            bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
        let mut records = HashMap::with_capacity(numbers.len() / 3);
        for &[key, original, copy] in numbers.as_chunks().0 {
            records.insert(Key(key), Record { original: Version(original), copy: Version(copy) });
        }
        Self(records)
    }

    /// Writes the ledger to `path`, as three numbers for each record.
    pub(super) fn write(&self, path: &Path) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(self.0.len() * 24);
        for (key, record) in &self.0 {
            for number in [key.0, record.original.0, record.copy.0] {
                bytes.extend(number.to_le_bytes());
            }
        }
        fs::write(path, bytes)
    }

    pub(super) fn get(&self, key: Key) -> Option<Record> {
        self.0.get(&key).copied()
    }

    pub(super) fn insert(&mut self, key: Key, record: Record) {
        self.0.insert(key, record);
    }

    pub(super) fn remove(&mut self, key: Key) {
        self.0.remove(&key);
    }

    /// The version that a file of this copy stands for: that of its original, unless it has been
    /// written since. So a copy of a copy is as good as a copy of the original.
    pub(super) fn origin_of(&self, key: Key, file: &Metadata, now: SystemTime) -> Version {
        match self.get(key) {
            Some(record) if record.copy == Version::of(file) => record.original,
            _ => Version::of_a_live_file(file, now),
        }
    }
}

/// When the file was last written, moved or linked. Unlike its other times, this cannot be set.
pub(super) fn change_time(file: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH
        + Duration::new(file.ctime().max(0).cast_unsigned(), file.ctime_nsec() as u32)
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

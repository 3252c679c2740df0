//! What a snapshot knows of each path, beyond git's tree.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::{Duration, SystemTime};

use nix::sys::stat::FileStat;
use serde::{Deserialize, Serialize};

use super::head::Head;
use super::repo_path::RepoPath;
use crate::protocol::is_default;

/// All that one snapshot knows of the working tree's paths.
#[derive(Clone, Debug, Default)]
pub(super) struct Manifest {
    pub(super) entries: BTreeMap<RepoPath, Entry>,
    /// Files and folders that may hold something which is not in `entries`: mostly ignored ones.
    pub(super) unseen: BTreeSet<RepoPath>,
    /// `unseen` as the run's first snapshot had it. Absent until there is one.
    pub(super) ignored_at_first: Option<BTreeSet<RepoPath>>,
    pub(super) head: Head,
}

impl Manifest {
    /// Whether `name` was ignored when the run began.
    pub(super) fn was_ignored(&self, name: &RepoPath) -> bool {
        self.ignored_at_first.as_ref().is_some_and(|ignored| {
            ignored.contains(name) || name.folders().any(|folder| ignored.contains(folder))
        })
    }

    /// Whether the file `name` is there, and is a by-product.
    pub(super) fn has_by_product(&self, name: &[u8]) -> bool {
        self.entries.get(name).is_some_and(Entry::is_by_product)
    }

    /// The entries whose names begin with the bytes of `start`, in order.
    pub(super) fn entries_starting_with<'a>(
        &'a self,
        start: &'a RepoPath,
    ) -> impl Iterator<Item = (&'a RepoPath, &'a Entry)> {
        let from_there = self.entries.range::<RepoPath, _>(start..);
        from_there.take_while(|(name, _)| name.bytes().starts_with(start.bytes()))
    }

    /// Looks up names, and needs no search for as long as they come in order, as git's do.
    pub(super) fn finder<'a>(&'a self) -> impl FnMut(&RepoPath) -> Option<&'a Entry> {
        let mut ahead = self.entries.range::<RepoPath, _>(..).peekable();
        move |name| {
            if ahead.peek().is_none_or(|(next, _)| *next != name) {
                ahead = self.entries.range::<RepoPath, _>(name..).peekable();
            }
            ahead.next_if(|(next, _)| *next == name).map(|(_, entry)| entry)
        }
    }

    /// Whether something could have been at `name` without this snapshot seeing it.
    pub(super) fn is_blind_to(&self, name: &RepoPath) -> bool {
        self.unseen.contains(name)
            || name.folders().any(|folder| {
                self.unseen.contains(folder)
                    || self.entries.get(folder).is_some_and(Entry::is_nested)
            })
    }

    /// The folders that hold something besides by-products.
    pub(super) fn folders(&self) -> HashSet<&[u8]> {
        let mut folders = HashSet::new();
        for (name, _) in self.entries.iter().filter(|(_, entry)| !entry.is_by_product()) {
            for folder in name.folders() {
                let is_new = folders.insert(folder);
                if !is_new {
                    // The folders around it are known too.
                    break;
                }
            }
        }
        folders
    }
}

/// What a snapshot knows of one path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) stamp: Stamp,
    pub(super) content: Content,
    /// It was written so shortly before the look that another write could leave the same stamp.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) fresh: bool,
    /// It is untracked, and a check has written it before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) checks_write_it: bool,
    /// The tree has other bytes for it, since git changed its line ends or ran a filter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) converted: bool,
}

impl Entry {
    /// Whether it is a repository inside the tree.
    pub(super) fn is_nested(&self) -> bool {
        matches!(self.content, Content::Repository { .. })
    }

    /// Whether a check or an install left it, so that it is no part of the change.
    pub(super) fn is_by_product(&self) -> bool {
        self.content == Content::ByProduct
    }
}

/// Where a file's bytes, or a link's target, can be had.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Content {
    /// Git holds exactly these bytes.
    Blob(String),
    /// Only the first release wrote these.
    Copy(ByteRange),
    ByProduct,
    /// A submodule, or another repository in a subfolder.
    Repository {
        has_a_commit: bool,
    },
    TooLarge,
    Unreadable,
}

impl Content {
    /// Whether the bytes can be read back.
    pub(super) fn is_saved(&self) -> bool {
        matches!(self, Self::Blob(_) | Self::Copy(_))
    }
}

/// A stretch of the bytes that one snapshot saved.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ByteRange {
    pub(super) serial: u32,
    pub(super) offset: u64,
    pub(super) length: u64,
}

/// What changes whenever a file does. Times are nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub(super) mode: Mode,
    pub(super) size: u64,
    pub(super) inode: u64,
    mtime: i64,
    ctime: i64,
}

impl Stamp {
    const SECOND: i64 = 1_000_000_000;

    /// Takes the stamp from what `lstat` returned.
    pub(super) fn of(status: &FileStat) -> Self {
        let time = |seconds: i64, nanos| seconds.wrapping_mul(Self::SECOND).wrapping_add(nanos);
        Self {
            // It is narrower on macOS.
            mode: Mode(status.st_mode as _),
            size: status.st_size.cast_unsigned(),
            inode: status.st_ino,
            mtime: time(status.st_mtime, status.st_mtime_nsec),
            ctime: time(status.st_ctime, status.st_ctime_nsec),
        }
    }

    /// Whether the file system's clock may not have ticked between the last write and `look`.
    pub(super) fn is_fresh_at(&self, look: SystemTime) -> bool {
        let counts_whole_seconds = self.ctime % Self::SECOND == 0;
        let tick = Duration::from_millis(if counts_whole_seconds { 2000 } else { 20 });
        let written = Duration::from_nanos(self.ctime.max(0).cast_unsigned());
        SystemTime::UNIX_EPOCH + written + tick >= look
    }
}

/// The kind of a file and its permissions, as `lstat` gives them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mode(u32);

impl Mode {
    const KIND: u32 = 0o170_000;

    /// Whether it is a regular file, and so no link.
    pub(super) fn is_file(self) -> bool {
        self.0 & Self::KIND == 0o100_000
    }

    pub(super) fn is_link(self) -> bool {
        self.0 & Self::KIND == 0o120_000
    }

    pub(super) fn is_folder(self) -> bool {
        self.0 & Self::KIND == 0o040_000
    }

    /// What git keeps of it: the kind, and whether the owner may run it.
    pub(super) fn in_git(self) -> u32 {
        self.0 & (Self::KIND | 0o100)
    }

    /// The mode without the kind.
    pub(super) fn permissions(self) -> u32 {
        self.0 & !Self::KIND
    }
}

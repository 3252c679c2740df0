//! Where the cache keeps its entries, and how much room they may take.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::files::{self, Scratch};

/// For all projects together. The entry that was used longest ago goes first.
const LIMIT: u64 = 10 << 30;
/// What an entry counts for at least, which bounds their number too.
const SMALLEST: u64 = 16 << 20;
/// An entry of another version is never read, and is replaced or cleared like any other.
const ABOUT: &str = "about-1.json";
const FILES: &str = "files";
const TEXT: &str = "text";
const UNFINISHED: &str = "new-";
const ABANDONED_AFTER: Duration = Duration::from_hours(1);

#[derive(Clone)]
pub(crate) struct Shelf(pub(crate) PathBuf);

#[derive(Serialize, Deserialize)]
struct About<T> {
    bytes: u64,
    facts: T,
}

/// It stays on the shelf for as long as this is held.
pub(super) struct Entry<T> {
    pub(super) facts: T,
    pub(super) files: PathBuf,
    pub(super) saved: SystemTime,
    _lock: File,
}

pub(in crate::worktree) fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}

impl Shelf {
    pub(super) fn get<T: DeserializeOwned>(&self, key: &str) -> Option<Entry<T>> {
        let (folder, lock) = (self.0.join(digest(key)), File::open(&self.0).ok()?);
        lock.lock_shared().ok()?;
        let About { facts, .. } =
            serde_json::from_slice(&fs::read(folder.join(ABOUT)).ok()?).ok()?;
        File::open(&folder).and_then(|it| it.set_modified(SystemTime::now())).ok()?;
        let saved = folder.join(ABOUT).metadata().and_then(|it| it.modified()).ok()?;
        Some(Entry { facts, files: folder.join(FILES), saved, _lock: lock })
    }

    /// Keeps `paths` of the folder `from`, in place of whatever `key` had.
    pub(super) fn put(
        &self,
        key: &str,
        facts: impl Serialize,
        from: &Path,
        paths: &[PathBuf],
    ) -> Result<()> {
        let sizes = paths.iter().flat_map(|it| from.join(it).symlink_metadata());
        let bytes = sizes.map(|it| it.len().next_multiple_of(4096)).sum::<u64>().max(SMALLEST);
        if bytes > LIMIT {
            return Ok(());
        }
        let new = Scratch::new(&self.0, UNFINISHED)?;
        files::copy(from, &new.path().join(FILES), paths, files::Copying::WithTimes)?;
        fs::write(new.path().join(ABOUT), serde_json::to_vec(&About { bytes, facts })?)?;
        let (lock, folder) = (File::open(&self.0)?, self.0.join(digest(key)));
        lock.lock()?;
        remove(&folder)?;
        let mut room = LIMIT - bytes;
        for (_, other) in self.newest_first() {
            let about = fs::read(other.join(ABOUT)).unwrap_or_default();
            let about = serde_json::from_slice::<About<serde::de::IgnoredAny>>(&about);
            match about.ok().and_then(|about| room.checked_sub(about.bytes)) {
                Some(left) => room = left,
                None => remove(&other)?,
            }
        }
        Ok(fs::rename(new.path(), folder)?)
    }

    /// The text that was kept under `key`, unless that was over `age` ago.
    pub(crate) fn text(&self, key: &str, age: Duration) -> Option<String> {
        let entry = self.get::<()>(key)?;
        if entry.saved.elapsed().ok()? > age {
            return None;
        }
        fs::read_to_string(entry.files.join(TEXT)).ok()
    }

    pub(crate) fn keep_text(&self, key: &str, text: &str) -> Result<()> {
        let folder = Scratch::new(&self.0, UNFINISHED)?;
        fs::write(folder.path().join(TEXT), text)?;
        self.put(key, (), folder.path(), &[TEXT.into()])
    }

    /// The entries that no run has used for `age`.
    pub(crate) fn unused(&self, age: Duration) -> Vec<PathBuf> {
        let entries = self.newest_first().into_iter();
        entries.filter(|(idle, _)| *idle >= age).map(|(_, folder)| folder).collect()
    }

    pub(crate) fn clear(&self, age: Duration) -> Result<()> {
        let Ok(lock) = File::open(&self.0) else { return Ok(()) };
        lock.lock()?;
        self.unused(age).iter().try_for_each(|folder| remove(folder))?;
        let _fails_unless_empty = fs::remove_dir(&self.0);
        Ok(())
    }

    /// Each with how long it has gone unused, less those that are still being written.
    fn newest_first(&self) -> Vec<(Duration, PathBuf)> {
        let with_age = |entry: fs::DirEntry| {
            let idle = entry.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
            let is_unfinished = entry.file_name().to_string_lossy().starts_with(UNFINISHED);
            (!is_unfinished || idle > ABANDONED_AFTER).then(|| (idle, entry.path()))
        };
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut entries: Vec<_> = entries.filter_map(with_age).collect();
        entries.sort();
        entries
    }
}

/// What makes it an entry goes first, so that half of one is never used.
fn remove(folder: &Path) -> Result<()> {
    (files::remove_all(&folder.join(ABOUT)).and_then(|()| files::remove_all(folder)))
        .with_context(|| format!("cannot remove {}", folder.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entry_that_was_used_longest_ago_makes_room() {
        let folder = tempfile::tempdir().unwrap();
        let shelf = Shelf(folder.path().join("shelf"));
        for (key, hours) in [("old", 2), ("recent", 1)] {
            shelf.put(key, (), folder.path(), &[]).unwrap();
            let entry = shelf.0.join(digest(key));
            let about = serde_json::to_vec(&About { bytes: LIMIT / 2, facts: () }).unwrap();
            fs::write(entry.join(ABOUT), about).unwrap();
            let used = SystemTime::now() - Duration::from_hours(hours);
            File::open(entry).unwrap().set_modified(used).unwrap();
        }
        fs::write(folder.path().join("a"), "a").unwrap();
        shelf.put("new", (), folder.path(), &["a".into()]).unwrap();
        assert_eq!(
            ["old", "recent", "new"].map(|it| shelf.get::<()>(it).is_some()),
            [false, true, true]
        );
    }
}

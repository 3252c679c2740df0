//! Where the cache keeps its entries, and how much room they may take.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::files::readable_entries;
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

/// The folder of the cache, which all projects share.
#[derive(Clone)]
pub(crate) struct WarmCache(pub(crate) PathBuf);

#[derive(Serialize, Deserialize)]
struct About<T> {
    bytes: u64,
    facts: T,
}

/// One entry of the cache. It is not removed for as long as this is held.
pub(super) struct Entry<T> {
    pub(super) facts: T,
    pub(super) files: PathBuf,
    pub(super) saved: SystemTime,
    _lock: File,
}

/// A short digest, fit for a file's name.
pub(in crate::worktree) fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}

impl WarmCache {
    /// Finds the entry for `key`, and marks it as just used.
    pub(super) fn get<T: DeserializeOwned>(&self, key: &str) -> Option<Entry<T>> {
        let lock = File::open(&self.0).ok()?;
        lock.lock_shared().ok()?;

        let folder = self.0.join(digest(key));
        let about = fs::read(folder.join(ABOUT)).ok()?;
        let About { facts, .. } = serde_json::from_slice(&about).ok()?;
        File::open(&folder).ok()?.set_modified(SystemTime::now()).ok()?;
        let saved = folder.join(ABOUT).metadata().ok()?.modified().ok()?;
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
        let metadata = paths.iter().flat_map(|path| from.join(path).symlink_metadata());
        let bytes =
            metadata.map(|file| file.len().next_multiple_of(4096)).sum::<u64>().max(SMALLEST);
        if bytes > LIMIT {
            return Ok(());
        }
        let new = Scratch::new(&self.0, UNFINISHED)?;
        files::copy(from, &new.path().join(FILES), paths, files::Copying::WithTimes)?;
        fs::write(new.path().join(ABOUT), serde_json::to_vec(&About { bytes, facts })?)?;

        let lock = File::open(&self.0)?;
        lock.lock()?;
        let folder = self.0.join(digest(key));
        remove(&folder)?;
        self.shrink_to(LIMIT - bytes)?;
        Ok(fs::rename(new.path(), folder)?)
    }

    /// Keeps the most recently used entries that fit in `room`, and removes the others.
    fn shrink_to(&self, mut room: u64) -> Result<()> {
        for (_, folder) in self.newest_first() {
            let about = fs::read(folder.join(ABOUT)).unwrap_or_default();
            match serde_json::from_slice::<About<IgnoredAny>>(&about) {
                Ok(about) if about.bytes <= room => room -= about.bytes,
                _ => remove(&folder)?,
            }
        }
        Ok(())
    }

    /// The text that was kept under `key`, unless that was over `age` ago.
    pub(crate) fn text(&self, key: &str, age: Duration) -> Option<String> {
        let entry = self.get::<()>(key)?;
        if entry.saved.elapsed().ok()? > age {
            return None;
        }
        fs::read_to_string(entry.files.join(TEXT)).ok()
    }

    /// Keeps `text` under `key`, for [`Self::text`] to find.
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

    /// Removes the entries that no run has used for `age`.
    pub(crate) fn clear(&self, age: Duration) -> Result<()> {
        let Ok(lock) = File::open(&self.0) else { return Ok(()) };
        lock.lock()?;
        for folder in self.unused(age) {
            remove(&folder)?;
        }
        let _fails_unless_empty = fs::remove_dir(&self.0);
        Ok(())
    }

    /// Lists the entries, each with how long it has gone unused, less those that are still being
    /// written.
    fn newest_first(&self) -> Vec<(Duration, PathBuf)> {
        let mut entries = Vec::new();
        for entry in readable_entries(&self.0) {
            let Ok(used) = entry.metadata().and_then(|metadata| metadata.modified()) else {
                continue;
            };
            let idle = used.elapsed().unwrap_or_default();
            let is_unfinished = entry.file_name().to_string_lossy().starts_with(UNFINISHED);
            if !is_unfinished || idle > ABANDONED_AFTER {
                entries.push((idle, entry.path()));
            }
        }
        entries.sort();
        entries
    }
}

fn remove(folder: &Path) -> Result<()> {
    // What makes it an entry goes first, so that half of one is never used.
    files::remove_all(&folder.join(ABOUT))
        .and_then(|()| files::remove_all(folder))
        .with_context(|| format!("cannot remove {}", folder.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entry_that_was_used_longest_ago_makes_room() {
        let folder = tempfile::tempdir().unwrap();
        let warm_cache = WarmCache(folder.path().join("warm_cache"));
        for (key, hours) in [("old", 2), ("recent", 1)] {
            warm_cache.put(key, (), folder.path(), &[]).unwrap();
            let entry = warm_cache.0.join(digest(key));
            let about = serde_json::to_vec(&About { bytes: LIMIT / 2, facts: () }).unwrap();
            fs::write(entry.join(ABOUT), about).unwrap();
            let used = SystemTime::now() - Duration::from_hours(hours);
            File::open(entry).unwrap().set_modified(used).unwrap();
        }
        fs::write(folder.path().join("a"), "a").unwrap();
        warm_cache.put("new", (), folder.path(), &["a".into()]).unwrap();
        assert_eq!(
            ["old", "recent", "new"].map(|key| warm_cache.get::<()>(key).is_some()),
            [false, true, true]
        );
    }
}

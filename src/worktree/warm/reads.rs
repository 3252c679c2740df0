//! Finding out which files a command reads, by their times of last access.

use std::collections::BTreeMap;
use std::fs::{self, File, FileTimes};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The times of last access that paths had before a command ran.
pub(super) struct AccessTimes<'a> {
    home: &'a Path,
    /// Empty where the file system keeps no such times, so that every path counts as read.
    times: BTreeMap<&'a PathBuf, SystemTime>,
}

impl<'a> AccessTimes<'a> {
    /// Makes the time of each of `paths` below `home` so old that the next read will change it, and
    /// notes it.
    pub(super) fn reset(home: &'a Path, paths: impl Iterator<Item = &'a PathBuf>) -> Self {
        let mut times = BTreeMap::new();
        if notices_a_read(home) == Some(true) {
            for path in paths {
                if let Some(time) = reset_one(&home.join(path)) {
                    times.insert(path, time);
                }
            }
        }
        Self { home, times }
    }

    /// Whether `path` has been read since, or there is no telling.
    pub(super) fn may_have_been_read(&self, path: &PathBuf) -> bool {
        let Ok(metadata) = self.home.join(path).symlink_metadata() else { return true };
        // A hard link shares a file's bytes, and reads none.
        if !metadata.is_dir() && metadata.nlink() != 1 {
            return true;
        }
        let Ok(accessed) = metadata.accessed() else { return true };
        self.times.get(path) != Some(&accessed)
    }
}

/// Returns the time of last access that the file or folder has afterwards.
fn reset_one(path: &Path) -> Option<SystemTime> {
    let metadata = path.symlink_metadata().ok()?;
    if !metadata.is_file() && !metadata.is_dir() {
        return None;
    }
    if metadata.accessed().ok()? > metadata.modified().ok()? {
        File::open(path).ok()?.set_times(accessed_long_ago()).ok()?;
    }
    path.metadata().ok()?.accessed().ok()
}

/// Whether the file system around `home` records a read, if that can be tried.
fn notices_a_read(home: &Path) -> Option<bool> {
    let probe = tempfile::NamedTempFile::new_in(home.parent()?).ok()?;
    fs::write(&probe, "?").ok()?;
    probe.as_file().set_times(accessed_long_ago()).ok()?;
    fs::read(&probe).ok()?;
    Some(probe.path().metadata().ok()?.atime() > 0)
}

fn accessed_long_ago() -> FileTimes {
    FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH)
}

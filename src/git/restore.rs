//! The writes that an undo or a hand-back makes.

use std::fs;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use super::disk::{self, Stamper};
use super::manifest::{Mode, Stamp};
use super::repo_path::RepoPath;
use super::spelling::respell_folders;

/// Why a file is left alone that is no longer as the run left it.
pub(super) const EDITED: &str = "it was edited afterwards";

/// A write that is made if the path still has the stamp `now`.
pub(super) struct Restore {
    pub(super) name: RepoPath,
    pub(super) now: Option<Stamp>,
    /// The mode and the bytes to write. Without them, the file is removed.
    pub(super) file: Option<(Mode, Vec<u8>)>,
    /// A folder that is younger than this goes too, once it is empty.
    pub(super) began: SystemTime,
}

/// Makes such writes in a working tree.
#[derive(Clone, Copy)]
pub(super) struct Restorer<'a> {
    pub(super) top: &'a Path,
    /// The folder that the run works in, which is never removed.
    pub(super) prefix: &'a Path,
    /// Where a file is put together before it is moved into the tree.
    pub(super) staging: &'a Path,
}

impl Restorer<'_> {
    /// Writes or removes the file, unless it has been edited since `restore` was planned.
    pub(super) fn apply(&self, restore: &Restore) -> io::Result<()> {
        let now = Stamper::new(self.top).stamp(&restore.name)?;
        if unless_a_folder(now) != unless_a_folder(restore.now) {
            return Err(io::Error::other(EDITED));
        }
        match &restore.file {
            Some((mode, bytes)) => self.write(&restore.name, *mode, bytes),
            None => self.remove(&restore.name, restore.began),
        }
    }

    fn write(&self, name: &RepoPath, mode: Mode, bytes: &[u8]) -> io::Result<()> {
        if let Err(error) = disk::write_by_way_of(self.staging, self.top, name, mode, bytes) {
            if error.kind() == io::ErrorKind::DirectoryNotEmpty {
                return Err(io::Error::other(
                    "a folder of that name still holds files, perhaps ignored ones; move them away",
                ));
            }
            return Err(io::Error::other(format!("it could not be written: {error}")));
        }
        respell_folders(self.top, name)
    }

    /// Removes a file, and the empty folders around it that are younger than `began`.
    fn remove(&self, name: &RepoPath, began: SystemTime) -> io::Result<()> {
        fs::remove_file(self.top.join(name.path()))
            .map_err(|error| io::Error::other(format!("it could not be removed: {error}")))?;
        for folder in name.path().ancestors().skip(1).take_while(|folder| *folder != self.prefix) {
            let folder = self.top.join(folder);
            // Only an empty one can be removed.
            if is_older(&folder, began) || fs::remove_dir(folder).is_err() {
                break;
            }
        }
        Ok(())
    }
}

fn unless_a_folder(stamp: Option<Stamp>) -> Option<Stamp> {
    stamp.filter(|stamp| !stamp.mode.is_folder())
}

/// Whether `path` was made before `time`. Where the file system records no time of birth, nothing
/// counts as older.
pub(super) fn is_older(path: &Path, time: SystemTime) -> bool {
    fs::symlink_metadata(path).and_then(|metadata| metadata.created()).is_ok_and(|born| born < time)
}

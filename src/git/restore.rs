//! The writes that an undo or a hand-back makes.

use std::fs;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use super::Snapshots;
use super::disk::{self, Stamper};
use super::manifest::{Mode, Stamp};
use super::repo_path::RepoPath;
use super::spelling::respell_folders;

pub(super) const EDITED: &str = "it was edited afterwards";

/// A write that is made if the path still has the stamp `now`.
pub(super) struct Restore {
    pub(super) name: RepoPath,
    pub(super) now: Option<Stamp>,
    pub(super) file: Option<(Mode, Vec<u8>)>,
    /// A folder that is younger than this goes too, once it is empty.
    pub(super) began: SystemTime,
}

impl Restore {
    pub(super) fn make(&self, snapshots: &Snapshots) -> io::Result<()> {
        let top = snapshots.top();
        let prefix = snapshots.prefix();
        let not_a_folder = |stamp: Option<Stamp>| stamp.filter(|stamp| !stamp.mode.is_folder());
        if not_a_folder(Stamper::new(top).stamp(&self.name)?) != not_a_folder(self.now) {
            return Err(io::Error::other(EDITED));
        }
        if let Some((mode, bytes)) = &self.file {
            let failed = |error| io::Error::other(format!("it could not be written: {error}"));
            disk::write_by_way_of(&snapshots.store.folder, (top, &self.name), *mode, bytes)
                .map_err(failed)?;
            return respell_folders(top, &self.name);
        }
        fs::remove_file(top.join(self.name.path()))
            .map_err(|error| io::Error::other(format!("it could not be removed: {error}")))?;
        for folder in self.name.path().ancestors().skip(1).take_while(|folder| *folder != prefix) {
            let folder = top.join(folder);
            // Only an empty one can be removed.
            if is_older(&folder, self.began) || fs::remove_dir(folder).is_err() {
                break;
            }
        }
        Ok(())
    }
}

/// Where the file system records no time of birth, nothing counts as older.
pub(super) fn is_older(path: &Path, time: SystemTime) -> bool {
    fs::symlink_metadata(path).and_then(|metadata| metadata.created()).is_ok_and(|born| born < time)
}

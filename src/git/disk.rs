//! Reading and writing the working tree's files as they are, never through a link.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag};
use nix::sys::stat::fstatat;
use tempfile::TempPath;

use super::manifest::{Mode, Stamp};
use super::repo_path::RepoPath;

/// Looks up many paths, and each of their folders only once.
pub(super) struct Stamper<'a> {
    top: &'a Path,
    is_folder: HashMap<&'a [u8], bool>,
    /// The previous path's folder, which the next path usually shares.
    last_folder: Option<&'a [u8]>,
    /// Paths are looked up from here, which spares the system the way to the top each time.
    opened: Option<File>,
}

impl<'a> Stamper<'a> {
    pub(super) fn new(top: &'a Path) -> Self {
        Self { top, is_folder: HashMap::new(), last_folder: None, opened: None }
    }

    /// The stamp of `name`, if it is there. What lies beyond a linked folder is not, as git sees
    /// it.
    pub(super) fn stamp(&mut self, name: &'a RepoPath) -> io::Result<Option<Stamp>> {
        let folder = name.folders().next();
        if folder != self.last_folder && !self.are_folders(name.folders())? {
            return Ok(None);
        }
        self.last_folder = folder;

        let top = match &self.opened {
            Some(top) => top,
            None => match File::open(self.top) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                result => self.opened.insert(result?),
            },
        };
        stamp_from(top, name.path())
    }

    /// Whether all of `folders`, which come innermost first, are real folders and not links.
    fn are_folders(&mut self, mut folders: impl Iterator<Item = &'a [u8]>) -> io::Result<bool> {
        let Some(folder) = folders.next() else { return Ok(true) };
        if let Some(&known) = self.is_folder.get(folder) {
            return Ok(known);
        }
        let is_folder =
            self.are_folders(folders)? && is_a_folder(&self.top.join(OsStr::from_bytes(folder)))?;
        self.is_folder.insert(folder, is_folder);
        Ok(is_folder)
    }
}

/// The stamp of whatever is at `path`, which may be a link.
pub(super) fn stamp(path: &Path) -> io::Result<Option<Stamp>> {
    stamp_from(AT_FDCWD, path)
}

fn is_a_folder(path: &Path) -> io::Result<bool> {
    Ok(stamp(path)?.is_some_and(|stamp| stamp.mode.is_folder()))
}

/// Removes `folders` below `top`, innermost first, up to the first that is not empty.
pub(super) fn remove_empty_folders<'a>(top: &Path, folders: impl Iterator<Item = &'a Path>) {
    for folder in folders {
        if fs::remove_dir(top.join(folder)).is_err() {
            break;
        }
    }
}

fn stamp_from(folder: impl AsFd, path: &Path) -> io::Result<Option<Stamp>> {
    match fstatat(folder, path, AtFlags::AT_SYMLINK_NOFOLLOW) {
        Ok(status) => Ok(Some(Stamp::of(&status))),
        Err(Errno::ENOENT) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Opens a file's bytes or a link's target. It stops just past the stamp's size, should the file
/// grow.
pub(super) fn open(path: &Path, stamp: &Stamp) -> io::Result<Box<dyn Read>> {
    if stamp.mode.is_link() {
        return Ok(Box::new(io::Cursor::new(fs::read_link(path)?.into_os_string().into_vec())));
    }
    // It may have become a link or a pipe since it was stamped.
    let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
    let file = File::options().read(true).custom_flags(flags.bits()).open(path)?;
    Ok(Box::new(file.take(stamp.size + 1)))
}

/// Reads all that [`open`] gives.
pub(super) fn read(path: &Path, stamp: &Stamp) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(usize::try_from(stamp.size).unwrap_or(0));
    open(path, stamp)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Puts a file or a link at `name` in one step. Only an empty folder gives way to it.
pub(super) fn write(top: &Path, name: &RepoPath, mode: Mode, bytes: &[u8]) -> io::Result<()> {
    let folder = make_folders(top, name)?;
    move_into_place(write_temporary(&folder, mode, bytes)?, &top.join(name.path()))
}

/// As [`write()`], but a kill leaves no part of the file in the tree, if `staging` is on the same
/// disk.
pub(super) fn write_by_way_of(
    staging: &Path,
    top: &Path,
    name: &RepoPath,
    mode: Mode,
    bytes: &[u8],
) -> io::Result<()> {
    let folder = make_folders(top, name)?;
    let is_on_the_same_disk = staging.metadata()?.dev() == folder.metadata()?.dev();
    if is_on_the_same_disk {
        match move_into_place(write_temporary(staging, mode, bytes)?, &top.join(name.path())) {
            // Two mounts of one disk.
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
            result => return result,
        }
    }
    write(top, name, mode, bytes)
}

/// Removes whatever keeps a file from being written at `name`: a folder there, or a file or a link
/// where one of its folders should be.
pub(super) fn clear_the_way(top: &Path, name: &RepoPath) -> io::Result<()> {
    let file = top.join(name.path());
    let mut path = top.to_owned();
    for part in name.path() {
        path.push(part);
        let Some(stamp) = stamp(&path)? else { break };
        let needs_a_folder = path != file;
        if stamp.mode.is_folder() != needs_a_folder {
            return crate::files::remove_all(&path);
        }
    }
    Ok(())
}

/// Makes the folders that `name` lies in, and returns the innermost.
fn make_folders(top: &Path, name: &RepoPath) -> io::Result<PathBuf> {
    let mut folder = top.to_owned();
    for part in name.path().parent().into_iter().flatten() {
        folder.push(part);
        if !is_a_folder(&folder)? {
            fs::create_dir(&folder)?;
        }
    }
    Ok(folder)
}

fn write_temporary(folder: &Path, mode: Mode, bytes: &[u8]) -> io::Result<TempPath> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".dev-agent-");
    if mode.is_link() {
        let link = builder.make_in(folder, |path| symlink(OsStr::from_bytes(bytes), path))?;
        return Ok(link.into_temp_path());
    }
    let mut file = builder.tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().set_permissions(Permissions::from_mode(mode.permissions()))?;
    Ok(file.into_temp_path())
}

fn move_into_place(temporary: TempPath, path: &Path) -> io::Result<()> {
    if is_a_folder(path)? {
        fs::remove_dir(path)?;
    }
    fs::rename(&temporary, path)?;
    temporary.keep()?;
    Ok(())
}

//! Making, copying and removing whole folders.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::thread;
use std::time::SystemTime;

use walkdir::WalkDir;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Copying {
    /// As if each file had just been written, so that a build that goes by times notices it.
    Fresh,
    WithTimes,
    /// For files that never change: one that is there stays, and the rest share their bytes.
    Linked,
}

/// Each path under `root` that `keep` accepts, relative to it, with folders before what they hold.
/// A folder that is not accepted is not entered.
pub(crate) fn list(root: &Path, keep: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let inside = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
    let walk = WalkDir::new(root).min_depth(1).into_iter();
    walk.filter_entry(|it| keep(&inside(it.path()))).flatten().map(|it| inside(it.path())).collect()
}

/// The bytes that the files at or under `path` hold, unless that is more than `limit`.
pub(crate) fn size_within(path: &Path, keep: impl Fn(&Path) -> bool, limit: u64) -> Option<u64> {
    let walk = WalkDir::new(path).into_iter().filter_entry(|it| keep(it.path()));
    let mut sizes = walk.flatten().flat_map(|it| it.metadata());
    // A file takes a block even if it is empty, which bounds their number too.
    sizes.try_fold(0, |sum, it| Some(sum + it.len().max(4096)).filter(|sum| *sum <= limit))
}

/// Copies a file, a link, or a folder with all that it holds.
pub(crate) fn copy_all(from: &Path, to: &Path, copying: Copying) -> io::Result<()> {
    if !from.symlink_metadata()?.is_dir() {
        to.parent().map(fs::create_dir_all).transpose()?;
        return copy_one(from, to, copying);
    }
    copy(from, to, &list(from, |_| true), copying)
}

/// Copies `paths` from one folder to another. A folder among them is made, and not filled.
pub(crate) fn copy(from: &Path, to: &Path, paths: &[PathBuf], copying: Copying) -> io::Result<()> {
    fs::create_dir_all(to)?;
    let copy_some = |paths: &[PathBuf]| {
        let mut made = None;
        paths.iter().try_for_each(|path| {
            if path.parent() != made {
                made = path.parent();
                made.map(|folder| fs::create_dir_all(to.join(folder))).transpose()?;
            }
            copy_one(&from.join(path), &to.join(path), copying)
        })
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(8);
    thread::scope(|scope| {
        let shares = paths.chunks(paths.len().div_ceil(threads).max(64));
        let threads: Vec<_> = shares.map(|share| scope.spawn(move || copy_some(share))).collect();
        threads.into_iter().try_for_each(|it| it.join().unwrap_or(Err(ErrorKind::Other.into())))
    })
}

fn copy_one(from: &Path, to: &Path, copying: Copying) -> io::Result<()> {
    let metadata = match from.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        metadata => metadata?,
    };
    if metadata.is_dir() {
        return fs::create_dir_all(to);
    }
    if to.symlink_metadata().is_ok() {
        if copying == Copying::Linked {
            return Ok(());
        }
        remove_all(to)?;
    }
    if metadata.is_symlink() {
        return symlink(fs::read_link(from)?, to);
    }
    if !metadata.is_file() || copying == Copying::Linked && fs::hard_link(from, to).is_ok() {
        return Ok(());
    }
    fs::copy(from, to)?;
    let time = if copying == Copying::Fresh { SystemTime::now() } else { metadata.modified()? };
    File::open(to)?.set_modified(time)
}

/// Removes whatever is at `path`, even with read-only folders in it, such as Go's module cache has.
pub(crate) fn remove_all(path: &Path) -> io::Result<()> {
    fn unlock(folder: &Path) {
        // What cannot be unlocked is reported by the removal.
        let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.for_each(|entry| unlock(&entry.path()));
    }
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(metadata) if !metadata.is_dir() => fs::remove_file(path),
        _ => fs::remove_dir_all(path).or_else(|_| {
            unlock(path);
            fs::remove_dir_all(path)
        }),
    }
}

/// A folder that is removed when this is dropped.
pub(crate) struct Scratch(PathBuf);

impl Scratch {
    /// Only its owner can read it, or `parent` if that has to be made.
    pub(crate) fn new(parent: &Path, prefix: &str) -> io::Result<Self> {
        make_private(parent)?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(prefix).permissions(Permissions::from_mode(0o700));
        Ok(Self(builder.tempdir_in(parent)?.keep().canonicalize()?))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // `prune` takes what this leaves.
        let _ = remove_all(&self.0);
    }
}

/// Makes `folder`, and any parent that is missing, so that only its owner can read it.
pub(crate) fn make_private(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// A temporary folder that no other user can look into.
pub(crate) fn private_temporary_folder() -> io::Result<tempfile::TempDir> {
    tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()
}

/// What a link must hold to reach the same file from one folder further down.
pub(crate) fn link_from_below(target: &Path) -> PathBuf {
    // An absolute path replaces what it is joined to.
    Path::new("..").join(target)
}

/// Writes the file `path` below `root`, in place of whatever is there. It follows no link.
pub(crate) fn write_below(root: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let is_downward = path.components().all(|part| matches!(part, Component::Normal(_)));
    let mut folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
    if !is_downward || folders.any(|folder| root.join(folder).is_symlink()) {
        return Err(io::Error::other(format!("{} leads out of the tree", path.display())));
    }
    let full = root.join(path);
    remove_all(&full)?;
    full.parent().map(fs::create_dir_all).transpose()?;
    fs::write(full, bytes)
}

/// Gives the file at `path` this text in one step, and keeps its permissions. A new one is private.
pub(crate) fn replace(path: &Path, text: &str) -> io::Result<()> {
    // A person's settings are often a link into a repository of their own.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().unwrap_or(&path);
    make_private(folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    fs::write(&draft, text)?;
    if let Ok(old) = path.metadata() {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.persist(&path)?;
    Ok(())
}

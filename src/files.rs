//! Listing, making, copying and removing whole folders.

use std::fs::{self, DirEntry, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::thread;
use std::time::SystemTime;

use walkdir::WalkDir;

/// What a file takes on disk even if it is empty.
const BLOCK_BYTES: u64 = 4096;
const MOST_THREADS: usize = 8;

/// Lists what is in `folder`, less whatever cannot be read. A missing folder is empty.
pub(crate) fn readable_entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}
/// Fewer paths than this are not worth a thread of their own.
const FEWEST_PATHS_PER_THREAD: usize = 64;

/// How files are copied.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Copying {
    /// As if each file had just been written, so that a build that goes by times notices it.
    Fresh,
    /// Each file keeps the time of its last change.
    WithTimes,
    /// For files that never change: one that is there stays, and the rest share their bytes.
    Linked,
}

/// Lists each path under `root` that `keep` accepts, relative to it, with folders before what they
/// hold. A folder that is not accepted is not entered.
pub(crate) fn list(root: &Path, keep: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let relative = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
    WalkDir::new(root)
        .min_depth(1)
        .into_iter()
        .filter_entry(|entry| keep(&relative(entry.path())))
        .flatten()
        .map(|entry| relative(entry.path()))
        .collect()
}

/// Adds up the bytes of the files at or under `path` that `keep` accepts, unless that is more than
/// `limit`.
pub(crate) fn size_within(path: &Path, keep: impl Fn(&Path) -> bool, limit: u64) -> Option<u64> {
    let mut total = 0;
    for entry in WalkDir::new(path).into_iter().filter_entry(|entry| keep(entry.path())).flatten() {
        let Ok(metadata) = entry.metadata() else { continue };
        // Counting whole blocks bounds the number of files too.
        total += metadata.len().max(BLOCK_BYTES);
        if total > limit {
            return None;
        }
    }
    Some(total)
}

/// Copies a file, a link, or a folder with all that it holds.
pub(crate) fn copy_all(from: &Path, to: &Path, copying: Copying) -> io::Result<()> {
    if !from.symlink_metadata()?.is_dir() {
        create_parent(to)?;
        return copy_one(from, to, copying);
    }
    copy(from, to, &list(from, |_| true), copying)
}

/// Copies `paths` from one folder to another. A folder among them is made, and not filled.
pub(crate) fn copy(from: &Path, to: &Path, paths: &[PathBuf], copying: Copying) -> io::Result<()> {
    fs::create_dir_all(to)?;
    let thread_count = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let paths_per_thread = paths.len().div_ceil(thread_count).max(FEWEST_PATHS_PER_THREAD);
    thread::scope(|scope| {
        let threads: Vec<_> = paths
            .chunks(paths_per_thread)
            .map(|share| scope.spawn(move || copy_in_order(from, to, share, copying)))
            .collect();
        for thread in threads {
            thread.join().unwrap_or(Err(ErrorKind::Other.into()))?;
        }
        Ok(())
    })
}

/// Copies `paths` one after another, and makes the folder of each, which another thread may not
/// have reached.
fn copy_in_order(from: &Path, to: &Path, paths: &[PathBuf], copying: Copying) -> io::Result<()> {
    let mut last_folder = None;
    for path in paths {
        if let Some(folder) = path.parent()
            && last_folder != Some(folder)
        {
            fs::create_dir_all(to.join(folder))?;
            last_folder = Some(folder);
        }
        copy_one(&from.join(path), &to.join(path), copying)?;
    }
    Ok(())
}

fn create_parent(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) => fs::create_dir_all(folder),
        None => Ok(()),
    }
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
    if !metadata.is_file() {
        return Ok(());
    }
    if copying == Copying::Linked && fs::hard_link(from, to).is_ok() {
        return Ok(());
    }

    fs::copy(from, to)?;
    let time = if copying == Copying::Fresh { SystemTime::now() } else { metadata.modified()? };
    File::open(to)?.set_modified(time)
}

/// Removes whatever is at `path`, even with read-only folders in it, such as Go's module cache has.
pub(crate) fn remove_all(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(metadata) if !metadata.is_dir() => fs::remove_file(path),
        _ => fs::remove_dir_all(path).or_else(|_| {
            make_folders_writable(path);
            fs::remove_dir_all(path)
        }),
    }
}

fn make_folders_writable(folder: &Path) {
    // If this fails, the removal will report it.
    let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            make_folders_writable(&entry.path());
        }
    }
}

/// A folder that is removed when this is dropped.
pub(crate) struct Scratch(PathBuf);

impl Scratch {
    /// Makes a folder in `parent` whose name starts with `prefix`. Only its owner can read it, and
    /// the same goes for `parent` if that has to be made.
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

/// Makes a temporary folder that no other user can look into.
pub(crate) fn private_temporary_folder() -> io::Result<tempfile::TempDir> {
    tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()
}

/// Returns what a link to `target` must hold to reach the same file from one folder further down.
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
    create_parent(&full)?;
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

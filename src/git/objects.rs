//! The one store of contents, which all runs share. It holds loose git objects, so each content is
//! there once, and each run lists the ones that it needs.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::Digest;

use super::Git;
use crate::files;
use crate::process::Environment;

/// In the folder of all runs. It has a bare repository for each kind of object id.
const FOLDER: &str = "contents";
const FORMATS: [&str; 2] = ["sha1", "sha256"];
/// In the folder of one run's snapshots.
const NEEDS: &str = "needs";

/// Other runs will trust what is there, so it is synced. A large file would go into a pack, from
/// which it could not be freed.
pub(super) const WRITING: [&str; 3] =
    ["core.fsync=loose-object", "core.fsyncMethod=batch", "core.bigFileThreshold=1024g"];

/// The shared store, as one run uses it.
#[derive(Clone)]
pub(super) struct Objects {
    pub(super) folder: PathBuf,
    /// Knows only this store, and no attribute: it converts nothing and calls no text file binary.
    pub(super) git: Git,
    is_sha1: bool,
    state: PathBuf,
    needs: PathBuf,
}

impl Objects {
    /// Opens the store in `state`, the folder of all runs, for the run whose snapshots are in
    /// `snapshots`. Its git reads paths from `top`.
    pub(super) fn open(
        state: &Path,
        snapshots: &Path,
        top: &Path,
        format: &str,
        environment: &Environment,
    ) -> Result<Self> {
        crate::files::make_private(&state.join(FOLDER))?;
        let bare = state.join(FOLDER).canonicalize()?.join(format);
        make_bare(&bare, format, environment)?;
        Ok(Self {
            folder: bare.join("objects"),
            git: Git::new(top, environment.clone())
                .with_variable("GIT_DIR", bare)
                .with_variable("GIT_ATTR_NOSYSTEM", "1")
                .with_settings(&["core.attributesFile=/dev/null"]),
            is_sha1: format == FORMATS[0],
            state: state.to_owned(),
            needs: snapshots.join(NEEDS),
        })
    }

    /// The same store, whose git reads paths from another `top`.
    pub(super) fn reading_paths_from(&self, top: &Path) -> Self {
        Self { git: self.git.in_folder(top), ..self.clone() }
    }

    /// The id that git gives to `size` bytes.
    pub(super) fn id(&self, size: u64, bytes: impl Read) -> io::Result<String> {
        let blob = io::Cursor::new(format!("blob {size}\0")).chain(bytes);
        if self.is_sha1 { digest::<sha1::Sha1>(blob) } else { digest::<sha2::Sha256>(blob) }
    }

    /// Whether the store itself has the object `id`, whatever the user's repository has.
    pub(super) fn has(&self, id: &str) -> bool {
        id.split_at_checked(2)
            .is_some_and(|(start, rest)| self.folder.join(start).join(rest).exists())
    }

    /// Locks the store, so that nothing is freed for as long as the result is held.
    pub(super) fn hold(&self) -> io::Result<File> {
        let lock = File::open(self.state.join(FOLDER))?;
        lock.lock_shared()?;
        Ok(lock)
    }

    /// Records that the run needs `ids`.
    pub(super) fn keep(&self, ids: &[String]) -> io::Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let mut file = File::options().append(true).create(true).open(&self.needs)?;
        // The break comes first, since a kill may have cut the last line short.
        file.write_all(format!("\n{}", ids.join("\n")).as_bytes())?;
        file.sync_data()
    }
}

fn digest<D: Digest>(mut bytes: impl Read) -> io::Result<String> {
    let mut digest = D::new();
    let mut buffer = [0; 32 << 10];
    loop {
        match bytes.read(&mut buffer)? {
            0 => return Ok(hex::encode(digest.finalize())),
            length => digest.update(&buffer[..length]),
        }
    }
}

/// Removes each content that no run needs. `snapshots` lists their folders of snapshots.
pub(crate) fn free_unneeded(
    state: &Path,
    snapshots: impl FnOnce() -> Result<Vec<PathBuf>>,
) -> Result<()> {
    let Ok(lock) = File::open(state.join(FOLDER)) else { return Ok(()) };
    lock.lock()?;

    let mut lists = Vec::new();
    for list in snapshots()?.iter().map(|folder| folder.join(NEEDS)) {
        match fs::read_to_string(&list) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            read => lists.push(read.with_context(|| format!("cannot read {}", list.display()))?),
        }
    }
    let needed: HashSet<&str> = lists.iter().flat_map(|list| list.lines()).collect();

    for format in FORMATS {
        free_in(&state.join(FOLDER).join(format).join("objects"), &needed)?;
    }
    Ok(())
}

/// Removes from a folder of loose `objects` those that are not `needed`, and any half-written ones.
fn free_in(objects: &Path, needed: &HashSet<&str>) -> io::Result<()> {
    for folder in files::readable_entries(objects) {
        // A folder is named for the first two digits of the ids in it.
        let start = folder.file_name().display().to_string();
        if start.starts_with("tmp_") {
            fs::remove_dir_all(folder.path())?;
        } else if start.len() == 2 {
            for object in files::readable_entries(&folder.path()) {
                let id = format!("{start}{}", object.file_name().display());
                if !needed.contains(id.as_str()) {
                    fs::remove_file(object.path())?;
                }
            }
            let _fails_unless_empty = fs::remove_dir(folder.path());
        }
    }
    Ok(())
}

/// Makes an empty bare repository at `path` in one step, unless one is there.
pub(super) fn make_bare(path: &Path, format: &str, environment: &Environment) -> Result<()> {
    if path.exists() {
        return Ok(());
    }
    let unfinished = tempfile::tempdir_in(path.parent().unwrap_or(path))?;
    let init = ["init", "--quiet", "--bare", "--template=", "--object-format", format];
    Git::new(unfinished.path(), environment.clone()).run(&init)?;
    match fs::rename(&unfinished, path) {
        // Another run was quicker.
        Err(_) if path.exists() => Ok(()),
        result => Ok(result?),
    }
}

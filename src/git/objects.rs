//! The one store of contents, which all runs share. It holds loose git objects, so each content is
//! there once, and each run lists the ones that it needs.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::Digest;

use super::Git;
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
    /// Its git reads paths from `top`.
    pub(super) fn open(
        [state, snapshots, top]: [&Path; 3],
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

    pub(super) fn reading_paths_from(&self, top: &Path) -> Self {
        Self { git: self.git.in_folder(top), ..self.clone() }
    }

    /// The id that git gives to `size` bytes.
    pub(super) fn id(&self, size: u64, bytes: impl Read) -> io::Result<String> {
        fn digest<D: Digest>(mut bytes: impl Read) -> io::Result<String> {
            let (mut digest, mut buffer) = (D::new(), [0; 32 << 10]);
            loop {
                match bytes.read(&mut buffer)? {
                    0 => return Ok(hex::encode(digest.finalize())),
                    length => digest.update(&buffer[..length]),
                }
            }
        }
        let blob = io::Cursor::new(format!("blob {size}\0")).chain(bytes);
        if self.is_sha1 { digest::<sha1::Sha1>(blob) } else { digest::<sha2::Sha256>(blob) }
    }

    pub(super) fn has(&self, id: &str) -> bool {
        id.split_at_checked(2).is_some_and(|(fan, rest)| self.folder.join(fan).join(rest).exists())
    }

    /// Nothing is freed for as long as the result is held.
    pub(super) fn hold(&self) -> io::Result<File> {
        let lock = File::open(self.state.join(FOLDER))?;
        lock.lock_shared().map(|()| lock)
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
    let inside = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let stores = FORMATS.map(|format| state.join(FOLDER).join(format).join("objects"));
    for fan in stores.into_iter().flat_map(inside) {
        let start = fan.file_name().display().to_string();
        if start.starts_with("tmp_") {
            fs::remove_dir_all(fan.path())?;
        } else if start.len() == 2 {
            for object in inside(fan.path()) {
                if !needed.contains(&*format!("{start}{}", object.file_name().display())) {
                    fs::remove_file(object.path())?;
                }
            }
            let _fails_unless_empty = fs::remove_dir(fan.path());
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
    // Another run may have been quicker.
    Ok(fs::rename(&unfinished, path).or_else(|error| path.exists().then_some(()).ok_or(error))?)
}

//! Everything in a copy at one moment, to compare before and after an install.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::cache::digest;
use crate::files;
use crate::git::{is_a_virtualenv, is_built};

/// Everything in a copy but its repository and its build output. Paths are from `home`.
pub(super) struct Listing<'a> {
    home: &'a Path,
    pub(super) project: BTreeMap<PathBuf, Metadata>,
    /// `node_modules` and virtualenvs, with all that is in them.
    pub(super) dependencies: BTreeMap<PathBuf, Metadata>,
}

impl<'a> Listing<'a> {
    /// Lists the folder `home`.
    pub(super) fn of(home: &'a Path) -> Self {
        let mut project = BTreeMap::new();
        let mut dependencies = BTreeMap::new();
        for path in files::list(home, |path| !path.ends_with(".git") && !is_built(&home.join(path)))
        {
            let Ok(metadata) = home.join(&path).symlink_metadata() else { continue };
            let is_a_dependency =
                path.parent().is_some_and(|folder| dependencies.contains_key(folder))
                    || path.ends_with("node_modules")
                    || (metadata.is_dir() && is_a_virtualenv(&home.join(&path)));
            if is_a_dependency {
                dependencies.insert(path, metadata);
            } else {
                project.insert(path, metadata);
            }
        }
        Self { home, project, dependencies }
    }

    /// Looks `path` up in both parts.
    pub(super) fn get(&self, path: &Path) -> Option<&Metadata> {
        self.project.get(path).or_else(|| self.dependencies.get(path))
    }

    /// The project's paths that lie directly in `folder`.
    pub(super) fn paths_in(&self, folder: &Path) -> impl Iterator<Item = &PathBuf> {
        self.project
            .range(folder.to_owned()..)
            .map(|(path, _)| path)
            .take_while(move |path| path.starts_with(folder))
            .filter(move |path| path.parent() == Some(folder))
    }

    /// A digest of one of the project's paths: of a file's bytes, a link's target or a folder's
    /// names.
    pub(super) fn digest(&self, path: &Path) -> Option<String> {
        let metadata = self.project.get(path)?;
        if metadata.is_dir() {
            let paths: Vec<_> = self.paths_in(path).collect();
            Some(digest(format!("{paths:?}")))
        } else if metadata.is_symlink() {
            Some(digest(fs::read_link(self.home.join(path)).ok()?.as_os_str().as_bytes()))
        } else {
            Some(digest(fs::read(self.home.join(path)).ok()?))
        }
    }

    /// Whether `path`, which is `now` so, has been made or written since this listing.
    pub(super) fn was_written_since(&self, path: &Path, now: &Metadata) -> bool {
        let Some(then) = self.get(path) else { return true };
        !now.is_dir() && (then.ino() != now.ino() || then.modified().ok() != now.modified().ok())
    }
}

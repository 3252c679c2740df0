//! A copy of a snapshot that a check can run in.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::manifest::Content;
use super::{Snapshots, disk};
use crate::protocol::Snapshot;

/// Fetched, not built, so a build in the copy has no reason to write to them.
const DEPENDENCIES: [&str; 4] = [".venv", "venv", "vendor", "bower_components"];
/// How many neighbours a copy has on each level.
const NEIGHBOURS: usize = 2000;
const NODE_MODULES: &str = "node_modules";
/// Where bundlers and test runners keep their output inside `node_modules`.
const NODE_CACHES: [&str; 5] = [".cache", ".vite", ".vite-temp", ".vitest", ".tmp"];

impl Snapshots {
    /// Writes the whole repository as it was into the empty or absent `destination`, links in the
    /// dependencies that are installed now, and gives the copy of the folder that the run works in.
    /// It has the same neighbours as the repository, for so many `levels` upwards.
    pub(crate) fn export(
        &self,
        snapshot: &Snapshot,
        destination: &Path,
        levels: usize,
    ) -> Result<PathBuf> {
        let failed = || format!("the tree could not be copied to {}", destination.display());
        let copy = || {
            self.copy_out(snapshot, &among_neighbours(&self.repository.top, destination, levels)?)
        };
        copy().with_context(failed)
    }

    fn copy_out(&self, snapshot: &Snapshot, destination: &Path) -> Result<PathBuf> {
        let Self { repository, store, .. } = self;
        fs::create_dir_all(destination.join(&repository.prefix))?;
        let destination = destination.canonicalize()?;
        let manifest = store.load(snapshot.serial)?;
        let mut in_git = Vec::new();
        for (name, entry) in &manifest.entries {
            let (live, copy) = (repository.top.join(name.path()), destination.join(name.path()));
            match &entry.content {
                Content::Blob(id) => {
                    in_git.push(((name, entry.stamp.mode), &**id, entry.stamp.size))
                }
                Content::Copy(place) => {
                    disk::write(&destination, name, entry.stamp.mode, &store.read(*place)?)?;
                }
                // No snapshot holds these, so the ones that are there now have to do.
                Content::Repository { .. } | Content::TooLarge => {
                    fs::create_dir_all(copy.parent().unwrap_or(&destination))?;
                    if live.is_dir() {
                        symlink(live, copy)?;
                    } else if live.is_file() {
                        fs::copy(live, copy)?;
                    }
                }
                Content::ByProduct | Content::Unreadable => {}
            }
        }
        self.each_blob(&in_git, |(name, mode), bytes| {
            Ok(disk::write(&destination, name, mode, bytes)?)
        })?;
        for folder in manifest.folders().into_iter().chain([&b""[..]]).map(OsStr::from_bytes) {
            link_dependencies(&repository.top.join(folder), &destination.join(folder))?;
        }
        Ok(destination.join(&repository.prefix).components().collect())
    }
}

/// A place in `folder` that has the name of `top`, and links to all that is beside and above it, so
/// that `../library` means what it does there.
fn among_neighbours(top: &Path, folder: &Path, levels: usize) -> io::Result<PathBuf> {
    let mut place = folder.to_owned();
    for level in top.ancestors().take(levels).collect::<Vec<_>>().into_iter().rev() {
        let (Some(parent), Some(name)) = (level.parent(), level.file_name()) else { continue };
        // Some tests fail below a hidden folder.
        let own = name.to_string_lossy().trim_start_matches('.').to_owned();
        fs::create_dir_all(&place)?;
        for other in fs::read_dir(parent).into_iter().flatten().flatten().take(NEIGHBOURS) {
            // Git would take the copy for a part of the repository that a `.git` here stands for.
            if other.file_name() != name
                && other.file_name() != *own
                && other.file_name() != ".git"
                && !folder.starts_with(other.path())
            {
                symlink(other.path(), place.join(other.file_name()))?;
            }
        }
        place.push(own);
    }
    Ok(place)
}

fn link_dependencies(live: &Path, copy: &Path) -> io::Result<()> {
    let is_lacking = |name: &&str| {
        live.join(name).is_dir() && copy.is_dir() && copy.join(name).symlink_metadata().is_err()
    };
    // `uv run` makes its own, and would point a shared one at the copy for good.
    let is_uvs = |name: &&str| *name == ".venv" && copy.join("uv.lock").exists();
    for name in DEPENDENCIES.into_iter().filter(is_lacking).filter(|name| !is_uvs(name)) {
        symlink(live.join(name), copy.join(name))?;
    }
    if is_lacking(&NODE_MODULES) {
        link_packages(&live.join(NODE_MODULES), &copy.join(NODE_MODULES))?;
    }
    Ok(())
}

/// Links each package on its own. A workspace's packages are relative links, which are made anew so
/// that they lead into the copy and not back to the working tree.
fn link_packages(live: &Path, copy: &Path) -> io::Result<()> {
    fs::create_dir(copy)?;
    for entry in fs::read_dir(live)? {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        let (live, copy) = (entry.path(), copy.join(&name));
        if NODE_CACHES.iter().any(|cache| name == *cache) {
            continue;
        } else if kind.is_symlink() {
            symlink(fs::read_link(live)?, copy)?;
        } else if kind.is_file() {
            fs::copy(live, copy)?;
        } else if name.as_bytes().starts_with(b"@") || name == ".bin" {
            link_packages(&live, &copy)?;
        } else {
            symlink(live, copy)?;
        }
    }
    Ok(())
}

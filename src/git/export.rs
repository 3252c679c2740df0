//! A copy of a snapshot that a check can run in.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::manifest::Content;
use super::repo_path::{RepoPath, fields, joined, quoted};
use super::{Snapshots, disk};
use crate::parallel::both;
use crate::protocol::{Snapshot, Span};

/// How many neighbours a copy has on each level.
const NEIGHBOURS: usize = 2000;

/// Where bundlers and test runners keep their output inside `node_modules`.
const NODE_CACHES: [&str; 5] = [".cache", ".vite", ".vite-temp", ".vitest", ".tmp"];

impl Snapshots {
    /// Writes the whole repository as it was under the empty or absent `destination`, and gives its top.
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
        Ok(destination)
    }

    pub(crate) fn top(&self) -> &Path {
        &self.repository.top
    }

    /// The folder that the run works in, from the top.
    pub(crate) fn prefix(&self) -> &Path {
        &self.repository.prefix
    }

    /// The ignored paths and the by-products that `snapshot` leaves out, from the top. A folder stands
    /// for all that is in it.
    pub(crate) fn left_aside(&self, snapshot: &Snapshot) -> Result<Vec<PathBuf>> {
        let manifest = self.manifest(snapshot)?;
        let folders = manifest.folders();
        let by_products =
            manifest.entries.iter().filter(|(_, entry)| entry.is_by_product()).map(|(name, _)| {
                name.folders().take_while(|it| !folders.contains(it)).last().unwrap_or(name.bytes())
            });
        let names = manifest.unseen.iter().map(RepoPath::bytes).chain(by_products);
        let mut paths: Vec<PathBuf> = names.map(|it| OsStr::from_bytes(it).into()).collect();
        paths.sort();
        paths.dedup_by(|path, earlier| path.starts_with(earlier));
        Ok(paths)
    }

    /// Writes each file that changed over `span` into the two folders, as a checkout of either end
    /// would have it. Gives their names from the top, each with how the project's folder sees it.
    pub(crate) fn write_both_ends(
        &self,
        span: &Span,
        folders: [&Path; 2],
    ) -> Result<Vec<(PathBuf, String)>> {
        let names = BTreeSet::from_iter(self.changed(&span.from.tree, &span.to.tree)?);
        let write = |end: &Snapshot, folder: &Path| {
            let git = self.repository.git.clone().with_settings(&["core.sparseCheckout=false"]);
            let git = git.with_variable("GIT_INDEX_FILE", folder.with_extension("index"));
            git.run(&["read-tree", &end.tree.to_string()])?;
            let listed = git.run(&["ls-files", "-z"])?;
            let present: Vec<_> = fields(&listed).filter_map(|name| names.get(name)).collect();
            let into = format!("--prefix={}/", folder.display());
            git.feed(&["checkout-index", &into, "-z", "--stdin"], joined(present))
        };
        if !names.is_empty() {
            let (old, new) = both(|| write(&span.from, folders[0]), || write(&span.to, folders[1]));
            old.and(new)?;
        }
        Ok(names
            .iter()
            .map(|name| (name.path().to_owned(), name.seen_from(&self.repository.prefix)))
            .collect())
    }

    /// Makes the copy at `top` a repository that can read this one's history, since builds take their
    /// version from it.
    pub(crate) fn lend_history(&self, top: &Path) -> Result<()> {
        let (git, folder) = (self.repository.git.elsewhere(&self.repository.top), top.join(".git"));
        let Some(head) = self
            .repository
            .top
            .join(".git")
            .exists()
            .then(|| git.resolve("HEAD"))
            .transpose()?
            .flatten()
        else {
            return Ok(());
        };
        let refs = git.run(&[
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "refs/heads",
            "refs/remotes",
            "refs/tags",
        ])?;
        let objects = git.path(&["--git-path", "objects"])?;
        let format = if head.len() == 64 {
            "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"
        } else {
            ""
        };
        ["objects/info", "refs"].iter().try_for_each(|it| fs::create_dir_all(folder.join(it)))?;
        fs::write(folder.join("objects/info/alternates"), quoted(&objects) + "\n")?;
        fs::write(folder.join("packed-refs"), refs)?;
        fs::write(folder.join("config"), format)?;
        fs::write(folder.join("HEAD"), head + "\n")?;
        let _only_a_shallow_clone_has_it =
            fs::copy(objects.with_file_name("shallow"), folder.join("shallow"));
        Ok(git.elsewhere(top).run(&["read-tree", "HEAD"]).map(drop)?)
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

/// Links each package on its own. A workspace's packages are relative links, which are made anew so
/// that they lead into the copy and not back to the working tree.
pub(crate) fn link_packages(live: &Path, copy: &Path) -> io::Result<()> {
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

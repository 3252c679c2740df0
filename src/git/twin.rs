//! Making a copy of the working tree hold exactly what a snapshot has.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::differ::Differ;
use super::disk::{self, Stamper};
use super::manifest::{Content, Entry, Manifest, Stamp};
use super::manifest_store::{Delta, ManifestStore};
use super::repo_path::RepoPath;
use super::repository::{BlobRequest, Repository};
use super::saved::SavedFiles;
use crate::files;
use crate::protocol::{Snapshot, Span};

/// The paths of a snapshot, from the top.
#[derive(Default)]
pub(crate) struct TreePaths {
    /// Its files and links.
    pub(crate) files: HashSet<PathBuf>,
    /// Its submodules, and any other repository in it.
    pub(crate) repositories: HashSet<PathBuf>,
    /// What git does not ignore, and the tree leaves out all the same. A folder stands for all that
    /// is in it.
    pub(crate) by_products: Vec<PathBuf>,
}

/// Makes a copy of a working tree, or the tree itself, match a snapshot.
pub(crate) struct Twin<'a> {
    pub(super) repository: &'a Repository,
    pub(super) store: &'a ManifestStore,
    pub(super) differ: Differ<'a>,
    pub(super) saved: SavedFiles<'a>,
}

impl Twin<'_> {
    /// Sorts the paths of `snapshot` by how a copy must treat them.
    pub(crate) fn paths(&self, snapshot: &Snapshot) -> Result<TreePaths> {
        let manifest = self.store.cached(snapshot)?;
        let folders = manifest.folders();
        let mut paths = TreePaths::default();
        for (name, entry) in &manifest.entries {
            if entry.is_by_product() {
                let outermost = name.outermost_folder_not_in(&folders);
                paths.by_products.push(OsStr::from_bytes(outermost.unwrap_or(name.bytes())).into());
            } else if entry.is_nested() {
                paths.repositories.insert(name.path().to_owned());
            } else {
                paths.files.insert(name.path().to_owned());
            }
        }
        paths.by_products.dedup();
        Ok(paths)
    }

    /// Rewrites the files at `top`, a fresh copy of the working tree, that may have changed since
    /// `snapshot` was taken.
    pub(crate) fn correct_copy(&self, top: &Path, snapshot: &Snapshot) -> Result<()> {
        let manifest = self.store.cached(snapshot)?;
        let mut originals = Stamper::new(&self.repository.top);
        let mut copies = Stamper::new(top);
        let mut wrong = Vec::new();
        for (name, entry) in &manifest.entries {
            let copy = copies.stamp(name)?;
            if copy.is_none() && entry.content == Content::Unreadable {
                // Without a file of this name, the copy would seem to have deleted it.
                disk::write(top, name, entry.stamp.mode, &[])?;
            }
            let is_unchanged =
                !entry.fresh && originals.stamp(name).ok() == Some(Some(entry.stamp));
            let is_right = match copy {
                Some(stamp) => is_unchanged || self.has_the_bytes(top, name, &stamp, entry)?,
                None => false,
            };
            if entry.content.is_saved() && !is_right {
                wrong.push((name, entry));
            }
        }
        self.write_saved(top, &wrong)
    }

    /// Whether the file `name` under `top`, whose stamp is `now`, is what `entry` saved.
    fn has_the_bytes(
        &self,
        top: &Path,
        name: &RepoPath,
        now: &Stamp,
        entry: &Entry,
    ) -> Result<bool> {
        if now.mode != entry.stamp.mode || now.size != entry.stamp.size || !entry.content.is_saved()
        {
            return Ok(false);
        }
        let id = self.repository.objects.id(now.size, disk::open(&top.join(name.path()), now)?)?;
        Ok(Some(id) == self.saved.raw_id_of(entry)?)
    }

    /// Takes a snapshot of this tree without reading a file. The tree must be a correct copy of
    /// what `original` has.
    pub(crate) fn adopt(&self, original: &Snapshot) -> Result<Snapshot> {
        let mut manifest = Manifest::clone(&*self.store.cached(original)?);
        let mut delta = Delta { head: manifest.head.clone(), ..Delta::default() };
        let mut stamper = Stamper::new(&self.repository.top);
        for (name, entry) in &manifest.entries {
            if let Some(stamp) = stamper.stamp(name)? {
                delta.written.push((name.clone(), Entry { stamp, fresh: false, ..entry.clone() }));
            }
        }

        let mut unseen = BTreeSet::new();
        for name in &manifest.unseen {
            if stamper.stamp(name)?.is_some() {
                unseen.insert(name.clone());
            }
        }
        delta.unseen = Some(unseen);

        let serial = self.store.save(Some(original.serial), delta, &mut manifest)?;
        Ok(Snapshot { serial, tree: original.tree.clone() })
    }

    /// Turns this tree, which is as `span.from` has it, into `span.to`, whatever is lost by that.
    /// Returns the paths that it could not write, since no snapshot holds their contents.
    pub(crate) fn overwrite(&self, span: &Span) -> Result<Vec<PathBuf>> {
        let names = self.differ.changed_on_disk(span)?;
        let target = self.store.load(span.to.serial)?;
        let mut saved = Vec::new();
        let mut unsaved = Vec::new();
        for name in &names {
            match target.entries.get(name) {
                Some(entry) if entry.content.is_saved() => saved.push((name, entry)),
                Some(entry) if entry.is_by_product() => {}
                Some(_) => unsaved.push(name.path().to_owned()),
                None if target.is_blind_to(name) => {}
                None => self.remove_with_empty_folders(name)?,
            }
        }
        self.write_saved(&self.repository.top, &saved)?;
        Ok(unsaved)
    }

    fn remove_with_empty_folders(&self, name: &RepoPath) -> Result<()> {
        if Stamper::new(&self.repository.top).stamp(name)?.is_none() {
            return Ok(());
        }
        files::remove_all(&self.repository.top.join(name.path()))?;
        disk::remove_empty_folders(&self.repository.top, name.folder_paths());
        Ok(())
    }

    /// Writes what was saved of `entries` under `top`, which must be a copy of ours.
    fn write_saved(&self, top: &Path, entries: &[(&RepoPath, &Entry)]) -> Result<()> {
        let mut requests = Vec::new();
        for &(name, entry) in entries {
            match &entry.content {
                Content::Blob(id) => {
                    requests.push(BlobRequest { file: (name, entry), id, size: entry.stamp.size });
                }
                Content::Copy(range) => replace(top, name, entry, &self.store.read(*range)?)?,
                _ => {}
            }
        }
        self.repository
            .each_blob(&requests, |(name, entry), bytes| replace(top, name, entry, bytes))
    }
}

/// Writes `bytes` at `name` with the mode of `entry`, whatever is in the way.
fn replace(top: &Path, name: &RepoPath, entry: &Entry, bytes: &[u8]) -> Result<()> {
    disk::clear_the_way(top, name)
        .and_then(|()| disk::write(top, name, entry.stamp.mode, bytes))
        .with_context(|| format!("cannot write {}", top.join(name.path()).display()))
}

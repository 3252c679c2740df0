//! Making a copy of the working tree hold exactly what a snapshot has.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Snapshots;
use super::disk::{self, Stamper};
use super::manifest::{Content, Entry, Manifest, Stamp};
use super::manifest_store::Delta;
use super::repo_path::RepoPath;
use super::undo::Recorded;
use crate::files;
use crate::protocol::{Snapshot, Span};

/// The paths of a snapshot, from the top.
#[derive(Default)]
pub(crate) struct TreePaths {
    /// Its files and links.
    pub(crate) files: HashSet<PathBuf>,
    /// Its submodules, and any other repository in it.
    pub(crate) repositories: HashSet<PathBuf>,
    /// What git does not ignore, and the tree leaves out all the same. A folder stands for all that is
    /// in it.
    pub(crate) by_products: Vec<PathBuf>,
}

impl Snapshots {
    pub(crate) fn paths(&self, snapshot: &Snapshot) -> Result<TreePaths> {
        let manifest = self.manifest(snapshot)?;
        let folders = manifest.folders();
        let mut paths = TreePaths::default();
        for (name, entry) in &manifest.entries {
            if entry.is_by_product() {
                let outermost =
                    name.folders().take_while(|folder| !folders.contains(folder)).last();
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

    /// The files at `top` have just been copied from the working tree. This rewrites those that may
    /// have changed there since `snapshot` was taken.
    pub(crate) fn correct_copy(&self, top: &Path, snapshot: &Snapshot) -> Result<()> {
        let manifest = self.manifest(snapshot)?;
        let mut originals = Stamper::new(self.top());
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
        Ok(Some(id) == self.raw_id_of(entry)?)
    }

    /// A snapshot of this tree, which is known to be a right copy of what `original` has. No file is
    /// read.
    pub(crate) fn adopt(&self, original: &Snapshot) -> Result<Snapshot> {
        let mut manifest = Manifest::clone(&*self.manifest(original)?);
        let mut delta = Delta { head: manifest.head.clone(), ..Delta::default() };
        let mut stamper = Stamper::new(self.top());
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

    /// Turns this tree, which is as `span.from` has it, into `span.to`, whatever is lost by that. Gives
    /// the paths that it could not write, since no snapshot holds their contents.
    pub(crate) fn overwrite(&self, span: &Span) -> Result<Vec<PathBuf>> {
        let names = self.changed_on_disk(span)?;
        let wanted = self.store.load(span.to.serial)?;
        let mut saved = Vec::new();
        let mut unsaved = Vec::new();
        for name in &names {
            match wanted.entries.get(name) {
                Some(entry) if entry.content.is_saved() => saved.push((name, entry)),
                Some(entry) if entry.is_by_product() => {}
                Some(_) => unsaved.push(name.path().to_owned()),
                None if matches!(Recorded::of(&wanted, name), Recorded::Unseen) => {}
                None => self.remove_with_empty_folders(name)?,
            }
        }
        self.write_saved(self.top(), &saved)?;
        Ok(unsaved)
    }

    /// The paths at which `snapshot` differs from `other`, less those that it takes for by-products.
    pub(crate) fn unlike(&self, snapshot: &Snapshot, other: &Snapshot) -> Result<Vec<String>> {
        let manifest = self.manifest(snapshot)?;
        let mut names = self.changed(&snapshot.tree, &other.tree)?;
        names.retain(|name| !manifest.entries.get(name).is_some_and(Entry::is_by_product));
        Ok(names.iter().map(|name| name.seen_from(self.prefix())).collect())
    }

    fn remove_with_empty_folders(&self, name: &RepoPath) -> Result<()> {
        if Stamper::new(self.top()).stamp(name)?.is_none() {
            return Ok(());
        }
        files::remove_all(&self.top().join(name.path()))?;
        for folder in name.folders() {
            if std::fs::remove_dir(self.top().join(OsStr::from_bytes(folder))).is_err() {
                break;
            }
        }
        Ok(())
    }

    /// Writes what was saved of `entries` under `top`, which must be a copy of ours.
    fn write_saved(&self, top: &Path, entries: &[(&RepoPath, &Entry)]) -> Result<()> {
        let write = |(name, entry): (&RepoPath, &Entry), bytes: &[u8]| {
            disk::clear_the_way(top, name)
                .and_then(|()| disk::write(top, name, entry.stamp.mode, bytes))
                .with_context(|| format!("cannot write {}", top.join(name.path()).display()))
        };
        let mut in_git = Vec::new();
        for &(name, entry) in entries {
            match &entry.content {
                Content::Blob(id) => in_git.push(((name, entry), id.as_str(), entry.stamp.size)),
                Content::Copy(place) => write((name, entry), &self.store.read(*place)?)?,
                _ => {}
            }
        }
        self.each_blob(&in_git, write)
    }
}

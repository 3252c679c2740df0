//! Files that git does not store as they are, because it changes their line ends or runs a filter.
//! Checks read the bytes on disk, so those are saved too, and count towards the tree's id.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::differ::Differ;
use super::manifest::{Content, Entry, Manifest};
use super::manifest_store::Delta;
use super::objects::WRITING;
use super::repo_path::{RepoPath, quoted};
use super::repository::Repository;
use super::saved::SavedFiles;
use super::tree::{TreeEdits, entries};
use crate::protocol::TreeId;

/// Entries that a snapshot is about to write.
type Written<'a> = [&'a mut (RepoPath, Entry)];

/// Finds and saves the converted files of a snapshot that is being taken.
pub(super) struct Conversions<'a> {
    pub(super) repository: &'a Repository,
    pub(super) differ: Differ<'a>,
    pub(super) saved: SavedFiles<'a>,
}

impl Conversions<'_> {
    /// Marks those of `files` as converted that have other bytes in `tree`.
    pub(super) fn note(&self, tree: &TreeId, files: &mut Written<'_>) -> Result<()> {
        let names: Vec<_> = files.iter().map(|(name, _)| name).collect();
        let ids = self.repository.ids_in(tree, &names)?;
        for ((_, entry), id) in files.iter_mut().zip(ids) {
            entry.converted = entry.stamp.mode.is_file() && entry.content != Content::Blob(id);
        }
        Ok(())
    }

    /// The edits that give each unedited file of `tree` the blob that `head` has. Without them, git
    /// would change a file that was committed before the rule that converts it.
    pub(super) fn as_committed(
        &self,
        head: &TreeId,
        tree: &TreeId,
        files: &Written<'_>,
    ) -> Result<TreeEdits> {
        let mut edits = TreeEdits::default();
        let converted: HashMap<_, _> = files
            .iter()
            .filter(|(_, entry)| entry.converted)
            .map(|(name, entry)| (name, entry))
            .collect();
        if converted.is_empty() {
            return Ok(edits);
        }

        let changed: BTreeSet<_> = self.differ.changed(head, tree)?.into_iter().collect();
        let mut suspects = entries(&self.repository.git, tree)?;
        suspects.retain(|file| converted.contains_key(&file.name) && changed.contains(&file.name));
        let names: Vec<_> = suspects.iter().map(|file| &file.name).collect();
        for (file, committed_id) in suspects.iter().zip(self.repository.ids_in(head, &names)?) {
            if self.is_a_checkout_of(&committed_id, &file.name, converted[&file.name])? {
                edits.set(&file.name, &file.mode, &committed_id);
            }
        }
        Ok(edits)
    }

    /// Whether `entry` has the bytes that git writes when it checks the blob `id` out as `name`.
    fn is_a_checkout_of(&self, id: &str, name: &RepoPath, entry: &Entry) -> Result<bool> {
        let size = entry.stamp.size;
        let path = [b"--path=", name.bytes()].concat();
        let args = [b"cat-file", &b"--filters"[..], &path, id.as_bytes()].map(OsStr::from_bytes);
        // This fails for a file that is new.
        let Ok(output) = self.repository.git.read(&args, size as usize + 1) else {
            return Ok(false);
        };
        let id_of_output = self.repository.objects.id(size, output.bytes.as_slice())?;
        Ok(entry.content == Content::Blob(id_of_output))
    }

    /// Saves the bytes of those of `files` that the tree has in another form.
    pub(super) fn save_raw(&self, files: &mut Written<'_>) -> Result<()> {
        let objects = &self.repository.objects;
        let mut ids = Vec::new();
        let mut unsaved = Vec::new();
        for (name, entry) in files.iter_mut().filter(|(_, entry)| entry.converted) {
            match &entry.content {
                Content::Blob(id) if objects.has(id) => ids.push(id.clone()),
                _ if self.repository.top.join(name.path()).is_file() => unsaved.push((name, entry)),
                _ => entry.content = Content::Unreadable,
            }
        }

        if !unsaved.is_empty() {
            let paths: String =
                unsaved.iter().map(|(name, _)| quoted(name.path()) + "\n").collect();
            let save = ["hash-object", "-w", "--no-filters", "--stdin-paths"];
            let output = objects.git.clone().with_settings(&WRITING).feed(&save, paths.into())?;
            for ((_, entry), id) in unsaved.into_iter().zip(String::from_utf8(output)?.lines()) {
                entry.content = Content::Blob(id.to_owned());
                ids.push(id.to_owned());
            }
        }
        Ok(objects.keep(&ids)?)
    }

    /// The mark of the tree that `delta` makes of `before`. Each converted file adds its own to it
    /// by exclusive or, so the same bytes give the same mark, in whatever order they came about.
    pub(super) fn mark_after(
        &self,
        tree: &TreeId,
        before: &Manifest,
        delta: &Delta,
    ) -> Result<u128> {
        let mut mark = tree.mark();
        // The tree keeps what it had of a by-product.
        for (name, entry) in delta.written.iter().filter(|(_, entry)| !entry.is_by_product()) {
            mark ^= self.mark_of(tree, name, before.entries.get(name))?;
            mark ^= self.mark_of(tree, name, Some(entry))?;
        }
        for name in &delta.removed {
            mark ^= self.mark_of(tree, name, before.entries.get(name))?;
        }
        Ok(mark)
    }

    /// What one file adds to a tree's mark, which is zero unless git converted it.
    fn mark_of(&self, tree: &TreeId, name: &RepoPath, entry: Option<&Entry>) -> Result<u128> {
        let Some(entry) = entry else { return Ok(0) };
        let Some(id) = self.saved.raw_id_of(entry)? else { return Ok(0) };
        // The first release did not record what git converted.
        let is_from_the_first_release = matches!(entry.content, Content::Copy(_));
        let is_converted = entry.converted
            || (is_from_the_first_release
                && self.repository.ids_in(tree, &[name])? != [id.as_str()]);
        if !is_converted {
            return Ok(0);
        }
        let digest = Sha256::digest([id.as_bytes(), name.bytes()].concat());
        Ok(digest.iter().fold(0, |mark, &byte| mark << 8 | u128::from(byte)))
    }
}

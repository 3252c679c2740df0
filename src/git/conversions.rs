//! Files that git does not store as they are, because it changes their line ends or runs a filter.
//! Checks read the bytes on disk, so those are saved too, and count towards the tree's id.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::Snapshots;
use super::manifest::{Content, Entry, Manifest};
use super::manifest_store::Delta;
use super::objects::WRITING;
use super::repo_path::{RepoPath, quoted};
use super::tree::{TreeEdits, entries};
use crate::protocol::{Span, TreeId};

/// Entries that a snapshot is about to write.
type Written<'a> = [&'a mut (RepoPath, Entry)];

impl Snapshots {
    /// The id of the bytes that `entry` saved.
    pub(super) fn raw_id_of(&self, entry: &Entry) -> Result<Option<String>> {
        Ok(match &entry.content {
            Content::Blob(id) => Some(id.clone()),
            Content::Copy(place) => {
                Some(self.repository.objects.id(place.length, &*self.store.read(*place)?)?)
            }
            _ => None,
        })
    }

    /// Finds out which of `files` have other bytes in `tree`.
    pub(super) fn note_conversions(&self, tree: &TreeId, files: &mut Written<'_>) -> Result<()> {
        let names: Vec<_> = files.iter().map(|(name, _)| name).collect();
        let ids = self.repository.ids_in(tree, &names)?;
        for ((_, entry), id) in files.iter_mut().zip(ids) {
            entry.converted = entry.stamp.mode.is_file() && entry.content != Content::Blob(id);
        }
        Ok(())
    }

    /// Git would change a file that was committed before the rule that converts it, though nobody
    /// has edited it. These edits give each such file of `tree` the blob that `head` has.
    pub(super) fn as_committed(
        &self,
        [head, tree]: [&TreeId; 2],
        files: &Written<'_>,
    ) -> Result<TreeEdits> {
        let (git, mut edits) = (&self.repository.git, TreeEdits::default());
        let converted = files.iter().filter(|(_, entry)| entry.converted);
        let converted: HashMap<_, _> = converted.map(|(name, entry)| (name, entry)).collect();
        if converted.is_empty() {
            return Ok(edits);
        }
        let changed = BTreeSet::from_iter(self.changed(head, tree)?);
        let mut suspects = entries(git, tree)?;
        suspects.retain(|it| converted.contains_key(&it.name) && changed.contains(&it.name));
        let names: Vec<_> = suspects.iter().map(|it| &it.name).collect();
        for (file, committed) in suspects.iter().zip(self.repository.ids_in(head, &names)?) {
            let Entry { stamp, content, .. } = converted[&file.name];
            let path = [b"--path=", file.name.bytes()].concat();
            let args = [b"cat-file", &b"--filters"[..], &path, committed.as_bytes()];
            // This fails for a file that is new.
            if let Ok(checked_out) = git.read(&args.map(OsStr::from_bytes), stamp.size as usize + 1)
                && *content
                    == Content::Blob(self.repository.objects.id(stamp.size, &*checked_out.bytes)?)
            {
                edits.set(&file.name, &file.mode, &committed);
            }
        }
        Ok(edits)
    }

    /// Saves the bytes of those of `files` that the tree has in another form.
    pub(super) fn save_raw(&self, files: &mut Written<'_>) -> Result<()> {
        let (objects, mut ids, mut lacking) = (&self.repository.objects, Vec::new(), Vec::new());
        for (name, entry) in files.iter_mut().filter(|(_, entry)| entry.converted) {
            match &entry.content {
                Content::Blob(id) if objects.has(id) => ids.push(id.clone()),
                _ if self.repository.top.join(name.path()).is_file() => lacking.push((name, entry)),
                _ => entry.content = Content::Unreadable,
            }
        }
        if !lacking.is_empty() {
            let lines: String =
                lacking.iter().map(|(name, _)| quoted(name.path()) + "\n").collect();
            let save = ["hash-object", "-w", "--no-filters", "--stdin-paths"];
            let saved = objects.git.clone().with_settings(&WRITING).feed(&save, lines.into())?;
            for ((_, entry), id) in lacking.into_iter().zip(String::from_utf8(saved)?.lines()) {
                entry.content = Content::Blob(id.to_owned());
                ids.push(id.to_owned());
            }
        }
        Ok(objects.keep(&ids)?)
    }

    /// The mark of the tree that `delta` makes of `before`. Each converted file adds its own to it by
    /// exclusive or, so the same bytes give the same mark, in whatever order they came about.
    pub(super) fn mark_after(
        &self,
        tree: &TreeId,
        before: &Manifest,
        delta: &Delta,
    ) -> Result<u128> {
        let of = |name: &RepoPath, entry: Option<&Entry>| {
            let Some(entry) = entry else { return Ok(0) };
            // The first release did not record what git converted.
            let is_old = matches!(entry.content, Content::Copy(_));
            let Some(id) = self.raw_id_of(entry)? else { return Ok(0) };
            let converted =
                entry.converted || is_old && self.repository.ids_in(tree, &[name])? != [&*id];
            let digest = converted.then(|| Sha256::digest([id.as_bytes(), name.bytes()].concat()));
            anyhow::Ok(digest.iter().flatten().fold(0, |mark, &byte| mark << 8 | u128::from(byte)))
        };
        // The tree keeps what it had of a by-product.
        let written = delta.written.iter().filter(|(_, entry)| !entry.is_by_product());
        let written = written.map(|(name, entry)| (name, Some(entry)));
        let mut changes = written.chain(delta.removed.iter().map(|name| (name, None)));
        changes.try_fold(tree.mark(), |mark, (name, new)| {
            Ok(mark ^ of(name, before.entries.get(name))? ^ of(name, new)?)
        })
    }

    /// The paths whose bytes changed over `span`, whether or not git's form of them did.
    pub(super) fn changed_on_disk(&self, Span { from, to }: &Span) -> Result<BTreeSet<RepoPath>> {
        let mut names = BTreeSet::from_iter(self.changed(&from.tree, &to.tree)?);
        if from.tree.mark() != to.tree.mark() {
            let before = self.store.load(from.serial)?;
            for (name, new) in self.store.load(to.serial)?.entries {
                if let Some(old) =
                    before.entries.get(&name).filter(|old| old.content != new.content)
                    && let Some((old, new)) = self.raw_id_of(old)?.zip(self.raw_id_of(&new)?)
                    && old != new
                {
                    names.insert(name);
                }
            }
        }
        Ok(names)
    }
}

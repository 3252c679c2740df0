//! The files of a snapshot, as they would be committed.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::Snapshots;
use super::repo_path::RepoPath;
use super::tree::{TreeEntry, entries};
use crate::protocol::{Fingerprint, Snapshot, Span};
use crate::text::globs;

/// How many bytes of files are in memory at once, unless one alone is larger.
const BATCH_BYTES: u64 = 32 << 20;

impl Snapshots {
    /// Every path that changed, both ends of a rename included.
    pub(crate) fn fingerprints(&self, span: &Span) -> Result<Vec<Fingerprint>> {
        let (changed, present) = self.changed_entries(span)?;
        let mut prints = HashMap::new();
        self.each_file(&present, |entry, bytes| {
            prints.insert(&entry.name, (entry.mode.clone(), hex::encode(Sha256::digest(bytes))));
            Ok(())
        })?;
        let print = |name: &RepoPath| {
            let (mode, sha256) = prints.remove(name).unwrap_or_default();
            Fingerprint { path: name.seen_from(&self.repository.prefix), mode, sha256 }
        };
        Ok(changed.iter().map(print).collect())
    }

    /// Writes the changed files that match into `folder`, under their paths from the top.
    pub(crate) fn collect(
        &self,
        span: &Span,
        patterns: &[String],
        folder: &Path,
    ) -> Result<Vec<PathBuf>> {
        let (globs, (_, mut files)) = (globs(patterns)?, self.changed_entries(span)?);
        files.retain(|entry| globs.is_match(entry.name.seen_from(&self.repository.prefix)));
        let mut written = Vec::new();
        self.each_file(&files, |entry, bytes| {
            let path = folder.join(entry.name.path());
            (fs::create_dir_all(path.parent().unwrap_or(folder)))
                .and_then(|()| fs::write(&path, bytes))
                .with_context(|| format!("cannot write {}", path.display()))?;
            written.push(path);
            Ok(())
        })?;
        Ok(written)
    }

    /// Those of `patterns` that match no file with something in it.
    pub(crate) fn unmet(&self, snapshot: &Snapshot, patterns: &[String]) -> Result<Vec<String>> {
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
        let files = entries(&self.repository.git, &snapshot.tree)?;
        let files = files.iter().filter(|entry| entry.size.is_some_and(|size| size > 0));
        let paths: Vec<_> = files.map(|it| it.name.seen_from(&self.repository.prefix)).collect();
        let mut unmet = Vec::new();
        for pattern in patterns {
            let glob = globs(std::slice::from_ref(pattern))?;
            unmet.extend((!paths.iter().any(|path| glob.is_match(path))).then(|| pattern.clone()));
        }
        Ok(unmet)
    }

    /// The changed paths, and the entries of those that were not deleted.
    fn changed_entries(&self, span: &Span) -> Result<(BTreeSet<RepoPath>, Vec<TreeEntry>)> {
        let changed = BTreeSet::from_iter(self.changed(&span.from.tree, &span.to.tree)?);
        let mut present = entries(&self.repository.git, &span.to.tree)?;
        present.retain(|entry| changed.contains(&entry.name));
        Ok((changed, present))
    }

    /// The bytes of a submodule are the id of its commit.
    fn each_file<'a>(
        &self,
        files: &'a [TreeEntry],
        mut visit: impl FnMut(&'a TreeEntry, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (submodules, files): (Vec<_>, Vec<_>) = files.iter().partition(|it| it.is_submodule());
        submodules.iter().try_for_each(|entry| visit(entry, entry.id.as_bytes()))?;
        let blobs = files.iter().map(|entry| (*entry, &*entry.id, entry.size.unwrap_or(0)));
        self.each_blob(&blobs.collect::<Vec<_>>(), visit)
    }

    /// Each of `files` comes with the id and the size of its blob.
    pub(super) fn each_blob<T: Copy>(
        &self,
        mut files: &[(T, &str, u64)],
        mut visit: impl FnMut(T, &[u8]) -> Result<()>,
    ) -> Result<()> {
        while !files.is_empty() {
            let mut bytes = 0;
            let fitting = files.iter().take_while(|(_, _, size)| {
                bytes += size;
                bytes <= BATCH_BYTES
            });
            let (batch, rest) = files.split_at(fitting.count().max(1));
            let blobs = self.repository.blobs(&batch.iter().map(|(_, id, _)| *id).collect())?;
            for (file, id, _) in batch {
                let lost = || format!("the repository has lost the object {id}");
                visit(*file, blobs.get(*id).with_context(lost)?)?;
            }
            files = rest;
        }
        Ok(())
    }
}

//! The files of a snapshot, as they would be committed.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::GitError;
use super::differ::Differ;
use super::repo_path::RepoPath;
use super::repository::{BlobRequest, Repository};
use super::tree::{TreeEntry, entries};
use crate::protocol::{Fingerprint, Snapshot, Span};
use crate::text::globs;

/// The largest file that [`Contents::file`] returns.
const TEXT_LIMIT: usize = 8 << 20;

/// Reads the files of snapshots in git's form.
#[derive(Clone, Copy)]
pub(crate) struct Contents<'a> {
    pub(super) repository: &'a Repository,
    pub(super) differ: Differ<'a>,
}

impl Contents<'_> {
    /// Reads one file. Returns `None` if it is absent, not a file, or over [`TEXT_LIMIT`].
    pub(crate) fn file(&self, snapshot: &Snapshot, path: &str) -> Result<Option<Vec<u8>>> {
        // Git resolves `..` in a path that starts with `./`, and refuses one that leads outside.
        let object = format!("{}:./{}", snapshot.tree, self.repository.prefix.join(path).display());
        match self.repository.git.read(&["cat-file", "blob", &object], TEXT_LIMIT) {
            Ok(file) if file.truncated => Ok(None),
            Ok(file) => Ok(Some(file.bytes)),
            Err(GitError::Failed { code: Some(128), .. }) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// The mode and the digest of every path that changed, both ends of a rename included. A
    /// deleted path has neither.
    pub(crate) fn fingerprints(&self, span: &Span) -> Result<Vec<Fingerprint>> {
        let (changed, present) = self.changed_entries(span)?;
        let mut digests = HashMap::new();
        self.each_file(&present, |entry, bytes| {
            digests.insert(&entry.name, (entry.mode.clone(), hex::encode(Sha256::digest(bytes))));
            Ok(())
        })?;

        let mut fingerprints = Vec::new();
        for name in &changed {
            let (mode, sha256) = digests.remove(name).unwrap_or_default();
            fingerprints.push(Fingerprint { path: self.repository.shown(name), mode, sha256 });
        }
        Ok(fingerprints)
    }

    /// Writes the changed files that match into `folder`, under their paths from the top.
    pub(crate) fn collect(
        &self,
        span: &Span,
        patterns: &[String],
        folder: &Path,
    ) -> Result<Vec<PathBuf>> {
        let globs = globs(patterns)?;
        let (_, mut files) = self.changed_entries(span)?;
        files.retain(|entry| globs.is_match(self.repository.shown(&entry.name)));

        let mut written = Vec::new();
        self.each_file(&files, |entry, bytes| {
            let path = folder.join(entry.name.path());
            fs::create_dir_all(path.parent().unwrap_or(folder))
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
        let paths: Vec<_> = entries(&self.repository.git, &snapshot.tree)?
            .iter()
            .filter(|entry| entry.size.is_some_and(|size| size > 0))
            .map(|entry| self.repository.shown(&entry.name))
            .collect();

        let mut unmet = Vec::new();
        for pattern in patterns {
            let glob = globs(std::slice::from_ref(pattern))?;
            if !paths.iter().any(|path| glob.is_match(path)) {
                unmet.push(pattern.clone());
            }
        }
        Ok(unmet)
    }

    /// The changed paths, and the entries of those that were not deleted.
    fn changed_entries(&self, span: &Span) -> Result<(BTreeSet<RepoPath>, Vec<TreeEntry>)> {
        let changed: BTreeSet<_> = self.differ.changed_in(span)?.into_iter().collect();
        let mut present = entries(&self.repository.git, &span.to.tree)?;
        present.retain(|entry| changed.contains(&entry.name));
        Ok((changed, present))
    }

    /// Calls `visit` with the bytes of each file. Those of a submodule are the id of its commit.
    fn each_file<'a>(
        &self,
        files: &'a [TreeEntry],
        mut visit: impl FnMut(&'a TreeEntry, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut requests = Vec::new();
        for file in files {
            if file.is_submodule() {
                visit(file, file.id.as_bytes())?;
            } else {
                requests.push(BlobRequest { file, id: &file.id, size: file.size.unwrap_or(0) });
            }
        }
        self.repository.each_blob(&requests, visit)
    }
}

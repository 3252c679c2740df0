//! What differs between two snapshots.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};

use super::manifest_store::ManifestStore;
use super::repo_path::{RepoPath, fields};
use super::repository::Repository;
use super::saved::SavedFiles;
use super::{CappedOutput, patch};
use crate::diff::{Diff, FileDiff};
use crate::parallel::both;
use crate::protocol::{ChangeKind, Changes, FileChange, Snapshot, Span, TreeId};
use crate::text::{Masker, globs};

/// The most of a diff that is read. Files past it are still listed, with their line counts.
const DIFF_LIMIT: usize = 8 << 20;
const PATCH_LIMIT: usize = 128 << 20;

const DIFF_TREE: [&str; 5] =
    ["diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"];
const RENAMES: [&str; 2] = ["--find-renames", "-l1000"];

/// A cache of the last few diffs. A survey and the cards after it ask about the same trees.
#[derive(Default)]
pub(super) struct RecentDiffs(Mutex<VecDeque<(String, Arc<CappedOutput>)>>);

impl RecentDiffs {
    const KEPT: usize = 4;

    fn get(&self, command: &str) -> Option<Arc<CappedOutput>> {
        let diffs = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (_, output) = diffs.iter().find(|(cached, _)| cached == command)?;
        Some(Arc::clone(output))
    }

    fn insert(&self, command: String, output: Arc<CappedOutput>) {
        let mut diffs = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        diffs.push_front((command, output));
        diffs.truncate(Self::KEPT);
    }
}

/// Whether a patch holds the contents of binary files.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Binaries {
    Included,
    NamedOnly,
}

/// Compares snapshots, and changes nothing.
#[derive(Clone, Copy)]
pub(crate) struct Differ<'a> {
    pub(super) repository: &'a Repository,
    pub(super) store: &'a ManifestStore,
    pub(super) recent: &'a RecentDiffs,
}

impl Differ<'_> {
    /// Lists the first files that changed over `span`, and counts the files and lines of all.
    pub(crate) fn changes(&self, span: &Span) -> Result<Changes> {
        let files = self.summaries(span)?;
        Ok(Changes {
            files: files.iter().take(Changes::LISTED).map(|file| file.change.clone()).collect(),
            total_files: files.len(),
            added: files.iter().map(|file| file.change.added).sum(),
            removed: files.iter().map(|file| file.change.removed).sum(),
        })
    }

    /// As [`Self::changes`], with the files whose change git converts away.
    pub(crate) fn changes_on_disk(&self, span: &Span) -> Result<Changes> {
        let mut changes = self.changes(span)?;
        if span.from.tree.mark() == span.to.tree.mark() {
            return Ok(changes);
        }

        let mut only_on_disk = self.changed_on_disk(span)?;
        for name in self.changed_in(span)? {
            only_on_disk.remove(&name);
        }
        changes.total_files += only_on_disk.len();
        for name in only_on_disk.iter().take(Changes::LISTED - changes.files.len()) {
            let path = self.repository.shown(name);
            changes.files.push(FileChange {
                path,
                kind: ChangeKind::Modified,
                added: 0,
                removed: 0,
            });
        }
        Ok(changes)
    }

    /// The whole diff of `span`, secret paths included. See [`Diff::without_secrets`].
    pub(crate) fn diff(&self, span: &Span, masker: &Masker) -> Result<Diff> {
        if !span.moved_in_git() {
            return Ok(Diff::default());
        }
        let options = [&RENAMES[..], &["--patch"]].concat();
        let (files, patch) = both(
            || self.summaries(span),
            || self.diff_tree(&options, &span.from.tree, &span.to.tree, DIFF_LIMIT),
        );
        let mut files = files?;
        let patch = patch?;

        // Only whole lines are kept, since half a key would not be masked.
        let end = patch.bytes.iter().rposition(|&byte| byte == b'\n').unwrap_or(0);
        patch::fill_in_hunks(&mut files, &masker.decode(&patch.bytes[..end]));
        Ok(Diff { files, truncated: patch.truncated })
    }

    /// The diff in the form that `git apply` reads, with paths from the top of the repository.
    pub(crate) fn patch(&self, span: &Span, binaries: Binaries) -> Result<Vec<u8>> {
        let form = match binaries {
            Binaries::Included => "--binary",
            Binaries::NamedOnly => "--patch",
        };
        let options = [&RENAMES[..], &[form]].concat();
        let patch = self.diff_tree(&options, &span.from.tree, &span.to.tree, PATCH_LIMIT)?;
        ensure!(
            !patch.truncated,
            "the patch is over the limit of {} MiB; `dev-agent show` lists the files",
            PATCH_LIMIT >> 20
        );
        Ok(Arc::unwrap_or_clone(patch).bytes)
    }

    /// Every changed path that matches one of `patterns`, both ends of a rename included.
    pub(crate) fn changed_matching(&self, span: &Span, patterns: &[String]) -> Result<Vec<String>> {
        if patterns.is_empty() || !span.moved() {
            return Ok(Vec::new());
        }
        let globs = globs(patterns)?;
        let names = self.changed_on_disk(span)?;
        let paths = names.iter().map(|name| self.repository.shown(name));
        Ok(paths.filter(|path| globs.is_match(path)).collect())
    }

    /// The paths whose bytes are not in `to` as they are in `snapshot`.
    pub(crate) fn differences_between(
        &self,
        snapshot: &Snapshot,
        to: Snapshot,
    ) -> Result<Vec<String>> {
        let span = Span { from: snapshot.clone(), to };
        let names = self.changed_on_disk(&span)?;
        self.less_by_products(names.into_iter().collect(), snapshot, &span.to.tree)
    }

    /// The paths at which the tree `other` differs from `snapshot`.
    pub(crate) fn differences_from(
        &self,
        snapshot: &Snapshot,
        other: &TreeId,
    ) -> Result<Vec<String>> {
        self.less_by_products(self.changed(&snapshot.tree, other)?, snapshot, other)
    }

    /// The paths at which `snapshot` differs from `other`, less those that it takes for
    /// by-products.
    pub(crate) fn unlike(&self, snapshot: &Snapshot, other: &Snapshot) -> Result<Vec<String>> {
        let manifest = self.store.cached(snapshot)?;
        let mut names = self.changed(&snapshot.tree, &other.tree)?;
        names.retain(|name| !manifest.has_by_product(name.bytes()));
        Ok(names.iter().map(|name| self.repository.shown(name)).collect())
    }

    /// The paths at which two trees differ, in git's form.
    pub(super) fn changed(&self, from: &TreeId, to: &TreeId) -> Result<Vec<RepoPath>> {
        if from.in_git() == to.in_git() {
            return Ok(Vec::new());
        }
        let names = self.diff_tree(&["-z", "--name-only"], from, to, usize::MAX)?;
        Ok(fields(&names.bytes).map(RepoPath::new).collect())
    }

    /// The old and the new path of each file that git takes to be renamed between two trees.
    pub(super) fn renames(&self, from: &TreeId, to: &TreeId) -> Result<Vec<[RepoPath; 2]>> {
        let options = [&RENAMES[..], &["-z", "--name-status", "--diff-filter=R"]].concat();
        let output = self.diff_tree(&options, from, to, usize::MAX)?;
        let fields: Vec<_> = fields(&output.bytes).collect();
        let rows = fields.as_chunks().0.iter();
        Ok(rows.map(|[_status, old, new]| [RepoPath::new(old), RepoPath::new(new)]).collect())
    }

    /// The paths that changed over `span`, in git's form.
    pub(super) fn changed_in(&self, span: &Span) -> Result<Vec<RepoPath>> {
        self.changed(&span.from.tree, &span.to.tree)
    }

    /// The paths whose bytes changed over `span`, whether or not git's form of them did.
    pub(super) fn changed_on_disk(&self, span: &Span) -> Result<BTreeSet<RepoPath>> {
        let mut names: BTreeSet<_> = self.changed_in(span)?.into_iter().collect();
        if span.from.tree.mark() == span.to.tree.mark() {
            return Ok(names);
        }

        let saved = SavedFiles { repository: self.repository, store: self.store };
        let before = self.store.load(span.from.serial)?;
        for (name, new) in self.store.load(span.to.serial)?.entries {
            let Some(old) = before.entries.get(&name) else { continue };
            if old.content == new.content {
                continue;
            }
            let old_id = saved.raw_id_of(old)?;
            let new_id = saved.raw_id_of(&new)?;
            if old_id.is_some() && new_id.is_some() && old_id != new_id {
                names.insert(name);
            }
        }
        Ok(names)
    }

    /// `names` as a person would write them, less the by-products of `snapshot` that `other` lacks.
    fn less_by_products(
        &self,
        mut names: Vec<RepoPath>,
        snapshot: &Snapshot,
        other: &TreeId,
    ) -> Result<Vec<String>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        // A file that became a by-product late is in the tree, but nobody need commit it.
        let manifest = self.store.load(snapshot.serial)?;
        let only_deleted = ["-z", "--name-only", "--diff-filter=D"];
        let deleted = self.diff_tree(&only_deleted, &snapshot.tree, other, usize::MAX)?;
        let by_products: HashSet<RepoPath> = fields(&deleted.bytes)
            .map(RepoPath::new)
            .filter(|name| manifest.has_by_product(name.bytes()))
            .collect();
        names.retain(|name| !by_products.contains(name));
        Ok(names.iter().map(|name| self.repository.shown(name)).collect())
    }

    /// Each changed file with its line counts, and without its hunks.
    fn summaries(&self, span: &Span) -> Result<Vec<FileDiff>> {
        if !span.moved_in_git() {
            return Ok(Vec::new());
        }
        let options = [&RENAMES[..], &["-z", "--raw", "--numstat"]].concat();
        let output = self.diff_tree(&options, &span.from.tree, &span.to.tree, usize::MAX)?;
        patch::summaries(&output.bytes, &self.repository.prefix)
            .context("git described a change in a form that dev-agent does not know")
    }

    /// Runs `git diff-tree`, unless its output is in the cache.
    fn diff_tree(
        &self,
        options: &[&str],
        from: &TreeId,
        to: &TreeId,
        limit: usize,
    ) -> Result<Arc<CappedOutput>> {
        let from = from.to_string();
        let to = to.to_string();
        let args = [&DIFF_TREE, options, &[&from, &to]].concat();
        let command = args.join(" ");
        if let Some(output) = self.recent.get(&command) {
            return Ok(output);
        }

        // Attributes are off, so that an agent cannot hide its change by calling the file binary.
        let output = Arc::new(self.repository.plain.read(&args, limit)?);
        if output.bytes.len() <= DIFF_LIMIT {
            self.recent.insert(command, Arc::clone(&output));
        }
        Ok(output)
    }
}

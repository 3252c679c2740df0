//! What differs between two snapshots, and what one of them holds.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};

use super::manifest::Entry;
use super::repo_path::{RepoPath, fields};
use super::{CappedOutput, GitError, Snapshots, patch};
use crate::diff::{Diff, FileDiff};
use crate::parallel::both;
use crate::protocol::{Cause, ChangeKind, Changes, FileChange, Snapshot, Span, TreeId};
use crate::text::{Masker, globs};

/// The most of a diff that is read. Files past it are still listed, with their line counts.
const DIFF_LIMIT: usize = 8 << 20;
const PATCH_LIMIT: usize = 128 << 20;
/// The largest file that [`Snapshots::file`] returns.
const TEXT_LIMIT: usize = 8 << 20;

const DIFF_TREE: [&str; 5] =
    ["diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"];
const RENAMES: [&str; 2] = ["--find-renames", "-l1000"];

/// A cache of the last few diffs. A survey and the cards after it ask about the same trees.
#[derive(Default)]
pub(super) struct Recent(Mutex<VecDeque<(String, Arc<CappedOutput>)>>);

impl Recent {
    const KEPT: usize = 4;
}

/// Whether a patch holds the contents of binary files.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Binaries {
    Included,
    NamedOnly,
}

impl Snapshots {
    pub(crate) fn changes(&self, span: &Span) -> Result<Changes> {
        let files = self.summaries(span)?;
        let changes = || files.iter().map(|file| &file.change);
        Ok(Changes {
            files: changes().take(Changes::LISTED).cloned().collect(),
            total_files: files.len(),
            added: changes().map(|change| change.added).sum(),
            removed: changes().map(|change| change.removed).sum(),
        })
    }

    /// As [`Self::changes`], with the files whose change git converts away.
    pub(crate) fn changes_on_disk(&self, span: &Span) -> Result<Changes> {
        let mut changes = self.changes(span)?;
        if span.from.tree.mark() == span.to.tree.mark() {
            return Ok(changes);
        }
        let mut names = self.changed_on_disk(span)?;
        for shown in self.changed(&span.from.tree, &span.to.tree)? {
            names.remove(&shown);
        }
        changes.total_files += names.len();
        for name in names.iter().take(Changes::LISTED - changes.files.len()) {
            let path = name.seen_from(&self.repository.prefix);
            changes.files.push(FileChange {
                path,
                kind: ChangeKind::Modified,
                added: 0,
                removed: 0,
            });
        }
        Ok(changes)
    }

    /// All of it, secret paths included. See [`Diff::without_secrets`].
    pub(crate) fn diff(&self, span: &Span, masker: &Masker) -> Result<Diff> {
        if !span.moved_in_git() {
            return Ok(Diff::default());
        }
        let options = [&RENAMES[..], &["--patch"]].concat();
        let (from, to) = (&span.from.tree, &span.to.tree);
        let (files, patch) =
            both(|| self.summaries(span), || self.diff_tree(&options, from, to, DIFF_LIMIT));
        let (mut files, patch) = (files?, patch?);
        // Only whole lines are kept, since half a key would not be masked.
        let whole = patch.bytes.iter().rposition(|&byte| byte == b'\n').unwrap_or(0);
        patch::fill_in_hunks(&mut files, &masker.decode(&patch.bytes[..whole]));
        Ok(Diff { files, truncated: patch.truncated })
    }

    /// The form that `git apply` reads, with paths from the top of the repository.
    pub(crate) fn patch(&self, span: &Span, binaries: Binaries) -> Result<Vec<u8>> {
        let form = if binaries == Binaries::Included { "--binary" } else { "--patch" };
        let options = [&RENAMES[..], &[form]].concat();
        let patch = self.diff_tree(&options, &span.from.tree, &span.to.tree, PATCH_LIMIT)?;
        ensure!(
            !patch.truncated,
            "the patch is over the limit of {} MiB; `dev-agent show` lists the files",
            PATCH_LIMIT >> 20
        );
        Ok(Arc::unwrap_or_clone(patch).bytes)
    }

    /// Every changed path that matches, both ends of a rename included.
    pub(crate) fn changed_matching(&self, span: &Span, patterns: &[String]) -> Result<Vec<String>> {
        if patterns.is_empty() || !span.moved() {
            return Ok(Vec::new());
        }
        let globs = globs(patterns)?;
        let names = self.changed_on_disk(span)?;
        let paths = names.iter().map(|name| name.seen_from(&self.repository.prefix));
        Ok(paths.filter(|path| globs.is_match(path)).collect())
    }

    /// The paths at which the working tree, or else the commit `revision`, differs from `snapshot`.
    pub(crate) fn differences(
        &self,
        snapshot: &Snapshot,
        revision: Option<&str>,
    ) -> Result<Vec<String>> {
        if let Some(revision) = revision {
            return self.differences_from(snapshot, &self.tree_of(revision)?);
        }
        self.differences_between(snapshot, self.take(Some(snapshot), Cause::Outside)?.snapshot)
    }

    /// The paths whose bytes are not in `to` as they are in `snapshot`.
    pub(crate) fn differences_between(
        &self,
        snapshot: &Snapshot,
        to: Snapshot,
    ) -> Result<Vec<String>> {
        let names = self.changed_on_disk(&Span { from: snapshot.clone(), to: to.clone() })?;
        self.less_by_products(Vec::from_iter(names), snapshot, &to.tree)
    }

    pub(crate) fn differences_from(
        &self,
        snapshot: &Snapshot,
        other: &TreeId,
    ) -> Result<Vec<String>> {
        self.less_by_products(self.changed(&snapshot.tree, other)?, snapshot, other)
    }

    fn less_by_products(
        &self,
        mut names: Vec<RepoPath>,
        snapshot: &Snapshot,
        other: &TreeId,
    ) -> Result<Vec<String>> {
        if !names.is_empty() {
            // A file that became a by-product late is in the tree, but nobody need commit it.
            let manifest = self.store.load(snapshot.serial)?;
            let is_by_product =
                |name: &RepoPath| manifest.entries.get(name).is_some_and(Entry::is_by_product);
            let left_out = self.diff_tree(
                &["-z", "--name-only", "--diff-filter=D"],
                &snapshot.tree,
                other,
                usize::MAX,
            )?;
            let left_out: HashSet<RepoPath> =
                fields(&left_out.bytes).map(RepoPath::new).filter(is_by_product).collect();
            names.retain(|name| !left_out.contains(name));
        }
        Ok(names.iter().map(|name| name.seen_from(&self.repository.prefix)).collect())
    }

    /// A file in git's form. `None` if it is absent, not a file, or over [`TEXT_LIMIT`].
    pub(crate) fn file(&self, snapshot: &Snapshot, path: &str) -> Result<Option<Vec<u8>>> {
        // Git resolves `..` in a path that starts with `./`, and refuses one that leads outside.
        let object = format!("{}:./{}", snapshot.tree, self.repository.prefix.join(path).display());
        match self.repository.git.read(&["cat-file", "blob", &object], TEXT_LIMIT) {
            Ok(file) => Ok((!file.truncated).then_some(file.bytes)),
            Err(GitError::Failed { code: Some(128), .. }) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) fn tree_of(&self, revision: &str) -> Result<TreeId> {
        let tree = format!("{revision}^{{commit}}^{{tree}}");
        let id = self.repository.git.line(&[
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            &tree,
        ]);
        let unknown =
            || format!("git knows no commit `{revision}` in {}", self.repository.top.display());
        Ok(TreeId(id.ok().with_context(unknown)?))
    }

    pub(super) fn changed(&self, from: &TreeId, to: &TreeId) -> Result<Vec<RepoPath>> {
        if from.in_git() == to.in_git() {
            return Ok(Vec::new());
        }
        let names = self.diff_tree(&["-z", "--name-only"], from, to, usize::MAX)?;
        Ok(fields(&names.bytes).map(RepoPath::new).collect())
    }

    fn summaries(&self, span: &Span) -> Result<Vec<FileDiff>> {
        if !span.moved_in_git() {
            return Ok(Vec::new());
        }
        let options = [&RENAMES[..], &["-z", "--raw", "--numstat"]].concat();
        let output = self.diff_tree(&options, &span.from.tree, &span.to.tree, usize::MAX)?;
        patch::summaries(&output.bytes, &self.repository.prefix)
            .context("git described a change in a form that dev-agent does not know")
    }

    /// Attributes are off, so that a worker cannot hide its change by calling the file binary.
    fn diff_tree(
        &self,
        options: &[&str],
        from: &TreeId,
        to: &TreeId,
        limit: usize,
    ) -> Result<Arc<CappedOutput>> {
        let (from, to) = (from.to_string(), to.to_string());
        let args = [&DIFF_TREE, options, &[&from, &to]].concat();
        let (key, recent) =
            (args.join(" "), || self.recent.0.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some((_, output)) = recent().iter().find(|(known, _)| *known == key) {
            return Ok(Arc::clone(output));
        }
        let output = Arc::new(self.repository.plain.read(&args, limit)?);
        if output.bytes.len() <= DIFF_LIMIT {
            let mut recent = recent();
            recent.push_front((key, Arc::clone(&output)));
            recent.truncate(Recent::KEPT);
        }
        Ok(output)
    }
}

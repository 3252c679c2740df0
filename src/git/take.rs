//! Taking a snapshot: listing the tree, storing what changed, and saving the manifest.

use std::sync::{Arc, PoisonError};

use anyhow::{Context, Result};

use super::Snapshots;
use super::by_products::Output;
use super::capture::{Capture, Comparison};
use super::conversions::Conversions;
use super::listing::{Detail, Listing};
use super::manifest::Manifest;
use super::manifest_store::Delta;
use super::notices;
use super::tree::{self, Index, TreeEdits};
use crate::parallel::both;
use crate::protocol::{Cause, Snapshot, TreeId};

/// A snapshot, with the fields of a survey that come with it.
#[derive(Debug)]
pub(crate) struct Captured {
    pub(crate) snapshot: Snapshot,
    pub(crate) by_products: Vec<String>,
    pub(crate) newly_ignored: Vec<String>,
    pub(crate) no_longer_ignored: Vec<String>,
    pub(crate) uncovered: Vec<String>,
    pub(crate) head_moved: Option<String>,
}

impl Snapshots {
    /// Takes a snapshot of the working tree. The result depends only on the tree and on `previous`,
    /// so a snapshot that is taken and then forgotten does no harm.
    pub(crate) fn take(&self, previous: Option<&Snapshot>, cause: Cause) -> Result<Captured> {
        self.take_with(previous, cause, Output::LeftAside)
    }

    /// As [`Self::take`]. `output` says what becomes of the files that a check has added.
    pub(crate) fn take_with(
        &self,
        previous: Option<&Snapshot>,
        cause: Cause,
        output: Output,
    ) -> Result<Captured> {
        self.take_after(previous, cause, output)
            .context("the working tree could not be snapshotted")
    }

    /// The tree id that a snapshot would have now. It is cheaper, since nothing is saved.
    pub(crate) fn current_tree(&self, previous: &Snapshot) -> Result<TreeId> {
        let mut cache = self.store.lock_cache();
        let before = cache.get_or_load(previous.serial, &self.store)?;
        let listing =
            Listing::take(&self.repository, |path| self.is_ours(path), Detail::PathsOnly)?;
        let capture = Capture {
            repository: &self.repository,
            saved: self.saved(),
            is_first: false,
            before: &before,
            listing: &listing,
            cause: Cause::Outside,
            output: Output::LeftAside,
        };
        let (tree, _) =
            self.tree_after(&capture, Some(&previous.tree), before.head.tree.as_ref())?;
        Ok(tree)
    }

    /// The paths at which the commit `revision`, or else the working tree, differs from `snapshot`.
    pub(crate) fn differences(
        &self,
        snapshot: &Snapshot,
        revision: Option<&str>,
    ) -> Result<Vec<String>> {
        if let Some(revision) = revision {
            return self.differ().differences_from(snapshot, &self.tree_of(revision)?);
        }
        let now = self.take(Some(snapshot), Cause::Outside)?.snapshot;
        self.differ().differences_between(snapshot, now)
    }

    fn take_after(
        &self,
        previous: Option<&Snapshot>,
        cause: Cause,
        output: Output,
    ) -> Result<Captured> {
        let is_first = previous.is_none();
        let cause = if is_first { Cause::Outside } else { cause };
        let parent = previous.map(|previous| previous.serial);
        // The manifest is out of the cache while in use, so a failure or a panic leaves nothing
        // half updated.
        let mut cache = self.store.lock_cache();
        let mut manifest = cache.take_or_load(parent, &self.store)?;

        let detail = if is_first { Detail::WithIndex } else { Detail::PathsOnly };
        let (listing, surroundings) =
            Listing::with_surroundings(&self.repository, |path| self.is_ours(path), detail)?;
        let head_moved =
            if is_first { None } else { notices::head_moved(&manifest.head, &surroundings.head) };
        let newly_ignored = if cause.is_a_worker() {
            notices::ignored_work(surroundings.unseen.difference(&manifest.unseen), self.prefix())
        } else {
            Vec::new()
        };
        let no_longer_ignored =
            notices::ignored_work(manifest.unseen.difference(&surroundings.unseen), self.prefix());

        let capture = Capture {
            repository: &self.repository,
            saved: self.saved(),
            is_first,
            before: &manifest,
            listing: &listing,
            cause,
            output,
        };
        let previous_tree = previous.map(|previous| &previous.tree);
        let head_tree = surroundings.head.tree.as_ref();
        let _nothing_is_freed = self.repository.objects.hold()?;
        let (tree, mut delta) = self.tree_after(&capture, previous_tree, head_tree)?;
        let base = previous_tree.or(head_tree).cloned();
        delta.head = surroundings.head;
        if surroundings.unseen != manifest.unseen {
            delta.unseen = Some(surroundings.unseen);
        }

        let (secured, serial) = both(
            || self.secure(&tree, base.as_ref()),
            || self.save_if_changed(parent, delta, &mut manifest),
        );
        secured?;
        let serial = serial?;

        // From a worktree, nothing comes back that undo does not cover.
        let uncovered = if self.knows_the_authors {
            Vec::new()
        } else {
            notices::uncovered(&manifest, self.prefix())
        };
        let by_products = notices::by_products(&manifest, self.prefix());
        cache.put(serial, Arc::new(manifest));
        Ok(Captured {
            snapshot: Snapshot { serial, tree },
            by_products,
            newly_ignored,
            no_longer_ignored,
            uncovered,
            head_moved,
        })
    }

    /// Keeps the objects that `tree` has beyond `base`, if it has any.
    fn secure(&self, tree: &TreeId, base: Option<&TreeId>) -> Result<()> {
        if base.is_some_and(|base| base.in_git() == tree.in_git()) {
            return Ok(());
        }
        tree::secure(&self.repository, tree, base)
    }

    /// Returns the number of the new manifest, or that of its `parent` if `delta` changes nothing.
    fn save_if_changed(
        &self,
        parent: Option<u32>,
        delta: Delta,
        manifest: &mut Manifest,
    ) -> Result<u32> {
        match parent {
            Some(parent) if delta.changes_nothing_in(manifest) => Ok(parent),
            _ => self.store.save(parent, delta, manifest),
        }
    }

    /// Stores what has changed since the tree `before`.
    fn tree_after(
        &self,
        capture: &Capture<'_>,
        before: Option<&TreeId>,
        head: Option<&TreeId>,
    ) -> Result<(TreeId, Delta)> {
        let Comparison { mut delta, edits, read, .. } = capture.compare()?;
        let mut tree = self.write_tree(before.map(TreeId::in_git).as_ref(), edits)?;

        let conversions = Conversions {
            repository: &self.repository,
            differ: self.differ(),
            saved: self.saved(),
        };
        let mut files: Vec<_> =
            delta.written.iter_mut().filter(|(name, _)| read.contains(name)).collect();
        conversions.note(&tree, &mut files)?;
        if self.keeps_committed_forms
            && let Some(head) = head
        {
            let edits = conversions.as_committed(head, &tree, &files)?;
            if !edits.is_empty() {
                tree = self.write_tree(Some(&tree), edits)?;
                conversions.note(&tree, &mut files)?;
            }
        }
        conversions.save_raw(&mut files)?;

        let mark = match before {
            Some(before) => conversions.mark_after(before, capture.before, &delta)?,
            None => 0,
        };
        Ok((tree.with_mark(mark), delta))
    }

    fn write_tree(&self, before: Option<&TreeId>, edits: TreeEdits) -> Result<TreeId> {
        if edits.is_empty()
            && let Some(before) = before
        {
            return Ok(before.clone());
        }
        // The index is moved out while in use, so that a failure leaves none half updated.
        let mut cached = self.index.lock().unwrap_or_else(PoisonError::into_inner);
        let mut index = match cached.take().filter(|index| index.tree.as_ref() == before) {
            Some(index) => index,
            None => Index::of(before, &self.repository, &self.store.folder)?,
        };
        let tree = index.edit(edits)?;
        *cached = Some(index);
        Ok(tree)
    }
}

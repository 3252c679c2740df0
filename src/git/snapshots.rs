//! The snapshots of one run.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

use super::capture::{Capture, Comparison};
use super::compare::Recent;
use super::listing::{Detail, Listing};
use super::manifest::Manifest;
use super::manifest_store::ManifestStore;
use super::notices;
use super::repository::Repository;
use super::tree::{self, Index, TreeEdits};
use crate::process::Environment;
use crate::protocol::{Cause, Snapshot, TreeId};

/// Paths that go in and come out are relative to the folder that the run works in.
pub(crate) struct Snapshots {
    pub(super) repository: Repository,
    pub(super) store: ManifestStore,
    /// Our own folders in the tree, from its top.
    own_folders: Vec<PathBuf>,
    is_trace: fn(&Path) -> bool,
    latest: Mutex<Latest>,
    pub(super) recent: Recent,
}

/// Our own files that may lie in the tree. Snapshots leave them out, unless they are tracked.
pub(crate) struct OwnFiles<'a> {
    pub(crate) folder: &'a Path,
    pub(crate) is_trace: fn(&Path) -> bool,
}

/// What the last snapshot left in memory, to spare the next one from reading it back.
#[derive(Default)]
struct Latest {
    manifest: Option<(u32, Manifest)>,
    index: Option<Index>,
}

impl Latest {
    fn take_manifest(&mut self, wanted: Option<u32>, store: &ManifestStore) -> Result<Manifest> {
        match (self.manifest.take(), wanted) {
            (Some((serial, manifest)), Some(wanted)) if serial == wanted => Ok(manifest),
            (_, Some(wanted)) => store.load(wanted),
            (_, None) => Ok(Manifest::default()),
        }
    }
}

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
    /// Keeps the snapshots of the repository around `root` in the folder `store`.
    pub(crate) fn open(
        root: &Path,
        store: &Path,
        environment: Environment,
        own: OwnFiles<'_>,
    ) -> Result<Self> {
        let root =
            root.canonicalize().with_context(|| format!("cannot open {}", root.display()))?;
        let folder = (DirBuilder::new().recursive(true).mode(0o700).create(store))
            .and_then(|()| store.canonicalize())
            .with_context(|| format!("cannot make the folder {}", store.display()))?;
        let repository = Repository::open(&root, &folder, environment)?;
        let own_folders = [own.folder, &folder].into_iter().filter_map(|path| {
            let path = path.canonicalize().ok().filter(|path| !root.starts_with(path))?;
            Some(path.strip_prefix(&repository.top).ok()?.to_owned())
        });
        Ok(Self {
            own_folders: own_folders.collect(),
            is_trace: own.is_trace,
            repository,
            store: ManifestStore { folder },
            latest: Mutex::default(),
            recent: Recent::default(),
        })
    }

    /// Looks at the tree. The result depends only on the tree and on `previous`, so a snapshot that
    /// is taken and then forgotten does no harm.
    pub(crate) fn take(&self, previous: Option<&Snapshot>, cause: Cause) -> Result<Captured> {
        self.take_after(previous, cause).context("the working tree could not be snapshotted")
    }

    fn take_after(&self, previous: Option<&Snapshot>, cause: Cause) -> Result<Captured> {
        let Self { repository, store, .. } = self;
        // The cached state is moved out while in use, so a failure or a panic leaves nothing half updated.
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let parent = previous.map(|previous| previous.serial);
        let mut manifest = latest.take_manifest(parent, store)?;
        let detail = if previous.is_none() { Detail::WithIndex } else { Detail::PathsOnly };
        let (listing, around) =
            Listing::with_surroundings(repository, |path| self.is_ours(path), detail)?;
        let head_moved = previous.and_then(|_| notices::head_moved(&manifest.head, &around.head));
        let cause = if previous.is_some() { cause } else { Cause::Outside };
        let (prefix, (was, is)) = (&repository.prefix, (&manifest.unseen, &around.unseen));
        let newly_ignored =
            notices::ignored_work(is.difference(was).filter(|_| cause.is_a_worker()), prefix);
        let no_longer_ignored = notices::ignored_work(was.difference(is), prefix);
        let capture =
            Capture { repository, store, parent, before: &manifest, listing: &listing, cause };
        let mut found = capture.compare()?;
        capture.complete(&mut found, &around)?;
        let Comparison { draft, delta, edits } = found;
        let before = previous.map(|previous| &previous.tree);
        let tree = self.write_tree(&mut latest.index, before, edits)?;
        let base = before.or(around.head.tree.as_ref());
        if base != Some(&tree) {
            tree::secure(repository, &tree, base)?;
        }
        let serial = match draft {
            Some(draft) => draft.finish(delta, &mut manifest)?,
            None => parent.unwrap_or_default(),
        };
        let captured = Captured {
            snapshot: Snapshot { serial, tree },
            by_products: notices::by_products(&manifest, &repository.prefix),
            newly_ignored,
            no_longer_ignored,
            uncovered: notices::uncovered(&manifest, &repository.prefix),
            head_moved,
        };
        latest.manifest = Some((serial, manifest));
        Ok(captured)
    }

    /// The tree id that a snapshot would have now. It is cheaper, since nothing is saved.
    pub(crate) fn current_tree(&self, previous: &Snapshot) -> Result<TreeId> {
        let Self { repository, store, .. } = self;
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let (parent, cause) = (Some(previous.serial), Cause::Outside);
        let manifest = latest.take_manifest(parent, store)?;
        let listing = &Listing::take(repository, |path| self.is_ours(path), Detail::PathsOnly)?;
        let found =
            Capture { repository, store, parent, before: &manifest, listing, cause }.compare()?;
        latest.manifest = Some((previous.serial, manifest));
        self.write_tree(&mut latest.index, Some(&previous.tree), found.edits)
    }

    fn is_ours(&self, path: &Path) -> bool {
        (self.is_trace)(path) || self.own_folders.iter().any(|own| path.starts_with(own))
    }

    fn write_tree(
        &self,
        kept: &mut Option<Index>,
        before: Option<&TreeId>,
        edits: TreeEdits,
    ) -> Result<TreeId> {
        if let Some(before) = before.filter(|_| edits.is_empty()) {
            return Ok(before.clone());
        }
        let mut index = match kept.take().filter(|index| index.tree.as_ref() == before) {
            Some(index) => index,
            None => Index::of(before, &self.repository, &self.store.folder)?,
        };
        let tree = index.edit(edits)?;
        *kept = Some(index);
        Ok(tree)
    }
}

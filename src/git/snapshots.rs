//! The snapshots of one run.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};

use super::Git;
use super::by_products::Output;
use super::capture::{Capture, Comparison};
use super::compare::Recent;
use super::listing::{Detail, Listing};
use super::manifest::{Content, Manifest};
use super::manifest_store::{Delta, ManifestStore};
use super::notices;
use super::repo_path::RepoPath;
use super::repository::{Head, Repository};
use super::tree::{self, Index, TreeEdits};
use crate::parallel::both;
use crate::process::Environment;
use crate::protocol::{Cause, Snapshot, TreeId};

/// Paths that go in and come out are relative to the folder that the run works in.
pub(crate) struct Snapshots {
    pub(super) repository: Repository,
    pub(super) store: ManifestStore,
    /// Our own folders in the tree, from its top.
    own_folders: Vec<PathBuf>,
    is_trace: fn(&Path) -> bool,
    keeps_committed_forms: bool,
    /// The changes between these snapshots were made where the person does not edit.
    pub(super) knows_the_authors: bool,
    latest: Mutex<Latest>,
    pub(super) recent: Recent,
}

/// Our own files that may lie in the tree. Snapshots leave them out, unless they are tracked.
pub(crate) struct OwnFiles<'a> {
    /// The folder of all runs.
    pub(crate) folder: &'a Path,
    pub(crate) is_trace: fn(&Path) -> bool,
}

/// What the last snapshot left in memory, to spare the next one from reading it back.
#[derive(Default)]
struct Latest {
    manifest: Option<(u32, Arc<Manifest>)>,
    index: Option<Index>,
}

impl Latest {
    fn manifest(&mut self, wanted: u32, store: &ManifestStore) -> Result<Arc<Manifest>> {
        let manifest = match self.manifest.take() {
            Some((serial, manifest)) if serial == wanted => manifest,
            _ => Arc::new(store.load(wanted)?),
        };
        self.manifest = Some((wanted, Arc::clone(&manifest)));
        Ok(manifest)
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
        let folder = crate::files::make_private(store)
            .and_then(|()| store.canonicalize())
            .with_context(|| format!("cannot make the folder {}", store.display()))?;
        let repository = Repository::open(&root, [own.folder, &folder], &environment)?;
        let own_folders = [own.folder, &folder].into_iter().filter_map(|path| {
            let path = path.canonicalize().ok().filter(|path| !root.starts_with(path))?;
            Some(path.strip_prefix(&repository.top).ok()?.to_owned())
        });
        Ok(Self {
            own_folders: own_folders.collect(),
            is_trace: own.is_trace,
            keeps_committed_forms: false,
            knows_the_authors: false,
            repository,
            store: ManifestStore { folder },
            latest: Mutex::default(),
            recent: Recent::default(),
        })
    }

    /// For a run that makes a commit: a file that is as git checked it out stays as it is committed,
    /// even where `git add` would convert it.
    pub(crate) fn for_landing(self) -> Self {
        Self { keeps_committed_forms: true, ..self }
    }

    /// For a run whose changes are made in a worktree.
    pub(crate) fn knowing_the_authors(self) -> Self {
        Self { knows_the_authors: true, ..self }
    }

    /// The snapshots of a copy of this working tree, which lies at `top`. They are kept with these.
    pub(crate) fn of_the_copy(&self, top: &Path) -> Self {
        Self {
            repository: self.repository.with_the_files_in(top),
            store: ManifestStore { folder: self.store.folder.clone() },
            own_folders: self.own_folders.clone(),
            is_trace: self.is_trace,
            keeps_committed_forms: self.keeps_committed_forms,
            knows_the_authors: true,
            latest: Mutex::default(),
            recent: Recent::default(),
        }
    }

    pub(crate) fn top(&self) -> &Path {
        &self.repository.top
    }

    /// The folder that the run works in, from the top.
    pub(crate) fn prefix(&self) -> &Path {
        &self.repository.prefix
    }

    /// Git, for questions about the tree's rules.
    pub(crate) fn git(&self) -> &Git {
        &self.repository.git
    }

    /// How a person in the project's folder would write `path`, which is from the top.
    pub(crate) fn seen_from_the_project(&self, path: &Path) -> String {
        RepoPath::new(path.as_os_str().as_encoded_bytes()).seen_from(self.prefix())
    }

    /// The paths, from the top, whose contents `snapshot` does not hold: what git ignored, less the tools'
    /// caches, and the repositories and the largest files in it.
    pub(crate) fn not_held_by(&self, snapshot: &Snapshot) -> Result<Vec<PathBuf>> {
        let manifest = self.manifest(snapshot)?;
        let is_in_a_cache = |path: &&Path| path.ancestors().skip(1).any(notices::is_a_cache);
        let ignored =
            manifest.unseen.iter().map(RepoPath::path).filter(|path| !is_in_a_cache(path));
        let unsaved = manifest
            .entries
            .iter()
            .filter(|(_, entry)| entry.is_nested() || entry.content == Content::TooLarge);
        Ok(ignored.chain(unsaved.map(|(name, _)| name.path())).map(Path::to_owned).collect())
    }

    /// What is checked out now.
    pub(crate) fn head(&self) -> Result<Head> {
        self.repository.head()
    }

    /// What was checked out when `snapshot` was taken.
    pub(crate) fn head_at(&self, snapshot: &Snapshot) -> Result<Head> {
        Ok(self.manifest(snapshot)?.head.clone())
    }

    /// Looks at the tree. The result depends only on the tree and on `previous`, so a snapshot that
    /// is taken and then forgotten does no harm.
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

    fn take_after(
        &self,
        previous: Option<&Snapshot>,
        cause: Cause,
        output: Output,
    ) -> Result<Captured> {
        let Self { repository, store, .. } = self;
        // The cached state is moved out while in use, so a failure or a panic leaves nothing half updated.
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let parent = previous.map(|previous| previous.serial);
        let manifest = parent.map(|parent| latest.manifest(parent, store)).transpose()?;
        latest.manifest = None;
        let mut manifest = Arc::unwrap_or_clone(manifest.unwrap_or_default());
        let detail = if previous.is_none() { Detail::WithIndex } else { Detail::PathsOnly };
        let (listing, around) =
            Listing::with_surroundings(repository, |path| self.is_ours(path), detail)?;
        let head_moved = previous.and_then(|_| notices::head_moved(&manifest.head, &around.head));
        let cause = if previous.is_some() { cause } else { Cause::Outside };
        let (prefix, (was, is)) = (&repository.prefix, (&manifest.unseen, &around.unseen));
        let newly_ignored =
            notices::ignored_work(is.difference(was).filter(|_| cause.is_a_worker()), prefix);
        let no_longer_ignored = notices::ignored_work(was.difference(is), prefix);
        let (before, head) = (previous.map(|previous| &previous.tree), around.head.tree.as_ref());
        let is_first = previous.is_none();
        let capture = Capture {
            snapshots: self,
            is_first,
            before: &manifest,
            listing: &listing,
            cause,
            output,
        };
        let _nothing_is_freed = repository.objects.hold()?;
        let (tree, mut delta) = self.tree_after(&mut latest.index, &capture, before, head)?;
        let base = before.or(head).cloned();
        let secure = || match base.as_ref().is_none_or(|base| base.in_git() != tree.in_git()) {
            true => tree::secure(repository, &tree, base.as_ref()),
            false => Ok(()),
        };
        delta.unseen = (around.unseen != manifest.unseen).then_some(around.unseen);
        delta.head = around.head;
        let holds = delta.written.is_empty() && delta.removed.is_empty() && delta.unseen.is_none();
        let (secured, serial) =
            both(secure, || match parent.filter(|_| holds && delta.head == manifest.head) {
                Some(parent) => Ok(parent),
                None => store.save(parent, delta, &mut manifest),
            });
        let serial = secured.and(serial)?;
        let captured = Captured {
            snapshot: Snapshot { serial, tree },
            by_products: notices::by_products(&manifest, &repository.prefix),
            newly_ignored,
            no_longer_ignored,
            uncovered: notices::uncovered(&manifest, &repository.prefix, self.knows_the_authors),
            head_moved,
        };
        latest.manifest = Some((serial, Arc::new(manifest)));
        Ok(captured)
    }

    /// The tree id that a snapshot would have now. It is cheaper, since nothing is saved.
    pub(crate) fn current_tree(&self, previous: &Snapshot) -> Result<TreeId> {
        let Self { repository, store, .. } = self;
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let before = &*latest.manifest(previous.serial, store)?;
        let listing = &Listing::take(repository, |path| self.is_ours(path), Detail::PathsOnly)?;
        let capture = Capture {
            snapshots: self,
            is_first: false,
            before,
            listing,
            cause: Cause::Outside,
            output: Output::LeftAside,
        };
        let head = before.head.tree.as_ref();
        Ok(self.tree_after(&mut latest.index, &capture, Some(&previous.tree), head)?.0)
    }

    /// The paths of `snapshot` that are in no tree, and of which it has no copy.
    pub(crate) fn left_out(&self, snapshot: &Snapshot) -> Result<Vec<String>> {
        let manifest = self.manifest(snapshot)?;
        let unsaved = (manifest.entries.iter())
            .filter(|(_, entry)| matches!(entry.content, Content::TooLarge | Content::Unreadable));
        let names: Vec<_> = unsaved.map(|(name, _)| name).collect();
        let ids = self.repository.ids_in(&snapshot.tree, &names)?;
        let lacking = names.iter().zip(ids).filter(|(_, id)| id.ends_with(" missing"));
        Ok(lacking.map(|(name, _)| name.seen_from(&self.repository.prefix)).collect())
    }

    pub(super) fn manifest(&self, snapshot: &Snapshot) -> Result<Arc<Manifest>> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        latest.manifest(snapshot.serial, &self.store)
    }

    /// Stores what has changed since the tree `before`.
    fn tree_after(
        &self,
        index: &mut Option<Index>,
        capture: &Capture<'_>,
        before: Option<&TreeId>,
        head: Option<&TreeId>,
    ) -> Result<(TreeId, Delta)> {
        let Comparison { mut delta, edits, read, .. } = capture.compare()?;
        let mut tree = self.write_tree(index, before.map(TreeId::in_git).as_ref(), edits)?;
        let mut files: Vec<_> =
            delta.written.iter_mut().filter(|(name, _)| read.contains(name)).collect();
        self.note_conversions(&tree, &mut files)?;
        if let Some(head) = head.filter(|_| self.keeps_committed_forms) {
            let edits = self.as_committed([head, &tree], &files)?;
            if !edits.is_empty() {
                tree = self.write_tree(index, Some(&tree), edits)?;
                self.note_conversions(&tree, &mut files)?;
            }
        }
        self.save_raw(&mut files)?;
        let mark = before.map(|before| self.mark_after(before, capture.before, &delta));
        Ok((tree.with_mark(mark.transpose()?.unwrap_or(0)), delta))
    }

    /// Whether `path`, from the top, is a trace or lies among our own files.
    pub(crate) fn is_ours(&self, path: &Path) -> bool {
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

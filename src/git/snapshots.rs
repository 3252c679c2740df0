//! The snapshots of one run, and the way to each part that works with them.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};

use super::Git;
use super::both_ends::BothEnds;
use super::bytecode::Bytecode;
use super::contents::Contents;
use super::corrections::CorrectionFinder;
use super::differ::{Differ, RecentDiffs};
use super::drop::Dropper;
use super::for_review::Annotator;
use super::hand_back::Merger;
use super::head::Head;
use super::leaks::LeakFinder;
use super::manifest::Content;
use super::manifest_store::ManifestStore;
use super::notices;
use super::origin::Origins;
use super::repo_path::RepoPath;
use super::repository::{Repository, is_missing};
use super::restore::Restorer;
use super::saved::SavedFiles;
use super::text_merge::TextMerger;
use super::tree::Index;
use super::twin::Twin;
use super::undo::Undoer;
use super::watch::Watcher;
use crate::process::Environment;
use crate::protocol::{Snapshot, TreeId};

/// Takes and keeps the snapshots of one working tree.
///
/// Paths that go in and come out are relative to the folder that the run works in.
pub(crate) struct Snapshots {
    pub(super) repository: Repository,
    pub(super) store: ManifestStore,
    /// Our own folders in the tree, from its top.
    own_folders: Vec<PathBuf>,
    is_trace: fn(&Path) -> bool,
    /// Whether a file that is as git checked it out stays as it is committed.
    pub(super) keeps_committed_forms: bool,
    /// The changes between these snapshots were made where the person does not edit.
    pub(super) knows_the_authors: bool,
    /// The index that the last tree was written from, which the next one can start with.
    pub(super) index: Mutex<Option<Index>>,
    recent_diffs: RecentDiffs,
}

/// Our own files that may lie in the tree. Snapshots leave them out, unless they are tracked.
pub(crate) struct OwnFiles<'a> {
    /// The folder of all runs.
    pub(crate) folder: &'a Path,
    pub(crate) is_trace: fn(&Path) -> bool,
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
        let repository = Repository::open(&root, own.folder, &folder, &environment)?;

        let mut own_folders = Vec::new();
        for path in [own.folder, &folder] {
            if let Ok(path) = path.canonicalize()
                && !root.starts_with(&path)
                && let Ok(inside) = path.strip_prefix(&repository.top)
            {
                own_folders.push(inside.to_owned());
            }
        }

        Ok(Self {
            repository,
            store: ManifestStore::new(folder),
            own_folders,
            is_trace: own.is_trace,
            keeps_committed_forms: false,
            knows_the_authors: false,
            index: Mutex::default(),
            recent_diffs: RecentDiffs::default(),
        })
    }

    /// Sets the snapshots up for a run that makes a commit: a file that is as git checked it out
    /// stays as it is committed, even where `git add` would convert it.
    pub(crate) fn for_landing(self) -> Self {
        Self { keeps_committed_forms: true, ..self }
    }

    /// Sets the snapshots up for a run whose changes are made in a worktree.
    pub(crate) fn knowing_the_authors(self) -> Self {
        Self { knows_the_authors: true, ..self }
    }

    /// The snapshots of a copy of this working tree, which lies at `top`. They are kept with these.
    pub(crate) fn of_the_copy(&self, top: &Path) -> Self {
        Self {
            repository: self.repository.with_the_files_in(top),
            store: ManifestStore::new(self.store.folder.clone()),
            own_folders: self.own_folders.clone(),
            is_trace: self.is_trace,
            keeps_committed_forms: self.keeps_committed_forms,
            knows_the_authors: true,
            index: Mutex::default(),
            recent_diffs: RecentDiffs::default(),
        }
    }

    /// The top of the working tree.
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
        self.repository.shown(&RepoPath::new(path.as_os_str().as_encoded_bytes()))
    }

    /// Whether `path`, from the top, is a trace or lies among our own files.
    pub(crate) fn is_ours(&self, path: &Path) -> bool {
        (self.is_trace)(path) || self.own_folders.iter().any(|own| path.starts_with(own))
    }

    /// What is checked out now.
    pub(crate) fn head(&self) -> Result<Head> {
        self.repository.head()
    }

    /// What was checked out when `snapshot` was taken.
    pub(crate) fn head_at(&self, snapshot: &Snapshot) -> Result<Head> {
        Ok(self.store.cached(snapshot)?.head.clone())
    }

    /// The tree of the commit that `revision` names.
    pub(crate) fn tree_of(&self, revision: &str) -> Result<TreeId> {
        let tree = format!("{revision}^{{commit}}^{{tree}}");
        let id = self.git().line(&["rev-parse", "--quiet", "--verify", "--end-of-options", &tree]);
        let id = id.ok().with_context(|| {
            format!("git knows no commit `{revision}` in {}", self.top().display())
        })?;
        Ok(TreeId(id))
    }

    /// The paths, from the top, whose contents `snapshot` does not hold: what git ignored, less the
    /// tools' caches, and the repositories and the largest files in it.
    pub(crate) fn not_held_by(&self, snapshot: &Snapshot) -> Result<Vec<PathBuf>> {
        let manifest = self.store.cached(snapshot)?;
        let mut paths = Vec::new();
        for name in &manifest.unseen {
            let is_in_a_cache = name.path().ancestors().skip(1).any(notices::is_a_cache);
            if !is_in_a_cache {
                paths.push(name.path().to_owned());
            }
        }
        for (name, entry) in &manifest.entries {
            if entry.is_nested() || entry.content == Content::TooLarge {
                paths.push(name.path().to_owned());
            }
        }
        Ok(paths)
    }

    /// The paths of `snapshot` that are in no tree, and of which it has no copy.
    pub(crate) fn left_out(&self, snapshot: &Snapshot) -> Result<Vec<String>> {
        let manifest = self.store.cached(snapshot)?;
        let unsaved: Vec<_> = manifest
            .entries
            .iter()
            .filter(|(_, entry)| matches!(entry.content, Content::TooLarge | Content::Unreadable))
            .map(|(name, _)| name)
            .collect();
        let ids = self.repository.ids_in(&snapshot.tree, &unsaved)?;
        let missing = unsaved.iter().zip(ids).filter(|(_, id)| is_missing(id));
        Ok(missing.map(|(name, _)| self.repository.shown(name)).collect())
    }
}

/// The parts. Each has one job, and borrows only what that needs.
impl Snapshots {
    /// Compares snapshots.
    pub(crate) fn differ(&self) -> Differ<'_> {
        Differ { repository: &self.repository, store: &self.store, recent: &self.recent_diffs }
    }

    /// Reads the files of a snapshot.
    pub(crate) fn contents(&self) -> Contents<'_> {
        Contents { repository: &self.repository, differ: self.differ() }
    }

    /// Lays out the old and the new version of a change.
    pub(crate) fn both_ends(&self) -> BothEnds<'_> {
        BothEnds { repository: &self.repository, differ: self.differ() }
    }

    /// Adds to a diff what a reviewer needs besides its lines.
    pub(crate) fn annotator(&self) -> Annotator<'_> {
        Annotator { repository: &self.repository, differ: self.differ(), contents: self.contents() }
    }

    /// Finds the person's edits to a run's own lines.
    pub(crate) fn corrections(&self) -> CorrectionFinder<'_> {
        let scratch_folder = &self.store.folder;
        CorrectionFinder { repository: &self.repository, differ: self.differ(), scratch_folder }
    }

    /// Finds the secrets and the ignored files that a change would give away.
    pub(crate) fn leaks(&self) -> LeakFinder<'_> {
        LeakFinder { repository: &self.repository, store: &self.store, differ: self.differ() }
    }

    /// Takes whole changes back.
    pub(crate) fn undoer(&self) -> Undoer<'_> {
        Undoer {
            repository: &self.repository,
            differ: self.differ(),
            saved: self.saved(),
            text_merger: self.text_merger(),
            restorer: self.restorer(),
            knows_the_authors: self.knows_the_authors,
        }
    }

    /// Takes back one file or one hunk of a change.
    pub(crate) fn dropper(&self) -> Dropper<'_> {
        Dropper {
            repository: &self.repository,
            store: &self.store,
            differ: self.differ(),
            contents: self.contents(),
            saved: self.saved(),
            restorer: self.restorer(),
            knows_the_authors: self.knows_the_authors,
        }
    }

    /// Merges a change from another tree into this one.
    pub(crate) fn merger(&self) -> Merger<'_> {
        Merger {
            repository: &self.repository,
            store: &self.store,
            differ: self.differ(),
            saved: self.saved(),
            text_merger: self.text_merger(),
            restorer: self.restorer(),
        }
    }

    /// Makes a copy of the working tree match a snapshot.
    pub(crate) fn twin(&self) -> Twin<'_> {
        Twin {
            repository: &self.repository,
            store: &self.store,
            differ: self.differ(),
            saved: self.saved(),
        }
    }

    /// Notices the files that change while a check runs.
    pub(crate) fn watcher(&self) -> Watcher<'_> {
        Watcher {
            repository: &self.repository,
            store: &self.store,
            differ: self.differ(),
            saved: self.saved(),
            // The step loop's worktree is nobody else's. A workflow's is where a person resolves a
            // conflict.
            may_be_edited: !self.knows_the_authors,
        }
    }

    /// Works out and keeps the tree that a task began with.
    pub(crate) fn origins(&self) -> Origins<'_> {
        Origins { repository: &self.repository, scratch_folder: &self.store.folder }
    }

    /// Removes Python's stale bytecode.
    pub(crate) fn bytecode(&self) -> Bytecode<'_> {
        Bytecode { top: self.top(), store: &self.store }
    }

    /// Reads back the bytes that snapshots saved.
    pub(super) fn saved(&self) -> SavedFiles<'_> {
        SavedFiles { repository: &self.repository, store: &self.store }
    }

    fn text_merger(&self) -> TextMerger<'_> {
        TextMerger { git: &self.repository.plain, scratch_folder: &self.store.folder }
    }

    fn restorer(&self) -> Restorer<'_> {
        Restorer { top: self.top(), prefix: self.prefix(), staging: &self.store.folder }
    }
}

//! Works out the next manifest from a listing of the tree and the previous manifest: what to copy,
//! what to hash, and what is only a by-product.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::by_products::{Output, is_lockfile, is_of_a_kept_kind};
use super::listing::{ListedPath, Listing, OnDisk};
use super::manifest::{Content, Entry, Manifest, Stamp};
use super::manifest_store::Delta;
use super::repo_path::{RepoPath, fields};
use super::repository::Repository;
use super::saved::SavedFiles;
use super::tree::TreeEdits;
use crate::parallel::both;
use crate::protocol::Cause;

/// The largest file that is copied when a run begins. An untracked one above it is left out of the
/// tree too.
pub(super) const FILE_LIMIT: u64 = 32 << 20;
/// The most that one snapshot copies.
pub(super) const COPY_LIMIT: u64 = 1 << 30;
/// Below this, copying every file is quicker than asking git which of them it holds exactly.
const BORROW_ABOVE: u64 = 512 << 10;
/// What opening a file costs, in bytes copied.
const COST_OF_A_FILE: u64 = 4 << 10;

/// How the tree differs from a manifest.
#[derive(Default)]
pub(super) struct Comparison {
    pub(super) delta: Delta,
    pub(super) edits: TreeEdits,
    /// The written entries whose bytes git may have converted.
    pub(super) read: HashSet<RepoPath>,
    copied_bytes: u64,
}

/// One comparison of the working tree with the manifest `before`.
pub(super) struct Capture<'a> {
    pub(super) repository: &'a Repository,
    pub(super) saved: SavedFiles<'a>,
    /// Whether this is the run's first snapshot, so that `before` is empty.
    pub(super) is_first: bool,
    pub(super) before: &'a Manifest,
    pub(super) listing: &'a Listing,
    pub(super) cause: Cause,
    pub(super) output: Output,
}

/// A file that git reports as equal to its index entry.
struct CleanFile<'a> {
    name: &'a RepoPath,
    id: &'a String,
    size: u64,
}

impl Capture<'_> {
    /// Works out what the next manifest and the next tree must change.
    pub(super) fn compare(&self) -> Result<Comparison> {
        let mut comparison = Comparison::default();
        let held_by_git = if self.is_first { self.held_by_git()? } else { HashSet::new() };
        let known_folders = OnceCell::new();
        let mut find_entry = self.before.finder();
        let mut still_there = 0;
        for path in &self.listing.paths {
            comparison.edits.seed(path);
            let old = find_entry(&path.name);
            let new = match path.on_disk {
                OnDisk::File(stamp) if !path.tracked && self.before.was_ignored(&path.name) => {
                    self.left_out(path, stamp, old, &mut comparison.edits)
                }
                OnDisk::File(stamp) if old.is_some_and(|old| is_up_to_date(old, stamp, path)) => {
                    None
                }
                OnDisk::File(stamp) => {
                    if let Some(staged) = &path.staged
                        && held_by_git.contains(&path.name)
                    {
                        Some(self.entry(stamp, Content::Blob(staged.id.clone())))
                    } else if self.is_by_product(path, old, &known_folders) {
                        Some(self.by_product(stamp))
                    } else {
                        Some(self.copy(path, stamp, old, &mut comparison)?)
                    }
                }
                OnDisk::Repository(stamp) => self.nested(path, stamp, old, &mut comparison.edits),
                OnDisk::Folder | OnDisk::Hidden | OnDisk::Gone => continue,
            };
            still_there += usize::from(old.is_some());
            if let Some(entry) = new {
                comparison.delta.written.push((path.name.clone(), entry));
            }
        }

        if still_there < self.before.entries.len() {
            self.find_removed(&mut comparison);
        }
        Ok(comparison)
    }

    fn entry(&self, stamp: Stamp, content: Content) -> Entry {
        let fresh = stamp.is_fresh_at(self.listing.began);
        Entry { stamp, content, fresh, checks_write_it: false, converted: false }
    }

    fn by_product(&self, stamp: Stamp) -> Entry {
        Entry { fresh: false, ..self.entry(stamp, Content::ByProduct) }
    }

    /// The new entry, if one is needed, for a file that was ignored when the run began. Such a file
    /// is the person's own, whatever has become of the rule, so it is treated like a by-product
    /// until it is added to git's index.
    fn left_out(
        &self,
        path: &ListedPath,
        stamp: Stamp,
        old: Option<&Entry>,
        edits: &mut TreeEdits,
    ) -> Option<Entry> {
        match old {
            Some(old) if old.is_by_product() && old.stamp == stamp => return None,
            Some(old) if !old.is_by_product() => edits.remove.push(path.name.clone()),
            _ => {}
        }
        Some(self.by_product(stamp))
    }

    /// Whether a path that has just been written is, or stays, a by-product.
    fn is_by_product<'m>(
        &'m self,
        path: &ListedPath,
        old: Option<&Entry>,
        known_folders: &OnceCell<HashSet<&'m [u8]>>,
    ) -> bool {
        if path.tracked || old.is_some_and(|old| !old.is_by_product()) {
            return false;
        }
        let name = &path.name;
        match self.cause {
            Cause::Check if self.output == Output::LeftAside || old.is_some() => true,
            Cause::Check => {
                !self.is_the_projects_lockfile(name, known_folders)
                    && !is_of_a_kept_kind(name, self.before)
            }
            Cause::Install => !self.is_the_projects_lockfile(name, known_folders),
            // A folder that a check marked as a cache stays a by-product, whoever writes to it.
            Cause::Outside | Cause::Worker | Cause::Unwatched | Cause::Undo => name
                .folders()
                .any(|folder| self.before.has_by_product(&[folder, b"/CACHEDIR.TAG"].concat())),
        }
    }

    fn is_the_projects_lockfile<'m>(
        &'m self,
        name: &RepoPath,
        known_folders: &OnceCell<HashSet<&'m [u8]>>,
    ) -> bool {
        if !is_lockfile(name.path()) {
            return false;
        }
        let Some(folder) = name.folders().next() else { return true };
        // A lockfile in a new folder came with a dependency.
        known_folders.get_or_init(|| self.before.folders()).contains(folder)
    }

    /// Reads a file that may have changed, and has git store it if it did.
    fn copy(
        &self,
        path: &ListedPath,
        stamp: Stamp,
        old: Option<&Entry>,
        comparison: &mut Comparison,
    ) -> Result<Entry> {
        let name = &path.name;
        let was_left_out = !path.tracked && old.is_some_and(|old| old.content == Content::TooLarge);
        let limit = if self.is_first || was_left_out { FILE_LIMIT } else { COPY_LIMIT };
        let id = if stamp.size > limit {
            None
        } else if let Ok(id) = self.repository.raw_id(name, &stamp) {
            Some(id)
        } else {
            return Ok(self.entry(stamp, Content::Unreadable));
        };

        let fresh = stamp.is_fresh_at(self.listing.began);
        if let Some(old) = old
            && old.stamp.mode == stamp.mode
            && id.is_some()
            && self.saved.raw_id_of(old)? == id
        {
            // What looks converted may have been written to between our look and git's.
            if old.converted && old.stamp != stamp {
                comparison.edits.hash.push(name.clone());
                comparison.read.insert(name.clone());
            }
            return Ok(Entry { stamp, fresh, ..old.clone() });
        }

        let by_a_check = self.cause == Cause::Check && !path.tracked;
        // A formatter settles, but a report differs each time, and the run could never finish. The
        // tree keeps the version that it has, so that this rewrite makes no result stale.
        if by_a_check && old.is_some_and(|old| old.checks_write_it) {
            return Ok(self.by_product(stamp));
        }

        let content = match id {
            Some(id) if comparison.copied_bytes + stamp.size <= COPY_LIMIT => {
                comparison.copied_bytes += stamp.size;
                comparison.read.insert(name.clone());
                Content::Blob(id)
            }
            _ if path.tracked || stamp.size <= FILE_LIMIT => Content::TooLarge,
            _ => {
                comparison.edits.remove.push(name.clone());
                return Ok(self.entry(stamp, Content::TooLarge));
            }
        };
        if fresh || !path.staged.as_ref().is_some_and(|staged| staged.clean) {
            comparison.edits.hash.push(name.clone());
        }
        let checks_write_it = by_a_check || old.is_some_and(Entry::is_by_product);
        Ok(Entry { checks_write_it, ..self.entry(stamp, content) })
    }

    /// The new entry, if one is needed, for a repository inside the tree.
    fn nested(
        &self,
        path: &ListedPath,
        stamp: Stamp,
        old: Option<&Entry>,
        edits: &mut TreeEdits,
    ) -> Option<Entry> {
        let old = old.map(|old| &old.content);
        let made_by_a_check = old.is_none() && matches!(self.cause, Cause::Check | Cause::Install);
        let content = if !path.tracked && (made_by_a_check || old == Some(&Content::ByProduct)) {
            Content::ByProduct
        } else {
            let has_a_commit = old == Some(&Content::Repository { has_a_commit: true })
                || self.repository.has_a_commit(path.name.path());
            // No stamp shows a nested repository's new commit, so git is asked every time.
            if has_a_commit {
                edits.hash.push(path.name.clone());
            }
            Content::Repository { has_a_commit }
        };
        if old == Some(&content) {
            return None;
        }
        Some(self.entry(stamp, content))
    }

    fn find_removed(&self, comparison: &mut Comparison) {
        let paths = self.listing.paths.iter();
        let on_disk: HashMap<&RepoPath, &OnDisk> =
            paths.map(|path| (&path.name, &path.on_disk)).collect();
        for (name, old) in &self.before.entries {
            let stays_in_the_tree = match on_disk.get(name) {
                Some(OnDisk::File(_) | OnDisk::Repository(_)) => continue,
                Some(OnDisk::Hidden) => true,
                Some(OnDisk::Folder) => old.stamp.mode.is_folder(),
                Some(OnDisk::Gone) | None => false,
            };
            comparison.delta.removed.push(name.clone());
            if !stays_in_the_tree {
                comparison.edits.remove.push(name.clone());
            }
        }
    }

    /// The files whose blob is byte for byte what is on disk, so that they need no copy.
    fn held_by_git(&self) -> Result<HashSet<&RepoPath>> {
        let clean = self.clean_files();
        let cost_of_copying: u64 = clean.iter().map(|file| file.size + COST_OF_A_FILE).sum();
        if cost_of_copying <= BORROW_ABOVE {
            return Ok(HashSet::new());
        }

        // A change of line ends shows in the size. A filter or an encoding need not.
        let git = self.repository.git.clone().with_variable("GIT_NO_LAZY_FETCH", "1");
        let list_converted =
            ["ls-files", "-z", "--", ":(exclude,attr:!filter !working-tree-encoding)"];
        let sizes_of = |files: &[CleanFile<'_>]| git.object_sizes(files.iter().map(|file| file.id));
        let (first_half, second_half) = clean.split_at(clean.len() / 2);
        let (first_sizes, (second_sizes, converted)) =
            both(|| sizes_of(first_half), || (sizes_of(second_half), git.run(&list_converted)));
        let sizes_in_git = first_sizes?.into_iter().chain(second_sizes?);
        let converted = converted?;
        let converted: HashSet<&[u8]> = fields(&converted).collect();

        let mut held = HashSet::new();
        for (file, size_in_git) in clean.iter().zip(sizes_in_git) {
            if size_in_git == Some(file.size) && !converted.contains(file.name.bytes()) {
                held.insert(file.name);
            }
        }
        Ok(held)
    }

    /// The files that equal their index entries, and are old enough for git to be sure of that.
    fn clean_files(&self) -> Vec<CleanFile<'_>> {
        let mut files = Vec::new();
        for path in &self.listing.paths {
            if let Some(staged) = &path.staged
                && let OnDisk::File(stamp) = path.on_disk
                && staged.clean
                && !stamp.is_fresh_at(self.listing.began)
            {
                files.push(CleanFile { name: &path.name, id: &staged.id, size: stamp.size });
            }
        }
        files
    }
}

/// Whether the entry `old` still describes a file that has this `stamp`.
fn is_up_to_date(old: &Entry, stamp: Stamp, path: &ListedPath) -> bool {
    let was_added_to_the_index = path.tracked && old.is_by_product();
    old.stamp == stamp && !old.fresh && !was_added_to_the_index
}

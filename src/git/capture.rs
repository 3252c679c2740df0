//! Works out the next manifest from a listing of the tree and the previous manifest: what to copy,
//! what to hash, and what is only a by-product.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::Snapshots;
use super::by_products::{Output, is_lockfile, is_of_a_kept_kind};
use super::listing::{ListedPath, Listing, OnDisk};
use super::manifest::{Content, Entry, Manifest, Stamp};
use super::manifest_store::Delta;
use super::repo_path::{RepoPath, fields};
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

pub(super) struct Capture<'a> {
    pub(super) snapshots: &'a Snapshots,
    pub(super) is_first: bool,
    pub(super) before: &'a Manifest,
    pub(super) listing: &'a Listing,
    pub(super) cause: Cause,
    pub(super) output: Output,
}

impl Capture<'_> {
    pub(super) fn compare(&self) -> Result<Comparison> {
        let mut found = Comparison::default();
        let held = if self.is_first { self.held_by_git()? } else { HashSet::new() };
        let folders = OnceCell::new();
        let (mut find, mut still_there) = (self.before.finder(), 0);
        for path in &self.listing.paths {
            found.edits.seed(path);
            let old = find(&path.name);
            let new = match path.on_disk {
                OnDisk::File(stamp) if !path.tracked && self.before.was_ignored(&path.name) => {
                    self.left_out(path, stamp, old, &mut found.edits)
                }
                OnDisk::File(stamp) if old.is_some_and(|old| holds(old, stamp, path)) => None,
                OnDisk::File(stamp) => Some(match &path.staged {
                    Some(staged) if held.contains(&path.name) => {
                        self.entry(stamp, Content::Blob(staged.id.clone()))
                    }
                    _ if self.is_by_product(path, old, &folders) => {
                        Entry { fresh: false, ..self.entry(stamp, Content::ByProduct) }
                    }
                    _ => self.copy(path, stamp, old, &mut found)?,
                }),
                OnDisk::Repository(stamp) => self.nested(path, stamp, old, &mut found.edits),
                OnDisk::Folder | OnDisk::Hidden | OnDisk::Gone => continue,
            };
            still_there += usize::from(old.is_some());
            found.delta.written.extend(new.map(|entry| (path.name.clone(), entry)));
        }
        if still_there < self.before.entries.len() {
            self.find_removed(&mut found);
        }
        Ok(found)
    }

    fn entry(&self, stamp: Stamp, content: Content) -> Entry {
        let fresh = stamp.is_fresh_at(self.listing.began);
        Entry { stamp, content, fresh, checks_write_it: false, converted: false }
    }

    /// A file that was ignored when the run began is the person's own, whatever has become of the rule.
    /// It is treated like a by-product until it is added to git's index.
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
        Some(Entry { fresh: false, ..self.entry(stamp, Content::ByProduct) })
    }

    /// Whether a path that has just been written is, or stays, a by-product.
    fn is_by_product<'m>(
        &'m self,
        path: &ListedPath,
        old: Option<&Entry>,
        folders: &OnceCell<HashSet<&'m [u8]>>,
    ) -> bool {
        if path.tracked || old.is_some_and(|old| !old.is_by_product()) {
            return false;
        }
        // A lockfile in a new folder came with a dependency.
        let is_the_projects_lockfile = || {
            let is_known = |folder| folders.get_or_init(|| self.before.folders()).contains(folder);
            is_lockfile(path.name.path()) && path.name.folders().next().is_none_or(is_known)
        };
        match self.cause {
            Cause::Check if self.output == Output::LeftAside || old.is_some() => true,
            Cause::Check => {
                !is_the_projects_lockfile() && !is_of_a_kept_kind(&path.name, self.before)
            }
            Cause::Install => !is_the_projects_lockfile(),
            // A folder that a check marked as a cache stays a by-product, whoever writes to it.
            Cause::Outside | Cause::Worker | Cause::Unwatched | Cause::Undo => {
                path.name.folders().any(|folder| {
                    let tag = [folder, b"/CACHEDIR.TAG"].concat();
                    self.before.entries.get(&tag[..]).is_some_and(Entry::is_by_product)
                })
            }
        }
    }

    /// Reads a file that may have changed, and has git store it if it did.
    fn copy(
        &self,
        path: &ListedPath,
        stamp: Stamp,
        old: Option<&Entry>,
        found: &mut Comparison,
    ) -> Result<Entry> {
        let name = &path.name;
        let was_left_out = !path.tracked && old.is_some_and(|old| old.content == Content::TooLarge);
        let limit = if self.is_first || was_left_out { FILE_LIMIT } else { COPY_LIMIT };
        let id = match stamp.size <= limit {
            true => self.snapshots.repository.raw_id(name, &stamp).map(Some),
            false => Ok(None),
        };
        let Ok(id) = id else { return Ok(self.entry(stamp, Content::Unreadable)) };
        let fresh = stamp.is_fresh_at(self.listing.began);
        if let Some(old) = old.filter(|old| old.stamp.mode == stamp.mode && id.is_some())
            && self.snapshots.raw_id_of(old)? == id
        {
            // What looks converted may have been written to between our look and git's.
            if old.converted && old.stamp != stamp {
                found.edits.hash.push(name.clone());
                found.read.insert(name.clone());
            }
            return Ok(Entry { stamp, fresh, ..old.clone() });
        }
        let by_a_check = self.cause == Cause::Check && !path.tracked;
        // A formatter settles, but a report differs each time, and the run could never finish. The
        // tree keeps the version that it has, so that this rewrite makes no result stale.
        if by_a_check && old.is_some_and(|old| old.checks_write_it) {
            return Ok(Entry { fresh: false, ..self.entry(stamp, Content::ByProduct) });
        }
        let content = match id.filter(|_| found.copied_bytes + stamp.size <= COPY_LIMIT) {
            Some(id) => {
                found.copied_bytes += stamp.size;
                found.read.insert(name.clone());
                Content::Blob(id)
            }
            None if path.tracked || stamp.size <= FILE_LIMIT => Content::TooLarge,
            None => {
                found.edits.remove.push(name.clone());
                return Ok(self.entry(stamp, Content::TooLarge));
            }
        };
        if fresh || !path.staged.as_ref().is_some_and(|staged| staged.clean) {
            found.edits.hash.push(name.clone());
        }
        let checks_write_it = by_a_check || old.is_some_and(Entry::is_by_product);
        Ok(Entry { checks_write_it, ..self.entry(stamp, content) })
    }

    /// No stamp shows a nested repository's new commit, so git is asked every time.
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
                || self.snapshots.repository.has_a_commit(path.name.path());
            edits.hash.extend(has_a_commit.then(|| path.name.clone()));
            Content::Repository { has_a_commit }
        };
        (old != Some(&content)).then(|| self.entry(stamp, content))
    }

    fn find_removed(&self, found: &mut Comparison) {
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
            found.delta.removed.push(name.clone());
            found.edits.remove.extend((!stays_in_the_tree).then(|| name.clone()));
        }
    }

    /// The files whose blob is byte for byte what is on disk, so that they need no copy.
    fn held_by_git(&self) -> Result<HashSet<&RepoPath>> {
        let clean =
            self.listing.paths.iter().filter_map(|path| match (&path.staged, path.on_disk) {
                (Some(staged), OnDisk::File(stamp))
                    if staged.clean && !stamp.is_fresh_at(self.listing.began) =>
                {
                    Some((&path.name, &staged.id, stamp.size))
                }
                _ => None,
            });
        let clean: Vec<_> = clean.collect();
        if clean.iter().map(|(_, _, size)| size + COST_OF_A_FILE).sum::<u64>() <= BORROW_ABOVE {
            return Ok(HashSet::new());
        }
        // A change of line ends shows in the size. A filter or an encoding need not.
        let git = self.snapshots.repository.git.clone().with_variable("GIT_NO_LAZY_FETCH", "1");
        let converted = ":(exclude,attr:!filter !working-tree-encoding)";
        let sizes_of = |files: &[(_, &String, _)]| {
            let ids = files.iter().flat_map(|(_, id, _)| id.bytes().chain([b'\n'])).collect();
            git.feed(&["cat-file", "--buffer", "--batch-check=%(objectsize)"], ids)
        };
        let (one_half, other_half) = clean.split_at(clean.len() / 2);
        let (sizes, (more, converted)) = both(
            || sizes_of(one_half),
            || (sizes_of(other_half), git.run(&["ls-files", "-z", "--", converted])),
        );
        let (sizes, converted) = ([sizes?, more?].concat(), converted?);
        let converted: HashSet<&[u8]> = fields(&converted).collect();
        let sizes = String::from_utf8_lossy(&sizes);
        let exact = clean.into_iter().zip(sizes.lines()).filter(|((name, _, size), in_git)| {
            in_git.parse() == Ok(*size) && !converted.contains(name.bytes())
        });
        Ok(exact.map(|((name, ..), _)| name).collect())
    }
}

fn holds(old: &Entry, stamp: Stamp, path: &ListedPath) -> bool {
    old.stamp == stamp && !old.fresh && !(path.tracked && old.is_by_product())
}

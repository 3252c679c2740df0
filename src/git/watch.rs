//! Which files had other bytes for a part of a check, even if they have been put back since.
//!
//! An edit that is taken back needs two writes, so a file that ends as it began and was written at
//! most once never differed. More writes cannot be told from a check that rebuilds a file, until
//! the same check does so again, and then once more on a copy where nobody else can have done it.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::differ::Differ;
use super::disk::{self, Stamper};
use super::manifest::{Entry, Manifest, Stamp};
use super::manifest_store::ManifestStore;
use super::repo_path::{RepoPath, fields, joined};
use super::repository::Repository;
use super::saved::SavedFiles;
use crate::process::Writes;
use crate::protocol::{Changes, Command, Snapshot};

/// Notices the files that change while a check runs.
pub(crate) struct Watcher<'a> {
    pub(super) repository: &'a Repository,
    pub(super) store: &'a ManifestStore,
    pub(super) differ: Differ<'a>,
    pub(super) saved: SavedFiles<'a>,
    /// Whether a person may edit this tree while a check runs.
    pub(super) may_be_edited: bool,
}

/// A path to watch, with its entry in the snapshot unless it was deleted.
struct WatchedFile<'a> {
    name: &'a RepoPath,
    entry: Option<&'a Entry>,
}

/// How a watched file looked at one moment.
struct Observation {
    stamp: Option<Stamp>,
    differs_from_the_snapshot: bool,
}

impl Watcher<'_> {
    /// Calls `run`, and names the files that were not as `snapshot` has them for all of that time.
    pub(crate) fn watch<T>(
        &self,
        snapshot: &Snapshot,
        check: &Command,
        run: impl FnOnce() -> T,
        rebuilt_on_a_copy: impl FnOnce(Vec<String>) -> Result<Vec<String>>,
    ) -> Result<(T, Vec<String>)> {
        let manifest = self.store.cached(snapshot)?;
        // A stash brings back a file that was deleted.
        let deleted = self.deleted_since_head(snapshot, &manifest)?;
        let files = files_to_watch(&manifest, &deleted);

        let writes = if self.may_be_edited { self.writes(snapshot)? } else { None };
        let before = self.observe(&files)?;
        let reflog_before = disk::stamp(&self.repository.reflog).ok();
        let result = run();
        let after = self.observe(&files)?;
        let reflog_after = disk::stamp(&self.repository.reflog).ok();
        let write_counts = writes.map_or_else(HashMap::new, Writes::counted);

        let mut changed = BTreeSet::new();
        let mut rebuilt = BTreeSet::new();
        for ((file, before), after) in files.iter().zip(before).zip(after) {
            if before.differs_from_the_snapshot || after.differs_from_the_snapshot {
                // The next snapshot takes a report that differs each time for a by-product.
                if !file.entry.is_some_and(|entry| entry.checks_write_it) {
                    changed.insert(file.name);
                }
            } else if self.may_be_edited {
                let path = file.name.path();
                let was_written_twice = path
                    .ancestors()
                    .any(|path| write_counts.get(path).is_some_and(|&count| count > 1));
                let has_uncounted_writes =
                    before.stamp != after.stamp && !write_counts.contains_key(path);
                if was_written_twice || has_uncounted_writes {
                    rebuilt.insert(file.name);
                }
            }
        }

        // What git did, as in a stash, is never taken for the check's habit.
        if reflog_before == reflog_after {
            let habit = self.learn_habit(check, &rebuilt, rebuilt_on_a_copy)?;
            let habit: BTreeSet<_> = fields(&habit).collect();
            rebuilt.retain(|name| !habit.contains(name.bytes()));
        }
        let names = changed.union(&rebuilt).take(Changes::LISTED);
        Ok((result, names.map(|name| self.repository.shown(name)).collect()))
    }

    /// Listens for writes in the folders of `snapshot`, where the system can.
    pub(crate) fn writes(&self, snapshot: &Snapshot) -> Result<Option<Writes>> {
        let manifest = self.store.cached(snapshot)?;
        let top: &[u8] = b"";
        let folders = manifest.folders().into_iter().chain([top]).map(OsStr::from_bytes);
        Ok(Writes::in_folders(&self.repository.top, folders))
    }

    /// The files that the commit at `HEAD` has, and that `snapshot` knows to be gone.
    fn deleted_since_head(
        &self,
        snapshot: &Snapshot,
        manifest: &Manifest,
    ) -> Result<Vec<RepoPath>> {
        let head = manifest.head.tree.as_ref().unwrap_or(&snapshot.tree);
        let mut names = self.differ.changed(head, &snapshot.tree)?;
        names.retain(|name| !manifest.entries.contains_key(name) && !manifest.is_blind_to(name));
        Ok(names)
    }

    fn observe(&self, files: &[WatchedFile<'_>]) -> Result<Vec<Observation>> {
        let mut stamper = Stamper::new(&self.repository.top);
        let mut observations = Vec::with_capacity(files.len());
        for file in files {
            let stamp =
                stamper.stamp(file.name).ok().flatten().filter(|stamp| !stamp.mode.is_folder());
            let differs_from_the_snapshot = self.differs(file, stamp)?;
            observations.push(Observation { stamp, differs_from_the_snapshot });
        }
        Ok(observations)
    }

    /// Whether a file whose stamp is `now` is known not to be what the snapshot saved.
    fn differs(&self, file: &WatchedFile<'_>, now: Option<Stamp>) -> Result<bool> {
        let (Some(entry), Some(now)) = (file.entry, now) else {
            return Ok(file.entry.is_some() != now.is_some());
        };
        let is_unchanged = now == entry.stamp && !entry.fresh;
        if is_unchanged || !entry.content.is_saved() {
            return Ok(false);
        }
        Ok(now.size != entry.stamp.size
            || now.mode.in_git() != entry.stamp.mode.in_git()
            || self.repository.raw_id(file.name, &now).ok() != self.saved.raw_id_of(entry)?)
    }

    /// Returns the files that `check` is known to rebuild, separated by zero bytes. One that was
    /// `rebuilt` both now and last time joins them if the check rebuilds it on a copy too.
    fn learn_habit(
        &self,
        check: &Command,
        rebuilt: &BTreeSet<&RepoPath>,
        rebuilt_on_a_copy: impl FnOnce(Vec<String>) -> Result<Vec<String>>,
    ) -> Result<Vec<u8>> {
        let last_time_file = self.note_on(check, "rebuilds");
        let habit_file = self.note_on(check, "habit");
        let last_time = fs::read(&last_time_file).unwrap_or_default();
        let mut habit = fs::read(&habit_file).unwrap_or_default();
        if !last_time.is_empty() || !rebuilt.is_empty() {
            fs::write(last_time_file, joined(rebuilt.iter().copied()))?;
        }

        let last_time: BTreeSet<_> = fields(&last_time).collect();
        let known: BTreeSet<_> = fields(&habit).collect();
        let mut candidates: Vec<_> = rebuilt
            .iter()
            .copied()
            .filter(|name| last_time.contains(name.bytes()) && !known.contains(name.bytes()))
            .collect();
        if candidates.is_empty() {
            return Ok(habit);
        }

        let paths = candidates.iter().map(|name| self.repository.shown(name)).collect();
        let confirmed: BTreeSet<_> = rebuilt_on_a_copy(paths)?.into_iter().collect();
        candidates.retain(|name| confirmed.contains(&self.repository.shown(name)));
        habit.extend(joined(candidates));
        fs::write(habit_file, &habit)?;
        Ok(habit)
    }

    /// The file in which one fact about `check` is kept from one run of it to the next.
    fn note_on(&self, check: &Command, topic: &str) -> PathBuf {
        let key = hex::encode(Sha256::digest(format!("{check} {}", check.dir.display())));
        self.store.folder.join(format!("{key}.{topic}"))
    }
}

fn files_to_watch<'a>(manifest: &'a Manifest, deleted: &'a [RepoPath]) -> Vec<WatchedFile<'a>> {
    let mut files = Vec::new();
    for (name, entry) in &manifest.entries {
        if !entry.is_by_product() && !entry.is_nested() {
            files.push(WatchedFile { name, entry: Some(entry) });
        }
    }
    files.extend(deleted.iter().map(|name| WatchedFile { name, entry: None }));
    files
}

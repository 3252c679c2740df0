//! Which files had other bytes for a part of a check, even if they have been put back since.
//!
//! An edit that is taken back needs two writes, so a file that ends as it began and was written at
//! most once never differed. More writes cannot be told from a check that rebuilds a file, until the
//! same check does so again, and then once more on a copy where nobody else can have done it.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::Snapshots;
use super::disk::{self, Stamper};
use super::manifest::{Entry, Stamp};
use super::repo_path::{RepoPath, fields, joined};
use crate::process::Writes;
use crate::protocol::{Changes, Command, Snapshot};

impl Snapshots {
    /// Calls `run`, and names the files that were not as `snapshot` has them for all of that time.
    pub(crate) fn watch<T>(
        &self,
        snapshot: &Snapshot,
        check: &Command,
        run: impl FnOnce() -> T,
        rebuilt_on_a_copy: impl FnOnce(Vec<String>) -> Result<Vec<String>>,
    ) -> Result<(T, Vec<String>)> {
        let (manifest, top) = (self.manifest(snapshot)?, &self.repository.top);
        // A stash brings back a file that was deleted.
        let head = manifest.head.tree.as_ref().unwrap_or(&snapshot.tree);
        let mut deleted = self.changed(head, &snapshot.tree)?;
        deleted.retain(|name| !manifest.entries.contains_key(name) && !manifest.is_blind_to(name));
        let present =
            manifest.entries.iter().filter(|(_, it)| !it.is_by_product() && !it.is_nested());
        let present = present.map(|(name, entry)| (name, Some(entry)));
        let files: Vec<_> = present.chain(deleted.iter().map(|name| (name, None))).collect();
        let look = || {
            let mut stamper = Stamper::new(top);
            let states = files.iter().map(|(name, entry)| {
                let stamp = stamper.stamp(name).ok().flatten().filter(|it| !it.mode.is_folder());
                Ok((stamp, self.differs(name, *entry, stamp)?))
            });
            anyhow::Ok((
                states.collect::<Result<Vec<_>>>()?,
                disk::stamp(&self.repository.reflog).ok(),
            ))
        };

        // The step loop's worktree is nobody else's. A workflow's is where a person resolves a conflict.
        let may_be_edited = !self.knows_the_authors;
        let writes = if may_be_edited { self.writes(snapshot)? } else { None };
        let (before, reflog_before) = look()?;
        let result = run();
        let (after, reflog_after) = look()?;
        let writes = writes.map_or_else(HashMap::new, Writes::counted);

        let (mut changed, mut rebuilt) = (BTreeSet::new(), BTreeSet::new());
        for ((&(name, entry), before), after) in files.iter().zip(before).zip(after) {
            let count = |path| writes.get(path).copied();
            let is_restamped = before.0 != after.0;
            if before.1 || after.1 {
                // The next snapshot takes a report that differs each time for a by-product.
                changed.extend((!entry.is_some_and(|it| it.checks_write_it)).then_some(name));
            } else if may_be_edited
                && (name.path().ancestors().any(|path| count(path) > Some(1))
                    || is_restamped && count(name.path()).is_none())
            {
                rebuilt.insert(name);
            }
        }
        // What git did, as in a stash, is never taken for the check's habit.
        if reflog_before == reflog_after {
            let key = hex::encode(Sha256::digest(format!("{check} {}", check.dir.display())));
            let [last, known] =
                ["rebuilds", "habit"].map(|it| self.store.folder.join(format!("{key}.{it}")));
            let [last_time, mut habit] = [&last, &known].map(|it| fs::read(it).unwrap_or_default());
            if !(last_time.is_empty() && rebuilt.is_empty()) {
                fs::write(last, joined(rebuilt.iter().copied()))?;
            }
            let shown = |name: &RepoPath| name.seen_from(&self.repository.prefix);
            let again = &BTreeSet::from_iter(fields(&last_time)) - &fields(&habit).collect();
            let again: Vec<_> =
                rebuilt.iter().copied().filter(|it| again.contains(it.bytes())).collect();
            if !again.is_empty() {
                let own = BTreeSet::from_iter(rebuilt_on_a_copy(
                    again.iter().map(|it| shown(it)).collect(),
                )?);
                habit.extend(joined(again.into_iter().filter(|name| own.contains(&shown(name)))));
                fs::write(known, &habit)?;
            }
            let habit: BTreeSet<_> = fields(&habit).collect();
            rebuilt.retain(|name| !habit.contains(name.bytes()));
        }
        let names = changed.union(&rebuilt).take(Changes::LISTED);
        Ok((result, names.map(|name| name.seen_from(&self.repository.prefix)).collect()))
    }

    /// Listens for writes in the folders of `snapshot`, where the system can.
    pub(crate) fn writes(&self, snapshot: &Snapshot) -> Result<Option<Writes>> {
        let manifest = self.manifest(snapshot)?;
        let folders = manifest.folders().into_iter().chain([&b""[..]]).map(OsStr::from_bytes);
        Ok(Writes::in_folders(&self.repository.top, folders))
    }

    /// Whether a file is known not to be what `entry` saved.
    fn differs(&self, name: &RepoPath, entry: Option<&Entry>, now: Option<Stamp>) -> Result<bool> {
        let (Some(entry), Some(now)) = (entry, now) else {
            return Ok(entry.is_some() != now.is_some());
        };
        if now == entry.stamp && !entry.fresh || !entry.content.is_saved() {
            return Ok(false);
        }
        Ok((now.size, now.mode.in_git()) != (entry.stamp.size, entry.stamp.mode.in_git())
            || self.repository.raw_id(name, &now).ok() != self.raw_id_of(entry)?)
    }
}

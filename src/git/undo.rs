//! Taking changes back. It reads all that it needs before it writes, and where it cannot be sure
//! that a file is the run's own work, it leaves the file and says why.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::Snapshots;
use super::capture::FILE_LIMIT;
use super::disk::{self, Stamper};
use super::hand_back::their_side_of_conflicts;
use super::manifest::{Content, Entry, Manifest, Mode, Stamp};
use super::repo_path::RepoPath;
use super::restore::{EDITED, Restore, is_older};
use super::spelling::Speller;
use crate::diff::take_back::without_edits;
use crate::protocol::{Span, UndoReport};
use crate::text::globs;

/// What one span did to one path.
pub(super) struct PathChange {
    pub(super) from: Recorded,
    pub(super) to: Recorded,
    pub(super) began: SystemTime,
    /// It appeared in the span, but not by a move of a file that undo can put back.
    has_no_saved_origin: bool,
}

pub(super) enum Recorded {
    Absent,
    Unseen,
    Seen(Entry),
}

#[derive(Clone, PartialEq)]
pub(super) enum FileState {
    Absent,
    File(Mode, Vec<u8>),
    /// We have no copy: the reason, and its stamp if we saw it.
    Unknown(&'static str, Option<Stamp>),
}

pub(super) type Blobs = HashMap<String, Vec<u8>>;

impl Snapshots {
    /// Takes back what changed over `spans`, last first. Any `only` globs narrow it.
    pub(crate) fn undo(&self, spans: &[Span], only: &[String]) -> Result<UndoReport> {
        let (mut restores, mut report) = self.plan(spans, only).context("nothing was undone")?;
        // Removals go first, since a file may stand where a folder is to be put back.
        restores.sort_by_key(|restore| restore.file.is_some());
        for restore in restores {
            let path = restore.name.seen_from(&self.repository.prefix);
            match restore.make(self) {
                Ok(()) => report.restored.push(path),
                Err(error) => report.kept.push((path, error.to_string())),
            }
        }
        report.restored.sort();
        report.kept.sort();
        Ok(report)
    }

    /// What [`Self::undo`] would do now.
    pub(crate) fn preview_undo(&self, spans: &[Span], only: &[String]) -> Result<UndoReport> {
        let (restores, report) = self.plan(spans, only)?;
        let paths = restores.iter().map(|restore| restore.name.seen_from(&self.repository.prefix));
        Ok(UndoReport { restored: paths.collect(), ..report })
    }

    fn plan(&self, spans: &[Span], only: &[String]) -> Result<(Vec<Restore>, UndoReport)> {
        let (prefix, globs) = (&self.repository.prefix, globs(only)?);
        let mut steps = self.steps(spans)?;
        steps.retain(|name, _| only.is_empty() || globs.is_match(name.seen_from(prefix)));
        let blobs = self.blobs(steps.values().flatten().flat_map(|step| [&step.from, &step.to]))?;
        let (mut restores, mut report) = (Vec::new(), UndoReport::default());
        let mut stamper = Stamper::new(&self.repository.top);
        let mut speller = Speller::new(&self.repository.top);
        // After a rename that changed only the case, both names lead to the one file.
        let mut is_renamed =
            |name| speller.other_spelling(name).is_some_and(|it| steps.contains_key(&it));
        for (name, steps) in &steps {
            let (restore, mut kept) = match stamper.stamp(name) {
                Ok(now) => {
                    self.walk_back(name, now.filter(|_| !is_renamed(name)), steps, &blobs)?
                }
                Err(_) => (None, Some("it cannot be read")),
            };
            if self.knows_the_authors || name.path().starts_with(prefix) {
                restores.extend(restore);
            } else if restore.is_some() {
                kept = Some("it is outside the folder that the run worked in");
            }
            report.kept.extend(kept.map(|reason| (name.seen_from(prefix), reason.to_owned())));
        }
        Ok((restores, report))
    }

    /// Each path that the spans touched, with what they did to it, oldest first.
    pub(super) fn steps(&self, spans: &[Span]) -> Result<BTreeMap<RepoPath, Vec<PathChange>>> {
        let mut steps = BTreeMap::<RepoPath, Vec<PathChange>>::new();
        for span in spans.iter().filter(|span| span.from != span.to) {
            let (from, to) = (self.store.load(span.from.serial)?, self.store.load(span.to.serial)?);
            let began = self.store.time_of(span.from.serial)?;
            let saved = from.entries.values().filter(|entry| entry.content.is_saved());
            let saved: HashSet<u64> = saved.map(|entry| entry.stamp.inode).collect();
            let added = to.entries.keys().filter(|name| !from.entries.contains_key(*name));
            for name in from.entries.keys().chain(added) {
                let (old, new) = (from.entries.get(name), to.entries.get(name));
                if old == new || new.or(old).is_some_and(Entry::is_by_product) {
                    continue;
                }
                let has_no_saved_origin =
                    old.is_none() && new.is_some_and(|new| !saved.contains(&new.stamp.inode));
                let (from, to) = (Recorded::of(&from, name), Recorded::of(&to, name));
                let step = PathChange { from, to, began, has_no_saved_origin };
                steps.entry(name.clone()).or_default().push(step);
            }
            // A nested repository's new commit shows only in the tree.
            if from.entries.values().any(Entry::is_nested) {
                for name in self.changed(&span.from.tree, &span.to.tree)? {
                    if from.entries.get(&name).is_some_and(Entry::is_nested) {
                        let (from, to) = (Recorded::of(&from, &name), Recorded::Unseen);
                        let step = PathChange { from, to, began, has_no_saved_origin: false };
                        steps.entry(name).or_default().push(step);
                    }
                }
            }
        }
        Ok(steps)
    }

    /// Goes back from what is on disk, for as long as each step ends where the next began.
    fn walk_back(
        &self,
        name: &RepoPath,
        now: Option<Stamp>,
        steps: &[PathChange],
        blobs: &Blobs,
    ) -> Result<(Option<Restore>, Option<&'static str>)> {
        let path = self.repository.top.join(name.path());
        let on_disk = FileState::on_disk(&path, now, steps);
        if let Some(first) = steps.first()
            && self.state(&first.from, blobs)? == on_disk
        {
            return Ok((None, None));
        }
        let (mut state, mut kept, mut began) = (on_disk.clone(), None, SystemTime::now());
        for step in steps.iter().rev() {
            let (from, to) = (self.state(&step.from, blobs)?, self.state(&step.to, blobs)?);
            if from == to || from == state {
                continue;
            }
            let is_untouched = match (&to, &state) {
                (FileState::Unknown(_, None), state) => *state == FileState::Absent,
                // Taking it back would leave no copy of it.
                (FileState::Unknown(..), _) => false,
                _ => to == state,
            };
            if !is_untouched && let Some(theirs) = self.without_the_step(&from, &to, &state)? {
                (state, began) = (theirs, step.began);
                continue;
            }
            kept = match (&from, &to) {
                (FileState::Unknown(reason, _), _) => Some(*reason),
                (_, FileState::Unknown(reason, _)) if !is_untouched => Some(*reason),
                _ if !is_untouched => Some(EDITED),
                _ if step.has_no_saved_origin && is_older(&path, step.began) => {
                    Some("it was there before, under a name that snapshots do not cover")
                }
                _ => None,
            };
            if kept.is_some() {
                break;
            }
            (state, began) = (from, step.began);
        }
        let file = match state {
            _ if state == on_disk => return Ok((None, kept)),
            FileState::File(mode, bytes) => Some((mode, bytes)),
            FileState::Absent | FileState::Unknown(..) => None,
        };
        Ok((Some(Restore { name: name.clone(), now, file, began }), kept))
    }

    /// What a text file that is `now` would be without the step from `from` to `to`, if the person's own
    /// edits are known to be theirs and lie in other lines, or between our conflict markers.
    fn without_the_step(
        &self,
        from: &FileState,
        to: &FileState,
        now: &FileState,
    ) -> Result<Option<FileState>> {
        use FileState::File;
        let (File(old_mode, before), File(mode, after), File(mode_now, bytes)) = (from, to, now)
        else {
            return Ok(None);
        };
        if !self.knows_the_authors {
            return Ok(None);
        }
        if let Some(theirs) = their_side_of_conflicts(bytes) {
            return Ok(Some(File(*mode_now, without_edits(before, after, &theirs))));
        }
        let merged = self.merge_bytes([*mode, *old_mode, *mode_now], [after, before, bytes])?;
        Ok(merged.conflict.is_none().then_some(merged.state))
    }

    pub(super) fn state(&self, side: &Recorded, blobs: &Blobs) -> Result<FileState> {
        let Entry { stamp, content, .. } = match side {
            Recorded::Absent => return Ok(FileState::Absent),
            Recorded::Unseen => {
                return Ok(FileState::Unknown("snapshots did not cover it: git ignored it", None));
            }
            Recorded::Seen(entry) => entry,
        };
        let unknown = |reason| FileState::Unknown(reason, Some(*stamp));
        Ok(match content {
            Content::Blob(id) => {
                let lost = || format!("the repository has lost the object {id}");
                FileState::File(stamp.mode, blobs.get(id).with_context(lost)?.clone())
            }
            Content::Copy(place) => FileState::File(stamp.mode, self.store.read(*place)?),
            Content::ByProduct => unknown("a check made it, and by-products are not saved"),
            Content::Repository { .. } => unknown("it is a nested repository"),
            Content::TooLarge => unknown("it was too large to save"),
            Content::Unreadable => unknown("it could not be read"),
        })
    }

    pub(super) fn blobs<'a>(&self, sides: impl Iterator<Item = &'a Recorded>) -> Result<Blobs> {
        let ids = sides.filter_map(|side| match side {
            Recorded::Seen(Entry { content: Content::Blob(id), .. }) => Some(id.as_str()),
            _ => None,
        });
        self.repository.blobs(&ids.collect())
    }
}

impl Recorded {
    pub(super) fn of(manifest: &Manifest, name: &RepoPath) -> Self {
        match manifest.entries.get(name) {
            Some(entry) => Self::Seen(entry.clone()),
            None if manifest.is_blind_to(name) => Self::Unseen,
            None => Self::Absent,
        }
    }
}

impl FileState {
    pub(super) fn on_disk(path: &Path, now: Option<Stamp>, steps: &[PathChange]) -> Self {
        let Some(stamp) = now else { return Self::Absent };
        if stamp.mode.is_folder() {
            // Any other folder is only the files in it.
            let is_repository = path.join(".git").exists();
            return if is_repository { Self::Unknown(EDITED, now) } else { Self::Absent };
        }
        let could_match = |side: &Recorded| match side {
            Recorded::Seen(entry) => entry.content.is_saved() && entry.stamp.size == stamp.size,
            _ => false,
        };
        let mut sides = steps.iter().flat_map(|step| [&step.from, &step.to]);
        let is_worth_reading = stamp.size <= FILE_LIMIT || sides.any(could_match);
        match is_worth_reading.then(|| disk::read(path, &stamp)) {
            Some(Ok(bytes)) => Self::File(stamp.mode, bytes),
            _ => Self::Unknown(EDITED, now),
        }
    }
}

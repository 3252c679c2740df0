//! Taking back the run's change to one file, or to one hunk of it.

use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};

use super::contents::Contents;
use super::differ::Differ;
use super::disk::Stamper;
use super::manifest::Stamp;
use super::manifest_store::ManifestStore;
use super::repo_path::RepoPath;
use super::repository::Repository;
use super::restore::{Restore, Restorer};
use super::saved::{Blobs, FileState, Recorded, SavedFiles};
use super::steps::{PathChange, steps_over};
use super::text_merge::Version;
use crate::diff::take_back::{Side, without_edits, without_hunk};
use crate::diff::{FileDiff, Hunk};
use crate::protocol::{Snapshot, Span};

/// A file as it is, and as it would be if the run had never touched it.
struct History {
    name: RepoPath,
    stamp: Option<Stamp>,
    now: FileState,
    without_the_run: FileState,
    began: SystemTime,
}

/// Takes back a part of a change.
pub(crate) struct Dropper<'a> {
    pub(super) repository: &'a Repository,
    pub(super) store: &'a ManifestStore,
    pub(super) differ: Differ<'a>,
    pub(super) contents: Contents<'a>,
    pub(super) saved: SavedFiles<'a>,
    pub(super) restorer: Restorer<'a>,
    /// The changes were made where the person does not edit.
    pub(super) knows_the_authors: bool,
}

impl Dropper<'_> {
    /// Takes back what the run did to `file`, or to one `hunk` of it. `file` is from the diff of
    /// `change`, and `spans` are the stretches that were the run's own.
    pub(crate) fn drop_part(
        &self,
        change: &Span,
        spans: &[Span],
        file: &FileDiff,
        hunk: Option<&Hunk>,
    ) -> Result<()> {
        let new = self.history(&file.change.path, change, spans)?;
        let is_renamed = file.old_path() != file.change.path;
        let old =
            if is_renamed { Some(self.history(file.old_path(), change, spans)?) } else { None };
        ensure!(
            !is_renamed || new.without_the_run == FileState::Absent,
            "it was renamed, and you have edited it too"
        );

        let origin = &old.as_ref().unwrap_or(&new).without_the_run;
        let mut writes = Vec::new();
        if let Some(hunk) = hunk
            && let FileState::File(_, before) = origin
            && let FileState::File(mode, now) = &new.now
            && mode.is_file()
        {
            let bytes = self.bytes_without_hunk(change, file, hunk, before, now)?;
            writes.push((&new, FileState::File(*mode, bytes)));
        } else {
            // The one hunk of a file that was added or deleted is all of it. A file that was
            // renamed comes back before its new name goes.
            if let Some(old) = &old {
                writes.push((old, old.without_the_run.clone()));
            }
            writes.push((&new, new.without_the_run.clone()));
        }
        ensure!(
            writes.iter().any(|(history, state)| history.now != *state),
            "the run did not make that change, or you have edited those lines since; to have an \
             earlier run's change taken back, say `revise`"
        );

        for (history, state) in writes {
            self.restorer.apply(&Restore {
                name: history.name.clone(),
                now: history.stamp,
                file: state.into_file(),
                began: history.began,
            })?;
        }
        Ok(())
    }

    /// The bytes `now` without `hunk`. `before` is the file without any of the run's change.
    fn bytes_without_hunk(
        &self,
        change: &Span,
        file: &FileDiff,
        hunk: &Hunk,
        before: &[u8],
        now: &[u8],
    ) -> Result<Vec<u8>> {
        let old_text = self.as_shown(&change.from, file.old_path())?;
        let new_text = self.as_shown(&change.to, &file.change.path)?;
        let [old_lines, new_lines] = hunk.ranges();
        let old = Side { shown: &old_text, lines: old_lines, real: before };
        let new = Side { shown: &new_text, lines: new_lines, real: now };
        without_hunk(&old, &new)
            .context("that hunk is not on disk as the diff shows it; drop the whole file")
    }

    /// A file in git's form, which is what the diff was made from.
    fn as_shown(&self, snapshot: &Snapshot, path: &str) -> Result<Vec<u8>> {
        self.contents.file(snapshot, path)?.context("it is too large to drop one hunk of it")
    }

    fn history(&self, path: &str, change: &Span, spans: &[Span]) -> Result<History> {
        let Repository { top, prefix, .. } = self.repository;
        let changed = self.differ.changed_in(change)?;
        let name = changed
            .into_iter()
            .find(|name| name.seen_from(prefix) == path)
            .filter(|name| self.knows_the_authors || name.path().starts_with(prefix))
            .context("it is outside the folder that the run works in")?;
        let steps = steps_over(spans, self.differ)?.remove(&name).unwrap_or_default();
        let on_the_card = Recorded::of(&self.store.load(change.to.serial)?, &name);
        let blobs =
            self.saved.blobs(steps.iter().flat_map(PathChange::ends).chain([&on_the_card]))?;

        let stamp = Stamper::new(top).stamp(&name)?;
        let now = FileState::on_disk(&top.join(name.path()), stamp, &steps);
        ensure!(
            now == self.known_state(&on_the_card, &blobs)?,
            "it has changed since the card showed it; look at it again"
        );

        let mut without_the_run = now.clone();
        for step in steps.iter().rev() {
            let from = self.known_state(&step.from, &blobs)?;
            let to = self.known_state(&step.to, &blobs)?;
            without_the_run = step_back(from, &to, without_the_run);
        }
        let began = steps.first().map_or_else(SystemTime::now, |step| step.began);
        Ok(History { name, stamp, now, without_the_run, began })
    }

    /// What was at a path. It fails if the snapshot has no copy of that.
    fn known_state(&self, version: &Recorded, blobs: &Blobs) -> Result<FileState> {
        match self.saved.state(version, blobs)? {
            FileState::Unknown(reason, _) => bail!("{reason}"),
            state => Ok(state),
        }
    }
}

/// `now`, less the step from `from` to `to`. Only text can be taken apart.
fn step_back(from: FileState, to: &FileState, now: FileState) -> FileState {
    if now == *to {
        return from;
    }
    let (Some(after), Some(current)) = (as_text(to), as_text(&now)) else { return now };
    let before = match as_text(&from) {
        Some(before) => before,
        None if from == FileState::Absent => Version { mode: current.mode, bytes: &[] },
        None => return now,
    };
    // A mode that the person has changed since stays as they set it.
    let mode = if current.mode == after.mode { before.mode } else { current.mode };
    FileState::File(mode, without_edits(before.bytes, after.bytes, current.bytes))
}

fn as_text(state: &FileState) -> Option<Version<'_>> {
    Version::of(state).filter(|file| file.mode.is_file() && !file.bytes.contains(&0))
}

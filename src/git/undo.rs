//! Taking changes back. It reads all that it needs before it writes, and where it cannot be sure
//! that a file is the run's own work, it leaves the file and says why.

use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::differ::Differ;
use super::disk::Stamper;
use super::manifest::Stamp;
use super::repo_path::RepoPath;
use super::repository::Repository;
use super::restore::{EDITED, Restore, Restorer, is_older};
use super::saved::{Blobs, FileState, SavedFiles};
use super::spelling::Speller;
use super::steps::{PathChange, steps_over};
use super::text_merge::{TextMerger, Version, their_side_of_conflicts};
use crate::diff::take_back::without_edits;
use crate::protocol::{Span, UndoReport};
use crate::text::globs;

/// Takes back what changed between snapshots.
pub(crate) struct Undoer<'a> {
    pub(super) repository: &'a Repository,
    pub(super) differ: Differ<'a>,
    pub(super) saved: SavedFiles<'a>,
    pub(super) text_merger: TextMerger<'a>,
    pub(super) restorer: Restorer<'a>,
    /// The changes were made where the person does not edit.
    pub(super) knows_the_authors: bool,
}

/// What undo will do with one path. It has both parts if only the later steps can be taken back.
#[derive(Default)]
struct PathPlan {
    restore: Option<Restore>,
    reason_to_keep: Option<&'static str>,
}

impl Undoer<'_> {
    /// Takes back what changed over `spans`, last first. Any `only` globs narrow it.
    pub(crate) fn undo(&self, spans: &[Span], only: &[String]) -> Result<UndoReport> {
        let (mut restores, mut report) = self.plan(spans, only).context("nothing was undone")?;
        // Removals go first, since a file may stand where a folder is to be put back.
        restores.sort_by_key(|restore| restore.file.is_some());
        for restore in restores {
            let path = self.repository.shown(&restore.name);
            match self.restorer.apply(&restore) {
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
        let paths = restores.iter().map(|restore| self.repository.shown(&restore.name));
        Ok(UndoReport { restored: paths.collect(), ..report })
    }

    /// Returns the writes to make, and a report of the files that are kept.
    fn plan(&self, spans: &[Span], only: &[String]) -> Result<(Vec<Restore>, UndoReport)> {
        let globs = globs(only)?;
        let mut all_steps = steps_over(spans, self.differ)?;
        all_steps.retain(|name, _| only.is_empty() || globs.is_match(self.repository.shown(name)));
        let blobs = self.saved.blobs(all_steps.values().flatten().flat_map(PathChange::ends))?;

        let mut restores = Vec::new();
        let mut report = UndoReport::default();
        let mut stamper = Stamper::new(&self.repository.top);
        let mut speller = Speller::new(&self.repository.top);
        for (name, steps) in &all_steps {
            let mut plan = match stamper.stamp(name) {
                Ok(Some(_)) if speller.is_renamed_in(&all_steps, name) => {
                    self.walk_back(name, None, steps, &blobs)?
                }
                Ok(now) => self.walk_back(name, now, steps, &blobs)?,
                Err(_) => PathPlan { restore: None, reason_to_keep: Some("it cannot be read") },
            };
            if let Some(restore) = plan.restore {
                if self.knows_the_authors || name.path().starts_with(&self.repository.prefix) {
                    restores.push(restore);
                } else {
                    plan.reason_to_keep = Some("it is outside the folder that the run worked in");
                }
            }
            if let Some(reason) = plan.reason_to_keep {
                report.kept.push((self.repository.shown(name), reason.to_owned()));
            }
        }
        Ok((restores, report))
    }

    /// Goes back from what is on disk, for as long as each step ends where the next began.
    fn walk_back(
        &self,
        name: &RepoPath,
        now: Option<Stamp>,
        steps: &[PathChange],
        blobs: &Blobs,
    ) -> Result<PathPlan> {
        let path = self.repository.top.join(name.path());
        let on_disk = FileState::on_disk(&path, now, steps);
        if let Some(first) = steps.first()
            && self.saved.state(&first.from, blobs)? == on_disk
        {
            return Ok(PathPlan::default());
        }

        let mut state = on_disk.clone();
        let mut reason_to_keep = None;
        let mut began = SystemTime::now();
        for step in steps.iter().rev() {
            let from = self.saved.state(&step.from, blobs)?;
            let to = self.saved.state(&step.to, blobs)?;
            if from == to || from == state {
                continue;
            }
            if !is_untouched(&to, &state)
                && let Some(merged) = self.without_the_step(&from, &to, &state)?
            {
                state = merged;
            } else if let Some(reason) = obstacle(step, &from, &to, &state, &path) {
                reason_to_keep = Some(reason);
                break;
            } else {
                state = from;
            }
            began = step.began;
        }

        if state == on_disk {
            return Ok(PathPlan { restore: None, reason_to_keep });
        }
        let restore = Restore { name: name.clone(), now, file: state.into_file(), began };
        Ok(PathPlan { restore: Some(restore), reason_to_keep })
    }

    /// What a text file that is `now` would be without the step from `from` to `to`, if the
    /// person's own edits are known to be theirs and lie in other lines, or between our conflict
    /// markers.
    fn without_the_step(
        &self,
        from: &FileState,
        to: &FileState,
        now: &FileState,
    ) -> Result<Option<FileState>> {
        if !self.knows_the_authors {
            return Ok(None);
        }
        let (Some(after), Some(now)) = (Version::of(to), Version::of(now)) else {
            return Ok(None);
        };
        let theirs = their_side_of_conflicts(now.bytes);
        // Where both added the file, the person's side of it is their own file, whole.
        if *from == FileState::Absent {
            return Ok(theirs.map(|bytes| FileState::File(now.mode, bytes)));
        }

        let Some(before) = Version::of(from) else { return Ok(None) };
        if let Some(theirs) = theirs {
            let bytes = without_edits(before.bytes, after.bytes, &theirs);
            return Ok(Some(FileState::File(now.mode, bytes)));
        }
        // The step is merged in backwards.
        let merged = self.text_merger.merge(after, before, now)?;
        Ok(merged.conflict.is_none().then_some(merged.state))
    }
}

/// Whether a path that is `now` is still as a step left it, at `to`.
fn is_untouched(to: &FileState, now: &FileState) -> bool {
    match to {
        FileState::Unknown(_, None) => *now == FileState::Absent,
        // Taking it back would leave no copy of it.
        FileState::Unknown(..) => false,
        _ => to == now,
    }
}

/// Why `step`, which led from `from` to `to`, cannot be taken back at `path`, which is `now`.
fn obstacle(
    step: &PathChange,
    from: &FileState,
    to: &FileState,
    now: &FileState,
    path: &Path,
) -> Option<&'static str> {
    if let FileState::Unknown(reason, _) = from {
        return Some(reason);
    }
    if !is_untouched(to, now) {
        return match to {
            FileState::Unknown(reason, _) => Some(reason),
            _ => Some(EDITED),
        };
    }
    if step.has_no_saved_origin && is_older(path, step.began) {
        return Some("it was moved here from a path that dev-agent had not saved");
    }
    None
}

//! Merging a change that was made in another tree into this one. All of it is worked out before
//! anything is written, and a write that fails takes the others back.

use std::time::SystemTime;

use anyhow::{Context, Result, bail};

use super::differ::Differ;
use super::disk::Stamper;
use super::manifest::{Content, Manifest, Stamp};
use super::manifest_store::ManifestStore;
use super::repo_path::RepoPath;
use super::repository::Repository;
use super::restore::{Restore, Restorer};
use super::saved::{Blobs, FileState, Recorded, SavedFiles};
use super::spelling::Speller;
use super::steps::{PathChange, steps_over};
use super::text_merge::{BOTH_CHANGED, Merged, TextMerger, Version};
use crate::protocol::{Snapshot, Span};
use crate::text::globs;

/// What to do with a file that cannot be merged.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Markers {
    /// Nothing at all is written.
    Refused,
    /// Text gets conflict markers. Anything else stays as this tree has it.
    Written,
}

/// A file that cannot be merged.
pub(crate) struct Conflict {
    pub(crate) path: String,
    pub(crate) reason: &'static str,
}

/// One write, and what was there before it.
struct Write {
    restore: Restore,
    before: FileState,
}

/// Merges a change that was made in another tree into this one.
pub(crate) struct Merger<'a> {
    pub(super) repository: &'a Repository,
    pub(super) store: &'a ManifestStore,
    pub(super) differ: Differ<'a>,
    pub(super) saved: SavedFiles<'a>,
    pub(super) text_merger: TextMerger<'a>,
    pub(super) restorer: Restorer<'a>,
}

impl Merger<'_> {
    /// Makes the `change` in this tree, which was last seen as `seen`, and returns the conflicts.
    /// No path under `protect` is written. Doing it again after a kill finishes it.
    pub(crate) fn merge_in(
        &self,
        change: &Span,
        seen: &Snapshot,
        protect: &[String],
        markers: Markers,
    ) -> Result<Vec<Conflict>> {
        let top = &self.repository.top;
        let protected = globs(protect)?;
        let here = self.store.cached(seen)?;
        let mut changes = steps_over(std::slice::from_ref(change), self.differ)?;
        changes.retain(|name, steps| steps.iter().all(|step| is_an_edit(name, step, &here)));
        let blobs = self.saved.blobs(changes.values().flatten().flat_map(PathChange::ends))?;

        let mut stamper = Stamper::new(top);
        let mut speller = Speller::new(top);
        let mut writes = Vec::new();
        let mut conflicts = Vec::new();
        for (name, steps) in &changes {
            let path = self.repository.shown(name);
            let mut now = stamper.stamp(name).with_context(|| format!("cannot look at {path}"))?;
            if speller.is_renamed_in(&changes, name) {
                now = None;
            }
            let before = FileState::on_disk(&top.join(name.path()), now, steps);

            let mut merged = self.merge_path(&steps[0], &before, &blobs)?;
            if before != FileState::Absent && here.is_blind_to(name) {
                merged =
                    Merged::unchanged(&before, "you have a file of that name which git ignores");
            } else if merged.state != before && protected.is_match(&path) {
                merged = Merged::unchanged(&before, "it is protected");
            }

            if let Some(reason) = merged.conflict {
                conflicts.push(Conflict { path, reason });
            }
            if merged.state != before {
                writes.push(Write { restore: restore_to(name, now, merged.state), before });
            }
        }

        if conflicts.is_empty() || markers == Markers::Written {
            self.write_all_or_none(writes)?;
        }
        Ok(conflicts)
    }

    /// Merges the run's `step` into `theirs`, which is what this tree has at the path.
    fn merge_path(&self, step: &PathChange, theirs: &FileState, blobs: &Blobs) -> Result<Merged> {
        let base = match &step.from {
            Recorded::Seen(entry) if entry.is_by_product() => FileState::Absent,
            Recorded::Unseen => FileState::Absent,
            version => self.saved.state(version, blobs)?,
        };
        let ours = self.saved.state(&step.to, blobs)?;

        if let FileState::Unknown(reason, _) = ours {
            return Ok(Merged::unchanged(theirs, reason));
        }
        if ours == base || ours == *theirs {
            return Ok(Merged::clean(theirs.clone()));
        }
        if base == *theirs {
            return Ok(Merged::clean(ours));
        }
        self.merge_two_edits(&base, ours, theirs)
    }

    /// Merges a path that the run and the person changed in different ways.
    fn merge_two_edits(
        &self,
        base: &FileState,
        ours: FileState,
        theirs: &FileState,
    ) -> Result<Merged> {
        if ours == FileState::Absent {
            return Ok(match (base, theirs) {
                // The person changed only its mode.
                (FileState::File(_, old), FileState::File(_, now)) if old == now => {
                    Merged::clean(ours)
                }
                _ => Merged::unchanged(theirs, "you changed it, and the run deleted it"),
            });
        }
        if *theirs == FileState::Absent {
            return Ok(Merged {
                state: ours,
                conflict: Some("you deleted it, and the run changed it"),
            });
        }

        let (Some(our_version), Some(their_version)) = (Version::of(&ours), Version::of(theirs))
        else {
            return Ok(Merged::unchanged(theirs, BOTH_CHANGED));
        };
        let base = match base {
            FileState::Absent => Version { mode: our_version.mode, bytes: &[] },
            FileState::File(mode, bytes) => Version { mode: *mode, bytes },
            FileState::Unknown(..) => return Ok(Merged::unchanged(theirs, BOTH_CHANGED)),
        };
        self.text_merger.merge(base, our_version, their_version)
    }

    fn write_all_or_none(&self, mut writes: Vec<Write>) -> Result<()> {
        // Removals go first, since a file may stand where a folder is to be.
        writes.sort_by_key(|write| write.restore.file.is_some());
        for (position, write) in writes.iter().enumerate() {
            if let Err(error) = self.restorer.apply(&write.restore) {
                for earlier in writes[..position].iter().rev() {
                    self.take_back(earlier).context("your files are half updated")?;
                }
                bail!("{}: {error}", self.repository.shown(&write.restore.name));
            }
        }
        Ok(())
    }

    fn take_back(&self, write: &Write) -> Result<()> {
        let name = &write.restore.name;
        let now = Stamper::new(&self.repository.top).stamp(name)?;
        Ok(self.restorer.apply(&restore_to(name, now, write.before.clone()))?)
    }
}

/// Whether somebody wrote the file. A path can also enter or leave a tree because a rule changed.
fn is_an_edit(name: &RepoPath, step: &PathChange, here: &Manifest) -> bool {
    match (&step.from, &step.to) {
        (Recorded::Unseen, _) => !here.was_ignored(name) && !here.entries.contains_key(name),
        (_, Recorded::Unseen) => matches!(&step.from, Recorded::Seen(entry) if entry.is_nested()),
        (Recorded::Seen(old), Recorded::Seen(new)) if old.is_by_product() => old.stamp != new.stamp,
        // A new file that is too large to save is in no tree, like an ignored one.
        (Recorded::Absent, Recorded::Seen(new)) if new.content == Content::TooLarge => false,
        (Recorded::Seen(old), Recorded::Seen(new)) if !new.content.is_saved() => {
            old.content != new.content
        }
        _ => true,
    }
}

fn restore_to(name: &RepoPath, now: Option<Stamp>, state: FileState) -> Restore {
    // As with git, a folder goes with its last file, however old it is.
    Restore { name: name.clone(), now, file: state.into_file(), began: SystemTime::UNIX_EPOCH }
}

//! Merging a change that was made in another tree into this one. All of it is worked out before
//! anything is written, and a write that fails takes the others back.

use std::fs;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow};

use super::Snapshots;
use super::disk::Stamper;
use super::manifest::{Content, Manifest, Mode, Stamp};
use super::repo_path::RepoPath;
use super::restore::Restore;
use super::spelling::Speller;
use super::undo::{Blobs, FileState, PathChange, Recorded};
use crate::files::Scratch;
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

/// How one path comes out.
pub(super) struct Merged {
    /// What it should be, as far as that can be said.
    pub(super) state: FileState,
    pub(super) conflict: Option<&'static str>,
}

/// One write, and what was there before it.
struct Write {
    restore: Restore,
    before: FileState,
}

impl Snapshots {
    /// Makes the `change` in this tree, which was last seen as `seen`, and gives the conflicts. No path
    /// under `protect` is written. Doing it again after a kill finishes it.
    pub(crate) fn merge_in(
        &self,
        change: &Span,
        seen: &Snapshot,
        protect: &[String],
        markers: Markers,
    ) -> Result<Vec<Conflict>> {
        let protected = globs(protect)?;
        let here = self.manifest(seen)?;
        let mut changes = self.steps(std::slice::from_ref(change))?;
        changes.retain(|name, steps| steps.iter().all(|step| is_an_edit(name, step, &here)));
        let blobs =
            self.blobs(changes.values().flatten().flat_map(|step| [&step.from, &step.to]))?;

        let mut stamper = Stamper::new(self.top());
        let mut speller = Speller::new(self.top());
        let mut writes = Vec::new();
        let mut conflicts = Vec::new();
        for (name, steps) in &changes {
            let path = name.seen_from(self.prefix());
            let mut now = stamper.stamp(name).with_context(|| format!("cannot look at {path}"))?;
            // In a rename that changes only the case, both names lead to the one file.
            if speller.other_spelling(name).is_some_and(|other| changes.contains_key(&other)) {
                now = None;
            }
            let before = FileState::on_disk(&self.top().join(name.path()), now, steps);
            let mut merged = self.merge_path(&steps[0], &before, &blobs)?;
            if before != FileState::Absent && here.is_blind_to(name) {
                merged = Merged::left(&before, "you have a file of that name which git ignores");
            } else if merged.state != before && protected.is_match(&path) {
                merged = Merged::left(&before, "it is protected");
            }
            conflicts.extend(merged.conflict.map(|reason| Conflict { path, reason }));
            if merged.state != before {
                writes.push(Write { restore: restore_to(name, now, merged.state), before });
            }
        }
        if conflicts.is_empty() || markers == Markers::Written {
            self.write_all_or_none(writes)?;
        }
        Ok(conflicts)
    }

    fn merge_path(&self, step: &PathChange, theirs: &FileState, blobs: &Blobs) -> Result<Merged> {
        let base = match &step.from {
            Recorded::Seen(entry) if entry.is_by_product() => FileState::Absent,
            Recorded::Unseen => FileState::Absent,
            side => self.state(side, blobs)?,
        };
        let ours = self.state(&step.to, blobs)?;
        if let FileState::Unknown(reason, _) = ours {
            return Ok(Merged::left(theirs, reason));
        }
        if ours == base || ours == *theirs {
            return Ok(Merged { state: theirs.clone(), conflict: None });
        }
        if base == *theirs {
            return Ok(Merged { state: ours, conflict: None });
        }
        Ok(match (&base, &ours, theirs) {
            (FileState::File(_, old), FileState::Absent, FileState::File(_, now)) if old == now => {
                Merged { state: ours, conflict: None }
            }
            (_, FileState::Absent, _) => {
                Merged::left(theirs, "you changed it, and the run deleted it")
            }
            (_, _, FileState::Absent) => {
                Merged { state: ours, conflict: Some("you deleted it, and the run changed it") }
            }
            (FileState::Absent, FileState::File(mode, ours), FileState::File(their_mode, now)) => {
                self.merge_bytes([*mode, *mode, *their_mode], [&[], ours, now])?
            }
            (
                FileState::File(old_mode, old),
                FileState::File(mode, ours),
                FileState::File(their_mode, now),
            ) => self.merge_bytes([*old_mode, *mode, *their_mode], [old, ours, now])?,
            _ => Merged::left(theirs, BOTH_CHANGED),
        })
    }

    /// Each array has the base, the run's version and this tree's.
    pub(super) fn merge_bytes(&self, modes: [Mode; 3], versions: [&[u8]; 3]) -> Result<Merged> {
        let [old_mode, our_mode, their_mode] = modes;
        let [old, ours, theirs] = versions;
        let mode = if our_mode == old_mode { their_mode } else { our_mode };
        let as_it_is = FileState::File(their_mode, theirs.to_vec());
        if !modes.iter().all(|mode| mode.is_file()) {
            return Ok(Merged::left(&as_it_is, BOTH_CHANGED));
        }
        if ours == theirs || old == theirs || old == ours {
            let bytes = if old == ours { theirs } else { ours };
            return Ok(Merged { state: FileState::File(mode, bytes.to_vec()), conflict: None });
        }
        if versions.iter().any(|bytes| bytes.contains(&0)) {
            return Ok(Merged::left(&as_it_is, BOTH_CHANGED));
        }
        let scratch = Scratch::new(&self.store.folder, "merge")?;
        for (name, bytes) in [("yours", theirs), ("base", old), ("agent", ours)] {
            fs::write(scratch.path().join(name), bytes)?;
        }
        let git = self.repository.plain.in_folder(scratch.path());
        let is_clean = git.merge_file(["yours", "base", "agent"])?;
        let state = FileState::File(mode, fs::read(scratch.path().join("yours"))?);
        Ok(Merged { state, conflict: (!is_clean).then_some("you both changed the same lines") })
    }

    fn write_all_or_none(&self, mut writes: Vec<Write>) -> Result<()> {
        // Removals go first, since a file may stand where a folder is to be.
        writes.sort_by_key(|write| write.restore.file.is_some());
        for (done, write) in writes.iter().enumerate() {
            let Err(error) = write.restore.make(self) else { continue };
            for earlier in writes[..done].iter().rev() {
                self.take_back(earlier).context("your files are half updated")?;
            }
            return Err(anyhow!("{}: {error}", write.restore.name.seen_from(self.prefix())));
        }
        Ok(())
    }

    fn take_back(&self, write: &Write) -> Result<()> {
        let name = &write.restore.name;
        let now = Stamper::new(self.top()).stamp(name)?;
        Ok(restore_to(name, now, write.before.clone()).make(self)?)
    }
}

/// `bytes` with each conflict that [`Markers::Written`] left decided for the person, if it has any.
pub(super) fn their_side_of_conflicts(bytes: &[u8]) -> Option<Vec<u8>> {
    #[derive(PartialEq)]
    enum Within {
        Nothing,
        Theirs,
        Ours,
    }
    let mut within = Within::Nothing;
    let mut kept = Vec::new();
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        match (&within, line.trim_ascii_end()) {
            (Within::Nothing, b"<<<<<<< yours") => within = Within::Theirs,
            (Within::Theirs, b"||||||| base" | b"=======") => within = Within::Ours,
            (Within::Ours, b">>>>>>> agent") => within = Within::Nothing,
            (Within::Ours, _) => {}
            _ => kept.extend(line),
        }
    }
    (within == Within::Nothing && kept.len() < bytes.len()).then_some(kept)
}

const BOTH_CHANGED: &str = "you both changed it, and it cannot be merged as text";

impl Merged {
    /// The path stays as this tree has it.
    fn left(state: &FileState, reason: &'static str) -> Self {
        Self { state: state.clone(), conflict: Some(reason) }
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
    let file = match state {
        FileState::File(mode, bytes) => Some((mode, bytes)),
        FileState::Absent | FileState::Unknown(..) => None,
    };
    // As with git, a folder goes with its last file.
    Restore { name: name.clone(), now, file, began: SystemTime::UNIX_EPOCH }
}

//! The three-way merge of one file, and reading the conflict markers that it leaves.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::Git;
use super::manifest::Mode;
use super::saved::FileState;
use crate::files::Scratch;

/// Why a file that is not text, and that both sides changed, is left as it is.
pub(super) const BOTH_CHANGED: &str = "you both changed it, and it cannot be merged as text";

/// One of the three versions of a file in a merge.
#[derive(Clone, Copy)]
pub(super) struct Version<'a> {
    pub(super) mode: Mode,
    pub(super) bytes: &'a [u8],
}

impl<'a> Version<'a> {
    /// Borrows the version in `state`, if that is a file of which we have a copy.
    pub(super) fn of(state: &'a FileState) -> Option<Self> {
        match state {
            FileState::File(mode, bytes) => Some(Self { mode: *mode, bytes }),
            FileState::Absent | FileState::Unknown(..) => None,
        }
    }
}

/// How one path comes out of a merge.
pub(super) struct Merged {
    /// What it should be, as far as that can be said.
    pub(super) state: FileState,
    pub(super) conflict: Option<&'static str>,
}

impl Merged {
    /// A merge without a conflict.
    pub(super) fn clean(state: FileState) -> Self {
        Self { state, conflict: None }
    }

    /// A conflict after which the path stays as this tree has it.
    pub(super) fn unchanged(state: &FileState, reason: &'static str) -> Self {
        Self { state: state.clone(), conflict: Some(reason) }
    }
}

/// Merges versions of a file, away from the working tree.
#[derive(Clone, Copy)]
pub(super) struct TextMerger<'a> {
    pub(super) git: &'a Git,
    pub(super) scratch_folder: &'a Path,
}

impl TextMerger<'_> {
    /// Makes the change from `base` to `ours` in `theirs`, which is the person's version.
    pub(super) fn merge(
        &self,
        base: Version<'_>,
        ours: Version<'_>,
        theirs: Version<'_>,
    ) -> Result<Merged> {
        let versions = [base, ours, theirs];
        let mode = if ours.mode == base.mode { theirs.mode } else { ours.mode };
        let as_it_is = FileState::File(theirs.mode, theirs.bytes.to_vec());
        if !versions.iter().all(|version| version.mode.is_file()) {
            return Ok(Merged::unchanged(&as_it_is, BOTH_CHANGED));
        }
        if base.bytes == ours.bytes {
            return Ok(Merged::clean(FileState::File(mode, theirs.bytes.to_vec())));
        }
        if ours.bytes == theirs.bytes || base.bytes == theirs.bytes {
            return Ok(Merged::clean(FileState::File(mode, ours.bytes.to_vec())));
        }
        if versions.iter().any(|version| version.bytes.contains(&0)) {
            return Ok(Merged::unchanged(&as_it_is, BOTH_CHANGED));
        }

        // The names of the files become the labels of the conflict markers.
        let scratch = Scratch::new(self.scratch_folder, "merge")?;
        fs::write(scratch.path().join("yours"), theirs.bytes)?;
        fs::write(scratch.path().join("base"), base.bytes)?;
        fs::write(scratch.path().join("agent"), ours.bytes)?;
        let is_clean = self.git.in_folder(scratch.path()).merge_file("yours", "base", "agent")?;
        let state = FileState::File(mode, fs::read(scratch.path().join("yours"))?);
        let conflict = if is_clean { None } else { Some("you both changed the same lines") };
        Ok(Merged { state, conflict })
    }
}

/// Which side of a conflict a line belongs to.
#[derive(PartialEq)]
enum Within {
    Nothing,
    Theirs,
    Ours,
}

/// Decides each conflict that a merge marked in `bytes` for the person. Returns `None` if there is
/// no conflict.
pub(super) fn their_side_of_conflicts(bytes: &[u8]) -> Option<Vec<u8>> {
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
    let had_conflicts = within == Within::Nothing && kept.len() < bytes.len();
    had_conflicts.then_some(kept)
}

//! What a file held in a snapshot or holds now, in a form in which the two can be compared.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::capture::FILE_LIMIT;
use super::disk;
use super::manifest::{Content, Entry, Manifest, Mode, Stamp};
use super::manifest_store::ManifestStore;
use super::repo_path::RepoPath;
use super::repository::{Repository, lost_object};
use super::restore::EDITED;
use super::steps::PathChange;

/// The bytes of blobs, by their ids.
pub(super) type Blobs = HashMap<String, Vec<u8>>;

/// What a snapshot knows of one path.
pub(super) enum Recorded {
    Absent,
    /// Something may have been there that the snapshot could not see, such as an ignored file.
    Unseen,
    Seen(Entry),
}

impl Recorded {
    /// Looks `name` up in `manifest`.
    pub(super) fn of(manifest: &Manifest, name: &RepoPath) -> Self {
        match manifest.entries.get(name) {
            Some(entry) => Self::Seen(entry.clone()),
            None if manifest.is_blind_to(name) => Self::Unseen,
            None => Self::Absent,
        }
    }

    fn is_saved_with_size(&self, size: u64) -> bool {
        matches!(self, Self::Seen(entry) if entry.content.is_saved() && entry.stamp.size == size)
    }
}

/// What is, or was, at one path.
#[derive(Clone, PartialEq)]
pub(super) enum FileState {
    Absent,
    File(Mode, Vec<u8>),
    /// We have no copy: the reason, and its stamp if we saw it.
    Unknown(&'static str, Option<Stamp>),
}

impl FileState {
    /// Reads what is at `path`, whose stamp is `now`. A large file is read only if it could equal a
    /// version in `steps`.
    pub(super) fn on_disk(path: &Path, now: Option<Stamp>, steps: &[PathChange]) -> Self {
        let Some(stamp) = now else { return Self::Absent };
        if stamp.mode.is_folder() {
            // Any other folder is only the files in it.
            let is_repository = path.join(".git").exists();
            return if is_repository { Self::Unknown(EDITED, now) } else { Self::Absent };
        }

        let mut versions = steps.iter().flat_map(PathChange::ends);
        let is_worth_reading = stamp.size <= FILE_LIMIT
            || versions.any(|version| version.is_saved_with_size(stamp.size));
        if is_worth_reading && let Ok(bytes) = disk::read(path, &stamp) {
            return Self::File(stamp.mode, bytes);
        }
        Self::Unknown(EDITED, now)
    }

    /// The mode and the bytes, if it is a file of which we have a copy.
    pub(super) fn into_file(self) -> Option<(Mode, Vec<u8>)> {
        match self {
            Self::File(mode, bytes) => Some((mode, bytes)),
            Self::Absent | Self::Unknown(..) => None,
        }
    }
}

/// Reads back the bytes that snapshots saved.
#[derive(Clone, Copy)]
pub(super) struct SavedFiles<'a> {
    pub(super) repository: &'a Repository,
    pub(super) store: &'a ManifestStore,
}

impl SavedFiles<'_> {
    /// The id of the bytes that `entry` saved, if it saved any.
    pub(super) fn raw_id_of(&self, entry: &Entry) -> Result<Option<String>> {
        match &entry.content {
            Content::Blob(id) => Ok(Some(id.clone())),
            Content::Copy(range) => {
                let bytes = self.store.read(*range)?;
                Ok(Some(self.repository.objects.id(range.length, bytes.as_slice())?))
            }
            _ => Ok(None),
        }
    }

    /// Reads, in one call of git, the blobs that [`Self::state`] will need for `versions`.
    pub(super) fn blobs<'a>(&self, versions: impl Iterator<Item = &'a Recorded>) -> Result<Blobs> {
        let ids = versions.filter_map(|version| match version {
            Recorded::Seen(Entry { content: Content::Blob(id), .. }) => Some(id.as_str()),
            _ => None,
        });
        self.repository.blobs(&ids.collect())
    }

    /// What was at a path, as far as the snapshot saved it.
    pub(super) fn state(&self, version: &Recorded, blobs: &Blobs) -> Result<FileState> {
        let Entry { stamp, content, .. } = match version {
            Recorded::Absent => return Ok(FileState::Absent),
            Recorded::Unseen => {
                return Ok(FileState::Unknown("git ignored it, so it was not saved", None));
            }
            Recorded::Seen(entry) => entry,
        };
        let unknown = |reason| FileState::Unknown(reason, Some(*stamp));
        Ok(match content {
            Content::Blob(id) => {
                let bytes = blobs.get(id).with_context(|| lost_object(id))?;
                FileState::File(stamp.mode, bytes.clone())
            }
            Content::Copy(range) => FileState::File(stamp.mode, self.store.read(*range)?),
            Content::ByProduct => unknown("a check made it, and by-products are not saved"),
            Content::Repository { .. } => unknown("it is a nested repository"),
            Content::TooLarge => unknown("it was too large to save"),
            Content::Unreadable => unknown("it could not be read"),
        })
    }
}

//! The standing approvals that a person gave for one repository by saying `always` or `allow`, or by
//! installing the hook.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::lock::top_level;
use crate::protocol::{Allow, Grant, SandboxRules, is_default};
use crate::{files, text};

const VERSION: u32 = 1;
const FILE_LIMIT: usize = 64 * 1024;

/// The file that holds one repository's standing approvals.
pub(crate) struct Approvals {
    pub(crate) path: PathBuf,
    repo: PathBuf,
}

/// That file's contents.
#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// For a person who opens the file.
    repo: PathBuf,
    #[serde(flatten)]
    approved: Approved,
}

/// What a person need not be asked again.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Approved {
    pub(crate) allow: Vec<Allow>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) sandbox: SandboxRules,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) hook: HookApproval,
}

/// What a hook may run in the repository.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct HookApproval {
    /// By a project's folder, a digest of its checks and settings as they were approved.
    pub(crate) projects: BTreeMap<PathBuf, String>,
    /// A digest of the checks and settings that the person was last told are not approved.
    pub(crate) told_of: Option<String>,
}

impl Approvals {
    /// Names the file for the repository that `folder` is in. The approvals hold in all of its
    /// folders.
    pub(super) fn of(state: &Path, folder: &Path) -> Self {
        let repo = top_level(folder).unwrap_or(folder).to_owned();
        let name = hex::encode(&Sha256::digest(repo.as_os_str().as_bytes())[..16]);
        Self { path: state.join(format!("always/{name}.json")), repo }
    }

    /// Reads the approvals. With no file, nothing is approved.
    pub(crate) fn read(&self) -> Result<Approved> {
        let cannot_read =
            || format!("cannot read {}; remove it to be asked again", self.path.display());
        let text = match text::file::read(&self.path, FILE_LIMIT) {
            Ok(text) => text,
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(Approved::default());
            }
            Err(error) => return Err(error).with_context(cannot_read),
        };

        let stored: Stored = serde_json::from_str(&text).with_context(cannot_read)?;
        ensure!(
            stored.version <= VERSION,
            "{} is from a newer dev-agent; upgrade, or remove it",
            self.path.display()
        );
        Ok(stored.approved)
    }

    /// Saves an `always` for one kind of step.
    pub(super) fn add(&self, kind: Allow) -> Result<()> {
        let mut approved = self.read()?;
        approved.allow.retain(|known| *known != kind);
        approved.allow.push(kind);
        self.write(approved)
    }

    /// Saves an `allow`, which widens the sandbox of the repository's checks.
    pub(super) fn grant(&self, grant: &Grant) -> Result<()> {
        let mut approved = self.read()?;
        approved.sandbox.add(grant);
        self.write(approved)
    }

    /// Makes `change` to what a hook may run, and saves the result.
    pub(crate) fn update_hook_approval(
        &self,
        change: impl FnOnce(&mut HookApproval),
    ) -> Result<()> {
        let mut approved = self.read()?;
        change(&mut approved.hook);
        self.write(approved)
    }

    fn write(&self, approved: Approved) -> Result<()> {
        let stored = Stored { version: VERSION, repo: self.repo.clone(), approved };
        files::replace(&self.path, &(serde_json::to_string(&stored)? + "\n"))
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

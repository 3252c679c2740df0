//! The standing approvals that a person gave for one repository by saying `always`.

use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::lock::top_level;
use crate::protocol::Allow;
use crate::{files, text};

const VERSION: u32 = 1;
const FILE_LIMIT: usize = 64 * 1024;

pub(crate) struct Approvals {
    pub(crate) path: PathBuf,
    repo: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// For a person who opens the file.
    repo: PathBuf,
    allow: Vec<Allow>,
}

impl Approvals {
    /// They hold in every folder of the repository that `folder` is in.
    pub(super) fn of(state: &Path, folder: &Path) -> Self {
        let repo = top_level(folder).unwrap_or(folder).to_owned();
        let name = hex::encode(&Sha256::digest(repo.as_os_str().as_bytes())[..16]);
        Self { path: state.join(format!("always/{name}.json")), repo }
    }

    pub(crate) fn read(&self) -> Result<Vec<Allow>> {
        let advice = || format!("cannot read {}; remove it to be asked again", self.path.display());
        let text = match text::file::read(&self.path, FILE_LIMIT) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(Vec::new());
            }
            text => text.with_context(advice)?,
        };
        let stored: Stored = serde_json::from_str(&text).with_context(advice)?;
        ensure!(
            stored.version <= VERSION,
            "{} is from a newer dev-agent; upgrade, or remove it",
            self.path.display()
        );
        Ok(stored.allow)
    }

    pub(super) fn add(&self, kind: Allow) -> Result<()> {
        let mut allow = self.read()?;
        allow.retain(|known| *known != kind);
        allow.push(kind);
        let stored = Stored { version: VERSION, repo: self.repo.clone(), allow };
        let write = || -> Result<()> {
            let folder = self.path.parent().context("it has no folder")?;
            files::make_private(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            writeln!(file, "{}", serde_json::to_string(&stored)?)?;
            file.persist(&self.path)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

//! The files in `traces/`.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::Value;
use uuid::Uuid;

const FOLDER: &str = "traces";

pub(crate) struct TraceFile {
    file: File,
    path: PathBuf,
}

impl TraceFile {
    /// `traces/2027-01-05T09-30-00-123Z-ID.jsonl`.
    pub(crate) fn name(started: Timestamp, id: &str) -> PathBuf {
        let time = format!("{started:.3}").replace([':', '.'], "-");
        Path::new(FOLDER).join(format!("{time}-{id}.jsonl"))
    }

    /// Makes the file if need be, since a resumed run's may have been deleted.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let open = || {
            let folder = path.parent().unwrap_or(path);
            match fs::create_dir(folder) {
                Ok(()) => fs::write(folder.join(".gitignore"), "*\n")?,
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
            File::options().append(true).create(true).open(path)
        };
        Ok(Self { file: open().with_context(|| cannot_write(path))?, path: path.to_owned() })
    }

    pub(crate) fn append(&mut self, line: &Value) -> Result<()> {
        self.file
            .write_all(format!("{line}\n").as_bytes())
            .with_context(|| cannot_write(&self.path))
    }

    /// Tells our traces, and the file that hides them, from whatever else such a folder holds.
    pub(super) fn is_ours(path: &Path) -> bool {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let id = name.strip_suffix(".jsonl").and_then(|name| name.split_once("Z-"));
        path.parent().is_some_and(|folder| folder.ends_with(FOLDER))
            && (name == ".gitignore" || id.is_some_and(|(_, id)| Uuid::try_parse(id).is_ok()))
    }
}

fn cannot_write(path: &Path) -> String {
    format!(
        "cannot write the trace {}; `{FOLDER}` must be a folder that you can write to",
        path.display()
    )
}

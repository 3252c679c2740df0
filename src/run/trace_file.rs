//! The files in `traces/`, and keeping git from adding them.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ignore::Match;
use ignore::gitignore::Gitignore;
use jiff::Timestamp;
use serde_json::Value;
use uuid::Uuid;

use crate::git::Git;
use crate::process::Environment;

const FOLDER: &str = "traces";
/// Only its owner can read a trace.
const PRIVATE: u32 = 0o600;
const RULES: &str = ".gitignore";
/// Matches our traces, and leaves whatever else the folder holds in git's sight.
const PATTERN: &str = "????-??-??T*Z-????????-????-????-????-????????????.jsonl";

/// A run's trace, open for appending.
pub(crate) struct TraceFile {
    file: File,
    path: PathBuf,
}

impl TraceFile {
    /// Names the trace of a run, as `traces/2027-01-05T09-30-00-123Z-ID.jsonl`, relative to `root`.
    pub(crate) fn name(root: &Path, started: Timestamp, id: &str) -> PathBuf {
        let time = format!("{started:.3}").replace([':', '.'], "-");
        let path = Path::new(FOLDER).join(format!("{time}-{id}.jsonl"));
        // Only a deeper folder's rules outrank a `!*.jsonl` in this one.
        match folder_rule(&root.join(&path)) {
            Match::Whitelist(()) => Path::new(FOLDER).join(format!("dev-agent/{time}-{id}.jsonl")),
            _ => path,
        }
    }

    /// Opens the trace at `path`, and makes it if need be, since a resumed run's may have been deleted.
    pub(crate) fn open(path: &Path, environment: &Environment) -> Result<Self> {
        hide(path, environment).with_context(|| cannot_write(path))?;
        let file = File::options()
            .append(true)
            .create(true)
            .mode(PRIVATE)
            .open(path)
            .with_context(|| cannot_write(path))?;
        // An earlier release let others read it. Some file systems have no modes.
        let _ = file.set_permissions(Permissions::from_mode(PRIVATE));
        Ok(Self { file, path: path.to_owned() })
    }

    /// Adds one line to the trace.
    pub(crate) fn append(&mut self, line: &Value) -> Result<()> {
        self.file
            .write_all(format!("{line}\n").as_bytes())
            .with_context(|| cannot_write(&self.path))
    }

    /// Tells our traces, and the file that hides them, from whatever else such a folder holds.
    pub(crate) fn is_ours(path: &Path) -> bool {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let id = name.strip_suffix(".jsonl").and_then(|name| name.split_once("Z-"));
        path.parent().is_some_and(|folder| folder.ends_with(FOLDER))
            && (name == RULES || id.is_some_and(|(_, id)| Uuid::try_parse(id).is_ok()))
    }
}

/// Has git ignore the trace, without changing any file that the repository may track.
fn hide(trace: &Path, environment: &Environment) -> io::Result<()> {
    let folder = trace.parent().unwrap_or(trace);
    let rules = trace.with_file_name(RULES);
    if !folder.exists() {
        fs::create_dir_all(folder)?;
        fs::write(rules, "*\n")?;
    } else if rules.symlink_metadata().is_err() {
        fs::write(rules, format!("/{RULES}\n/{PATTERN}\n"))?;
    } else if folder_rule(trace).is_none() {
        // If there is no repository that can be written to, `git add` cannot take the trace either.
        let _ = Git::new(folder, environment.clone()).exclude(&format!("**/{FOLDER}/{PATTERN}"));
    }
    Ok(())
}

/// What the `.gitignore` beside `trace` says of it.
fn folder_rule(trace: &Path) -> Match<()> {
    let rules = trace.with_file_name(RULES);
    let rules = if rules.is_file() { Gitignore::new(rules).0 } else { Gitignore::empty() };
    rules.matched(trace.file_name().unwrap_or_default(), false).map(drop)
}

fn cannot_write(path: &Path) -> String {
    format!(
        "cannot write the trace {}; `{FOLDER}` must be a folder that you can write to",
        path.display()
    )
}

//! What an install did to `node_modules` or a virtualenv, remembered with every file that it read.
//!
//! The times of last access say which files those were. So a script that generates code from the
//! sources, or a package that is built from them, is run again when they change, whatever it is
//! called.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Warm;
use super::cache::Entry;
use super::listing::Listing;
use super::reads::AccessTimes;
use crate::files::{self, Copying};

use crate::protocol::{Command, CommandReport, Exit};

/// A version range can come to mean a newer release.
const GOOD_FOR: Duration = Duration::from_hours(7 * 24);
/// What an install depends on besides the project: these programs, and variables that start so.
const PROGRAMS: [&str; 3] = ["node", "python", "python3"];
const VARIABLES: [&str; 7] = ["node_", "npm_config_", "pip_", "pnpm_", "poetry_", "uv_", "yarn_"];
/// A larger file is not searched for the path of the copy that it was made in.
const SCRIPT_LIMIT: u64 = 1 << 20;
const REUSED: &str = "Nothing that this command reads has changed, so its last result was reused.";

/// What the cache notes about one install. Paths are from `home`, the folder that it ran below.
#[derive(Serialize, Deserialize)]
struct Installed {
    home: String,
    /// Each with a digest of its bytes, or of its names if it is a folder.
    read: BTreeMap<PathBuf, String>,
    removed: Vec<PathBuf>,
    /// What it wrote outside the folders of dependencies.
    generated: Vec<PathBuf>,
    /// The files and links that name `home`.
    placed: Vec<PathBuf>,
}

impl Warm<'_> {
    /// Calls `run`, which runs the install `command` in `root`, unless what it did last time can be
    /// put in place.
    pub(crate) fn install(
        &self,
        command: &Command,
        root: &Path,
        run: impl FnOnce() -> CommandReport,
    ) -> CommandReport {
        let before = Listing::of(self.home);
        let key = self.install_key(command, root, &before);
        if let Some(entry) = self.warm_cache.get(&key)
            && still_holds(&entry, &before)
            && self.put_in_place(&entry).is_ok()
        {
            return CommandReport::of(Exit::Code(0), REUSED);
        }

        let access_times = AccessTimes::reset(self.home, before.project.keys());
        let report = run();
        if report.exit.is_success() && report.leftovers.is_empty() {
            let _only_a_short_cut = self.keep_install(&key, root, &before, &access_times);
        }
        report
    }

    /// All that an install depends on, besides the files that it reads.
    fn install_key(&self, command: &Command, root: &Path, before: &Listing<'_>) -> String {
        let root = root.strip_prefix(self.home).unwrap_or(root).join(&command.dir);
        let programs = command.argv.first().map(String::as_str).into_iter().chain(PROGRAMS);
        let programs: Vec<_> =
            programs.filter(|name| !name.contains('/')).map(program_version).collect();
        let variables: BTreeSet<_> =
            std::env::vars_os().filter(|(name, _)| affects_installs(name)).collect();
        // A tool may act on finding a file there, and it cannot have read one that was not.
        let around: Vec<_> = root.ancestors().flat_map(|folder| before.paths_in(folder)).collect();
        let installed: Vec<_> = before
            .dependencies
            .iter()
            .map(|(path, metadata)| {
                (path, if metadata.is_file() { metadata.modified().ok() } else { None })
            })
            .collect();
        format!(
            "install {:?}",
            (self.origin, &root, &command.argv, programs, variables, around, installed)
        )
    }

    /// Keeps what the install that has just run wrote, if it can be repeated by copying that.
    fn keep_install(
        &self,
        key: &str,
        root: &Path,
        before: &Listing<'_>,
        access_times: &AccessTimes<'_>,
    ) -> Result<()> {
        // Python lists the folder that it starts in. The key has the names there.
        let read: Vec<_> = before
            .project
            .keys()
            .filter(|path| {
                !root.starts_with(self.home.join(path)) && access_times.may_have_been_read(path)
            })
            .collect();

        let after = Listing::of(self.home);
        let is_untouched = |path: &PathBuf| {
            after.get(path).is_some_and(|now| !before.was_written_since(path, now))
        };
        ensure!(before.project.keys().all(is_untouched), "it changed the project's own files");
        let generated = written_since(before, &after.project);
        let installed = written_since(before, &after.dependencies);
        ensure!(
            !installed.is_empty(),
            "it installed nothing here, so it may have effects outside the project"
        );
        let written = [generated.as_slice(), &installed].concat();

        let home = self.home.display().to_string();
        let read = read
            .into_iter()
            .map(|path| (path.clone(), before.digest(path).unwrap_or_default()))
            .collect();
        let removed = before.dependencies.keys().filter(|path| after.get(path).is_none());
        let placed = written.iter().filter(|path| {
            after.get(path).is_some_and(|file| mentions(&self.home.join(path), file, &home))
        });
        let facts = Installed {
            read,
            removed: removed.cloned().collect(),
            generated,
            placed: placed.cloned().collect(),
            home,
        };
        self.warm_cache.put(key, facts, self.home, &written)
    }

    /// Does to this copy what the install of `entry` did to its own.
    fn put_in_place(&self, entry: &Entry<Installed>) -> Result<()> {
        let facts = &entry.facts;
        for path in &facts.removed {
            files::remove_all(&self.home.join(path))?;
        }
        files::copy_all(&entry.files, self.home, Copying::WithTimes)?;
        // A build may go by the times of these.
        files::copy(&entry.files, self.home, &facts.generated, Copying::Fresh)?;
        for path in &facts.placed {
            replace_in(&self.home.join(path), &facts.home, &self.home.to_string_lossy())?;
        }
        Ok(())
    }
}

/// Whether `entry` is recent, and every file that its install read is the same `now`.
fn still_holds(entry: &Entry<Installed>, now: &Listing<'_>) -> bool {
    entry.saved.elapsed().is_ok_and(|age| age < GOOD_FOR)
        && entry.facts.read.iter().all(|(path, digest)| now.digest(path).as_ref() == Some(digest))
}

/// When the program `name` was last modified, and where it really is.
fn program_version(name: &str) -> Option<(SystemTime, PathBuf)> {
    let path = which::which(name).ok()?.canonicalize().ok()?;
    let modified = path.metadata().ok()?.modified().ok()?;
    Some((modified, path))
}

fn affects_installs(variable: &OsStr) -> bool {
    let name = variable.to_string_lossy().to_lowercase();
    VARIABLES.iter().any(|start| name.starts_with(start))
}

/// The paths in `now` that have been made or written since the listing `before`.
fn written_since(before: &Listing<'_>, now: &BTreeMap<PathBuf, Metadata>) -> Vec<PathBuf> {
    let written = now.iter().filter(|(path, metadata)| before.was_written_since(path, metadata));
    written.map(|(path, _)| path.clone()).collect()
}

/// Whether the link or small file at `path` has the path `folder` in it.
fn mentions(path: &Path, metadata: &Metadata, folder: &str) -> bool {
    if metadata.is_symlink() {
        return fs::read_link(path).is_ok_and(|target| target.starts_with(folder));
    }
    metadata.is_file()
        && metadata.len() <= SCRIPT_LIMIT
        && fs::read_to_string(path).is_ok_and(|text| text.contains(folder))
}

/// Replaces `old` with `new` in a link's target or a file's text. A file keeps its mode and its
/// time.
fn replace_in(path: &Path, old: &str, new: &str) -> Result<()> {
    if let Ok(target) = fs::read_link(path) {
        fs::remove_file(path)?;
        symlink(target.to_string_lossy().replace(old, new), path)?;
        return Ok(());
    }

    let text = fs::read_to_string(path)?.replace(old, new);
    let metadata = path.metadata()?;
    fs::remove_file(path)?;
    fs::write(path, text)?;
    fs::set_permissions(path, metadata.permissions())?;
    File::open(path)?.set_modified(metadata.modified()?)?;
    Ok(())
}

//! What an install did to `node_modules` or a virtualenv, remembered with every file that it read.
//!
//! The times of last access say which files those were. So a script that generates code from the
//! sources, or a package that is built from them, is run again when they change, whatever it is called.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File, FileTimes, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Warm;
use super::shelf::{Entry, digest};
use crate::files::{self, Copying};
use crate::git::{is_a_virtualenv, is_built};
use crate::protocol::{Command, CommandReport, Exit};

/// A version range can come to mean a newer release.
const GOOD_FOR: Duration = Duration::from_hours(7 * 24);
/// What an install depends on besides the project: these programs, and variables that start so.
const PROGRAMS: [&str; 3] = ["node", "python", "python3"];
const VARIABLES: [&str; 7] = ["node_", "npm_config_", "pip_", "pnpm_", "poetry_", "uv_", "yarn_"];
/// A larger file is not searched for the path of the copy that it was made in.
const SCRIPT_LIMIT: u64 = 1 << 20;
const REUSED: &str = "Nothing that this command reads has changed, so its last result was reused.";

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

/// Everything in a copy, in two parts.
struct Listing {
    project: BTreeMap<PathBuf, Metadata>,
    dependencies: BTreeMap<PathBuf, Metadata>,
}

impl Listing {
    fn of(home: &Path) -> Self {
        let (mut project, mut dependencies) = (BTreeMap::new(), BTreeMap::new());
        for path in files::list(home, |it| !it.ends_with(".git") && !is_built(&home.join(it))) {
            let Ok(metadata) = home.join(&path).symlink_metadata() else { continue };
            let is_a_dependency = path.parent().is_some_and(|it| dependencies.contains_key(it))
                || path.ends_with("node_modules")
                || metadata.is_dir() && is_a_virtualenv(&home.join(&path));
            let part = if is_a_dependency { &mut dependencies } else { &mut project };
            part.insert(path, metadata);
        }
        Self { project, dependencies }
    }

    fn all(&self) -> impl Iterator<Item = (&PathBuf, &Metadata)> {
        self.project.iter().chain(&self.dependencies)
    }

    fn get(&self, path: &Path) -> Option<&Metadata> {
        self.project.get(path).or_else(|| self.dependencies.get(path))
    }

    fn names_in(&self, folder: &Path) -> impl Iterator<Item = (&PathBuf, &Metadata)> {
        let below = self.project.range(folder.to_owned()..);
        below
            .take_while(move |(path, _)| path.starts_with(folder))
            .filter(move |(path, _)| path.parent() == Some(folder))
    }

    fn digest(&self, home: &Path, path: &Path) -> Option<String> {
        Some(match self.project.get(path)? {
            it if it.is_dir() => {
                digest(format!("{:?}", Vec::from_iter(self.names_in(path).map(|it| it.0))))
            }
            it if it.is_symlink() => {
                digest(fs::read_link(home.join(path)).ok()?.as_os_str().as_bytes())
            }
            _ => digest(fs::read(home.join(path)).ok()?),
        })
    }
}

impl Warm<'_> {
    /// Calls `run`, unless what it did last time can be put in place.
    pub(crate) fn install(
        &self,
        command: &Command,
        root: &Path,
        run: impl FnOnce() -> CommandReport,
    ) -> CommandReport {
        let before = Listing::of(self.home);
        let key = self.install_key(command, root, &before);
        let is_good = |entry: &Entry<Installed>| {
            let mut read = entry.facts.read.iter();
            entry.saved.elapsed().is_ok_and(|age| age < GOOD_FOR)
                && read.all(|(path, then)| before.digest(self.home, path).as_ref() == Some(then))
        };
        if self.shelf.get(&key).filter(is_good).is_some_and(|it| self.put_in_place(&it).is_ok()) {
            return CommandReport::of(Exit::Code(0), REUSED);
        }
        let unread = self.mark_unread(&before);
        let report = run();
        if report.exit.is_success() && report.leftovers.is_empty() {
            let _only_a_short_cut = self.keep_install(&key, root, &before, &unread);
        }
        report
    }

    fn install_key(&self, command: &Command, root: &Path, before: &Listing) -> String {
        let root = root.strip_prefix(self.home).unwrap_or(root).join(&command.dir);
        let stamp = |program: &str| {
            let path = which::which(program).ok()?.canonicalize().ok()?;
            Some((path.metadata().ok()?.modified().ok()?, path))
        };
        let programs = command.argv.iter().take(1).map(String::as_str).chain(PROGRAMS);
        let programs: Vec<_> = programs.filter(|it| !it.contains('/')).map(stamp).collect();
        let is_read = |name: &OsStr| {
            VARIABLES.iter().any(|it| name.to_string_lossy().to_lowercase().starts_with(it))
        };
        let variables: BTreeSet<_> =
            std::env::vars_os().filter(|(name, _)| is_read(name)).collect();
        // A tool may act on finding a file there, and it cannot have read one that was not.
        let around = root.ancestors().flat_map(|folder| before.names_in(folder));
        let around: Vec<_> = around.map(|(path, _)| path).collect();
        let installed = before.dependencies.iter();
        let installed: Vec<_> = installed
            .map(|(path, it)| (path, it.modified().ok().filter(|_| it.is_file())))
            .collect();
        format!(
            "install {:?}",
            (self.origin, &root, &command.argv, programs, variables, around, installed)
        )
    }

    /// Gives each path's time of last access, once that is so old that the next read will change it.
    /// There is none where the file system keeps no such times.
    fn mark_unread(&self, listing: &Listing) -> BTreeMap<PathBuf, SystemTime> {
        let mark = |path: &Path| {
            let metadata = path.symlink_metadata().ok().filter(|it| it.is_file() || it.is_dir())?;
            if metadata.accessed().ok()? > metadata.modified().ok()? {
                let long_ago = FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH);
                File::open(path).ok()?.set_times(long_ago).ok()?;
            }
            path.metadata().ok()?.accessed().ok()
        };
        let notices_a_read = || {
            let probe = tempfile::NamedTempFile::new_in(self.home.parent()?).ok()?;
            fs::write(&probe, "?").ok()?;
            probe
                .as_file()
                .set_times(FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH))
                .ok()?;
            fs::read(&probe).ok()?;
            Some(probe.path().metadata().ok()?.atime() > 0)
        };
        let paths = listing.project.keys().filter({
            let is_kept = notices_a_read() == Some(true);
            move |_| is_kept
        });
        paths.filter_map(|path| Some((path.clone(), mark(&self.home.join(path))?))).collect()
    }

    fn keep_install(
        &self,
        key: &str,
        root: &Path,
        before: &Listing,
        unread: &BTreeMap<PathBuf, SystemTime>,
    ) -> Result<()> {
        // Python lists the folder that it starts in. The key has the names there.
        let is_read = |path: &&PathBuf| {
            let full = self.home.join(path);
            // A hard link shares a file's bytes, and reads none.
            let now = full.symlink_metadata().ok().filter(|it| it.is_dir() || it.nlink() == 1);
            !root.starts_with(&full)
                && now
                    .and_then(|it| it.accessed().ok())
                    .is_none_or(|now| unread.get(*path) != Some(&now))
        };
        let read: Vec<_> = before.project.keys().filter(is_read).collect();
        let after = Listing::of(self.home);
        let is_written = |path: &Path, now: &Metadata| {
            before.get(path).is_none_or(|it| {
                !now.is_dir() && (it.ino(), it.modified().ok()) != (now.ino(), now.modified().ok())
            })
        };
        let is_kept = |path: &PathBuf| after.get(path).is_some_and(|now| !is_written(path, now));
        ensure!(before.project.keys().all(is_kept), "it changed the project's own files");
        ensure!(
            after.dependencies.iter().any(|(path, now)| is_written(path, now)),
            "it installed nothing here, so it may have effects outside the project"
        );
        let written = after.all().filter(|(path, now)| is_written(path, now));
        let written: Vec<_> = written.map(|(path, _)| path.clone()).collect();
        let home = self.home.display().to_string();
        let names_home = |path: &&PathBuf| match (self.home.join(path), after.get(path)) {
            (full, Some(it)) if it.is_symlink() => {
                fs::read_link(full).is_ok_and(|to| to.starts_with(&home))
            }
            (full, it) => {
                it.is_some_and(|it| it.is_file() && it.len() <= SCRIPT_LIMIT)
                    && fs::read_to_string(full).is_ok_and(|text| text.contains(&home))
            }
        };
        let installed = Installed {
            read: (read.into_iter())
                .map(|path| (path.clone(), before.digest(self.home, path).unwrap_or_default()))
                .collect(),
            removed: before
                .dependencies
                .keys()
                .filter(|it| after.get(it).is_none())
                .cloned()
                .collect(),
            generated: written
                .iter()
                .filter(|it| after.project.contains_key(*it))
                .cloned()
                .collect(),
            placed: written.iter().filter(names_home).cloned().collect(),
            home: home.clone(),
        };
        self.shelf.put(key, installed, self.home, &written)
    }

    fn put_in_place(&self, Entry { facts, files: kept, .. }: &Entry<Installed>) -> Result<()> {
        facts.removed.iter().try_for_each(|path| files::remove_all(&self.home.join(path)))?;
        files::copy_all(kept, self.home, Copying::WithTimes)?;
        // A build may go by the times of these.
        files::copy(kept, self.home, &facts.generated, Copying::Fresh)?;
        let moved = |text: &str| text.replace(&facts.home, &self.home.to_string_lossy());
        for path in facts.placed.iter().map(|path| self.home.join(path)) {
            if let Ok(target) = fs::read_link(&path) {
                fs::remove_file(&path)?;
                symlink(moved(&target.to_string_lossy()), path)?;
            } else {
                let (text, was) = (moved(&fs::read_to_string(&path)?), path.metadata()?);
                fs::remove_file(&path)?;
                fs::write(&path, text)?;
                fs::set_permissions(&path, was.permissions())?;
                File::open(path)?.set_modified(was.modified()?)?;
            }
        }
        Ok(())
    }
}

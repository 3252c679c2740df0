//! The ignored files that are no part of a commit, and that somebody may have changed by hand.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::files;
use crate::git;
use crate::worktree::holds_dependencies;

/// What npm, pnpm and Yarn write last.
const INSTALL_MARKS: [&str; 4] =
    [".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml"];
/// What test runners and bundlers write among the dependencies.
const CACHES: [&str; 6] = [".cache", ".tmp", ".vite", ".vite-temp", ".vitest", "__pycache__"];

/// The files at or under `ignored` that were written during one of `calls`.
pub(super) fn during(top: &Path, ignored: &[PathBuf], calls: &[[SystemTime; 2]]) -> Vec<PathBuf> {
    let is_within = |time: SystemTime| calls.iter().any(|[from, to]| (*from..=*to).contains(&time));
    let changed = |it: &Metadata| {
        SystemTime::UNIX_EPOCH
            + Duration::new(it.ctime().max(0).cast_unsigned(), it.ctime_nsec() as u32)
    };
    // A package manager's hard link from elsewhere changes only the second of these.
    let is_written = |it: &Metadata| {
        it.modified().is_ok_and(is_within) || it.nlink() == 1 && is_within(changed(it))
    };
    let kept =
        ignored.iter().filter(|it| holds_dependencies(&top.join(it)) || !git::is_a_cache(it));
    kept.flat_map(|path| files_under(top, path, is_written)).collect()
}

/// The files in a `node_modules` among `ignored` that are newer than its install.
pub(super) fn since_the_install(top: &Path, ignored: &[PathBuf]) -> Vec<PathBuf> {
    let patched = |folder: &PathBuf| {
        let installed = INSTALL_MARKS
            .iter()
            .flat_map(|it| top.join(folder).join(it).metadata()?.modified())
            .max()?;
        Some(files_under(top, folder, |it| it.modified().is_ok_and(|time| time > installed)))
    };
    ignored.iter().filter(|it| it.ends_with("node_modules")).filter_map(patched).flatten().collect()
}

fn files_under(top: &Path, path: &Path, is_wanted: impl Fn(&Metadata) -> bool) -> Vec<PathBuf> {
    let from = top.join(path);
    if git::is_built(&from) {
        return Vec::new();
    }
    let inside = files::list(&from, |it| !CACHES.iter().any(|cache| it.ends_with(cache)));
    let all = inside.into_iter().map(|it| path.join(it)).chain([path.to_owned()]);
    all.filter(|it| top.join(it).symlink_metadata().is_ok_and(|it| !it.is_dir() && is_wanted(&it)))
        .collect()
}

//! One look at the working tree: the paths that `git add -A` would consider, each with its stamp.

use std::collections::{BTreeSet, HashSet};
use std::num::NonZero;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::SystemTime;

use anyhow::Result;

use super::disk::Stamper;
use super::head::Head;
use super::manifest::Stamp;
use super::repo_path::{RepoPath, fields};
use super::repository::Repository;
use super::spelling::Speller;
use super::{Git, GitError};
use crate::parallel::both;

/// Fewer paths than this are not worth a thread.
const PATHS_A_THREAD: usize = 2000;

/// The paths of the working tree, as one look found them.
pub(super) struct Listing {
    pub(super) began: SystemTime,
    pub(super) paths: Vec<ListedPath>,
}

/// What undo must know, though it has no bearing on the tree's id.
pub(super) struct Surroundings {
    pub(super) unseen: BTreeSet<RepoPath>,
    pub(super) head: Head,
}

/// One path that git tracks, or would add.
pub(super) struct ListedPath {
    pub(super) name: RepoPath,
    pub(super) tracked: bool,
    /// The user's index entry.
    pub(super) staged: Option<Staged>,
    pub(super) on_disk: OnDisk,
    is_outside_the_sparse_checkout: bool,
}

/// An entry in the user's index.
pub(super) struct Staged {
    pub(super) mode: String,
    pub(super) id: String,
    /// Git reports that the file equals what is staged.
    pub(super) clean: bool,
}

/// What a listed path turned out to be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OnDisk {
    File(Stamp),
    Repository(Stamp),
    /// A folder that is no repository, such as a submodule that is not checked out.
    Folder,
    /// Outside a sparse checkout, or in a folder that we may not enter. The tree keeps what it has.
    Hidden,
    Gone,
}

/// Whether a listing has the user's index entries, which only a run's first snapshot needs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    PathsOnly,
    WithIndex,
}

impl Listing {
    /// Lists the working tree, less the untracked paths for which `is_ours` holds.
    pub(super) fn take(
        repository: &Repository,
        is_ours: impl Fn(&Path) -> bool,
        detail: Detail,
    ) -> Result<Self> {
        let began = SystemTime::now();
        let mut paths = list(repository, detail)?;
        // Our own `.gitignore` ignores itself, so one that git lists is the user's.
        let is_theirs = |path: &Path| !is_ours(path) || path.ends_with(".gitignore");
        paths.retain(|path| path.tracked || is_theirs(path.name.path()));
        stamp_all(&repository.top, &mut paths);
        respell(&repository.top, &mut paths);
        Ok(Self { began, paths })
    }

    /// As [`Self::take`], and finds out meanwhile what is ignored and what is checked out.
    pub(super) fn with_surroundings(
        repository: &Repository,
        is_ours: impl Fn(&Path) -> bool,
        detail: Detail,
    ) -> Result<(Self, Surroundings)> {
        let ((head, unseen), listing) = both(
            || (repository.head(), ignored(&repository.git)),
            || Self::take(repository, &is_ours, detail),
        );
        let listing = listing?;
        let mut unseen = unseen?;
        unseen.retain(|name| !is_ours(name.path()));
        let hidden = listing.paths.iter().filter(|path| path.on_disk == OnDisk::Hidden);
        unseen.extend(hidden.map(|path| path.name.clone()));
        Ok((listing, Surroundings { unseen, head: head? }))
    }
}

fn list(repository: &Repository, detail: Detail) -> Result<Vec<ListedPath>> {
    let mut args = vec!["ls-files", "-z", "-v", "--cached", "--others", "--exclude-standard"];
    if detail == Detail::WithIndex {
        args.extend(["--stage", "--modified"]);
    }
    let mut paths: Vec<ListedPath> = Vec::new();
    for line in fields(&repository.git.run(&args)?) {
        let Some((&[tag, _], rest)) = line.split_first_chunk() else { continue };
        let tracked = tag != b'?';
        let (staged, name) = match rest.iter().position(|&byte| byte == b'\t') {
            Some(tab) if detail == Detail::WithIndex && tracked => {
                (parse_staged(&rest[..tab], tag), &rest[tab + 1..])
            }
            _ => (None, rest),
        };
        let name = RepoPath::new(name);
        match paths.last_mut() {
            // A second line means that it is modified or in conflict.
            Some(last) if last.name == name => {
                if let Some(staged) = &mut last.staged {
                    staged.clean = false;
                }
            }
            _ => paths.push(ListedPath {
                name,
                tracked,
                staged,
                on_disk: OnDisk::Gone,
                is_outside_the_sparse_checkout: tag.eq_ignore_ascii_case(&b'S'),
            }),
        }
    }
    Ok(paths)
}

fn parse_staged(words: &[u8], tag: u8) -> Option<Staged> {
    let mut words = str::from_utf8(words).ok()?.split(' ').map(str::to_owned);
    // Any other tag is a conflict, or a file that git has been told not to look at.
    Some(Staged { mode: words.next()?, id: words.next()?, clean: tag == b'H' })
}

/// What git ignores, from the top. A folder stands for all that is in it.
pub(crate) fn ignored_paths(git: &Git) -> Result<Vec<PathBuf>> {
    Ok(ignored(git)?.iter().map(|name| name.path().to_owned()).collect())
}

/// Those of `paths` that the rules ignore, whether or not they exist. A folder's ends in `/`.
pub(crate) fn ignored_among(git: &Git, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let input = paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat());
    match git.feed(&["check-ignore", "-z", "--stdin"], input.collect()) {
        Ok(output) => {
            Ok(fields(&output).map(|name| RepoPath::new(name).path().to_owned()).collect())
        }
        Err(GitError::Failed { code: Some(1), .. }) => Ok(Vec::new()),
        Err(error) => Err(error.into()),
    }
}

fn ignored(git: &Git) -> Result<BTreeSet<RepoPath>> {
    let args = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let names: Vec<RepoPath> = fields(&git.run(&args)?).map(RepoPath::new).collect();
    // Git also lists a folder that no rule covers, if all that is in it happens to be ignored.
    let entered: HashSet<&[u8]> = names.iter().flat_map(RepoPath::folders).collect();
    Ok(names.iter().filter(|name| !entered.contains(name.bytes())).cloned().collect())
}

/// Spells each of `paths` as the disk does, on a file system that ignores case.
fn respell(top: &Path, paths: &mut Vec<ListedPath>) {
    // Git goes on listing a file under the name that it had before a rename of only its case.
    let mut speller = Speller::new(top);
    let mut renames = Vec::new();
    for (position, path) in paths.iter().enumerate() {
        if !matches!(path.on_disk, OnDisk::File(_)) {
            continue;
        }
        if let Some(spelling) = speller.other_spelling(&path.name) {
            renames.push((position, spelling));
        }
        if speller.ignores_case == Some(false) {
            return;
        }
    }
    if renames.is_empty() {
        return;
    }

    // A repository can have both `Docs` and `docs`. The disk has one of them, and that is no
    // rename.
    let tracked = paths.iter().filter(|path| path.tracked);
    let tracked: HashSet<_> = tracked.flat_map(|path| path.name.path().ancestors()).collect();
    renames.retain(|(position, spelling)| {
        let mut parts = spelling.path().ancestors().zip(paths[*position].name.path().ancestors());
        parts.all(|(on_disk, in_git)| on_disk == in_git || !tracked.contains(on_disk))
    });
    for (position, spelling) in renames {
        paths[position].name = spelling;
    }

    // Of two paths that now have one name, the tracked one stays.
    paths.sort_by(|one, other| one.name.cmp(&other.name).then(other.tracked.cmp(&one.tracked)));
    paths.dedup_by(|later, earlier| later.name == earlier.name);
}

/// Fills in what is on disk at each of `paths`, on several threads if they are many.
fn stamp_all(top: &Path, paths: &mut [ListedPath]) {
    if paths.len() <= PATHS_A_THREAD {
        return stamp_each(top, paths);
    }
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    let chunk_size = paths.len().div_ceil(threads).max(PATHS_A_THREAD);
    thread::scope(|scope| {
        for chunk in paths.chunks_mut(chunk_size) {
            scope.spawn(|| stamp_each(top, chunk));
        }
    });
}

fn stamp_each(top: &Path, paths: &mut [ListedPath]) {
    let mut stamper = Stamper::new(top);
    for ListedPath { name, on_disk, is_outside_the_sparse_checkout, .. } in paths {
        *on_disk = match stamper.stamp(name) {
            Ok(Some(stamp)) if stamp.mode.is_file() || stamp.mode.is_link() => OnDisk::File(stamp),
            Ok(Some(stamp)) if stamp.mode.is_folder() => {
                let is_repository = top.join(name.path()).join(".git").exists();
                if is_repository { OnDisk::Repository(stamp) } else { OnDisk::Folder }
            }
            Ok(None) if *is_outside_the_sparse_checkout => OnDisk::Hidden,
            Ok(_) => OnDisk::Gone,
            Err(_) => OnDisk::Hidden,
        };
    }
}

//! A throw-away copy of a snapshot, with what its checks need from the live tree around it.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::variables::for_copy;
use super::virtualenv::{self, Twin};
use super::warm::{Shelf, Warm};
use crate::files::{self, Copying, Scratch};
use crate::git::{self, Snapshots, Worktree};
use crate::process::Environment;
use crate::protocol::Snapshot;

/// The ignored files that are copied, smallest first. What does not fit is linked.
const COPIED_LIMIT: u64 = 256 << 20;
/// Marks a build folder that names the live tree by its path, and would build that and not the copy.
const TIED_TO_ITS_PLACE: [&str; 2] = ["CMakeCache.txt", "build.ninja"];

/// For how many levels upwards a copy of the user's own folder has the same neighbours.
pub(crate) const NEIGHBOURHOOD: usize = 2;

/// The folders that copies are made in, and that they start warm from.
pub(crate) struct Storage {
    /// Holds the copies, and is removed with this.
    pub(crate) copies: Scratch,
    /// Holds the twin of the active virtualenv, if an earlier copy has one.
    pub(crate) twins: PathBuf,
    /// The cache of installs and builds.
    pub(crate) cache: PathBuf,
}

impl Storage {
    /// Makes an empty private folder.
    pub(crate) fn scratch(&self) -> std::io::Result<Scratch> {
        Scratch::new(self.copies.path(), "")
    }
}

/// Where copies come from, and where they go.
pub(crate) struct Copier<'a> {
    pub(crate) snapshots: &'a Snapshots,
    pub(crate) storage: &'a Storage,
    /// The top of the user's checkout, which their variables speak of.
    pub(crate) checkout: &'a Path,
    pub(crate) environment: &'a Environment,
    /// For how many levels upwards a copy has the live tree's neighbours.
    pub(crate) levels: usize,
}

/// What a copy gets of the live tree's ignored files.
#[derive(Clone, Copy)]
pub(crate) struct Borrowing<'a> {
    pub(crate) dependencies: bool,
    /// Asked about each path from the top, besides those of dependencies.
    pub(crate) others: &'a dyn Fn(&Path) -> bool,
}

impl Borrowing<'_> {
    pub(crate) const ALL: Borrowing<'static> = Borrowing { dependencies: true, others: &|_| true };
}

pub(crate) struct TreeCopy {
    pub(crate) top: PathBuf,
    /// The folder that the run works in.
    pub(crate) root: PathBuf,
    pub(crate) environment: Environment,
    /// Whether its build output came from the live tree, where an agent may have had a hand in it.
    pub(crate) has_borrowed_builds: bool,
    checkout: PathBuf,
    shelf: Shelf,
    scratch: Scratch,
}

/// Whether `path` is a folder that a package manager fills.
pub(crate) fn holds_dependencies(path: &Path) -> bool {
    path.ends_with("node_modules") || git::is_a_virtualenv(path)
}

impl Copier<'_> {
    pub(crate) fn copy(&self, snapshot: &Snapshot, borrowing: Borrowing<'_>) -> Result<TreeCopy> {
        let scratch =
            self.storage.scratch().context("cannot make a folder for a copy of the tree")?;
        let (live, began) = (self.snapshots.top(), SystemTime::now());
        let top = self.snapshots.export(snapshot, &scratch.path().join("tree"), self.levels)?;
        let root: PathBuf = top.iter().chain(self.snapshots.prefix()).collect();
        self.snapshots.lend_history(&top)?;

        let (mut others, mut builds) = (Vec::new(), Vec::new());
        for path in self.snapshots.left_aside(snapshot)? {
            let (from, to) = (live.join(&path), top.join(&path));
            if !to.parent().is_some_and(Path::exists) && holds_dependencies(&from)
                || to.symlink_metadata().is_ok()
            {
                continue;
            } else if path.ends_with("node_modules") {
                borrowing.dependencies.then(|| git::link_packages(&from, &to)).transpose()?;
            } else if holds_dependencies(&from) {
                if borrowing.dependencies {
                    Twin { from: &from, to: &to, checkout: live, top: &top }.make()?;
                }
            } else if git::is_built(&from) {
                builds.push(path);
            } else if !git::is_a_cache(&path)
                && !TIED_TO_ITS_PLACE.iter().any(|it| from.join(it).exists())
            {
                others.push(path);
            }
        }
        others.retain(|path| (borrowing.others)(path));
        bring(live, &top, others, borrowing.others)
            .context("the ignored files could not be copied")?;

        let twin = scratch.path().join("virtualenv");
        twin_the_active_one(&self.storage.twins, [live, &top, &twin])?;
        // What the copy borrows is linked, and lies among our own files if there is no other place.
        let environment = self.environment.clone().writing(scratch.path()).reading(live);
        let environment = environment.reading(&virtualenv::active_twin(&self.storage.twins));
        let environment = for_copy(self.checkout, [&top, &root, &twin], environment);
        let (checkout, shelf) = (self.checkout.to_owned(), Shelf(self.storage.cache.clone()));
        let mut copy = TreeCopy {
            top,
            root,
            environment,
            has_borrowed_builds: false,
            checkout,
            shelf,
            scratch,
        };
        copy.has_borrowed_builds = copy.warm().borrow_builds(live, &builds, began);
        copy.warm().restore_builds(began, |_| true);
        Ok(copy)
    }
}

/// Copies all of a worktree as it stands to `top`, and gives the variables of what runs there.
pub(crate) fn copy_worktree(
    worktree: &Worktree,
    [top, twin]: [&Path; 2],
    environment: &Environment,
) -> Result<Environment> {
    let live = &worktree.top;
    let is_a_virtualenv = |path: &Path| git::is_a_virtualenv(&live.join(path));
    let paths = files::list(live, |path| !path.parent().is_some_and(is_a_virtualenv));
    files::copy(live, top, &paths, Copying::WithTimes)?;
    for path in paths.iter().filter(|path| is_a_virtualenv(path)) {
        Twin { from: &live.join(path), to: &top.join(path), checkout: live, top }.make()?;
    }
    twin_the_active_one(&worktree.run_folder, [live, top, twin])?;
    Ok(for_copy(
        &worktree.checkout,
        [top, &top.join(&worktree.start.prefix), twin],
        environment.clone().reading(live).reading(&virtualenv::active_twin(&worktree.run_folder)),
    ))
}

/// A workflow has a twin of its own already, which may have gained packages.
fn twin_the_active_one(run_folder: &Path, [live, top, twin]: [&Path; 3]) -> std::io::Result<()> {
    let Some(active) = virtualenv::active() else { return Ok(()) };
    let from = Some(virtualenv::active_twin(run_folder)).filter(|it| it.exists()).unwrap_or(active);
    Twin { from: &from, to: twin, checkout: live, top }.make()
}

impl TreeCopy {
    pub(crate) fn warm(&self) -> Warm<'_> {
        Warm { shelf: &self.shelf, origin: &self.checkout, home: &self.top, top: &self.top }
    }

    /// A place outside the tree, which goes with the copy.
    pub(crate) fn beside(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }
}

fn bring(
    live: &Path,
    top: &Path,
    paths: Vec<PathBuf>,
    is_wanted: &dyn Fn(&Path) -> bool,
) -> std::io::Result<()> {
    let mut sized: Vec<_> = paths
        .into_iter()
        .map(|it| (git::size_beside(&live.join(&it), COPIED_LIMIT).unwrap_or(u64::MAX), it))
        .collect();
    sized.sort();
    let mut room = COPIED_LIMIT;
    for (size, path) in sized {
        let (from, to) = (live.join(&path), top.join(&path));
        to.parent().map(std::fs::create_dir_all).transpose()?;
        match (room.checked_sub(size), from.symlink_metadata()) {
            (_, Err(_)) => {}
            (None, _) => std::os::unix::fs::symlink(from, to)?,
            (Some(left), Ok(metadata)) if metadata.is_dir() => {
                let inside = files::list(&from, |it| {
                    is_wanted(&path.join(it))
                        && !it.ends_with("__pycache__")
                        && !it.ends_with(".git")
                });
                files::copy(&from, &to, &inside, Copying::WithTimes)?;
                room = left;
            }
            (Some(left), _) => {
                files::copy_all(&from, &to, Copying::WithTimes)?;
                room = left;
            }
        }
    }
    Ok(())
}

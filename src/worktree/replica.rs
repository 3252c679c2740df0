//! The files of one copy: filling it, keeping it up to date, and giving it up.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use nix::sys::statvfs::statvfs;

use super::inventory::{Findings, Inventory};
use super::ledger::Ledger;
use super::left_out::{LeftOut, Reason};
use super::mirror::{Mirror, OwnWrites};
use super::policy::Policy;
use super::pool::Pool;
use super::virtualenv::Twin;
use super::warm::{Shelf, WarmBuilds};
use crate::files;
use crate::git::{self, Git, Snapshots, TreePaths};
use crate::job::Job;
use crate::process::Environment;
use crate::protocol::Snapshot;

/// How many of the largest folders are named when a copy does not fit.
const LARGEST_NAMED: usize = 3;

/// The tree that a copy is made from.
pub(crate) struct Original<'a> {
    top: &'a Path,
    git: &'a Git,
    tree: TreePaths,
    /// What is not part of the tree. A folder stands for all that is in it.
    ignored: HashSet<PathBuf>,
    is_ours: Box<dyn Fn(&Path) -> bool + 'a>,
    /// Its own, if it is a copy too.
    ledger: Ledger,
}

impl<'a> Original<'a> {
    /// The working tree of `snapshots`, of which a copy gets the files in `snapshot`.
    pub(crate) fn of(snapshots: &'a Snapshots, snapshot: &Snapshot) -> Result<Self> {
        Self::new(snapshots.top(), snapshots.git(), snapshots.paths(snapshot)?, |path| {
            snapshots.is_ours(path)
        })
    }

    /// The checkout at `top`, of which a copy gets the files in `tree` and the ignored ones.
    pub(crate) fn new(
        top: &'a Path,
        git: &'a Git,
        tree: TreePaths,
        is_ours: impl Fn(&Path) -> bool + 'a,
    ) -> Result<Self> {
        let mut ignored = HashSet::new();
        // In a repository of dotfiles, all that the person owns is ignored.
        if !std::env::home_dir().is_some_and(|home| home.starts_with(top)) {
            ignored.extend(git::ignored_paths(git)?);
        }
        ignored.extend(tree.by_products.iter().cloned());
        // Git lists each thing in a folder that ignores itself, as uv's virtualenv and pytest's cache do.
        let rules = ignored.iter().filter(|path| path.ends_with(".gitignore"));
        let mut whole: Vec<_> =
            rules.filter_map(|path| path.parent()).map(Path::to_owned).collect();
        whole.retain(|folder| {
            !tree.files.iter().any(|file| file.starts_with(folder))
                && (git::is_a_virtualenv(&top.join(folder)) || git::is_built(&top.join(folder)))
        });
        ignored.retain(|path| !whole.iter().any(|folder| path.starts_with(folder)));
        ignored.extend(whole);
        ignored.retain(|path| !is_ours(path));
        Ok(Self { top, git, tree, ignored, is_ours: Box::new(is_ours), ledger: Ledger::default() })
    }

    /// What is not part of the tree, in order.
    pub(crate) fn ignored(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> = self.ignored.iter().cloned().collect();
        paths.sort();
        paths
    }

    /// Leaves out what the rules of another repository, which `git` runs in, would not ignore.
    pub(crate) fn only_ignored_by(mut self, git: &Git) -> Result<Self> {
        let as_a_rule_sees_it = |path: &PathBuf| {
            let is_a_folder =
                self.top.join(path).symlink_metadata().is_ok_and(|file| file.is_dir());
            if is_a_folder { path.join("") } else { path.clone() }
        };
        let paths: Vec<_> = self.ignored.iter().map(as_a_rule_sees_it).collect();
        if !paths.is_empty() {
            self.ignored = git::those_ignored(git, &paths)?.into_iter().collect();
        }
        Ok(self)
    }

    pub(super) fn with_ledger(self, path: &Path) -> Self {
        Self { ledger: Ledger::read(path), ..self }
    }

    fn inventory<'b>(&'b self, to: &'b Path, policy: &'b Policy, job: &'b Job) -> Inventory<'b> {
        Inventory {
            from: self.top,
            to,
            tree: &self.tree,
            copies_the_tree: true,
            ignored: &self.ignored,
            is_ours: &self.is_ours,
            policy,
            ledger: &self.ledger,
            job,
            began: SystemTime::now(),
            findings: Findings::default(),
        }
    }
}

/// Which ignored files are brought up to date.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Following {
    Everything,
    /// Files such as `.env`, and what `copy` or `allow` names.
    Settings,
}

/// A copy, which need not exist yet.
#[derive(Clone)]
pub(crate) struct Replica {
    pub(crate) top: PathBuf,
    /// The top of the person's checkout, which names the project.
    pub(crate) checkout: PathBuf,
    /// The file that says what came from where. It is there only while the copy is whole.
    pub(crate) ledger: PathBuf,
    pub(crate) pool: Pool,
    pub(crate) shelf: Shelf,
}

impl Replica {
    pub(crate) fn is_whole(&self) -> bool {
        self.ledger.exists() && self.is_a_folder_of_its_own()
    }

    /// Fails unless the copy may be written to.
    pub(crate) fn require_whole(&self) -> Result<()> {
        ensure!(
            self.is_whole(),
            "the run's worktree {} is gone; stop and resume, which makes it again",
            self.top.display()
        );
        Ok(())
    }

    /// An agent may have put a link in its place, and what is done to a copy must never follow that.
    fn is_a_folder_of_its_own(&self) -> bool {
        self.top.is_dir() && self.top.canonicalize().is_ok_and(|real| real == self.top)
    }

    /// Makes the copy hold what `original` has and nothing else, and then has `complete` add the rest. An
    /// idle copy serves, if there is one that can be reset.
    pub(crate) fn fill(
        &self,
        original: &Original<'_>,
        policy: &Policy,
        environment: &Environment,
        job: &Job,
        complete: impl FnOnce() -> Result<()>,
    ) -> Result<LeftOut> {
        files::remove_all(&self.ledger)?;
        self.discard()?;
        files::make_private(self.top.parent().unwrap_or(&self.top))?;
        let kept =
            self.pool.take(&self.checkout, &self.top).filter(|_| self.is_a_folder_of_its_own());
        let reset = kept.map(|ledger| self.mirror(original, policy, ledger, job));
        let mirrored = match reset {
            Some(Ok(mirrored)) => Ok(mirrored),
            _ => {
                self.discard().and_then(|()| self.mirror(original, policy, Ledger::default(), job))
            }
        };
        let finish = |(ledger, findings): (Ledger, Findings)| {
            for path in &findings.virtualenvs {
                self.twin_of(original, path, |twin| twin.make())?;
            }
            for path in &findings.repositories {
                git::lend_repository(&original.top.join(path), &self.top.join(path), environment)?;
            }
            complete()?;
            ledger.write(&self.ledger)?;
            Ok(findings.left_out)
        };
        // Half a copy would only fill the disk.
        mirrored.and_then(finish).inspect_err(|_| drop(self.discard()))
    }

    fn mirror(
        &self,
        original: &Original<'_>,
        policy: &Policy,
        ledger: Ledger,
        job: &Job,
    ) -> Result<(Ledger, Findings)> {
        let top = Path::new("");
        let builds =
            WarmBuilds::find(&self.shelf, &self.checkout, original.git, &original.ignored)?;
        let mut inventory = original.inventory(&self.top, policy, job);
        let everything = inventory.folder(top, &original.top.metadata()?);
        let mut findings = inventory.findings;
        ensure!(!job.is_cancelled(), "it was cancelled");

        let mut mirror = Mirror::new(&self.top, ledger, OwnWrites::Undone);
        let mut warm = builds.folders.iter().collect::<Vec<_>>();
        warm.retain(|build| !policy.asks_for(&build.path) && !policy.is_not_needed(&build.path));
        mirror.spared = warm.iter().map(|build| build.path.clone()).collect();
        mirror.newest_build = warm.iter().map(|build| build.newest).max();
        mirror.prepare(original.top, top, &everything)?;
        for build in warm.into_iter().filter(|build| self.has_the_folder_of(&build.path)) {
            mirror.prepare(&build.from, &build.path, &build.item)?;
        }
        self.require_room(mirror.bytes_to_copy(), &mut findings)?;
        let (ledger, unreadable) = mirror.finish(job)?;
        for path in unreadable {
            findings.left_out.add(Reason::Unreadable, &path);
        }
        Ok((ledger, findings))
    }

    fn require_room(&self, needed: u64, findings: &mut Findings) -> Result<()> {
        let disk = statvfs(&self.top)?;
        // Both are narrower on macOS.
        let free = disk.blocks_available() as u128 * disk.fragment_size() as u128;
        if u128::from(needed) <= free {
            return Ok(());
        }
        findings.sizes.sort();
        let largest = findings.sizes.iter().rev().take(LARGEST_NAMED);
        let largest: Vec<_> = largest
            .map(|(size, path)| format!("{} ({} MiB)", path.display(), size >> 20))
            .collect();
        bail!(
            "it needs {} MiB, and the disk has {} MiB free. The largest ignored files and folders are {}. \
             Make room, or list those that no check reads under `not_needed` in dev-agent.toml, and resume",
            needed >> 20,
            free >> 20,
            if largest.is_empty() { "small".into() } else { largest.join(", ") }
        )
    }

    /// Brings over the ignored files that have changed in the original since they were last copied.
    pub(crate) fn follow(
        &self,
        original: &Original<'_>,
        policy: &Policy,
        following: Following,
        job: &Job,
    ) -> Result<()> {
        let mut paths = original.ignored();
        paths.retain(|path| following == Following::Everything || policy.follows(path));
        if paths.is_empty() && following == Following::Settings {
            return Ok(());
        }
        let mut inventory =
            Inventory { copies_the_tree: false, ..original.inventory(&self.top, policy, job) };
        let mut mirror = Mirror::new(&self.top, Ledger::read(&self.ledger), OwnWrites::Kept);
        if following == Following::Everything {
            let everything = inventory.folder(Path::new(""), &original.top.metadata()?);
            ensure!(!job.is_cancelled(), "it was cancelled");
            mirror.prepare(original.top, Path::new(""), &everything)?;
        } else {
            for path in paths.iter().filter(|path| self.has_the_folder_of(path)) {
                let from = original.top.join(path);
                if let Some(item) =
                    from.symlink_metadata().ok().and_then(|file| inventory.item(path, &file))
                {
                    mirror.prepare(&from, path, &item)?;
                }
            }
        }
        for path in &inventory.findings.virtualenvs {
            self.twin_of(original, path, |twin| twin.complete())?;
        }
        Ok(mirror.finish(job)?.0.write(&self.ledger)?)
    }

    /// Copies these paths of the tree afresh.
    pub(crate) fn copy_again(
        &self,
        original: &Original<'_>,
        paths: &[PathBuf],
        policy: &Policy,
        environment: &Environment,
        job: &Job,
    ) -> Result<()> {
        let mut inventory = original.inventory(&self.top, policy, job);
        let mut mirror = Mirror::new(&self.top, Ledger::default(), OwnWrites::Undone);
        for path in paths {
            let from = original.top.join(path);
            fs::create_dir_all(self.top.join(path).with_file_name(""))?;
            if let Some(item) =
                from.symlink_metadata().ok().and_then(|file| inventory.item(path, &file))
            {
                mirror.prepare(&from, path, &item)?;
            }
        }
        mirror.finish(job)?;
        for path in &inventory.findings.repositories {
            git::lend_repository(&original.top.join(path), &self.top.join(path), environment)?;
        }
        Ok(())
    }

    /// Leaves the copy for a later task, which resets it before anything runs there.
    pub(crate) fn release(&self) {
        if self.is_whole() {
            // Whoever owns the folder around it removes what this leaves.
            let _ = self.pool.give_back(&self.checkout, &self.top, &self.ledger);
        }
    }

    fn discard(&self) -> Result<()> {
        files::remove_all(&self.top)
            .with_context(|| format!("cannot remove {}", self.top.display()))
    }

    /// Whether the copy has the folder that `path` lies in, and reaches it by no link.
    fn has_the_folder_of(&self, path: &Path) -> bool {
        let mut folders = path.ancestors().skip(1);
        folders
            .all(|folder| self.top.join(folder).symlink_metadata().is_ok_and(|file| file.is_dir()))
    }

    fn twin_of(
        &self,
        original: &Original<'_>,
        path: &Path,
        make: fn(&Twin<'_>) -> std::io::Result<()>,
    ) -> Result<()> {
        let from = original.top.join(path);
        let to = self.top.join(path);
        make(&Twin { from: &from, to: &to, checkout: original.top, top: &self.top })
            .with_context(|| format!("cannot make a twin of the virtualenv {}", from.display()))
    }
}

//! The files of one copy: filling it, keeping it up to date, and giving it up.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::statvfs::statvfs;

use super::inventory::{Findings, Inventory};
use super::ledger::Ledger;
use super::left_out::{LeftOut, Reason};
use super::mirror::{Mirror, OwnWrites};
use super::original::Original;
use super::policy::Policy;
use super::pool::Pool;
use super::virtualenv::Twin;
use super::warm::{WarmBuilds, WarmCache};
use crate::files;
use crate::git;
use crate::job::Job;
use crate::process::Environment;

/// How many of the largest folders are named when a copy does not fit.
const LARGEST_NAMED: usize = 3;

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
    pub(crate) warm_cache: WarmCache,
}

impl Replica {
    /// Whether the copy has been filled, and is still where it was made.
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

    /// Whether the copy is a folder that no link leads to.
    fn is_a_folder_of_its_own(&self) -> bool {
        // An agent may have put a link in its place, and what is done to a copy must never follow
        // that.
        self.top.is_dir() && self.top.canonicalize().is_ok_and(|real| real == self.top)
    }

    /// Makes the copy hold what `original` has and nothing else, and then has `complete` add the
    /// rest. An idle copy serves, if there is one that can be reset.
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

        let result = self.reset_or_copy(original, policy, job).and_then(|(ledger, findings)| {
            for path in &findings.virtualenvs {
                self.twin_of(original, path, |twin| twin.make())?;
            }
            self.lend_repositories(original, &findings, environment)?;
            complete()?;
            ledger.write(&self.ledger)?;
            Ok(findings.left_out)
        });
        if result.is_err() {
            // Half a copy would only fill the disk.
            let _ = self.discard();
        }
        result
    }

    /// Resets an idle copy. If there is none, or that fails, it copies everything.
    fn reset_or_copy(
        &self,
        original: &Original<'_>,
        policy: &Policy,
        job: &Job,
    ) -> Result<(Ledger, Findings)> {
        if let Some(ledger) = self.pool.take(&self.checkout, &self.top)
            && self.is_a_folder_of_its_own()
            && let Ok(mirrored) = self.mirror(original, policy, ledger, job)
        {
            return Ok(mirrored);
        }
        self.discard()?;
        self.mirror(original, policy, Ledger::default(), job)
    }

    /// Gives a repository to each folder of the copy that is one in the original.
    fn lend_repositories(
        &self,
        original: &Original<'_>,
        findings: &Findings,
        environment: &Environment,
    ) -> Result<()> {
        for path in &findings.repositories {
            git::lend_repository(&original.top.join(path), &self.top.join(path), environment)?;
        }
        Ok(())
    }

    /// Makes the copy's files those of `original`, with a warm start for its builds. `ledger` says
    /// what the copy has so far.
    fn mirror(
        &self,
        original: &Original<'_>,
        policy: &Policy,
        ledger: Ledger,
        job: &Job,
    ) -> Result<(Ledger, Findings)> {
        let top = Path::new("");
        let builds =
            WarmBuilds::find(&self.warm_cache, &self.checkout, original.git, &original.ignored)?;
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
                prepare_one(&mut inventory, &mut mirror, path)?;
            }
        }

        for path in &inventory.findings.virtualenvs {
            self.twin_of(original, path, |twin| twin.complete())?;
        }
        let (ledger, _unreadable) = mirror.finish(job)?;
        Ok(ledger.write(&self.ledger)?)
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
            fs::create_dir_all(self.top.join(path).with_file_name(""))?;
            prepare_one(&mut inventory, &mut mirror, path)?;
        }
        mirror.finish(job)?;
        self.lend_repositories(original, &inventory.findings, environment)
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

    /// Calls `make` for the twin of the original's virtualenv at `path`.
    fn twin_of(
        &self,
        original: &Original<'_>,
        path: &Path,
        make: fn(&Twin<'_>) -> std::io::Result<()>,
    ) -> Result<()> {
        let from = original.top.join(path);
        let to = self.top.join(path);
        make(&Twin { from: &from, to: &to, checkout: original.top, top: &self.top })
            .with_context(|| format!("cannot copy the virtualenv {}", from.display()))
    }
}

/// Has `mirror` prepare what the original has at `path`, if a copy should have anything there.
fn prepare_one(inventory: &mut Inventory<'_>, mirror: &mut Mirror<'_>, path: &Path) -> Result<()> {
    let from = inventory.from.join(path);
    if let Ok(metadata) = from.symlink_metadata()
        && let Some(item) = inventory.item(path, &metadata)
    {
        mirror.prepare(&from, path, &item)?;
    }
    Ok(())
}

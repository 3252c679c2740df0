//! The tree that a copy is made from: its files, and which of them git ignores.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::inventory::{Findings, Inventory};
use super::ledger::Ledger;
use super::policy::Policy;
use crate::git::{self, Git, Snapshots, TreePaths};
use crate::job::Job;
use crate::protocol::Snapshot;

/// The tree that a copy is made from.
pub(crate) struct Original<'a> {
    pub(super) top: &'a Path,
    pub(super) git: &'a Git,
    tree: TreePaths,
    /// What is not part of the tree. A folder stands for all that is in it.
    pub(super) ignored: HashSet<PathBuf>,
    is_ours: Box<dyn Fn(&Path) -> bool + 'a>,
    /// Its own, if it is a copy too.
    ledger: Ledger,
}

impl<'a> Original<'a> {
    /// The working tree of `snapshots`, of which a copy gets the files in `snapshot`.
    pub(crate) fn of(snapshots: &'a Snapshots, snapshot: &Snapshot) -> Result<Self> {
        let tree = snapshots.twin().paths(snapshot)?;
        Self::new(snapshots.top(), snapshots.git(), tree, |path| snapshots.is_ours(path))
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

        // Git lists each thing in a folder that ignores itself, and a copy needs the folder as a
        // whole.
        let folders = self_ignoring_folders(top, &tree, &ignored);
        ignored.retain(|path| !folders.iter().any(|folder| path.starts_with(folder)));
        ignored.extend(folders);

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
            self.ignored = git::ignored_among(git, &paths)?.into_iter().collect();
        }
        Ok(self)
    }

    /// Marks the original as a copy itself, whose ledger is the file `path`.
    pub(super) fn with_ledger(self, path: &Path) -> Self {
        Self { ledger: Ledger::read(path), ..self }
    }

    /// Begins a walk through the original, for the copy at `to`.
    pub(super) fn inventory<'b>(
        &'b self,
        to: &'b Path,
        policy: &'b Policy,
        job: &'b Job,
    ) -> Inventory<'b> {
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

/// The virtualenvs and build folders that hold a `.gitignore` for all that is in them, as uv's
/// virtualenv and pytest's cache do.
fn self_ignoring_folders(top: &Path, tree: &TreePaths, ignored: &HashSet<PathBuf>) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for rules in ignored.iter().filter(|path| path.ends_with(".gitignore")) {
        let Some(folder) = rules.parent() else { continue };
        let has_files_of_the_tree = tree.files.iter().any(|file| file.starts_with(folder));
        let full = top.join(folder);
        if !has_files_of_the_tree && (git::is_a_virtualenv(&full) || git::is_built(&full)) {
            folders.push(folder.to_owned());
        }
    }
    folders
}

//! One copy of the tree that is turned into each combination in turn, so that its builds stay warm.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::fs::{self, Permissions};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};

use super::change::Change;
use super::check::{Checked, Site, run_check, run_with_a_report};
use super::inputs::Inputs;
use crate::checks::runners::Selection;
use crate::files::{self, Copying};
use crate::git::{self, MovedSubmodule};
use crate::job::Job;
use crate::process::run_install;
use crate::proof::reading::Version;
use crate::protocol::{Check, Combination, Command};
use crate::text::first_line;
use crate::worktree::{TreeCopy, holds_dependencies};

/// How far below the top of a copy to look for build output.
const BUILD_DEPTH: usize = 3;

/// A copy of the tree that tests run on.
pub(super) struct TestCopy<'a> {
    tree: TreeCopy,
    change: &'a Change,
    /// All that it held before any test ran. Absent until one has.
    clean_paths: Option<BTreeSet<PathBuf>>,
    /// The folders that a build fills and the tests load.
    outputs: Vec<PathBuf>,
    /// The combination that the `outputs` were built from.
    built_for: Option<Combination>,
    /// The time that each changed source of Python last had.
    python_times: RefCell<HashMap<PathBuf, SystemTime>>,
}

impl<'a> TestCopy<'a> {
    /// Takes over `tree`, which holds the new code and the new tests.
    pub(super) fn new(tree: TreeCopy, change: &'a Change, outputs: Vec<PathBuf>) -> Self {
        Self {
            tree,
            change,
            clean_paths: None,
            outputs,
            built_for: None,
            python_times: RefCell::default(),
        }
    }

    /// Runs the install `commands`, or reuses what they did last time.
    pub(super) fn install(&self, commands: &[Command], job: &Job) -> Result<()> {
        let TreeCopy { root, environment, .. } = &self.tree;
        let log = self.tree.beside("log");
        for command in commands {
            let run = || run_install(command, root, environment, &log, job);
            let report = self.tree.warm().install(command, root, run);
            if let Some(refusal) = report.refusal() {
                bail!("`{command}` failed on a copy. {}", refusal.message);
            }
            if !report.exit.is_success() {
                let last_line =
                    report.output.lines().rfind(|line| line.contains(char::is_alphabetic));
                let reason = first_line(last_line.unwrap_or_default(), 200);
                bail!("`{command}` failed on a copy ({}): {reason}", report.exit);
            }
        }
        Ok(())
    }

    /// Gives each changed file the version that it has in `combination`.
    pub(super) fn turn_into(&mut self, combination: Combination) -> Result<()> {
        self.remove_leftovers()?;
        // A file may give way to a folder of the same name, so what must go goes first.
        let files = self.change.reading.sides.files.iter();
        let (kept, gone): (Vec<_>, Vec<_>) =
            files.partition(|split| split.text(combination).is_some());
        for split in gone.into_iter().chain(kept) {
            self.put(&split.file.name, split.version(combination))?;
        }
        self.move_submodules(combination)
    }

    /// Checks out the commit that each changed submodule has in `combination`.
    fn move_submodules(&self, combination: Combination) -> Result<()> {
        for MovedSubmodule { name, old, new } in &self.change.submodules {
            let split =
                self.change.reading.sides.files.iter().find(|split| split.file.name == *name);
            let is_old = split.is_some_and(|split| *split.version(combination) == Version::Old);
            let commit = if is_old { old } else { new };
            git::check_out(&self.tree.top.join(name), commit, &self.tree.environment)
                .with_context(|| {
                    format!("cannot check out the submodule {} in a copy", name.display())
                })?;
        }
        Ok(())
    }

    /// Whether what the tests load is known to have been built from `combination`.
    pub(super) fn is_built_for(&self, combination: Combination) -> bool {
        !self.outputs.is_empty() && self.built_for == Some(combination)
    }

    /// Runs the `builds` on `combination`, which the copy holds already.
    pub(super) fn build(
        &mut self,
        builds: &[&Check],
        combination: Combination,
        inputs: &Inputs<'_>,
    ) -> Result<()> {
        self.clear_outputs_for(combination)?;
        for check in builds {
            (inputs.announce)(&check.command, &format!("for the {combination}"));
            // If a build fails, the tests will say what they lack.
            self.run_as_written(check, inputs.job);
        }
        Ok(())
    }

    /// Removes what an earlier build made, ready for a build of `combination`.
    pub(super) fn clear_outputs_for(&mut self, combination: Combination) -> io::Result<()> {
        self.built_for = Some(combination);
        for folder in &self.outputs {
            files::remove_all(&self.tree.top.join(folder))?;
        }
        Ok(())
    }

    /// Makes the next run build first, for when a file has been altered.
    pub(super) fn forget_the_build(&mut self) {
        self.built_for = None;
    }

    /// Gives the changed file `name` this `version`.
    pub(super) fn put(&self, name: &Path, version: &Version) -> Result<()> {
        self.outdate_bytecode(name)
            .and_then(|()| self.write(name, version))
            .and_then(|()| self.outdate_bytecode(name))
            .with_context(|| format!("cannot write {} in a copy", name.display()))
    }

    /// Adds a file at `path` from the project's folder, until the next combination.
    pub(super) fn add(&mut self, path: &Path, text: &str) -> io::Result<()> {
        self.remember_the_clean_state();
        files::write_below(&self.tree.root, path, text.as_bytes())
    }

    /// Gives each version of the Python file `name` a time of its own, at least a second after the
    /// last.
    ///
    /// Python reuses its bytecode, wherever it keeps that, for any source of the same size and
    /// second.
    fn outdate_bytecode(&self, name: &Path) -> io::Result<()> {
        if name.extension().is_none_or(|extension| extension != "py") {
            return Ok(());
        }
        let path = self.tree.top.join(name);
        let Ok(metadata) = path.symlink_metadata() else { return Ok(()) };
        if !metadata.is_file() {
            return Ok(());
        }

        let mut time = metadata.modified()?;
        let mut times = self.python_times.borrow_mut();
        if let Some(&last) = times.get(name)
            && last != time
        {
            time = time.max(last + Duration::from_secs(1));
            fs::File::open(&path)?.set_modified(time)?;
        }
        times.insert(name.to_owned(), time);
        Ok(())
    }

    /// Runs `check` exactly as it is written.
    pub(super) fn run_as_written(&mut self, check: &Check, job: &Job) -> Checked {
        self.remember_the_clean_state();
        let log = self.tree.beside("log");
        let site = Site { root: &self.tree.root, environment: &self.tree.environment, log: &log };
        run_check(check, &site, job)
    }

    /// Runs `check` or a `selection` of its tests, and asks it for a report of each.
    pub(super) fn run_with_a_report(
        &mut self,
        check: &Check,
        selection: Option<&Selection>,
        job: &Job,
    ) -> Result<Checked> {
        self.remember_the_clean_state();
        let log = self.tree.beside("log");
        let site = Site { root: &self.tree.root, environment: &self.tree.environment, log: &log };
        run_with_a_report(check, selection, &self.tree.beside("reports"), &site, job)
    }

    fn write(&self, name: &Path, version: &Version) -> io::Result<()> {
        // A file that is right already keeps its time, so that nothing is built again for it.
        let from = self.change.path_of(name, version);
        let to = self.tree.top.join(name);
        if let Version::Mixed(text) = version {
            if fs::read(&to).is_ok_and(|bytes| bytes == text.as_bytes()) {
                return Ok(());
            }
            files::copy_all(&from, &to, Copying::Fresh)?;
            return fs::write(&to, text);
        }
        let content = Content::at(&from);
        if content == Content::at(&to) {
            return Ok(());
        }
        match content {
            Some(_) => files::copy_all(&from, &to, Copying::Fresh),
            None => self.remove(name),
        }
    }

    /// Removes a file, and the folders that are empty without it.
    fn remove(&self, name: &Path) -> io::Result<()> {
        fs::remove_file(self.tree.top.join(name))?;
        for folder in name.ancestors().skip(1) {
            if fs::remove_dir(self.tree.top.join(folder)).is_err() {
                break;
            }
        }
        Ok(())
    }

    /// Removes what the last run left, such as compiled tests and reports.
    fn remove_leftovers(&self) -> io::Result<()> {
        let Some(clean) = &self.clean_paths else { return Ok(()) };
        let changed = &self.change.reading.sides.files;
        let holds_a_changed_file =
            |path: &Path| changed.iter().any(|split| split.file.name.starts_with(path));
        for path in self.listing() {
            if !clean.contains(&path) && !holds_a_changed_file(&path) {
                files::remove_all(&self.tree.top.join(path))?;
            }
        }
        Ok(())
    }

    fn remember_the_clean_state(&mut self) {
        if self.clean_paths.is_none() {
            self.clean_paths = Some(self.listing().into_iter().collect());
        }
    }

    /// Lists every path but those that stay from run to run.
    fn listing(&self) -> Vec<PathBuf> {
        files::list(&self.tree.top, |path| !self.stays_between_runs(path))
    }

    /// Whether `path` belongs to git, a submodule, the dependencies or a build.
    fn stays_between_runs(&self, path: &Path) -> bool {
        let full = self.tree.top.join(path);
        let is_an_output = self.outputs.iter().any(|folder| folder == path);
        let is_a_submodule = self.change.submodules.iter().any(|moved| moved.name == path);
        path.ends_with(".git")
            || is_an_output
            || is_a_submodule
            || holds_dependencies(&full)
            || git::is_built(&full)
    }
}

impl Drop for TestCopy<'_> {
    /// Keeps what was built here for later copies.
    fn drop(&mut self) {
        if self.clean_paths.is_none() {
            return;
        }
        let folders = files::list(&self.tree.top, may_be_a_build_folder);
        // Keeping them only saves time, so a failure does no harm.
        let _ = self.tree.warm().keep_builds(folders);
    }
}

fn may_be_a_build_folder(path: &Path) -> bool {
    let is_inside = |name: &str| path.parent().is_some_and(|parent| parent.ends_with(name));
    path.iter().count() <= BUILD_DEPTH && !is_inside("target") && !is_inside("node_modules")
}

/// All that tells one version of a file or a link from another.
#[derive(PartialEq)]
struct Content {
    permissions: Permissions,
    link: Option<PathBuf>,
    bytes: Option<Vec<u8>>,
}

impl Content {
    fn at(path: &Path) -> Option<Self> {
        let metadata = path.symlink_metadata().ok()?;
        if metadata.is_dir() {
            return None;
        }
        let bytes = if metadata.is_file() { fs::read(path).ok() } else { None };
        Some(Self { permissions: metadata.permissions(), link: fs::read_link(path).ok(), bytes })
    }
}

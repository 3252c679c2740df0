//! One copy of the tree that is turned into each combination in turn, so that its builds stay warm.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::check::{Checked, run_check};
use crate::checks::runners::{self, Results};
use crate::files::{self, Copying};
use crate::git;
use crate::job::Job;
use crate::process::run_command;
use crate::proof::reading::{Sides, Version};
use crate::protocol::{Check, Combination, Command, CommandReport};
use crate::text::first_line;
use crate::worktree::{TreeCopy, holds_dependencies};

pub(super) struct Lab<'a> {
    pub(super) copy: TreeCopy,
    sides: &'a Sides,
    /// Holds `old` and `new`, with each version of the changed files.
    versions: &'a Path,
    /// All that it held before any test ran. Absent until one has.
    clean: Option<BTreeSet<PathBuf>>,
}

impl<'a> Lab<'a> {
    pub(super) fn new(copy: TreeCopy, sides: &'a Sides, versions: &'a Path) -> Self {
        Self { copy, sides, versions, clean: None }
    }

    pub(super) fn install(&self, commands: &[Command], job: &Job) -> Result<()> {
        let TreeCopy { root, environment, .. } = &self.copy;
        for command in commands {
            let run = || run_command(command, root, environment, &self.copy.beside("log"), job);
            let report = self.copy.warm().install(command, root, run);
            let last = report.output.lines().rev().find(|line| line.contains(char::is_alphabetic));
            ensure!(
                report.exit.is_success(),
                "`{command}` failed on a copy ({}): {}",
                report.exit,
                first_line(last.unwrap_or_default(), 200)
            );
        }
        Ok(())
    }

    /// Removes what the last run left, such as compiled tests and reports, and puts each file in place.
    pub(super) fn turn_into(&mut self, combination: Combination) -> Result<()> {
        let top = &self.copy.top;
        if let Some(clean) = &self.clean {
            let is_changed =
                |path: &Path| self.sides.0.iter().any(|it| it.file.name.starts_with(path));
            for path in self.listing().iter().filter(|it| !clean.contains(*it) && !is_changed(it)) {
                files::remove_all(&top.join(path))?;
            }
        }
        // A file may give way to a folder of the same name, so what must go goes first.
        let (kept, gone): (Vec<_>, Vec<_>) =
            self.sides.0.iter().partition(|it| it.text(combination).is_some());
        for split in gone.into_iter().chain(kept) {
            self.put(&split.file.name, split.version(combination))?;
        }
        Ok(())
    }

    /// A file that is right already keeps its time, so that nothing is built again for it.
    pub(super) fn put(&self, name: &Path, version: &Version) -> Result<()> {
        let (top, put) = (&self.copy.top, self.copy.top.join(name));
        let side = if *version == Version::Old { "old" } else { "new" };
        let from = self.versions.join(side).join(name);
        let content = |path: &Path| {
            let metadata = path.symlink_metadata().ok().filter(|it| !it.is_dir())?;
            Some((
                metadata.permissions(),
                fs::read_link(path).ok(),
                metadata.is_file().then(|| fs::read(path).ok()),
            ))
        };
        let write = || match (version, content(&from)) {
            (Version::Mixed(text), _) if fs::read(&put).is_ok_and(|it| it == text.as_bytes()) => {
                Ok(())
            }
            (Version::Mixed(text), _) => {
                files::copy_all(&from, &put, Copying::Fresh).and_then(|()| fs::write(&put, text))
            }
            (_, wanted) if wanted == content(&put) => Ok(()),
            (_, Some(_)) => files::copy_all(&from, &put, Copying::Fresh),
            (_, None) => {
                fs::remove_file(&put)?;
                let _stops_unless_empty =
                    name.ancestors().skip(1).try_for_each(|it| fs::remove_dir(top.join(it)));
                Ok(())
            }
        };
        write().with_context(|| format!("cannot write {} in a copy", name.display()))
    }

    fn listing(&self) -> Vec<PathBuf> {
        let top = &self.copy.top;
        let is_kept = |path: &Path| {
            path.ends_with(".git")
                || holds_dependencies(&top.join(path))
                || git::is_built(&top.join(path))
        };
        files::list(top, |path| !is_kept(path))
    }

    fn remember_the_clean_state(&mut self) {
        if self.clean.is_none() {
            self.clean = Some(self.listing().into_iter().collect());
        }
    }

    /// Runs `check` exactly as it is written.
    pub(super) fn run_plainly(&mut self, check: &Check, job: &Job) -> Checked {
        self.remember_the_clean_state();
        run_check(
            check,
            &check.command,
            (&self.copy.root, &self.copy.environment),
            &self.copy.beside("log"),
            None,
            job,
        )
    }

    /// Runs `check` with a report of each test. An error is why that says nothing.
    pub(super) fn run(
        &mut self,
        check: &Check,
        job: &Job,
    ) -> Result<(CommandReport, Result<Results, String>)> {
        self.remember_the_clean_state();
        let reports = self.copy.beside("reports");
        files::remove_all(&reports).and_then(|()| fs::create_dir(&reports))?;
        let (command, environment) = runners::ask(check, &reports, self.copy.environment.clone())?;
        let Checked { report, results } = run_check(
            check,
            &command,
            (&self.copy.root, &environment),
            &self.copy.beside("log"),
            Some(&reports),
            job,
        );
        Ok((report, results))
    }
}

impl Drop for Lab<'_> {
    fn drop(&mut self) {
        if !self.copy.has_borrowed_builds && self.clean.is_some() {
            let near = files::list(&self.copy.top, |it| {
                it.iter().count() <= 3
                    && !it
                        .parent()
                        .is_some_and(|up| up.ends_with("target") || up.ends_with("node_modules"))
            });
            let _only_a_short_cut = self.copy.warm().keep_builds(near);
        }
    }
}

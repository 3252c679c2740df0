//! Whether a command failed for being in a worktree, which says nothing about the code. Nothing is run in
//! the checkout to find out: this goes by what the command printed, and by the tests' own text.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Executor;
use super::past::Past;
use crate::git::Worktree;
use crate::proof::test_texts;
use crate::protocol::{Command, CommandReport, Exit, Grant, SetupFault};
use crate::text::literal_glob;
use crate::view::format::list;
use crate::worktree::{names_the_checkout, names_the_file};

impl Executor {
    /// Returns the set-up fault that `report` points to. It counts only if the unchanged code fails
    /// in the same way.
    pub(super) fn suspected_fault(
        &self,
        command: &Command,
        report: &CommandReport,
        past: &Past,
    ) -> Result<Option<SetupFault>> {
        if !self.is_in_a_worktree() || !matches!(report.exit, Exit::Code(1..) | Exit::NotStarted(_))
        {
            return Ok(None);
        }

        let mut clues = format!("{command}\n{}\n{}", report.exit, report.output);
        // A test runner that names its failing tests has also said why they failed.
        let tests = if report.failures.is_empty() {
            test_texts(&self.workdir()?.root).join("\n")
        } else {
            String::new()
        };
        if report.output.trim().is_empty() {
            clues += &tests;
        }

        let mut withheld = self.still_withheld(past)?;
        withheld.retain(|file| names_the_file(&clues, file));
        if !withheld.is_empty() {
            return Ok(Some(self.missing_secret_files_fault(&withheld, past)));
        }
        if past.is_opening
            && let Some(worktree) = &self.worktree
            && let Some(fault) = self.missing_neighbours_fault(worktree, &clues, past)
        {
            return Ok(Some(fault));
        }

        let (checkout, _) = self.checkout_and_prefix()?;
        // Before any agent, the task's own bug is the likelier cause, unless the output itself says otherwise.
        let is_tied = if past.is_opening {
            names_the_checkout(&report.output, checkout)
        } else {
            names_the_checkout(&clues, checkout) || names_the_checkout(&tests, checkout)
        };
        Ok(if is_tied { Some(self.tied_to_the_checkout_fault(checkout)) } else { None })
    }

    /// Lists the files of the checkout that a workflow's worktree lacks because they may hold a
    /// secret.
    pub(super) fn still_withheld(&self, past: &Past) -> Result<Vec<PathBuf>> {
        let policy = self.policy(past)?;
        let (checkout, _) = self.checkout_and_prefix()?;
        let withheld = past
            .withheld
            .iter()
            .filter(|path| policy.withholds(path) && !policy.is_not_needed(path));
        Ok(withheld.map(|path| checkout.join(path)).collect())
    }

    fn missing_secret_files_fault(&self, files: &[PathBuf], past: &Past) -> SetupFault {
        let names: Vec<_> = files.iter().map(|file| self.relative_to_the_project(file)).collect();
        let globs = names.iter().map(|name| literal_glob(name));
        let message = format!(
            "It seems to need {}, which the worktree lacks because it may hold a secret. To let agents \
             and checks read it, put this at the top of dev-agent.toml:\n{}\nIf the checks do not \
             need it, add this instead:\n{}",
            list(&names),
            setting_line("copy", past.sandbox.copy.iter().cloned().chain(globs)),
            setting_line(
                "not_needed",
                as_strings(&past.sandbox.not_needed).chain(names.iter().cloned())
            ),
        );
        let grants = files.iter().map(|file| Grant::Read(file.display().to_string()));
        SetupFault { refused: Some(grants.collect()), ..SetupFault::new(message) }
    }

    fn missing_neighbours_fault(
        &self,
        worktree: &Worktree,
        clues: &str,
        past: &Past,
    ) -> Option<SetupFault> {
        let not_needed = &past.sandbox.not_needed;
        let mut lacking = worktree.neighbours().lacking(clues);
        lacking.retain(|path| {
            !not_needed.iter().any(|known| path.starts_with(worktree.neighbours().original(known)))
        });
        if lacking.is_empty() {
            return None;
        }

        let names: Vec<_> = lacking.iter().map(|path| self.relative_to_the_project(path)).collect();
        let message = format!(
            "it seems to need {}, which lies beside your checkout. Put this at the top of dev-agent.toml, \
             and start again:\n  {}\nIf the checks do not need it, add this instead:\n  {}",
            list(&names),
            setting_line(
                "neighbours",
                as_strings(&self.setup.config.neighbours).chain(names.iter().cloned())
            ),
            setting_line("not_needed", as_strings(not_needed).chain(names.iter().cloned())),
        );
        Some(SetupFault::new(message))
    }

    fn tied_to_the_checkout_fault(&self, checkout: &Path) -> SetupFault {
        let way_out = match self.worktree {
            Some(_) => "A workflow always works in one, so use `dev-agent run --in-place`.",
            None => {
                "Say `in-place` to go on there, or put `in_place = true` in dev-agent.toml for every run."
            }
        };
        let message = format!(
            "It fails on the unchanged code too, and names {}, so it seems to work only there and not in a \
             copy. {way_out}",
            checkout.display()
        );
        SetupFault { is_tied_to_the_checkout: true, ..SetupFault::new(message) }
    }

    fn relative_to_the_project(&self, path: &Path) -> String {
        let mut up = String::new();
        for folder in self.setup.repo.ancestors() {
            if let Ok(below) = path.strip_prefix(folder) {
                return format!("{up}{}", below.display());
            }
            up.push_str("../");
        }
        path.display().to_string()
    }
}

fn as_strings(paths: &[PathBuf]) -> impl Iterator<Item = String> {
    paths.iter().map(|path| path.display().to_string())
}

/// Formats a line of `dev-agent.toml` that sets `key` to a list.
fn setting_line(key: &str, values: impl Iterator<Item = String>) -> String {
    format!("{key} = {}", toml::Value::from(values.collect::<Vec<_>>()))
}

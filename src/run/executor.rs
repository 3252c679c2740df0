//! Carrying out one effect. Each call blocks a thread of its own.

use std::path::Path;

use anyhow::{Context, Result};

use super::RunFolder;
use crate::config::Settings;
use crate::decision::Evaluator;
use crate::git::Snapshots;
use crate::job::Job;
use crate::process::{Environment, run_command};
use crate::protocol::{Check, Effect, Id, Outcome, Project, Setup, Snapshot};
use crate::text::Masker;
use crate::{checks, github, worker, workspace};

pub(crate) struct Executor {
    pub(super) setup: Setup,
    pub(super) folder: RunFolder,
    pub(super) environment: Environment,
    pub(super) masker: Masker,
    pub(super) snapshots: Snapshots,
    settings: Settings,
    evaluator: Option<Evaluator>,
}

impl Executor {
    pub(crate) fn new(setup: Setup, folder: RunFolder, settings: Settings) -> Result<Self> {
        let environment = Environment::hiding(settings.hidden_variables(&setup.router));
        Ok(Self {
            evaluator: settings.endpoint(&setup.router)?.map(Evaluator::new),
            snapshots: folder.snapshots(&setup, environment.clone())?,
            masker: settings.masker(),
            environment,
            setup,
            folder,
            settings,
        })
    }

    pub(super) fn perform(
        &self,
        id: Id,
        effect: &Effect,
        at_start: Option<&Project>,
        job: &Job,
    ) -> Result<Outcome> {
        let (root, environment, log) = (&self.setup.repo, &self.environment, self.folder.log(id));
        Ok(match effect {
            Effect::Survey(request) => Outcome::Surveyed(Box::new(self.survey(request, at_start)?)),
            Effect::Evaluate(query) => self
                .evaluator
                .as_ref()
                .context("this run has no decision model")?
                .evaluate(query, job),
            Effect::Search { terms } => workspace::search(root, terms, job),
            Effect::Read { path } => workspace::read(root, path, job),
            Effect::ReadIssue { issue, with_token } => {
                github::read(&self.settings, issue, *with_token, job)
            }
            Effect::Diagnose(command) => {
                Outcome::Ran(run_command(command, root, environment, &log, job))
            }
            Effect::Check(check) => run_check(check, root, environment, &log, job),
            Effect::Baseline { check, on } => self.on_a_copy(on, |copy| {
                run_check(check, copy, &confined_to(copy, environment.clone()), &log, job)
            })?,
            Effect::Install(install) => {
                Outcome::Ran(run_command(&install.command, root, environment, &log, job))
            }
            Effect::Work(call) => Outcome::Worked(worker::call(call, root, environment, &log, job)),
            Effect::Undo { spans, only } => Outcome::Undone(self.snapshots.undo(spans, only)?),
            _ => anyhow::bail!("this run has no worktree"),
        })
    }

    /// Runs `work` in a throw-away copy of a tree.
    fn on_a_copy<T>(&self, tree: &Snapshot, work: impl FnOnce(&Path) -> T) -> Result<T> {
        let folder = tempfile::Builder::new().prefix("copy-").tempdir_in(&self.folder.path);
        let folder = folder.context("cannot make a folder for a copy of the tree")?;
        Ok(work(&self.snapshots.export(tree, folder.path())?))
    }
}

fn run_check(
    check: &Check,
    root: &Path,
    environment: &Environment,
    log: &Path,
    job: &Job,
) -> Outcome {
    let mut report = run_command(&check.command, root, environment, log, job);
    report.setup_fault = checks::setup_fault(check, &report, root);
    Outcome::Ran(report)
}

/// Keeps Python from importing the original checkout through an editable install.
fn confined_to(copy: &Path, environment: Environment) -> Environment {
    match std::env::join_paths([copy.join("src"), copy.to_owned()]) {
        Ok(paths) => environment.with("PYTHONPATH", paths),
        Err(_) => environment,
    }
}

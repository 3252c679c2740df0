//! Carrying out one effect. Each call blocks a thread of its own.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result};

use super::{RunFolder, workdir};
use crate::config::Settings;
use crate::core::RunRecord;
use crate::decision::Evaluator;
use crate::git::{GitError, Lock, Snapshots, Worktree};
use crate::job::Job;
use crate::process::{Environment, run_command};
use crate::protocol::*;
use crate::text::Masker;
use crate::view::FrontEnd;
use crate::{checks, github, worker, workspace};

pub(crate) struct Executor {
    pub(super) setup: Setup,
    pub(super) folder: RunFolder,
    pub(super) environment: Environment,
    pub(super) masker: Masker,
    /// Only a workflow has one.
    pub(super) worktree: Option<Worktree>,
    /// Held while a change that was merged is checked again, so that it is the next to land.
    pub(super) landing_lock: Mutex<Option<Lock>>,
    workdir: OnceLock<Workdir>,
    settings: Settings,
    evaluator: Option<Evaluator>,
}

/// The folder that effects run in.
pub(super) struct Workdir {
    pub(super) root: PathBuf,
    pub(super) environment: Environment,
    pub(super) snapshots: Snapshots,
}

/// What an effect needs to know of the journal.
pub(super) struct Past {
    pub(super) snapshot: Option<Snapshot>,
    /// The checks as they were defined before anything ran.
    pub(super) first_project: Option<Project>,
    /// The commit that a workflow's change was last carried over to.
    pub(super) merged_onto: Option<String>,
    /// The merge came after the last survey, so the run's diff has changed even if the tree has not.
    pub(super) just_merged: bool,
}

impl Past {
    pub(super) fn of(RunRecord { tree, checks, .. }: &RunRecord) -> Self {
        Self {
            snapshot: tree.current().cloned(),
            first_project: checks.first_project.clone(),
            merged_onto: tree.merged.then(|| tree.base.clone()),
            just_merged: tree.owed == Some(Cause::Outside),
        }
    }
}

impl Executor {
    pub(crate) fn new(setup: Setup, folder: RunFolder, settings: Settings) -> Result<Self> {
        let environment = Environment::hiding(settings.hidden_variables(&setup.router));
        let executor = Self {
            evaluator: settings.endpoint(&setup.router)?.map(Evaluator::new),
            worktree: folder.worktree(&setup, environment.clone()),
            landing_lock: Mutex::default(),
            workdir: OnceLock::new(),
            masker: settings.masker(),
            environment,
            setup,
            folder,
            settings,
        };
        if executor.worktree.is_none() {
            executor.workdir()?;
        }
        Ok(executor)
    }

    /// Opened on first use, since a workflow makes its worktree only once its plan is approved.
    pub(super) fn workdir(&self) -> Result<&Workdir> {
        if let Some(workdir) = self.workdir.get() {
            return Ok(workdir);
        }
        let (root, environment) = match &self.worktree {
            Some(it) => (it.existing_root()?, workdir::for_worktree(it, self.environment.clone())),
            None => (self.setup.repo.clone(), self.environment.clone()),
        };
        let snapshots = self.folder.snapshots(&root, self.environment.clone())?;
        Ok(self.workdir.get_or_init(|| Workdir { root, environment, snapshots }))
    }

    pub(super) fn perform(
        &self,
        id: Id,
        effect: &Effect,
        past: &Past,
        job: &Job,
        screen: &dyn FrontEnd,
    ) -> Result<Outcome> {
        let log = self.folder.log(id);
        let run = |command| {
            let Workdir { root, environment, .. } = self.workdir()?;
            anyhow::Ok(Outcome::Ran(run_command(command, root, environment, &log, job)))
        };
        Ok(match effect {
            Effect::Survey(request) => match self.survey(request, past) {
                // A workflow would meet a failure again when it is resumed.
                Err(error)
                    if self.worktree.is_some()
                        && matches!(error.downcast_ref(), Some(GitError::Ended(_))) =>
                {
                    Outcome::Cancelled
                }
                survey => Outcome::Surveyed(Box::new(survey?)),
            },
            Effect::Evaluate(query) => self
                .evaluator
                .as_ref()
                .context("this run has no decision model")?
                .evaluate(query, job),
            Effect::Search { terms } => workspace::search(&self.workdir()?.root, terms, job),
            Effect::Read { path } => workspace::read(&self.workdir()?.root, path, job),
            Effect::ReadIssue { issue, with_token } => {
                github::read(&self.settings, issue, *with_token, job)
            }
            Effect::Diagnose(command) => run(command)?,
            Effect::Install(install) => run(&install.command)?,
            Effect::Check(check) => {
                let Workdir { root, environment, snapshots } = self.workdir()?;
                let run = || run_check(check, root, environment, &log, job);
                let (report, changed_meanwhile) = match &past.snapshot {
                    Some(snapshot) => snapshots.watch(snapshot, &check.command, run)?,
                    None => (run(), Vec::new()),
                };
                Outcome::Ran(CommandReport { changed_meanwhile, ..report })
            }
            Effect::Baseline { check, on } => {
                let run = |copy: &Path, variables: &_| run_check(check, copy, variables, &log, job);
                Outcome::Ran(self.on_a_copy(on, run)?)
            }
            Effect::Work(call) => {
                self.let_others_land();
                let workdir = self.workdir()?;
                let work =
                    |dir: &Path, variables: &_| worker::call(call, dir, variables, &log, job);
                Outcome::Worked(match call.access {
                    Access::Scratch => {
                        self.on_a_copy(past.snapshot.as_ref().context("no tree to copy")?, work)?
                    }
                    Access::Read | Access::Write => work(&workdir.root, &workdir.environment),
                })
            }
            Effect::Undo { spans, only } => {
                Outcome::Undone(self.workdir()?.snapshots.undo(spans, only)?)
            }
            Effect::OpenWorktree => self.open_worktree(&log, job, screen)?,
            Effect::Fingerprint(span) => {
                Outcome::Fingerprinted(self.workdir()?.snapshots.fingerprints(span)?)
            }
            Effect::Keep { name, text } => {
                Outcome::Kept(vec![self.folder.keep(name, &self.masker.mask(text))?])
            }
            Effect::Collect { span, globs } => Outcome::Kept(self.workdir()?.snapshots.collect(
                span,
                globs,
                &self.folder.artefacts(),
            )?),
            Effect::Land(request) => self.land(request, &log, job, screen)?,
        })
    }

    /// Runs `work` in a throw-away copy of a tree.
    fn on_a_copy<T>(
        &self,
        tree: &Snapshot,
        work: impl FnOnce(&Path, &Environment) -> T,
    ) -> Result<T> {
        let Workdir { environment, snapshots, .. } = self.workdir()?;
        let folder = self.folder.scratch();
        let folder = folder.context("cannot make a folder for a copy of the tree")?;
        let copy = snapshots.export(tree, folder.path())?;
        Ok(work(&copy, &workdir::importing_from(&copy, None, environment.clone())))
    }
}

fn run_check(
    check: &Check,
    root: &Path,
    environment: &Environment,
    log: &Path,
    job: &Job,
) -> CommandReport {
    let mut report = run_command(&check.command, root, environment, log, job);
    report.setup_fault = checks::setup_fault(check, &report, root);
    report
}

//! Carrying out one effect. Each call blocks a thread of its own.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result};

use super::{RunFolder, Secrets};
use crate::config::Settings;
use crate::core::RunRecord;
use crate::decision::Evaluator;
use crate::git::{GitError, Lock, Snapshots, Worktree};
use crate::job::Job;
use crate::process::{Environment, run_command};
use crate::proof;
use crate::protocol::*;
use crate::text::Masker;
use crate::view::FrontEnd;
use crate::worktree::{Borrowing, Shelf, for_worktree};
use crate::{forge, worker, workspace};

pub(crate) struct Executor {
    pub(super) setup: Setup,
    pub(super) folder: RunFolder,
    pub(super) environment: Environment,
    pub(super) masker: Masker,
    pub(super) secrets: Secrets,
    pub(super) shelf: Shelf,
    /// Only a workflow has one.
    pub(super) worktree: Option<Worktree>,
    /// Held while a change that was merged is checked again, so that it is the next to land.
    pub(super) landing_lock: Mutex<Option<Lock>>,
    workdir: OnceLock<Workdir>,
    pub(super) settings: Settings,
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
    /// The task's whole change, the text flags on it, and when agents were at work.
    pub(super) span: Option<Span>,
    pub(super) flags: Vec<Flag>,
    pub(super) calls: Vec<[jiff::Timestamp; 2]>,
    /// The work that the run builds on, and the tree without it, once that has been worked out.
    pub(super) earlier: Option<EarlierWork>,
    pub(super) origin: Option<TreeId>,
    pub(super) sandbox: SandboxTerms,
    /// The commits that the first push would take along, as the two ends of their range.
    pub(super) unpushed: Option<[String; 2]>,
    /// A standing approval covers no install.
    pub(super) may_install: bool,
    /// The checks as they were defined before anything ran.
    pub(super) first_project: Option<Project>,
    /// The commit that a workflow's change was last carried over to.
    pub(super) merged_onto: Option<String>,
    /// What the change is measured from has moved since the last survey, even if the tree has not.
    pub(super) has_a_new_base: bool,
    /// Other secrets may be known than when the change was last searched.
    pub(super) may_hold_new_secrets: bool,
    /// A workflow is getting ready, so no agent has been in its worktree.
    pub(super) is_opening: bool,
}

impl Past {
    pub(super) fn of(record @ RunRecord { tree, checks, .. }: &RunRecord) -> Self {
        let unsent = record.pull.terms.as_ref().filter(|_| !record.pull.has_begun());
        let mut slots = record.requests().filter_map(|it| it.slot.as_ref());
        Self {
            is_opening: slots.any(|slot| slot.place == Place::Opening),
            snapshot: tree.current().cloned(),
            span: tree.task_so_far(),
            earlier: tree.task.earlier.clone(),
            origin: tree.task.origin().cloned(),
            flags: tree.flags.clone(),
            sandbox: record.sandbox.clone(),
            unpushed: unsent.and_then(|terms| terms.history.clone()),
            calls: record.proof.calls.clone(),
            may_install: !record
                .requests()
                .any(|it| matches!(it.authority, Authority::Standing(_))),
            first_project: checks.first_project.clone(),
            merged_onto: tree.merged.then(|| tree.base.clone()),
            has_a_new_base: tree.owed == Some(Cause::Outside) || tree.task.is_stale,
            may_hold_new_secrets: tree.may_hold_new_secrets,
        }
    }
}

impl Executor {
    pub(crate) fn new(
        setup: Setup,
        folder: RunFolder,
        settings: Settings,
        secrets: Secrets,
    ) -> Result<Self> {
        let environment =
            Environment::hiding(settings.hidden_variables(&setup.router)).marked(folder.mark());
        let executor = Self {
            evaluator: settings.endpoint(&setup.router)?.map(Evaluator::new),
            worktree: folder.worktree(&setup, environment.clone()),
            landing_lock: Mutex::default(),
            workdir: OnceLock::new(),
            masker: secrets.masker.clone(),
            secrets,
            shelf: folder.shelf(),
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
            Some(it) => {
                let root = it.existing_root()?;
                it.restore_settings()?;
                (root, for_worktree(it, self.environment.clone()))
            }
            None => (self.setup.repo.clone(), self.environment.clone()),
        };
        let snapshots = self.folder.snapshots(&root, self.environment.clone())?;
        let environment = environment.writing(snapshots.top());
        Ok(self.workdir.get_or_init(|| Workdir { root, environment, snapshots }))
    }

    /// `environment` for one of the project's own commands, in the sandbox as it stands now.
    pub(super) fn confined(&self, environment: &Environment, past: &Past) -> Environment {
        environment.clone().within(self.folder.sandbox(
            &past.sandbox,
            &self.setup.repo,
            &self.secrets,
        ))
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
                forge::read(&self.settings, issue, *with_token, job)
            }
            Effect::Diagnose(command) => {
                let Workdir { root, environment, .. } = self.workdir()?;
                Outcome::Ran(run_command(command, root, environment, &log, job))
            }
            Effect::Install(install) => {
                Outcome::Ran(self.install(&install.command, past, &log, job)?)
            }
            Effect::Check(check) => Outcome::Ran(self.check(check, past, &log, job)?),
            Effect::Baseline { check, on } => {
                Outcome::Ran(self.baseline(check, on, past, &log, job)?)
            }
            Effect::Prove(request) => Outcome::Proved(Box::new(self.with_proof_inputs(
                request,
                past,
                job,
                proof::prove,
            )?)),
            Effect::Probe(request) => {
                Outcome::Probed(self.with_proof_inputs(request, past, job, proof::probe)?)
            }
            Effect::Work(call) => {
                self.let_others_land();
                let workdir = self.workdir()?;
                let (checkout, images) = (&self.setup.repo, &self.folder.images());
                let work = |dir: &Path, environment: &_| {
                    worker::call(
                        call,
                        &worker::Site { dir, checkout, environment, images },
                        &log,
                        job,
                    )
                };
                Outcome::Worked(match call.access {
                    Access::Scratch => self.on_a_copy(
                        past.snapshot.as_ref().context("no tree to copy")?,
                        Borrowing::ALL,
                        work,
                    )?,
                    Access::Read | Access::Write => work(&workdir.root, &workdir.environment),
                })
            }
            Effect::Undo { spans, only } => {
                Outcome::Undone(self.workdir()?.snapshots.undo(spans, only)?)
            }
            Effect::Drop { part, spans } => Outcome::Located(self.drop_part(part, spans)?),
            Effect::Quote(pointer) => Outcome::Located(self.quote(pointer)?),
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
            Effect::TryMessage { message, to, branch } => {
                self.try_message(message, (*to, branch.as_deref()), &log, job, screen)?
            }
            Effect::Land(request) => self.land(request, &log, job, screen)?,
            Effect::Pull(effect) => self.pull(effect, job)?,
            Effect::CatchUp { base } => self.catch_up(base)?,
            Effect::Wait(limit) => {
                self.let_others_land();
                if job.sleep_until(limit.until) { Outcome::Done } else { Outcome::Cancelled }
            }
        })
    }
}

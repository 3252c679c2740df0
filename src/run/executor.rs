//! Carrying out one effect. Each call blocks a thread of its own.

use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result};

use super::challenge::with_given_files;
use super::past::Past;
use super::workdir::Workdirs;
use super::{RunFolder, Secrets};
use crate::config::Settings;
use crate::decision::Evaluator;
use crate::git::{GitError, Lock, Worktree};
use crate::job::Job;
use crate::process::{Environment, run_command};
use crate::protocol::{
    Access, Effect, Id, Outcome, Query, Setup, SurveyRequest, WorkerCall, WorkerReport,
};
use crate::run::child_environment_with;
use crate::text::Masker;
use crate::view::FrontEnd;
use crate::worktree::WarmCache;
use crate::{forge, proof, worker, workspace};

/// Carries out a run's effects. [`Self::perform`] is the way in, and each kind of effect has a file
/// beside this one.
pub(crate) struct Executor {
    pub(super) setup: Setup,
    pub(super) folder: RunFolder,
    pub(super) environment: Environment,
    pub(super) masker: Masker,
    pub(super) secrets: Secrets,
    pub(super) warm_cache: WarmCache,
    /// Only a workflow has one.
    pub(super) worktree: Option<Worktree>,
    /// Held while a change that was merged is checked again, so that it is the next to land.
    pub(super) landing_lock: Mutex<Option<Lock>>,
    pub(super) workdirs: Workdirs,
    pub(super) settings: Settings,
    pub(super) known_replies: forge::ReplyCache,
    evaluator: Option<Evaluator>,
}

impl Executor {
    /// Prepares to carry out the effects of the run in `folder`. No worktree is made yet.
    pub(crate) fn new(
        setup: Setup,
        folder: RunFolder,
        settings: Settings,
        secrets: Secrets,
    ) -> Result<Self> {
        let environment = child_environment_with(&setup.router, &settings).marked(folder.mark());
        let executor = Self {
            evaluator: settings.endpoint(&setup.router)?.map(Evaluator::new),
            worktree: folder.worktree(&setup, environment.clone()),
            landing_lock: Mutex::default(),
            known_replies: forge::ReplyCache::default(),
            workdirs: Workdirs::default(),
            masker: secrets.masker.clone(),
            secrets,
            warm_cache: folder.warm_cache(),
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

    /// Returns `environment` for one of the project's own commands, in the sandbox as it stands now.
    pub(super) fn confined(&self, environment: &Environment, past: &Past) -> Environment {
        let sandbox = self.folder.sandbox(&past.sandbox, &self.setup.repo, &self.secrets);
        environment.clone().within(sandbox)
    }

    /// Returns a workflow's worktree, and fails in any other run.
    pub(super) fn workflows_worktree(&self) -> Result<&Worktree> {
        self.worktree.as_ref().context("this run has no worktree")
    }

    /// Carries out `effect`, which the journal knows as `id`, and returns once it has ended.
    pub(super) fn perform(
        &self,
        id: Id,
        effect: &Effect,
        past: &Past,
        job: &Job,
        screen: &dyn FrontEnd,
    ) -> Result<Outcome> {
        if matches!(effect, Effect::Work(_) | Effect::Check(_) | Effect::Install(_))
            && let Err(error) = self.bring_up_to_date(past, job)
        {
            if job.is_cancelled() {
                return Ok(Outcome::Cancelled);
            }
            return Err(error).context("your ignored files could not be copied to the worktree");
        }

        let mut outcome = self.carry_out(effect, past, &self.folder.log(id), job, screen)?;
        self.name_the_checkout_in(&mut outcome);
        Ok(outcome)
    }

    fn carry_out(
        &self,
        effect: &Effect,
        past: &Past,
        log: &Path,
        job: &Job,
        screen: &dyn FrontEnd,
    ) -> Result<Outcome> {
        Ok(match effect {
            Effect::Survey(request) => self.survey_unless_stopped(request, past)?,
            Effect::Evaluate(query) => self.evaluate(query, job)?,
            Effect::Search { terms } => workspace::search(&self.setup.repo, terms, job),
            Effect::Read { path } => workspace::read(&self.setup.repo, path, job),
            Effect::ReadIssue { issue, with_token } => {
                forge::read(&self.settings, issue, *with_token, job)
            }
            Effect::Diagnose(command) => {
                Outcome::Ran(run_command(command, &self.setup.repo, &self.environment, log, job))
            }
            Effect::Install(install) => {
                Outcome::Ran(self.install(&install.command, past, log, job)?)
            }
            Effect::Check(check) => Outcome::Ran(self.check(check, past, log, job)?),
            Effect::Baseline { check, on } => {
                Outcome::Ran(self.baseline(check, on, past, log, job)?)
            }
            Effect::Prove(request) => {
                let proof = self.with_proof_inputs(request, past, job, |inputs| {
                    proof::prove(inputs, past.challenge.as_ref())
                })?;
                Outcome::Proved(Box::new(proof))
            }
            Effect::Probe(request) => {
                Outcome::Probed(self.with_proof_inputs(request, past, job, proof::probe)?)
            }
            Effect::Challenge(call) => {
                Outcome::Challenged(Box::new(self.challenge(call, past, log, job)?))
            }
            Effect::Work(call) => Outcome::Worked(self.call_worker(call, past, log, job)?),
            Effect::Undo { spans, only } => {
                Outcome::Undone(self.workdir()?.snapshots.undoer().undo(spans, only)?)
            }
            Effect::Drop { part, spans } => Outcome::Located(self.drop_part(part, spans)?),
            Effect::Quote(pointer) => Outcome::Located(self.quote(pointer)?),
            Effect::OpenWorktree if self.worktree.is_some() => {
                self.open_worktree(past, log, job, screen)?
            }
            Effect::OpenWorktree => self.open_the_loops_worktree(past, job)?,
            Effect::Exchange(exchange) => self.exchange(exchange, past, job)?,
            Effect::Fingerprint(span) => {
                Outcome::Fingerprinted(self.workdir()?.snapshots.contents().fingerprints(span)?)
            }
            Effect::Keep { name, text } => {
                Outcome::Kept(vec![self.folder.keep(name, &self.masker.mask(text))?])
            }
            Effect::Collect { span, globs } => {
                let snapshots = &self.workdir()?.snapshots;
                Outcome::Kept(snapshots.contents().collect(
                    span,
                    globs,
                    &self.folder.artefacts(),
                )?)
            }
            Effect::TryMessage { message, to, branch } => {
                self.try_message(message, *to, branch.as_deref(), log, job, screen)?
            }
            Effect::Land(request) => self.land(request, log, job, screen)?,
            Effect::Pull(effect) => self.pull(effect, job)?,
            Effect::CatchUp { base } => self.catch_up(base)?,
            Effect::Wait(limit) => {
                self.release_the_landing_lock();
                if job.sleep_until(limit.until) { Outcome::Done } else { Outcome::Cancelled }
            }
        })
    }

    fn survey_unless_stopped(&self, request: &SurveyRequest, past: &Past) -> Result<Outcome> {
        match self.survey(request, past) {
            Ok(survey) => Ok(Outcome::Surveyed(Box::new(survey))),
            // A workflow would meet a failure again when it is resumed.
            Err(error)
                if self.worktree.is_some()
                    && matches!(error.downcast_ref(), Some(GitError::Ended(_))) =>
            {
                Ok(Outcome::Cancelled)
            }
            Err(error) => Err(error),
        }
    }

    fn evaluate(&self, query: &Query, job: &Job) -> Result<Outcome> {
        let evaluator = self.evaluator.as_ref().context("this run has no decision model")?;
        Ok(evaluator.evaluate(query, job))
    }

    fn call_worker(
        &self,
        call: &WorkerCall,
        past: &Past,
        log: &Path,
        job: &Job,
    ) -> Result<WorkerReport> {
        self.release_the_landing_lock();
        let workdir = self.workdir()?;
        self.put_in_what_was_sent_back(past)?;

        let images = &self.folder.images();
        let call_in = |dir: &Path, environment: &Environment| {
            let site = worker::Site { dir, checkout: &self.setup.repo, environment, images };
            worker::call(call, &site, log, job)
        };
        let drops = match call.access {
            Access::Scratch => {
                let tree = past.snapshot.as_ref().context("no tree to copy")?;
                return self.on_a_copy(tree, past, job, call_in);
            }
            Access::Read => &[],
            Access::Write => past.drops.as_slice(),
        };
        self.gathering_the_base(&call.meanwhile, past, || {
            self.keeping_drops_out(drops, || {
                with_given_files(&call.given, &workdir.root, || {
                    call_in(&workdir.root, &workdir.environment)
                })
            })
        })
    }
}

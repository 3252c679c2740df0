//! Carrying out one effect. Each call blocks a thread of its own.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::challenge::with_given_files;
use super::workdir::Workdirs;
use super::{RunFolder, Secrets};
use crate::config::Settings;
use crate::core::RunRecord;
use crate::decision::Evaluator;
use crate::git::{GitError, Lock, Worktree};
use crate::job::Job;
use crate::process::{Environment, run_command};
use crate::proof;
use crate::protocol::*;
use crate::text::Masker;
use crate::view::FrontEnd;
use crate::worktree::Shelf;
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
    pub(super) workdirs: Workdirs,
    pub(super) settings: Settings,
    pub(super) known_replies: forge::KnownReplies,
    evaluator: Option<Evaluator>,
}

/// What an effect needs to know of the journal.
pub(super) struct Past {
    pub(super) snapshot: Option<Snapshot>,
    /// The task's whole change, the text flags on it, and when agents were at work.
    pub(super) span: Option<Span>,
    pub(super) flags: Vec<Flag>,
    pub(super) calls: Vec<[SystemTime; 2]>,
    /// The work that the run builds on, and the tree without it, once that has been worked out.
    pub(super) earlier: Option<EarlierWork>,
    pub(super) origin: Option<TreeId>,
    pub(super) sandbox: SandboxTerms,
    pub(super) concessions: Concessions,
    pub(super) challenge: Option<Challenge>,
    /// The required checks, if the run compares their results with the base's.
    pub(super) compared: Vec<Check>,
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
    /// Whether an agent's change stands, which what the checks write can join.
    pub(super) has_an_attempt: bool,
    /// The checkout as last seen, where the run's snapshots are of a step loop's worktree.
    pub(super) checkout: Option<Snapshot>,
    /// An exchange was cut short, and is being made again.
    pub(super) is_repeated: bool,
    /// What the next worker is to find merged into its files.
    pub(super) sent_back: Option<Span>,
    /// The ignored paths that agents have written or removed.
    pub(super) ignored: Vec<String>,
    /// The files of the checkout that a workflow's worktree was made without.
    pub(super) withheld: Vec<PathBuf>,
    /// The lines that comments and findings are about.
    pub(super) remarked_lines: Vec<FileLine>,
    /// What each of the person's drops did, which no builder may undo.
    pub(super) drops: Vec<Span>,
}

impl Past {
    pub(super) fn of(record @ RunRecord { tree, checks, .. }: &RunRecord) -> Self {
        let unsent = record.pull.terms.as_ref().filter(|_| !record.pull.has_begun());
        let mut slots = record.requests().filter_map(|it| it.slot.as_ref());
        Self {
            is_opening: slots.any(|slot| slot.place == Place::Opening),
            has_an_attempt: !tree.attempts.is_empty(),
            checkout: tree.workplace.checkout().cloned(),
            is_repeated: tree.workplace.is_repeating,
            sent_back: tree.workplace.sent_back.as_ref().map(|attempt| attempt.change.clone()),
            ignored: tree.ignored.clone(),
            remarked_lines: record.remarked_lines(),
            drops: record.review.dropped.iter().filter_map(|dropped| dropped.span()).collect(),
            withheld: tree.workplace.withheld.clone(),
            snapshot: tree.current().cloned(),
            span: tree.task_so_far(),
            earlier: tree.task.earlier.clone(),
            origin: tree.task.origin().cloned(),
            flags: tree.flags.clone(),
            sandbox: record.sandbox.clone(),
            concessions: record.proof.concessions.clone(),
            challenge: record.challenge.so_far.clone(),
            compared: record.compared_checks(),
            unpushed: unsent.and_then(|terms| terms.history.clone()),
            calls: record.proof.calls.iter().map(|call| call.map(system_time)).collect(),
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
            known_replies: forge::KnownReplies::default(),
            workdirs: Workdirs::default(),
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
        if matches!(effect, Effect::Work(_) | Effect::Check(_) | Effect::Install(_)) {
            match self.bring_up_to_date(past, job) {
                Err(_) if job.is_cancelled() => return Ok(Outcome::Cancelled),
                result => {
                    result.context("your ignored files could not be copied to the worktree")?
                }
            }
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
                Outcome::Proved(Box::new(self.with_proof_inputs(request, past, job, |inputs| {
                    proof::prove(inputs, past.challenge.as_ref())
                })?))
            }
            Effect::Probe(request) => {
                Outcome::Probed(self.with_proof_inputs(request, past, job, proof::probe)?)
            }
            Effect::Challenge(call) => {
                Outcome::Challenged(Box::new(self.challenge(call, past, log, job)?))
            }
            Effect::Work(call) => {
                self.let_others_land();
                let workdir = self.workdir()?;
                self.put_in_what_was_sent_back(past)?;
                let (checkout, images) = (&self.setup.repo, &self.folder.images());
                let work = |dir: &Path, environment: &_| {
                    worker::call(
                        call,
                        &worker::Site { dir, checkout, environment, images },
                        log,
                        job,
                    )
                };
                Outcome::Worked(match call.access {
                    Access::Scratch => self.on_a_copy(
                        past.snapshot.as_ref().context("no tree to copy")?,
                        past,
                        job,
                        work,
                    )?,
                    Access::Read | Access::Write => {
                        let in_the_tree = || work(&workdir.root, &workdir.environment);
                        let drops =
                            if call.access == Access::Write { &past.drops[..] } else { &[] };
                        self.gathering_the_base(&call.meanwhile, past, || {
                            self.keeping_out(drops, || {
                                with_given_files(&call.given, &workdir.root, in_the_tree)
                            })
                        })?
                    }
                })
            }
            Effect::Undo { spans, only } => {
                Outcome::Undone(self.workdir()?.snapshots.undo(spans, only)?)
            }
            Effect::Drop { part, spans } => Outcome::Located(self.drop_part(part, spans)?),
            Effect::Quote(pointer) => Outcome::Located(self.quote(pointer)?),
            Effect::OpenWorktree if self.worktree.is_some() => {
                self.open_worktree(past, log, job, screen)?
            }
            Effect::OpenWorktree => self.open_the_loops_worktree(past, job)?,
            Effect::Exchange(exchange) => self.exchange(exchange, past, job)?,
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
                self.try_message(message, (*to, branch.as_deref()), log, job, screen)?
            }
            Effect::Land(request) => self.land(request, log, job, screen)?,
            Effect::Pull(effect) => self.pull(effect, job)?,
            Effect::CatchUp { base } => self.catch_up(base)?,
            Effect::Wait(limit) => {
                self.let_others_land();
                if job.sleep_until(limit.until) { Outcome::Done } else { Outcome::Cancelled }
            }
        })
    }
}

fn system_time(time: jiff::Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(time.as_nanosecond() as u64)
}

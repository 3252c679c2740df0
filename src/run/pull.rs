//! The effects that reach a remote and its forge.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::Executor;
use crate::checks::runners::failure_in_ci_log;
use crate::config::FORGE_TOKENS;
use crate::forge::Connection;
use crate::git::{Remotes, Worktree};
use crate::job::Job;
use crate::process::Environment;
use crate::protocol::{
    Outcome, Proposal, PullEffect, PullOutcome, Purpose, Route, Sent, WatchRequest,
};
use crate::text::{truncate, truncate_start};

/// How much a builder is shown of a failed job: of its failing tests, and of the end of its failing step.
const TESTS_LIMIT: usize = 8 << 10;
const STEP_LIMIT: usize = 24 << 10;

/// Returns the remotes of `repo`, set up so that git can log in to them.
pub(crate) fn remotes(repo: &Path, environment: Environment) -> Remotes {
    // A credential helper, such as that of `gh`, may need the tokens that other children never see.
    Remotes::of(repo, environment.passing(&FORGE_TOKENS.map(str::to_owned)))
}

impl Executor {
    /// Carries out an effect that concerns a workflow's pull request.
    pub(super) fn pull(&self, effect: &PullEffect, job: &Job) -> Result<Outcome> {
        self.release_the_landing_lock();
        match Publisher::new(self, job).and_then(|publisher| publisher.perform(effect)) {
            Err(_) if job.is_cancelled() => Ok(Outcome::Cancelled),
            outcome => outcome,
        }
    }
}

/// Talks to the remote and the forge, for the length of one effect.
struct Publisher<'a> {
    executor: &'a Executor,
    worktree: &'a Worktree,
    remotes: Remotes,
    job: &'a Job,
}

impl<'a> Publisher<'a> {
    fn new(executor: &'a Executor, job: &'a Job) -> Result<Self> {
        let worktree = executor.workflows_worktree()?;
        let remotes = remotes(&worktree.checkout, executor.environment.clone());
        Ok(Self { executor, worktree, remotes, job })
    }

    fn perform(&self, effect: &PullEffect) -> Result<Outcome> {
        match effect {
            PullEffect::Adopt { from, tree } => {
                self.worktree.mover().move_files(from, &tree.to_string())?;
                Ok(Outcome::Done)
            }
            PullEffect::Fetch { route, pull, holding } => {
                self.fetch(route, *pull, holding.as_deref())
            }
            PullEffect::MoveTo { from, to } => {
                self.worktree.restore_settings()?;
                Ok(Outcome::Landed(self.worktree.mover().move_to(from, to)?))
            }
            PullEffect::Push { route, commit, branch, filing } => {
                let tip = self.worktree.push(
                    &self.remotes,
                    route,
                    commit,
                    branch,
                    filing.as_ref(),
                    self.job,
                )?;
                Ok(Outcome::Pull(PullOutcome::Tip(Some(tip))))
            }
            PullEffect::Send { proposal, commit, sent } => {
                self.send(proposal, commit, sent.as_ref())
            }
            PullEffect::Watch(request) => self.watch(request),
            PullEffect::Rerun { route, jobs, commit } => {
                self.connect(route)?.rerun(commit, jobs)?;
                Ok(Outcome::Done)
            }
        }
    }

    fn connect(&self, route: &Route) -> Result<Connection> {
        let repository =
            route.target.repository.as_ref().context("the remote is not on a known forge")?;
        let connection = Connection::to(repository, &self.executor.settings, self.job)?;
        Ok(connection.remembering(&self.executor.known_replies))
    }

    /// Finds the tip of the branch. Fails if `pull` is no longer open, or the `earlier` commit is gone.
    fn fetch(&self, route: &Route, pull: Option<u64>, earlier: Option<&str>) -> Result<Outcome> {
        if let Some(number) = pull {
            self.connect(route)?.require_open(number)?;
        }
        let tip = self.remotes.tip(&route.push, &route.head)?;
        if let Some(tip) = &tip
            && let Some(earlier) = earlier
            && !self.remotes.holds(tip, earlier)
        {
            bail!(
                "{} no longer has the commit {earlier:.12}, so somebody has reset it or pushed over it, and \
                 nothing was pushed. If that was a mistake, push that commit again, and resume.",
                route.head
            );
        }
        Ok(Outcome::Pull(PullOutcome::Tip(tip)))
    }

    /// Opens or updates the pull request, or posts a reply on it, for a `commit` that is pushed.
    fn send(&self, proposal: &Proposal, commit: &str, sent: Option<&Sent>) -> Result<Outcome> {
        let route = &proposal.route;
        let masker = &self.executor.masker;
        let body = masker.mask(&proposal.body);
        match &proposal.purpose {
            Purpose::Describe { title, draft } => {
                if route.target.repository.is_none() {
                    return Ok(Outcome::Pull(PullOutcome::Described(None)));
                }
                let title = masker.mask(title);
                let pull = self
                    .connect(route)
                    .and_then(|forge| forge.describe(route, &title, &body, *draft, sent))
                    .with_context(|| pushed_but(route, "its pull request could not be opened"))?;
                Ok(Outcome::Pull(PullOutcome::Described(Some(pull))))
            }
            Purpose::Reply { to } => {
                if let Some(pull) = sent.and_then(|sent| sent.pull.as_ref()) {
                    self.connect(route)?
                        .reply(pull.number, to, &body, commit)
                        .with_context(|| pushed_but(route, "the reply could not be posted"))?;
                }
                Ok(Outcome::Done)
            }
        }
    }

    fn watch(&self, request: &WatchRequest) -> Result<Outcome> {
        let route = &request.route;
        let real_head = || {
            let tip = self.remotes.tip(&route.push, &route.head)?;
            Ok(tip.filter(|tip| self.remotes.holds(tip, &request.commit)))
        };
        let (mut status, waited) = self.connect(route)?.watch(request, &real_head)?;

        for job in &mut status.jobs {
            job.log = self.why_it_failed(&job.log);
        }
        let waited_ms = waited.as_millis() as u64;
        Ok(Outcome::Pull(PullOutcome::Watched { status: Box::new(status), waited_ms }))
    }

    /// Cuts the `log` of a failed CI job down to what a builder is shown.
    fn why_it_failed(&self, log: &str) -> String {
        let masker = &self.executor.masker;
        let failure = failure_in_ci_log(log);
        let step = truncate_start(masker.mask(&failure.step).trim(), STEP_LIMIT);
        if failure.tests.is_empty() {
            return step;
        }
        let tests = truncate(&masker.mask(&failure.tests), TESTS_LIMIT);
        format!("The tests that failed:\n{tests}\n\nThe end of the step that failed:\n{step}")
    }
}

fn pushed_but(route: &Route, problem: &str) -> String {
    format!(
        "the commit is on {} of {}, but {problem}; resume to try again",
        route.head, route.push.name
    )
}

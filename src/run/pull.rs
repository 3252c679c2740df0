//! The effects that reach a remote and its forge.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::Executor;
use crate::checks::runners::failure_in_ci_log;
use crate::config::FORGE_TOKENS;
use crate::forge::Connection;
use crate::git::Remotes;
use crate::job::Job;
use crate::process::Environment;
use crate::protocol::*;
use crate::text::{truncate, truncate_start};

/// How much a builder is shown of a failed job: of its failing tests, and of the end of its failing step.
const TESTS_LIMIT: usize = 8 << 10;
const STEP_LIMIT: usize = 24 << 10;

/// A credential helper, such as that of `gh`, may need the tokens that other children never see.
pub(crate) fn remotes(repo: &Path, environment: Environment) -> Remotes {
    Remotes::of(repo, environment.passing(&FORGE_TOKENS.map(str::to_owned)))
}

impl Executor {
    pub(super) fn pull(&self, effect: &PullEffect, job: &Job) -> Result<Outcome> {
        self.let_others_land();
        match self.reach_out(effect, job) {
            Err(_) if job.is_cancelled() => Ok(Outcome::Cancelled),
            outcome => outcome,
        }
    }

    fn reach_out(&self, effect: &PullEffect, job: &Job) -> Result<Outcome> {
        let Some(worktree) = &self.worktree else { bail!("this run has no worktree") };
        let remotes = remotes(&worktree.checkout, self.environment.clone());
        let forge = |route: &Route| {
            let repository =
                route.target.repository.as_ref().context("the remote is not on a known forge")?;
            anyhow::Ok(
                Connection::to(repository, &self.settings, job)?.remembering(&self.known_replies),
            )
        };
        Ok(match effect {
            PullEffect::Adopt { from, tree } => {
                worktree.move_files(from, &tree.to_string())?;
                Outcome::Done
            }
            PullEffect::Fetch { route, pull, holding } => {
                pull.iter().try_for_each(|pull| forge(route)?.require_open(*pull))?;
                let tip = remotes.tip(&route.push, &route.head)?;
                if let (Some(tip), Some(earlier)) = (&tip, holding)
                    && !remotes.holds(tip, earlier)
                {
                    bail!(
                        "{} no longer has the commit {earlier:.12}, so somebody has reset it or pushed over it, and \
                         nothing was pushed. If that was a mistake, push that commit again, and resume.",
                        route.head
                    );
                }
                Outcome::Pull(PullOutcome::Tip(tip))
            }
            PullEffect::MoveTo { from, to } => {
                worktree.restore_settings()?;
                Outcome::Landed(worktree.move_to(from, to)?)
            }
            PullEffect::Push { route, commit, branch, filing } => {
                let tip =
                    worktree.push((&remotes, route), (commit, branch), filing.as_ref(), job)?;
                Outcome::Pull(PullOutcome::Tip(Some(tip)))
            }
            PullEffect::Send { proposal: Proposal { route, purpose, body }, commit, sent } => {
                let body = &self.masker.mask(body);
                let failed = |what| {
                    format!(
                        "the commit is on {} of {}, but {what}, and a resume tries again",
                        route.head, route.push.name
                    )
                };
                match (purpose, sent.as_ref().and_then(|it| it.pull.as_ref())) {
                    (Purpose::Describe { title, draft }, _) => {
                        let text = (&*self.masker.mask(title), &**body);
                        let describe =
                            |_| forge(route)?.describe(route, text, *draft, sent.as_ref());
                        let pull = route.target.repository.as_ref().map(describe).transpose();
                        let pull =
                            pull.with_context(|| failed("its pull request could not be opened"))?;
                        Outcome::Pull(PullOutcome::Described(pull))
                    }
                    (Purpose::Reply { to }, Some(pull)) => {
                        let posted = forge(route)?.reply(pull.number, to, body, commit);
                        posted.with_context(|| failed("the reply could not be posted"))?;
                        Outcome::Done
                    }
                    (Purpose::Reply { .. }, None) => Outcome::Done,
                }
            }
            PullEffect::Watch(request) => {
                let Route { push, head, .. } = &request.route;
                let real_head = || {
                    Ok(remotes.tip(push, head)?.filter(|tip| remotes.holds(tip, &request.commit)))
                };
                let (mut status, waited) = forge(&request.route)?.watch(request, &real_head)?;
                for job in &mut status.jobs {
                    job.log = self.why_it_failed(&job.log);
                }
                Outcome::Pull(PullOutcome::Watched {
                    status: Box::new(status),
                    waited_ms: waited.as_millis() as u64,
                })
            }
            PullEffect::Rerun { route, jobs, commit } => {
                forge(route)?.rerun(commit, jobs)?;
                Outcome::Done
            }
        })
    }

    fn why_it_failed(&self, log: &str) -> String {
        let failure = failure_in_ci_log(log);
        let step = truncate_start(self.masker.mask(&failure.step).trim(), STEP_LIMIT);
        if failure.tests.is_empty() {
            return step;
        }
        let tests = truncate(&self.masker.mask(&failure.tests), TESTS_LIMIT);
        format!("The tests that failed:\n{tests}\n\nThe end of the step that failed:\n{step}")
    }
}

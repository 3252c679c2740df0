//! The effects that reach a remote and its forge.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::Executor;
use crate::config::FORGE_TOKENS;
use crate::forge::Connection;
use crate::git::Remotes;
use crate::job::Job;
use crate::process::Environment;
use crate::protocol::*;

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
            Connection::to(repository, &self.settings, job)
        };
        Ok(match effect {
            PullEffect::Adopt { from, tree } => {
                worktree.move_files(from, &tree.to_string())?;
                Outcome::Done
            }
            PullEffect::Fetch { route, pull } => {
                pull.iter().try_for_each(|pull| forge(route)?.require_open(*pull))?;
                Outcome::Pull(PullOutcome::Tip(remotes.tip(&route.push, &route.head)?))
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
                let is_outdated = |head: &str| remotes.holds(&request.commit, head);
                Outcome::Pull(forge(&request.route)?.watch(request, &is_outdated)?)
            }
            PullEffect::Rerun { route, jobs } => {
                forge(route)?.rerun(jobs)?;
                Outcome::Done
            }
        })
    }
}

//! The effects that make a workflow's worktree and land from it, and clearing it away.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::{MutexGuard, PoisonError};

use anyhow::{Result, bail};

use super::{Executor, site};
use crate::git::{Console, Lock, Terminal, Worktree};
use crate::job::Job;
use crate::process::Environment;
use crate::protocol::{Ending, LandRequest, Landing, Outcome, Section, Status, Tone, Work};
use crate::view::FrontEnd;

impl Executor {
    pub(super) fn open_worktree(
        &self,
        log: &Path,
        job: &Job,
        screen: &dyn FrontEnd,
    ) -> Result<Outcome> {
        let (Some(worktree), Work::Flow(flow)) = (&self.worktree, &self.setup.work) else {
            bail!("this run has no worktree");
        };
        let config = &self.setup.config;
        let furnish = || site::make_twins(worktree, &self.setup.repo, config);
        with_console(log, job, &self.environment, screen, |console| {
            worktree.open(&flow.tests, &config.copy, furnish, console)?;
            Ok(Outcome::Opened(worktree.root()))
        })
    }

    pub(super) fn land(
        &self,
        request: &LandRequest,
        log: &Path,
        job: &Job,
        screen: &dyn FrontEnd,
    ) -> Result<Outcome> {
        let Some(worktree) = &self.worktree else { bail!("this run has no worktree") };
        let (site, held) = (self.site()?, self.held_lock().take());
        worktree.require_no_copy_in(request, &self.setup.config.copy, &site.snapshots)?;
        with_console(log, job, &site.environment, screen, |console| {
            let lock = held.map_or_else(|| worktree.landing_lock(job), Ok)?;
            let landing = worktree.land(request, &site.snapshots, &lock, console)?;
            *self.held_lock() = matches!(landing, Landing::Merged { .. }).then_some(lock);
            Ok(Outcome::Landed(landing))
        })
    }

    /// For when the run turns to an agent or a person, either of whom may take long.
    pub(super) fn let_others_land(&self) {
        *self.held_lock() = None;
    }

    fn held_lock(&self) -> MutexGuard<'_, Option<Lock>> {
        self.landing_lock.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Removes the worktree of a run that passed. Failing at that changes nothing that it did.
    pub(super) fn tidy_up(&self, ending: &mut Ending) {
        self.let_others_land();
        if let Some(worktree) = self.worktree.as_ref().filter(|_| ending.status == Status::Pass)
            && let Err(error) = remove_worktree(worktree, Some(ending))
        {
            let lines = [format!("{error:#}"), "`dev-agent prune` tries again.".into()];
            ending.report.push(Section::new("The worktree is still there", Tone::Warning, lines));
        }
    }
}

/// The branch goes too, unless the run landed there and that work is nowhere else.
pub(crate) fn remove_worktree(worktree: &Worktree, ending: Option<&Ending>) -> Result<()> {
    let landed = ending.and_then(|ending| ending.flow.as_ref()?.commit.as_ref());
    let is_spare = match landed.and(worktree.branch_tip()?) {
        Some(tip) => worktree.has_landed(&tip)?,
        None => true,
    };
    worktree.remove(is_spare, &Job::quiet(Default::default()))
}

fn with_console(
    log: &Path,
    job: &Job,
    environment: &Environment,
    screen: &dyn FrontEnd,
    work: impl FnOnce(&Console<'_>) -> Result<Outcome>,
) -> Result<Outcome> {
    let lend = |borrower: &mut dyn FnMut()| {
        screen.suspend();
        borrower();
        screen.resume();
    };
    let terminal = io::stdin().is_terminal().then_some::<&Terminal<'_>>(&lend);
    match work(&Console { job, log, environment, terminal }) {
        Err(_) if job.is_cancelled() => Ok(Outcome::Cancelled),
        outcome => outcome,
    }
}

//! The effects that make a workflow's worktree and land from it, and clearing it away.

use std::borrow::Borrow;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::{MutexGuard, PoisonError};

use anyhow::{Context, Result, bail, ensure};

use super::executor::Past;
use super::{Executor, RunFolder};
use crate::git::{Branch, Console, Git, Lock, Snapshots, Terminal, TreePaths, Worktree};
use crate::job::Job;
use crate::process::Environment;
use crate::protocol::{
    Destination, Ending, LandRequest, Landing, MadeWorktree, Opened, Outcome, Section, Status,
    Tone, Work,
};
use crate::view::FrontEnd;
use crate::view::format::some_of;
use crate::worktree::{active_twin, twin_the_active_one};

impl Executor {
    pub(super) fn open_worktree(
        &self,
        past: &Past,
        log: &Path,
        job: &Job,
        screen: &dyn FrontEnd,
    ) -> Result<Outcome> {
        let (Some(worktree), Work::Flow(flow)) = (&self.worktree, &self.setup.work) else {
            bail!("this run has no worktree");
        };
        let mut made = None;
        let fill = || {
            let git = Git::new(&worktree.checkout, self.environment.clone());
            let original = self.ignored_files_of(&worktree.checkout, &git, TreePaths::default())?;
            let left_out = (self.replica()?.fill(
                &original,
                &self.policy(past)?,
                &self.environment,
                job,
                || Ok(()),
            ))
            .context("Your ignored files could not be copied")?;
            twin_the_active_one(
                None,
                [&worktree.checkout, &worktree.top, &active_twin(&self.folder.path)],
            )?;
            self.freshness().has_everything = true;
            let withheld = left_out.secrets().cloned().collect();
            made = Some(MadeWorktree {
                left_out: left_out.sentences(),
                withheld,
                ..MadeWorktree::default()
            });
            Ok(())
        };
        let outcome = with_console(log, job, &self.environment, screen, |console| {
            worktree.open(flow, &self.setup.config, fill, console).map(|()| Outcome::Done)
        })?;
        Ok(match outcome {
            Outcome::Done => Outcome::Opened(Box::new(Opened { root: worktree.root(), made })),
            cancelled => cancelled,
        })
    }

    pub(super) fn try_message(
        &self,
        message: &str,
        (to, branch): (Destination, Option<&str>),
        log: &Path,
        job: &Job,
        screen: &dyn FrontEnd,
    ) -> Result<Outcome> {
        let Some(worktree) = &self.worktree else { bail!("this run has no worktree") };
        with_console(log, job, &self.workdir()?.environment, screen, |console| {
            let (target, signoff) = (worktree.target(to, branch), self.setup.config.signoff);
            Ok(Outcome::Ran(worktree.try_message((message, signoff), target, console)?))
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
        let (workdir, held) = (self.workdir()?, self.held_lock().take());
        worktree.require_no_copy_in(request, &self.setup.config.copy, &workdir.snapshots)?;
        let left_out = workdir.snapshots.left_out(&request.snapshot)?;
        ensure!(
            left_out.is_empty(),
            "the commit would lack what is too large or cannot be read ({}), so nothing landed. \
             Move it out of {} or have git ignore it, and resume",
            some_of(&left_out, left_out.len()),
            workdir.root.display()
        );
        with_console(log, job, &workdir.environment, screen, |console| {
            let lock = held.map_or_else(|| worktree.landing_lock(job), Ok)?;
            let landing = worktree.land(
                request,
                self.setup.config.signoff,
                &workdir.snapshots,
                &lock,
                console,
            )?;
            *self.held_lock() = matches!(landing, Landing::Merged { .. }).then_some(lock);
            Ok(Outcome::Landed(landing))
        })
    }

    pub(super) fn catch_up(&self, base: &str) -> Result<Outcome> {
        let Some(worktree) = &self.worktree else { bail!("this run has no worktree") };
        Ok(worktree.move_to_the_tip(base)?.map_or(Outcome::Done, Outcome::Landed))
    }

    /// Releases the landing lock before the run waits for an agent or a person.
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
            && let Err(error) =
                require_a_copy_of_all(worktree, Some(ending), || Ok(&self.workdir()?.snapshots))
                    .and_then(|()| self.replica())
                    .and_then(|replica| {
                        replica.release();
                        remove_worktree(worktree, Some(ending))
                    })
        {
            let lines = [format!("{error:#}"), "`dev-agent prune --force` removes it.".into()];
            ending.add(Section::new("The worktree is still there", Tone::Warning, lines));
        }
    }
}

/// Fails if the worktree holds work that is nowhere else.
fn require_a_copy_of_all<S: Borrow<Snapshots>>(
    worktree: &Worktree,
    ending: Option<&Ending>,
    snapshots: impl FnOnce() -> Result<S>,
) -> Result<()> {
    let Ok(root) = worktree.existing_root() else { return Ok(()) };
    let lacks = format!("{} has work that did not land", root.display());
    ensure!(!worktree.has_a_stash(), "{lacks}: a stash, which `git stash list` shows there");
    let Some(landed) = ending.and_then(Ending::final_tree) else { return Ok(()) };
    let snapshots = snapshots()?;
    let mut paths = snapshots.borrow().differences(landed, None)?;
    paths.extend(snapshots.borrow().left_out(landed)?);
    ensure!(paths.is_empty(), "{lacks}: {}", some_of(&paths, paths.len()));
    Ok(())
}

/// Fails if the worktree of a run that passed has kept work that did not land.
pub(crate) fn require_all_landed(
    folder: &RunFolder,
    worktree: &Worktree,
    ending: Option<&Ending>,
) -> Result<()> {
    // Half a worktree differs from what landed, and yet holds nothing more.
    if worktree.is_being_removed() {
        return Ok(());
    }
    require_a_copy_of_all(worktree, ending, || {
        folder.snapshots(&worktree.root(), worktree.environment())
    })
}

/// Finishes a removal that a kill cut short, unless the worktree holds somebody's work.
pub(crate) fn remove_leftover(
    folder: &RunFolder,
    worktree: &Worktree,
    ending: Option<&Ending>,
) -> Result<()> {
    if require_all_landed(folder, worktree, ending).is_ok() {
        remove_worktree(worktree, ending)?;
    }
    Ok(())
}

/// The branch goes too, unless the run landed there and that work is nowhere else.
pub(crate) fn remove_worktree(worktree: &Worktree, ending: Option<&Ending>) -> Result<()> {
    let landed = ending.and_then(|ending| ending.flow.as_ref()?.commit.as_ref());
    let branch = match landed.and(worktree.branch_tip()?) {
        Some(tip) if !worktree.has_landed(&tip)? => Branch::Keep,
        _ => Branch::Delete,
    };
    worktree.remove(branch, &Job::quiet(Default::default()))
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

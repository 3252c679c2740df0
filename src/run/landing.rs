//! The effects that make a workflow's worktree and land from it, and clearing it away.

use std::borrow::Borrow;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::{MutexGuard, PoisonError};

use anyhow::{Context, Result, bail, ensure};

use super::past::Past;
use super::{Executor, RunFolder};
use crate::git::{Branch, Console, Git, Lock, Snapshots, Terminal, TreePaths, Worktree};
use crate::job::Job;
use crate::process::Environment;
use crate::protocol::{
    Destination, Ending, LandRequest, Landing, MadeWorktree, Opened, Outcome, Section, Status,
    Tone, Work,
};
use crate::text::Masker;
use crate::view::FrontEnd;
use crate::view::format::some_of;

impl Executor {
    /// Makes a workflow's worktree, unless a resumed run still has it.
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
            made = Some(self.copy_ignored_files(worktree, past, job)?);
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

    fn copy_ignored_files(
        &self,
        worktree: &Worktree,
        past: &Past,
        job: &Job,
    ) -> Result<MadeWorktree> {
        let git = Git::new(&worktree.checkout, self.environment.clone());
        let original = self.ignored_files_of(&worktree.checkout, &git, TreePaths::default())?;
        let left_out = self
            .replica()?
            .fill(&original, &self.policy(past)?, &self.environment, job, || Ok(()))
            .context("Your ignored files could not be copied")?;
        self.copy_the_virtualenv(&worktree.checkout, &worktree.top)?;
        self.freshness().has_everything = true;

        Ok(MadeWorktree {
            left_out: left_out.sentences(),
            withheld: left_out.secrets().cloned().collect(),
            ..MadeWorktree::default()
        })
    }

    /// Has the repository's hooks judge a commit message, without making a commit.
    pub(super) fn try_message(
        &self,
        message: &str,
        to: Destination,
        branch: Option<&str>,
        log: &Path,
        job: &Job,
        screen: &dyn FrontEnd,
    ) -> Result<Outcome> {
        let worktree = self.workflows_worktree()?;
        with_console(log, job, &self.workdir()?.environment, screen, |console| {
            let target = worktree.target(to, branch);
            let signoff = self.setup.config.signoff;
            Ok(Outcome::Ran(worktree.committer(console).try_message(message, signoff, target)?))
        })
    }

    /// Commits a workflow's change and lands it, or merges it if its target has moved on.
    pub(super) fn land(
        &self,
        request: &LandRequest,
        log: &Path,
        job: &Job,
        screen: &dyn FrontEnd,
    ) -> Result<Outcome> {
        let worktree = self.workflows_worktree()?;
        let workdir = self.workdir()?;
        let held_lock = self.held_lock().take();

        worktree.ignored_files().require_no_copy_in(
            request,
            &self.setup.config.copy,
            &workdir.snapshots,
        )?;
        let left_out = workdir.snapshots.left_out(&request.snapshot)?;
        ensure!(
            left_out.is_empty(),
            "some files are too large or cannot be read ({}), so nothing landed. \
             Move them out of {} or have git ignore them, and resume",
            some_of(&left_out, left_out.len()),
            workdir.root.display()
        );

        with_console(log, job, &workdir.environment, screen, |console| {
            let lock = match held_lock {
                Some(lock) => lock,
                None => worktree.landing_lock(job)?,
            };
            let landing = worktree.land(
                request,
                self.setup.config.signoff,
                &workdir.snapshots,
                &lock,
                console,
            )?;
            // A merged change is checked again, and must then be the next to land.
            if matches!(landing, Landing::Merged { .. }) {
                *self.held_lock() = Some(lock);
            }
            Ok(Outcome::Landed(landing))
        })
    }

    /// Moves a worktree that has no change yet from `base` to the tip of its branch.
    pub(super) fn catch_up(&self, base: &str) -> Result<Outcome> {
        Ok(match self.workflows_worktree()?.mover().move_to_the_tip(base)? {
            Some(landing) => Outcome::Landed(landing),
            None => Outcome::Done,
        })
    }

    /// Releases the landing lock before the run waits for an agent or a person.
    pub(super) fn release_the_landing_lock(&self) {
        *self.held_lock() = None;
    }

    fn held_lock(&self) -> MutexGuard<'_, Option<Lock>> {
        self.landing_lock.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Removes the worktree of a workflow that passed. If that fails, `ending` only gains a warning.
    pub(super) fn tidy_up(&self, ending: &mut Ending) {
        self.release_the_landing_lock();
        if ending.status == Status::Pass
            && let Some(worktree) = &self.worktree
            && let Err(error) = self.remove_landed_worktree(worktree, ending)
        {
            let lines = [format!("{error:#}"), "`dev-agent prune --force` removes it.".into()];
            ending.add(Section::new("The worktree is still there", Tone::Warning, lines));
        }
    }

    fn remove_landed_worktree(&self, worktree: &Worktree, ending: &Ending) -> Result<()> {
        require_no_unlanded_work(worktree, Some(ending), || Ok(&self.workdir()?.snapshots))?;
        self.replica()?.release();
        remove_worktree(worktree, Some(ending))
    }
}

/// Fails if the worktree holds work that is nowhere else.
fn require_no_unlanded_work<S: Borrow<Snapshots>>(
    worktree: &Worktree,
    ending: Option<&Ending>,
    snapshots: impl FnOnce() -> Result<S>,
) -> Result<()> {
    let Ok(root) = worktree.existing_root() else { return Ok(()) };
    let problem = format!("{} has work that did not land", root.display());
    ensure!(!worktree.has_a_stash(), "{problem}: a stash, which `git stash list` shows there");

    let Some(landed) = ending.and_then(Ending::final_tree) else { return Ok(()) };
    let snapshots = snapshots()?;
    let mut paths = snapshots.borrow().differences(landed, None)?;
    paths.extend(snapshots.borrow().left_out(landed)?);
    ensure!(paths.is_empty(), "{problem}: {}", some_of(&paths, paths.len()));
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
    require_no_unlanded_work(worktree, ending, || {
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

/// Removes a workflow's worktree. Its branch goes too, unless the run landed there and that work is
/// nowhere else.
pub(crate) fn remove_worktree(worktree: &Worktree, ending: Option<&Ending>) -> Result<()> {
    let has_a_commit =
        ending.and_then(|ending| ending.flow.as_ref()).is_some_and(|flow| flow.commit.is_some());
    let branch = match worktree.branch_tip()? {
        Some(tip) if has_a_commit && !worktree.has_landed(&tip)? => Branch::Keep,
        _ => Branch::Delete,
    };
    worktree.remove(branch, &Job::quiet(Masker::default()))
}

/// Does `work` with a console through which git's hooks and prompts can borrow the terminal.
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
    let terminal: Option<&Terminal<'_>> =
        if io::stdin().is_terminal() { Some(&lend) } else { None };
    match work(&Console { job, log, environment, terminal }) {
        Err(_) if job.is_cancelled() => Ok(Outcome::Cancelled),
        outcome => outcome,
    }
}

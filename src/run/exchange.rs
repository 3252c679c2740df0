//! The effects that make the step loop's worktree, keep it and the checkout alike, and give it up.

use anyhow::{Context, Result};

use super::Executor;
use super::executor::Past;
use crate::core::RunRecord;
use crate::git::{self, Conflict, Markers};
use crate::job::Job;
use crate::parallel::both;
use crate::protocol::{
    BothTrees, Cause, Exchange, Handing, Install, MadeWorktree, Obstacle, Opened, Outcome,
    Snapshot, Span,
};
use crate::view::format::some_of;
use crate::worktree::{Installed, Original, active_twin, link_neighbours, twin_the_active_one};
use crate::{checks, files};

/// How many conflicts an obstacle names.
const CONFLICTS_NAMED: usize = 20;

impl Executor {
    pub(super) fn open_the_loops_worktree(&self, past: &Past, job: &Job) -> Result<Outcome> {
        let root = self.loops_workdir()?.root.clone();
        if past.checkout.is_some() && self.replica()?.is_whole() {
            return Ok(Outcome::Opened(Box::new(Opened { root, made: None })));
        }
        match self.make_the_loops_worktree(past, job) {
            Err(_) if job.is_cancelled() => Ok(Outcome::Cancelled),
            made => {
                let made = made.context("The project could not be copied")?;
                Ok(Outcome::Opened(Box::new(Opened { root, made: Some(made) })))
            }
        }
    }

    /// It gets the run's current tree, even if the checkout has moved on, or has never had that.
    fn make_the_loops_worktree(&self, past: &Past, job: &Job) -> Result<MadeWorktree> {
        let checkout = &self.checkout()?.snapshots;
        let worktree = self.loops_workdir()?;
        let current = past.snapshot.as_ref().context("there is no tree to copy")?;
        let replica = self.replica()?;
        let original = Original::of(checkout, current)?;
        let mut snapshot = None;
        let left_out =
            replica.fill(&original, &self.policy(past)?, &self.environment, job, || {
                let (lent, adopted) = both(
                    || git::lend_repository(checkout.top(), &replica.top, &self.environment),
                    || {
                        checkout
                            .correct_copy(&replica.top, current)
                            .and_then(|()| worktree.snapshots.adopt(current))
                    },
                );
                snapshot = Some(adopted?);
                lent
            })?;
        std::fs::create_dir_all(&worktree.root)?;
        link_neighbours(checkout.top(), &replica.top, &self.folder.worktree_home())?;
        twin_the_active_one(None, [checkout.top(), &replica.top, &active_twin(&self.folder.path)])?;
        let mut freshness = self.freshness();
        freshness.has_everything = true;
        freshness.head = Some(checkout.head_at(past.checkout.as_ref().unwrap_or(current))?);

        let mut installs = checks::detect(&worktree.root, &self.setup.config).install;
        installs.retain(|install| {
            Installed::for_the_install(install, &worktree.root) == Installed::Otherwise
        });
        Ok(MadeWorktree {
            snapshot,
            left_out: left_out.sentences(),
            withheld: Vec::new(),
            installs: installs.into_iter().map(Install::of).collect(),
        })
    }

    /// It can be done again after a kill.
    pub(super) fn exchange(&self, exchange: &Exchange, past: &Past, job: &Job) -> Result<Outcome> {
        // Half an exchange is worse than a late stop.
        let job = &Job::quiet(job.masker().clone());
        let Exchange { agreed, seen, handing } = exchange;
        if *handing == Handing::Discarded {
            let worktree =
                self.turn_the_worktree_into(&agreed.worktree, &seen.worktree, past, job)?;
            return Ok(Outcome::Exchanged(BothTrees { checkout: seen.checkout.clone(), worktree }));
        }
        let mut now = seen.clone();
        let change = Span { from: agreed.worktree.clone(), to: seen.worktree.clone() };
        if change.moved() {
            match self.hand_back(&change, exchange) {
                Ok(None) => {}
                Ok(Some(obstacle)) => return Ok(Outcome::Obstructed(obstacle)),
                Err(error) => {
                    let reason =
                        format!("The change could not be written to your checkout: {error:#}.");
                    return Ok(Outcome::Obstructed(Obstacle::new(reason)));
                }
            }
            now.checkout =
                self.checkout()?.snapshots.take(Some(&seen.checkout), Cause::Outside)?.snapshot;
        }
        if now.checkout.tree != seen.worktree.tree || past.is_repeated {
            now.worktree = self
                .turn_the_worktree_into(&now.checkout, &seen.worktree, past, job)
                .context("Your edits could not be brought into the run's worktree")?;
        }
        Ok(Outcome::Exchanged(now))
    }

    fn hand_back(&self, change: &Span, exchange: &Exchange) -> Result<Option<Obstacle>> {
        let checkout = &self.checkout()?.snapshots;
        let markers = if exchange.handing == Handing::WithMarkers {
            Markers::Written
        } else {
            Markers::Refused
        };
        if markers == Markers::Refused {
            let when_it_began = match self.freshness().head.clone() {
                Some(head) => head,
                None => checkout.head_at(&exchange.agreed.checkout)?,
            };
            if let Some(switch) = when_it_began.switch_to(&checkout.head()?) {
                return Ok(Some(Obstacle::new(format!("{switch} while the run worked."))));
            }
        }
        let conflicts = checkout.merge_in(
            change,
            &exchange.seen.checkout,
            &self.setup.config.protect,
            markers,
        )?;
        Ok((markers == Markers::Refused && !conflicts.is_empty()).then(|| obstacle_of(conflicts)))
    }

    /// Gives a snapshot of the result. The worktree was last seen as `seen`.
    fn turn_the_worktree_into(
        &self,
        wanted: &Snapshot,
        seen: &Snapshot,
        past: &Past,
        job: &Job,
    ) -> Result<Snapshot> {
        self.replica()?.require_whole()?;
        let worktree = &self.loops_workdir()?.snapshots;
        let from = if past.is_repeated {
            worktree.take(Some(seen), Cause::Outside)?.snapshot
        } else {
            seen.clone()
        };
        let unsaved = worktree.overwrite(&Span { from, to: wanted.clone() })?;
        if !unsaved.is_empty() {
            let original = Original::of(&self.checkout()?.snapshots, wanted)?;
            self.replica()?.copy_again(
                &original,
                &unsaved,
                &self.policy(past)?,
                &self.environment,
                job,
            )?;
        }
        let now = worktree.take(Some(seen), Cause::Outside)?.snapshot;
        let unlike = worktree.unlike(&now, wanted)?;
        anyhow::ensure!(
            unlike.is_empty(),
            "it still differs in {}",
            some_of(&unlike, unlike.len())
        );
        Ok(now)
    }

    /// Before a worker is called to merge its attempt with the person's edits.
    pub(super) fn put_in_what_was_sent_back(&self, past: &Past) -> Result<()> {
        if let Some((change, current)) = past.sent_back.as_ref().zip(past.snapshot.as_ref()) {
            self.workdir()?.snapshots.merge_in(change, current, &[], Markers::Written)?;
        }
        Ok(())
    }

    /// Gives up the step loop's worktree, once the run has no more use for it.
    pub(super) fn release_the_loops_worktree(&self, record: &RunRecord) {
        let is_complete = record.ending.as_ref().is_some_and(|ending| ending.status.is_complete());
        let workplace = &record.tree.workplace;
        if (is_complete || !workplace.has_a_worktree())
            && self.worktree.is_none()
            && let Ok(replica) = self.replica()
        {
            replica.release();
            let _prune_takes_what_is_left = files::remove_all(&self.folder.worktree_home());
        }
    }
}

fn obstacle_of(conflicts: Vec<Conflict>) -> Obstacle {
    let mut reason = "It conflicts with your checkout.".to_owned();
    for Conflict { path, reason: why } in conflicts.iter().take(CONFLICTS_NAMED) {
        reason += &format!("\n{}: {why}", crate::text::safe_line(path));
    }
    if conflicts.len() > CONFLICTS_NAMED {
        reason += &format!("\nand {} more", conflicts.len() - CONFLICTS_NAMED);
    }
    Obstacle { reason, conflicts: conflicts.into_iter().map(|conflict| conflict.path).collect() }
}

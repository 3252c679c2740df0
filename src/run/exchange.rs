//! The effects that make the step loop's worktree, keep it and the checkout alike, and give it up.

use anyhow::{Context, Result, ensure};

use super::Executor;
use super::past::Past;
use crate::core::RunRecord;
use crate::git::{self, Conflict, Markers};
use crate::job::Job;
use crate::parallel::both;
use crate::protocol::{
    BothTrees, Cause, Exchange, Handing, Install, MadeWorktree, Obstacle, Opened, Outcome,
    Snapshot, Span,
};
use crate::text::safe_line;
use crate::view::format::some_of;
use crate::worktree::{Installed, Original, link_neighbours};
use crate::{checks, files};

/// How many conflicts an obstacle names.
const CONFLICTS_NAMED: usize = 20;

impl Executor {
    /// Makes the step loop's worktree, unless a resumed run still has it.
    pub(super) fn open_the_loops_worktree(&self, past: &Past, job: &Job) -> Result<Outcome> {
        let root = self.loops_workdir()?.root.clone();
        if past.checkout.is_some() && self.replica()?.is_whole() {
            return Ok(Outcome::Opened(Box::new(Opened { root, made: None })));
        }
        match self.make_the_loops_worktree(past, job) {
            Ok(made) => Ok(Outcome::Opened(Box::new(Opened { root, made: Some(made) }))),
            Err(_) if job.is_cancelled() => Ok(Outcome::Cancelled),
            Err(error) => Err(error).context("The project could not be copied"),
        }
    }

    /// Makes a worktree with the run's current tree, even if the checkout has moved on or never had
    /// that.
    fn make_the_loops_worktree(&self, past: &Past, job: &Job) -> Result<MadeWorktree> {
        let checkout = &self.checkout()?.snapshots;
        let worktree = self.loops_workdir()?;
        let current = past.snapshot.as_ref().context("there is no tree to copy")?;
        let replica = self.replica()?;
        let original = Original::of(checkout, current)?;

        let mut snapshot = None;
        let complete_the_copy = || {
            let (lending, adoption) = both(
                || git::lend_repository(checkout.top(), &replica.top, &self.environment),
                || {
                    checkout.twin().correct_copy(&replica.top, current)?;
                    worktree.snapshots.twin().adopt(current)
                },
            );
            snapshot = Some(adoption?);
            lending
        };
        let policy = self.policy(past)?;
        let left_out =
            replica.fill(&original, &policy, &self.environment, job, complete_the_copy)?;

        std::fs::create_dir_all(&worktree.root)?;
        link_neighbours(checkout.top(), &replica.top, &self.folder.worktree_home())?;
        self.copy_the_virtualenv(checkout.top(), &replica.top)?;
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

    /// Hands the worktree's change back to the checkout, and brings the person's edits into the
    /// worktree. It can be done again after a kill.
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

    /// Merges `change` into the checkout. Returns the obstacle, if one keeps it out.
    fn hand_back(&self, change: &Span, exchange: &Exchange) -> Result<Option<Obstacle>> {
        let checkout = &self.checkout()?.snapshots;
        let markers = if exchange.handing == Handing::WithMarkers {
            Markers::Written
        } else {
            Markers::Refused
        };
        if markers == Markers::Refused {
            let first_head = match self.freshness().head.clone() {
                Some(head) => head,
                None => checkout.head_at(&exchange.agreed.checkout)?,
            };
            if let Some(switch) = first_head.switch_to(&checkout.head()?) {
                return Ok(Some(Obstacle::new(format!("{switch} while the run worked."))));
            }
        }

        let conflicts = checkout.merger().merge_in(
            change,
            &exchange.seen.checkout,
            &self.setup.config.protect,
            markers,
        )?;
        if markers == Markers::Refused && !conflicts.is_empty() {
            return Ok(Some(obstacle_of(conflicts)));
        }
        Ok(None)
    }

    /// Gives the worktree, last seen as `seen`, the files of `target`. Returns a snapshot of the
    /// result.
    fn turn_the_worktree_into(
        &self,
        target: &Snapshot,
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

        let unsaved = worktree.twin().overwrite(&Span { from, to: target.clone() })?;
        if !unsaved.is_empty() {
            let original = Original::of(&self.checkout()?.snapshots, target)?;
            self.replica()?.copy_again(
                &original,
                &unsaved,
                &self.policy(past)?,
                &self.environment,
                job,
            )?;
        }

        let now = worktree.take(Some(seen), Cause::Outside)?.snapshot;
        let differences = worktree.differ().unlike(&now, target)?;
        ensure!(
            differences.is_empty(),
            "it still differs in {}",
            some_of(&differences, differences.len())
        );
        Ok(now)
    }

    /// Merges an attempt that was sent back into the worktree, with conflict markers for the worker
    /// to resolve.
    pub(super) fn put_in_what_was_sent_back(&self, past: &Past) -> Result<()> {
        if let Some(change) = &past.sent_back
            && let Some(current) = &past.snapshot
        {
            self.workdir()?.snapshots.merger().merge_in(change, current, &[], Markers::Written)?;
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
            // `prune` removes whatever is left.
            let _ = files::remove_all(&self.folder.worktree_home());
        }
    }
}

fn obstacle_of(conflicts: Vec<Conflict>) -> Obstacle {
    let mut reason = "It conflicts with your checkout.".to_owned();
    for conflict in conflicts.iter().take(CONFLICTS_NAMED) {
        reason += &format!("\n{}: {}", safe_line(&conflict.path), conflict.reason);
    }
    if conflicts.len() > CONFLICTS_NAMED {
        reason += &format!("\nand {} more", conflicts.len() - CONFLICTS_NAMED);
    }
    Obstacle { reason, conflicts: conflicts.into_iter().map(|conflict| conflict.path).collect() }
}

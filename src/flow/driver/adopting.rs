//! Starting with an earlier run's change, in place of building one, so as to propose it.

use super::publishing::pull_effect;
use super::refresh::{refresh_as, set_up};
use super::state::FlowDriver;
use crate::core::{Rerun, Resumable, Scope, transcript};
use crate::protocol::{Adoption, Cause, FlowDecision, Key, Place, PullEffect, Status};
use crate::text::truncate_start;

/// Puts the change into the worktree. One that has not been checked on its own is checked now.
pub(super) fn adopt(run: &FlowDriver, adoption: &Adoption) -> Resumable<FlowDecision> {
    let scope = run.at(Place::Opening);
    let effect =
        PullEffect::Adopt { from: run.flow.start.commit.clone(), tree: adoption.tree.clone() };
    pull_effect(scope, Key::Adopt, "take over the change", effect, Key::Adopt)?;
    if adoption.passed.is_some() {
        scope.survey(Key::Merged, Cause::Outside)?;
        return Ok(FlowDecision::Opened);
    }
    refresh_as(scope, Key::Merged)?;
    let checklist = run.record.checklist();
    scope.run_checks(&checklist.checks().collect::<Vec<_>>(), Rerun::All)?;
    let Some(failure) = checklist.red_runs().next() else {
        return Ok(FlowDecision::Opened);
    };
    let reason = format!(
        "The change fails on its own, without your other edits, so nothing was pushed. Commit the \
         edits that it needs, and run `dev-agent pr` again.\n{}",
        truncate_start(&transcript(&failure.check.command, &failure.output, &failure.exit), 2000)
    );
    Err(scope.halt(Status::Fail, reason, Key::CheckPass(0)).into())
}

/// Fails the run unless the worktree still holds the tree that the earlier run proved.
pub(super) fn require_the_same_tree(run: &FlowDriver, scope: Scope<'_>) -> Resumable<()> {
    scope.survey(Key::Look, Cause::Outside)?;
    if run.record.has_inherited_standing() {
        return Ok(());
    }
    let reason = "The worktree no longer holds the tree that was checked, so nothing was pushed. Run \
                  `dev-agent pr` again.";
    Err(scope.halt(Status::Fail, reason, Key::All).into())
}

/// Runs the install that was skipped for a change that needed no checks, before a hook or a round
/// of fixes needs it.
pub(super) fn install(run: &FlowDriver, scope: Scope<'_>, adoption: &Adoption) -> Resumable<()> {
    let skipped = if adoption.passed.is_some() { run.flow.install.as_slice() } else { &[] };
    match set_up(scope, skipped)? {
        Some(failure) => Err(scope.pause(failure, Key::Install)),
        None => Ok(()),
    }
}

//! Starting with an earlier run's change, in place of building one, so as to propose it.

use super::publishing::pull_effect;
use super::refresh::look_afresh_as;
use super::state::FlowDriver;
use crate::core::{Go, Rerun, Scope, transcript};
use crate::protocol::{Adoption, Cause, FlowDecision, Install, Key, Place, PullEffect, Status};
use crate::text::truncate_start;

/// Puts the change into the worktree. One that has not been checked on its own is checked now.
pub(super) fn adopt(run: &FlowDriver, adoption: &Adoption) -> Go<FlowDecision> {
    let scope = run.at(Place::Opening);
    let effect =
        PullEffect::Adopt { from: run.flow.start.commit.clone(), tree: adoption.tree.clone() };
    pull_effect(scope, (Key::Adopt, Key::Adopt), "take over the change", effect)?;
    if adoption.passed.is_some() {
        scope.survey(Key::Merged, Cause::Outside)?;
        return Ok(FlowDecision::Opened);
    }
    look_afresh_as(scope, Key::Merged)?;
    let checklist = run.record.checklist();
    scope.run_checks(&checklist.checks().collect::<Vec<_>>(), Rerun::All)?;
    let Some(red) = checklist.red_runs().next() else {
        return Ok(FlowDecision::Opened);
    };
    let reason = format!(
        "The change fails on its own, so nothing was pushed. Commit the other edits that it needs, \
         and run `dev-agent pr` again.\n{}",
        truncate_start(&transcript(&red.check.command, &red.output, &red.exit), 2000)
    );
    Err(scope.halt(Status::Fail, reason, Key::CheckPass(0)).into())
}

/// In place of a proof, for a change that needs none.
pub(super) fn require_the_same_tree(run: &FlowDriver, scope: Scope<'_>) -> Go<()> {
    scope.survey(Key::Look, Cause::Outside)?;
    let reason = "The worktree no longer holds the tree that was checked, so nothing was pushed. Run \
                  `dev-agent pr` again.";
    if run.record.is_vouched_for() {
        Ok(())
    } else {
        Err(scope.halt(Status::Fail, reason, Key::All).into())
    }
}

/// A change that needs no checks had no install either. A hook or a round of fixes does need one.
pub(super) fn install(run: &FlowDriver, scope: Scope<'_>, adoption: &Adoption) -> Go<()> {
    let installs = run.flow.install.iter().filter(|_| adoption.passed.is_some());
    let installs: Vec<_> = installs.cloned().map(Install::of).collect();
    let Some(output) = scope.install(&installs, Cause::Check)? else { return Ok(()) };
    Err(scope.pause(format!("The set-up failed.\n{}", truncate_start(&output, 2000)), Key::Install))
}

//! The end of a run that passed: one commit, of the very tree that was checked and approved.

use super::adopting;
use super::commands::settle_the_standing;
use super::following::follow;
use super::message::commit_message;
use super::publishing::{fetch, publish};
use super::state::FlowDriver;
use crate::core::{Held, Hold, Pending, Resumable, Scope};
use crate::protocol::{
    Attendance, Authority, Effect, FlowDecision, Halt, Key, LandRequest, Landing, Outcome, Place,
    Request, Span, Status,
};

/// Commits the change once every step has ended, and publishes it if the run has a pull request.
pub(super) fn land(run: &FlowDriver) -> Resumable<FlowDecision> {
    if run.record.pull.is_published {
        return follow(run);
    }
    let scope = run.at(Place::Landing);
    let Some(change) = run.record.tree.so_far.clone() else { return Err(scope.mismatch(Key::All)) };
    if !run.is_landing() {
        return get_ready(run, &change);
    }

    // A commit that has been made stays. All else still needs the standing and the approval.
    let has_a_pull = run.record.pull.terms.is_some();
    if has_a_pull || !scope.has(Key::Land) {
        require_consent(run)?;
    }
    let published = fetch(run, scope)?;

    if has_a_pull
        && let Some(adoption) = run.adoption()
        && let Some(commit) = &adoption.commit
        && adoption.tree.in_git() == change.to.tree.in_git()
    {
        return publish(run, Some(commit));
    }
    if !change.moved_in_git() && !scope.has(Key::Land) {
        if run.record.pull.rounds > 0 {
            return publish(run, None);
        }
        let halt = Halt::new(Status::Pass, "The run passed, and changed nothing.");
        return Ok(FlowDecision::Halted(halt));
    }
    make_the_commit(run, change, published)
}

/// Makes sure that `change` may land, and notes that the landing has begun.
fn get_ready(run: &FlowDriver, change: &Span) -> Resumable<FlowDecision> {
    let scope = run.at(Place::Landing);
    settle_the_standing(run, scope)?;
    hold_to_the_approval(run, change)?;
    require_consent(run)?;
    if let Some(adoption) = run.adoption()
        && adoption.has_a_hook
        && adoption.commit.is_none()
    {
        adopting::install(run, scope, adoption)?;
    }
    // From here a resume finishes this very landing before it looks at anything else.
    Ok(FlowDecision::Noted(scope.slot(Key::Ready), Vec::new()))
}

/// `published` is the newest commit of the pull request, if one is open.
fn make_the_commit(
    run: &FlowDriver,
    change: Span,
    published: Option<String>,
) -> Resumable<FlowDecision> {
    let scope = run.at(Place::Landing);
    let request = || {
        let request = LandRequest {
            snapshot: change.to,
            base: run.record.tree.base.clone(),
            message: commit_message(run),
            to: run.flow.land,
            branch: run.flow.commit.branch.clone(),
            published,
        };
        Ok(Request::new("land", Effect::Land(request), Authority::Plan))
    };
    match scope.outcome(Key::Land, request)? {
        Outcome::Landed(Landing::Landed { commit, .. }) if run.record.pull.terms.is_some() => {
            publish(run, Some(commit))
        }
        Outcome::Landed(Landing::Landed { commit, branch }) => {
            Ok(FlowDecision::Halted(halt_after_landing(commit, branch)))
        }
        Outcome::Landed(Landing::Merged { base, tree }) => {
            Ok(FlowDecision::Rebased { commit: base.clone(), tree: tree.clone() })
        }
        Outcome::Failed(message) | Outcome::Landed(Landing::Conflicted(message)) => {
            Err(scope.pause(message, Key::All))
        }
        _ => Err(scope.pause("The landing was cancelled.", Key::All)),
    }
}

fn halt_after_landing(commit: &str, branch: &str) -> Halt {
    let reason = format!("Landed {} on {branch}.", commit.get(..12).unwrap_or(commit));
    Halt { commit: Some(commit.to_owned()), ..Halt::new(Status::Pass, reason) }
}

/// Returns how the run ends if its commit has landed, and no pull request is still to be opened.
pub(super) fn halt_for_a_landed_commit(run: &FlowDriver) -> Option<Halt> {
    match recorded_landing(run)? {
        Landing::Landed { commit, branch } if run.record.pull.terms.is_none() => {
            Some(halt_after_landing(commit, branch))
        }
        _ => None,
    }
}

fn recorded_landing(run: &FlowDriver) -> Option<&Landing> {
    let Held::Outcome(outcome) = &run.at(Place::Landing).memo(Key::Land)?.held else { return None };
    match &**outcome {
        Outcome::Landed(landing) => Some(landing),
        _ => None,
    }
}

/// Pauses or asks again if the tree has moved since the yes.
fn hold_to_the_approval(run: &FlowDriver, change: &Span) -> Resumable<()> {
    let scope = run.at(Place::Landing);
    let Some((_, approval)) = &run.approval else {
        let is_unattended = run.record.consent.attendance == Attendance::Unattended;
        return if is_unattended { Ok(()) } else { Err(ask_again(run)) };
    };
    if approval.tree == change.to.tree {
        return Ok(());
    }
    if approval.base != run.record.tree.base {
        let is_the_same = scope.fingerprints(Key::Files, change)? == approval.files;
        return if is_the_same { Ok(()) } else { Err(ask_again(run)) };
    }
    if run.paused_since_approval && run.record.consent.is_attended() {
        return Err(ask_again(run));
    }
    let reason = "The files changed after the approval, so it does not count and nothing landed.";
    let halt = Halt { needs_person: true, ..scope.halt(Status::Paused, reason, Key::All) };
    Err(FlowDecision::Voided(halt).into())
}

/// Goes on only if the change may finish: it is proven, approved and has no objection left.
fn require_consent(run: &FlowDriver) -> Resumable<()> {
    let scope = run.at(Place::Landing);
    run.record.may_finish().map_err(|hold| match hold {
        // Getting ready again runs whatever the standing waits for.
        Hold::NotProven if scope.has(Key::Ready) => FlowDecision::Reopened(Place::Landing).into(),
        Hold::NotProven => scope.mismatch(Key::All),
        Hold::NoYes => ask_again(run),
        Hold::Objections(objections) => pause_on_objections(scope, &objections),
    })
}

fn ask_again(run: &FlowDriver) -> Pending {
    match run.steps.graph.last_ask {
        Some(ask) => FlowDecision::Reopened(Place::Step(ask)).into(),
        None => run.at(Place::Landing).mismatch(Key::All),
    }
}

/// Pauses the run until a person has seen the `objections` to its change.
pub(super) fn pause_on_objections(scope: Scope<'_>, objections: &[String]) -> Pending {
    let advice = "A person must approve this before it lands. `resume` shows the card.";
    scope.pause_for_a_person(format!("{advice}\n{}", objections.join("\n")), Key::All)
}

/// Whether the landing ran into a merge conflict.
pub(super) fn has_conflicted(run: &FlowDriver) -> bool {
    matches!(recorded_landing(run), Some(Landing::Conflicted(_)))
}

//! Steps that run commands, and bringing every required check up to the current tree.

use super::refresh::refresh;
use super::state::FlowDriver;
use super::{adopting, edits};
use crate::core::{
    Bounds, CheckState, Checklist, Required, Rerun, Resumable, Scope, TOO_MANY_CHECKS, Tally,
    transcript,
};
use crate::protocol::{
    Cause, Check, FlowDecision, Key, Place, Proving, Seat, StepIndex, StepKind, StepResult, Verdict,
};
use crate::text::count;
use crate::view::format;

/// Runs the command of a `run` step, and returns how the step ended.
pub(super) fn run_step(
    run: &FlowDriver,
    index: StepIndex,
    command: &Check,
) -> Resumable<StepResult> {
    let report = run.at(Place::Step(index)).check(Key::Run, command)?;
    let evidence = transcript(&command.command, &report.output, &report.exit);
    let result = StepResult::new(report.exit.is_success(), report.exit.to_string(), evidence);
    // What it promises to write is part of the change. Anything else is a by-product.
    let cause = if run.step(index).writes.is_empty() { Cause::Check } else { Cause::Worker };
    edits::account_for_edits(run, index, cause, result)
}

/// Runs the checks of a `checks` step and then the proof, and returns how the step ended.
pub(super) fn checks_step(run: &FlowDriver, index: StepIndex) -> Resumable<StepResult> {
    let scope = run.at(Place::Step(index));
    let checklist = run.record.checklist_of(index);
    let rerun = if run.steps[index].keeps_results { Rerun::Unknown } else { Rerun::All };
    scope.run_checks(&checklist.checks().collect::<Vec<_>>(), rerun)?;
    let mut result = result_of(&checklist);
    if run.step(index).optional || !result.passed {
        return Ok(result);
    }
    if !run.steps.graph.builders_follow(index) {
        scope.challenge_if_due()?;
    }
    scope.prove(run.record.proof_request())?;
    if let Some(failure) = failure_for_the_verdict(run, index) {
        return Ok(failure);
    }
    let standing = run.record.standing();
    if standing.proof_failure().is_some() {
        result.summary += "; not established";
    } else if let Some(evidence) = standing.evidence()
        && evidence.verdict != Verdict::Passed
    {
        result.summary += &format!("; {}", evidence.verdict.name());
    }
    Ok(result)
}

/// Has `seat` write tests against the change, and returns how the step ended.
pub(super) fn challenge_step(
    run: &FlowDriver,
    index: StepIndex,
    seat: &Seat,
) -> Resumable<StepResult> {
    let scope = run.at(Place::Step(index));
    if run.record.proof.mode == Proving::Off {
        return Ok(StepResult::new(true, "not made, since proof is off", ""));
    }
    if run.record.tree.task_change().is_none() {
        return Ok(StepResult::new(true, "nothing has changed", ""));
    }
    // The seat is called once. In a later round, the proof runs the same tests again.
    if !run.record.challenge.has_called(&seat.profile) {
        scope.challenge(seat)?;
    }
    scope.prove(run.record.proof_request())?;
    if let Some(failure) = failure_for_the_verdict(run, index) {
        return Ok(failure);
    }
    let summary = match run.record.challenge_result() {
        Some(result) => result.summary(),
        None => "its tests run once the checks pass".into(),
    };
    Ok(StepResult::new(true, summary, ""))
}

/// The failure of the step `owner`, if the work is to go back for its verdict. A person who attends
/// decides on a concern, and otherwise the builder gets one chance to answer it.
fn failure_for_the_verdict(run: &FlowDriver, owner: StepIndex) -> Option<StepResult> {
    let record = &run.record;
    let evidence = record.standing().evidence()?;
    let may_go_back =
        run.steps.can_go_back(owner) && !record.tree.undone && run.adoption().is_none();
    if evidence.cancelled || evidence.is_caused_by_the_sandbox() || !may_go_back {
        return None;
    }

    let is_doubted = evidence.verdict == Verdict::Doubtful
        && !record.consent.is_attended()
        && !run.steps[owner].was_doubted;
    let lacks_a_test = record.lacks_proof()
        && evidence.verdict == Verdict::Passed
        && evidence.not_established.is_empty()
        && !run.steps.graph.builders_follow(owner);
    if !is_doubted && !lacks_a_test {
        return None;
    }

    let summary = if is_doubted { "the pass is doubtful" } else { "no test shows the change" };
    let reply = format!(
        "The checks pass, but running the old and the new tests on the old and the new code showed \
         this. Fix it, or say in your reply why it is right.\n{}",
        record.doubts_for_an_agent()
    );
    Some(StepResult { doubted: is_doubted, ..StepResult::new(false, summary, reply) })
}

/// Runs whatever the standing still waits for. A required check that is red on the current tree
/// fails the step that owns it.
pub(super) fn settle_the_standing(run: &FlowDriver, scope: Scope<'_>) -> Resumable<()> {
    if run.adopted_passes().is_some() {
        return adopting::require_the_same_tree(run, scope);
    }
    refresh(scope, Cause::Outside, &Bounds::default())?;
    let checklist = run.record.checklist();
    scope.run_checks(&checklist.checks().collect::<Vec<_>>(), Rerun::Unknown)?;
    let Some(last_owner) = checklist.required.last().and_then(|required| required.owner) else {
        return Ok(());
    };
    if checklist.tally() != Tally::Green {
        let not_passed =
            checklist.required.iter().find(|required| required.state.result() != Some(true));
        let owner = not_passed.and_then(|required| required.owner).unwrap_or(last_owner);
        return Err(FlowDecision::Unproven(owner, Box::new(result_of(&checklist))).into());
    }

    scope.challenge_if_due()?;
    scope.prove(run.record.proof_request())?;
    // A `checks` step has acted on the verdict already, and a `run` step has not.
    if matches!(run.step(last_owner).kind, StepKind::Run(_))
        && let Some(result) = failure_for_the_verdict(run, last_owner)
    {
        return Err(FlowDecision::Unproven(last_owner, Box::new(result)).into());
    }
    Ok(())
}

/// What the checks of `checklist` come to, as the result of a step.
fn result_of(checklist: &Checklist<'_>) -> StepResult {
    if matches!(checklist.tally(), Tally::Green | Tally::Empty) {
        let lines: Vec<_> =
            checklist.checks().map(|check| format!("`{}` passed.", check.command)).collect();
        let summary = format!("{} passed", count(lines.len(), "check"));
        return StepResult::new(true, summary, lines.join("\n"));
    }
    let unproven = checklist.unproven();
    if unproven.is_empty() {
        return StepResult::new(false, "too many checks were named", TOO_MANY_CHECKS);
    }
    let evidence: Vec<_> = checklist.required.iter().filter_map(evidence_against).collect();
    let summary = format!("{} did not pass", format::list(&unproven));
    StepResult::new(false, summary, evidence.join("\n\n"))
}

/// What a builder is told about a required check, unless it passed.
fn evidence_against(required: &Required<'_>) -> Option<String> {
    Some(match (required.state, required.check) {
        (CheckState::Passed(_), _) => return None,
        (CheckState::Failed(run), _) => {
            run.failing() + &transcript(&run.check.command, &run.output, &run.exit)
        }
        (_, Some(check)) => format!(
            "$ {}\nThe checks keep rewriting tracked files, so their results cannot be trusted.",
            check.command
        ),
        (_, None) => format!(
            "No command runs {}, which the developer asked for. It must be added, or waived.",
            required.name
        ),
    })
}

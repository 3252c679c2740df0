//! Steps that run commands, and bringing every required check up to the current tree.

use super::{FlowDriver, agent};
use crate::core::{Bounds, Checklist, Go, Rerun, RunRecord, Scope, Stretch, transcript};
use crate::protocol::*;
use crate::text::{count, truncate_start};
use crate::view::format;

pub(super) fn run_step(run: &FlowDriver, index: StepIndex, command: &Check) -> Go<StepResult> {
    let report = run.at(Place::Step(index)).check(Key::Run, command)?;
    let evidence = transcript(&command.command, &report.output, &report.exit);
    let result = StepResult::new(report.exit.is_success(), report.exit.to_string(), evidence);
    // What it promises to write is part of the change. Anything else is a by-product.
    let cause = if run.step(index).writes.is_empty() { Cause::Check } else { Cause::Worker };
    agent::account_for_edits(run, index, cause, result)
}

pub(super) fn checks_step(run: &FlowDriver, index: StepIndex) -> Go<StepResult> {
    let checks = run.steps.checks_of(index, &run.record.checks.added);
    let scope = run.at(Place::Step(index));
    scope.run_checks(&checks, Rerun::All)?;
    let result = verdict_on(&run.record, &checks);
    if run.step(index).optional || !run.checklist().unproven().is_empty() {
        return Ok(result);
    }
    let doubted = weigh(run, scope, index)?;
    let verdict = run.record.evidence().map(|it| format!("; {}", it.verdict.name()));
    let verdict = verdict.filter(|it| !it.ends_with("passed")).unwrap_or_default();
    Ok(doubted.unwrap_or(StepResult { summary: result.summary + &verdict, ..result }))
}

/// Makes the extra runs, and gives the failure of the step `owner` if the work is to go back for them.
/// A person who attends decides on a concern, and otherwise the builder gets one chance to answer it.
fn weigh(run: &FlowDriver, scope: Scope<'_>, owner: StepIndex) -> Go<Option<StepResult>> {
    let (record, Some(request)) = (&run.record, run.checklist().proof_request()) else {
        return Ok(None);
    };
    scope.prove(&request)?;
    let Some(evidence) = record.evidence().filter(|it| !it.cancelled) else { return Ok(None) };
    let is_doubted = evidence.verdict == Verdict::Doubtful
        && !record.consent.is_attended()
        && !run.steps[owner].was_doubted;
    let lacks_a_test = record.lacks_proof()
        && evidence.verdict == Verdict::Passed
        && evidence.not_established.is_empty()
        && !run.steps.builders_follow(owner);
    let reply = format!(
        "The checks pass, but running the old and the new tests on the old and the new code showed \
         this. Fix it, or say in your reply why it is right.\n{}",
        record.doubts_for_an_agent()
    );
    let summary = if is_doubted { "the pass is doubtful" } else { "no test shows the change" };
    let goes_back = (is_doubted || lacks_a_test)
        && run.steps.can_go_back(owner)
        && !record.tree.undone
        && run.adoption().is_none();
    Ok(goes_back
        .then(|| StepResult { doubted: is_doubted, ..StepResult::new(false, summary, reply) }))
}

/// A required check that is red on the current tree fails the step that owns it.
pub(super) fn prove(run: &FlowDriver, scope: Scope<'_>) -> Go<()> {
    if run.adopted_passes().is_some() {
        return super::adopting::require_the_same_tree(run, scope);
    }
    let (owners, checks): (Vec<_>, Vec<_>) = run.required_checks().into_iter().unzip();
    look_afresh(scope, Cause::Outside, &Bounds::default())?;
    scope.run_checks(&checks, Rerun::Unknown)?;
    let is_red = |check: &&Check| !Checklist::of(&run.record, [*check]).unproven().is_empty();
    let Some(red) = checks.iter().position(is_red) else {
        let Some(owner) = owners.last().copied() else { return Ok(()) };
        let was_weighed =
            run.checklist().proof_request().is_some_and(|it| run.record.has_proven(&it));
        // A step that has just weighed this tree and passed has had its say.
        let has_passed = was_weighed && matches!(run.step(owner).kind, StepKind::Checks(_));
        return match weigh(run, scope, owner)?.filter(|_| !has_passed && !run.step(owner).is_ask())
        {
            Some(result) => Err(FlowDecision::Unproven(owner, Box::new(result)).into()),
            None => Ok(()),
        };
    };
    Err(FlowDecision::Unproven(owners[red], Box::new(verdict_on(&run.record, &checks))).into())
}

/// Looks at the tree, and installs the dependencies that a merge or a person's edit brought.
pub(super) fn look_afresh(scope: Scope<'_>, claimed: Cause, bounds: &Bounds) -> Go<()> {
    install_for(scope, &Key::Install.into(), scope.survey_within(Key::Look, claimed, bounds)?.1)
}

/// The same, after a move of our own to other files.
pub(super) fn look_afresh_as(scope: Scope<'_>, name: Key) -> Go<()> {
    install_for(scope, &name.then(Key::Install), scope.survey(name, Cause::Outside)?)
}

fn install_for(scope: Scope<'_>, under: &SlotName, stretch: &Stretch) -> Go<()> {
    let Some(output) = scope.install_as(under, &stretch.installs, Cause::Install)? else {
        return Ok(());
    };
    let output = truncate_start(&output, 2000);
    let reason = format!("The install failed; run it in the worktree, and resume.\n{output}");
    Err(scope.pause(reason, under))
}

fn verdict_on(record: &RunRecord, checks: &[&Check]) -> StepResult {
    let checklist = Checklist::of(record, checks.iter().copied());
    let red = checklist.unproven();
    if red.is_empty() {
        let lines: Vec<_> =
            checklist.checks().map(|it| format!("`{}` passed.", it.command)).collect();
        return StepResult::new(
            true,
            format!("{} passed", count(lines.len(), "check")),
            lines.join("\n"),
        );
    }
    let evidence = checklist.checks().filter(|check| red.contains(&check.name)).map(|check| {
        match record.checks.result(check) {
            Some(run) => run.failing() + &transcript(&check.command, &run.output, &run.exit),
            None => format!(
                "$ {}\nThe checks keep rewriting tracked files, so their results cannot be trusted.",
                check.command
            ),
        }
    });
    let summary = format!("{} did not pass", format::list(&red));
    StepResult::new(false, summary, evidence.collect::<Vec<_>>().join("\n\n"))
}

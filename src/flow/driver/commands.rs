//! Steps that run commands, and bringing every required check up to the current tree.

use super::{FlowDriver, agent};
use crate::core::{Bounds, Checklist, Go, Rerun, RunRecord, Scope, transcript};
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
    run.at(Place::Step(index)).run_checks(&checks, Rerun::All)?;
    Ok(verdict_on(&run.record, &checks))
}

/// A required check that is red on the current tree fails the step that owns it.
pub(super) fn prove(run: &FlowDriver, scope: Scope<'_>) -> Go<()> {
    let (owners, checks): (Vec<_>, Vec<_>) = run.required_checks().into_iter().unzip();
    look_afresh(scope, Cause::Outside, &Bounds::default())?;
    scope.run_checks(&checks, Rerun::Unknown)?;
    let is_red = |check: &&Check| !Checklist::of(&run.record, [*check]).unproven().is_empty();
    let Some(red) = checks.iter().position(is_red) else { return Ok(()) };
    Err(FlowDecision::Unproven(owners[red], Box::new(verdict_on(&run.record, &checks))).into())
}

/// Looks at the tree, and installs the dependencies that a merge or a person's edit brought.
pub(super) fn look_afresh(scope: Scope<'_>, claimed: Cause, bounds: &Bounds) -> Go<()> {
    let (_, stretch) = scope.survey_within(Key::Look, claimed, bounds)?;
    let Some(output) = scope.install(&stretch.installs, Cause::Install)? else { return Ok(()) };
    let output = truncate_start(&output, 2000);
    let reason = format!("The install failed; run it in the worktree, and resume.\n{output}");
    Err(scope.pause(reason, Key::Install))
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
            Some(run) => transcript(&check.command, &run.output, &run.exit),
            None => format!(
                "$ {}\nThe checks keep rewriting tracked files, so no result can stand.",
                check.command
            ),
        }
    });
    let summary = format!("{} did not pass", format::list(&red));
    StepResult::new(false, summary, evidence.collect::<Vec<_>>().join("\n\n"))
}

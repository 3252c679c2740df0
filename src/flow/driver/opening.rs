//! Before any agent is paid: the plan, the worktree, the install, and the checks as they stand.

use super::adopting::adopt;
use super::message::{commit_message, refusal_of};
use super::plan::plan_card;
use super::refresh::set_up;
use super::state::FlowDriver;
use crate::core::{Next, Resumable, Scope};
use crate::protocol::{
    Authority, Cause, Effect, FlowDecision, Key, Outcome, Place, Request, Status, Word,
};
use crate::text::first_line;

/// Gets the plan approved, and the worktree ready for the first step.
pub(super) fn open(run: &FlowDriver) -> Resumable<FlowDecision> {
    let scope = run.at(Place::Opening);
    // A change that needs no checks has one card, which shows the plan too.
    let is_checked = run.adopted_passes().is_some();
    if run.record.consent.is_attended() && run.record.worktree.is_none() && !is_checked {
        let answer = scope.ask(Key::Plan, || plan_card(run))?;
        match answer.word {
            Word::Approve => {}
            Word::Reject => {
                return Ok(fail(scope, "The plan was rejected, and nothing ran.", Key::Plan));
            }
            _ => return Err(Next::Record(scope.act_on(answer)?).into()),
        }
    }

    let request = || Ok(Request::new("worktree", Effect::OpenWorktree, Authority::Plan));
    match scope.outcome(Key::Worktree, request)? {
        Outcome::Opened(_) => {}
        Outcome::Failed(message) => return Ok(fail(scope, message, Key::Worktree)),
        _ => return Err(scope.pause("Making the worktree was cancelled.", Key::Worktree)),
    }
    scope.survey(Key::Look, Cause::Outside)?;

    let installs = if is_checked { &[] } else { run.flow.install.as_slice() };
    if let Some(failure) = set_up(scope, installs)? {
        return Ok(fail(scope, failure, Key::Install));
    }
    if let Some(adoption) = run.adoption() {
        return adopt(run, adoption);
    }

    if let Some(refusal) = refusal_of(run, scope, commit_message(run))? {
        let reason = format!(
            "Your commit-msg hook refuses the message for \"{}\", so no agent was called. Give \
             another message with `dev-agent resume --message TEXT`.\n{refusal}",
            first_line(&commit_message(run), 100)
        );
        return Ok(fail(scope, reason, Key::Message));
    }
    run_the_checks_before_any_change(run, scope)?;
    Ok(FlowDecision::Opened)
}

fn fail(scope: Scope<'_>, reason: impl Into<String>, retry: Key) -> FlowDecision {
    FlowDecision::Halted(scope.halt(Status::Fail, reason, retry))
}

fn run_the_checks_before_any_change(run: &FlowDriver, scope: Scope<'_>) -> Resumable<()> {
    // Which projects of a monorepo count is known only once something has changed.
    let project = &run.record.checks.project;
    let mut checks: Vec<_> = run.record.checklist().checks().collect();
    checks.retain(|check| project.folder_of(&check.name).is_none() || project.areas.len() == 1);

    for (position, check) in checks.iter().enumerate() {
        scope.check_if_set_up(&Key::Check.then(Key::Nth(position)), check)?;
    }
    if !checks.is_empty() {
        scope.survey(Key::Checked, Cause::Check)?;
    }
    Ok(())
}

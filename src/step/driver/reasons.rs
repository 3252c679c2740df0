//! Why a step is proposed, why the person is asked, and why the run cannot finish yet.

use super::StepDriver;
use super::choices::has_no_check;
use super::particulars::not_installed;
use crate::protocol::*;
use crate::step::policy::{NO_CHECKS, TOO_MANY_CHECKS};
use crate::step::preparation::Preparation;
use crate::step::signs::{Hitch, hitch};
use crate::step::validation::CheckStatus;
use crate::view::format::list;

/// Who suggested this step, and how the policy saw it.
pub(super) fn why(run: &StepDriver) -> Option<Section> {
    let lines = match run.turn.intent.as_ref()? {
        Intent::Policy(Action::Finish) if super::candidate::owes_proof(run) => {
            "The checks pass, but this run requires proof, and the tests do not give it yet.".into()
        }
        _ if run.options.read_only => return None,
        Intent::Policy(_) => {
            let (policy, next) =
                (run.turn.policy.as_ref()?, &run.turn.evaluation.as_ref()?.assessment.next_action);
            let suggestion = match (&run.setup.router, next.confidence) {
                (Router::Model { .. }, confidence) => format!(
                    "The model suggests {} (probability {:.2}, {}).",
                    next.choice,
                    next.probability(),
                    confidence
                        .map_or("no confidence given".into(), |it| format!("confidence {it:.2}"))
                ),
                // What is needed has said why, and the rules have no more to tell.
                _ if run.turn.action() == Some(Action::AskUser) => return None,
                _ => String::new(),
            };
            let is_said = policy.selected == Action::AskUser
                && run.turn.candidate()?.reason.contains(&policy.reason.to_string());
            let reason = match policy.reason {
                _ if is_said => String::new(),
                Reason::NoObjection => why_it_is_next(run, policy.selected).into(),
                _ => policy.reason.to_string(),
            };
            let overruled = (policy.overridden && !suggestion.is_empty())
                .then(|| format!("The policy chose {} instead.", policy.selected));
            let parts = [reason, suggestion].into_iter().chain(overruled);
            parts.filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ")
        }
        Intent::Install if run.record.checks.setup_faults.is_empty() => {
            "The worker changed the dependencies.".into()
        }
        Intent::Install => "A check could not start without the dependencies.".into(),
        _ => "You asked for this.".into(),
    };
    Some(Section::new("Why", Tone::Plain, [lines]))
}

fn why_it_is_next(run: &StepDriver, action: Action) -> &'static str {
    match action {
        Action::SearchRepo => "A search for the task's words shows the worker where to start.",
        Action::ReadFile => "This file is the likeliest to matter among those not read yet.",
        Action::ReadIssue => "The task is an issue, and its text has not been read yet.",
        Action::RunCommand => "Git's status shows what has changed so far.",
        Action::RunTests => "The current files have not passed the required checks yet.",
        Action::Finish => "Every required check has passed on the current files.",
        Action::AskUser => "",
        Action::CallCodex | Action::CallClaude => match () {
            () if !run.failed_checks().is_empty() => {
                "A check failed, so the worker gets its output and can fix the cause."
            }
            () if run.state.evidence.worker.is_some() => {
                "The last attempt did not complete the task."
            }
            () => "No worker has tried the task yet.",
        },
    }
}

/// The most concrete account of why the person is being asked.
pub(super) fn what_is_needed(run: &StepDriver) -> String {
    let mut needs: Vec<String> = Vec::new();
    let policy = run.turn.policy.as_ref().filter(|policy| policy.selected == Action::AskUser);
    let is_model = matches!(run.setup.router, Router::Model { .. });
    let is_binding = run.state.evidence.repo_refresh_required
        || Preparation::of(&run.state).next_action.is_some();
    if Preparation::of(&run.state).next_action == Some(Action::AskUser) {
        needs.push(
            "The issue was not read. Approve and paste what it asks for, \
             or say `issue` to try again."
                .into(),
        );
    } else if let Some(policy) = policy.filter(|policy| is_model || is_binding || policy.overridden)
        && policy.reason != Reason::NoObjection
    {
        needs.push(policy.reason.to_string());
    }
    if !is_model {
        needs.extend(hitch(&run.model_state()).and_then(Hitch::words).map(Into::into));
    }
    let worker = run.current_worker();
    let last = run.state.evidence.worker.as_ref().map(|it| &it.result);
    let is_spent = run.calls_left()[worker] == 0;
    if run.record.tree.undone {
        needs.push(
            "The last attempt was undone. Say `revise NOTE` to have it done differently.".into(),
        );
    } else if last.is_some_and(|it| !it.ok) && run.validation().passed {
        needs.push(
            "The last call did not finish, but every check has passed. \
             Say `finish` if the work is complete."
                .into(),
        );
    } else if last.is_some_and(|it| !it.ok) {
        let (name, mut engines) = (run.worker_name(worker), run.record.roster.engines.iter());
        let again = match () {
            () if is_spent => "extend".into(),
            () if name != worker.name() && run.record.roster.engine(name).is_ok() => {
                format!("worker {name}")
            }
            () => worker.name().to_owned(),
        };
        let other = engines.find_map(|it| Some(it.engine.name()).filter(|other| *other != name));
        let switch = other.map(|it| format!("`worker {it}` to switch, ")).unwrap_or_default();
        needs.push(format!(
            "The last call did not finish. Say `{again}` to call it again, {switch}\
             or `stop` and resume later."
        ));
    } else if last.is_some_and(|it| it.modified_files.is_empty()) {
        let spent = if is_spent { ", and has used its calls" } else { "" };
        needs
            .push(format!("The worker changed nothing{spent}. Say `revise NOTE` to tell it more."));
    }
    needs.extend(
        run.record
            .checks
            .setup_faults
            .iter()
            .map(|(name, (_, it))| format!("{name} is not set up. {}", it.message)),
    );
    let failed = run.failed_checks();
    if !failed.is_empty() {
        let advice = match run.calls_left()[worker] {
            0 => ", and the worker has used its calls. Say `revise NOTE` for another.",
            _ => ". Say how to go on.",
        };
        needs.push(format!("{} failed{advice}", list(&failed)));
    }
    if has_no_check(run) && run.record.tree.change().is_some() {
        needs.push("To end the run with this change unchecked, say `accept REASON`.".into());
    }
    if needs.is_empty() && !Agent::ALL.iter().any(|agent| run.options.profiles[*agent].installed) {
        needs.extend(Agent::ALL.map(not_installed));
    }
    if needs.is_empty() {
        needs.push("Say what should happen next, or pick an action.".into());
    }
    needs.join("\n")
}

/// What still stands in the way of `FINISH`.
pub(super) fn blockers(run: &StepDriver) -> Vec<String> {
    let validation = run.validation();
    let mut blockers = Vec::new();
    let mut add = |applies: bool, text: &dyn Fn() -> String| blockers.extend(applies.then(text));
    let (failed, pending) =
        (run.failed_checks(), validation.names(|it| it == CheckStatus::Pending));
    add(run.state.evidence.repo_refresh_required, &|| "The tree must be inspected again.".into());
    add(Preparation::of(&run.state).next_action.is_some(), &|| {
        "The issue and the instructions must be read.".into()
    });
    add(validation.required.is_empty(), &|| NO_CHECKS.into());
    add(validation.required.is_empty(), &|| run.record.checks.project.notes.join(" "));
    add(validation.omitted, &|| TOO_MANY_CHECKS.into());
    add(!failed.is_empty(), &|| format!("Failed on this tree: {}.", list(&failed)));
    add(!pending.is_empty(), &|| not_run(run));
    blockers.retain(|blocker| !blocker.is_empty());
    blockers
}

pub(super) fn not_run(run: &StepDriver) -> String {
    let pending = list(&run.validation().names(|it| it == CheckStatus::Pending));
    match &run.record.checks.stale_by {
        Some(paths) => format!("Not run since {paths} changed: {pending}."),
        None => format!("Not run on this tree: {pending}."),
    }
}

//! Why a step is proposed, why the person is asked, and why the run cannot finish yet.

use super::step_loop::StepLoop;
use crate::core::{Gap, NO_CHECKS, Standing, TOO_MANY_CHECKS};
use crate::protocol::{
    Action, Agent, Engine, Intent, PolicyChoice, Proving, Reason, Section, Tone,
};
use crate::step::policy::only_worker;
use crate::step::preparation::Preparation;
use crate::step::signs::{Problem, find_problem};
use crate::view::format::list;

/// Whether the run has no check that could prove the work.
pub(super) fn has_no_check(run: &StepLoop) -> bool {
    run.record.standing() == Standing::NotEstablished(Gap::NoCheck)
}

/// Whether proof is required and has not been given, and a worker could still be asked for it.
pub(super) fn owes_proof(run: &StepLoop) -> bool {
    run.record.proof.mode == Proving::Required
        && run.last_call().is_some()
        && worker_obstacle(run, run.current_worker()).is_none()
        && !run.record.doubts_for_an_agent().is_empty()
}

/// Whether the checks fail, and the last thing to change the work was the person's own drop.
pub(super) fn fails_since_a_drop(run: &StepLoop) -> bool {
    run.record.was_last_changed_by_a_drop() && !run.failed_checks().is_empty()
}

/// Says why the worker in the seat of `agent` cannot be called, if it cannot.
pub(super) fn worker_obstacle(run: &StepLoop, agent: Agent) -> Option<String> {
    let name = run.worker_name(agent);
    if run.state().common.excludes(agent) {
        Some(format!("This run does not use {name}. Say `worker {name}` to switch."))
    } else if run.calls_left(agent) == 0 {
        Some(format!("{name} has used its calls. Say `revise NOTE` or `extend` for another."))
    } else {
        None
    }
}

/// Says that `agent` is missing, and how to install it.
pub(super) fn not_installed(agent: Agent) -> String {
    let package = match agent {
        Agent::Codex => "@openai/codex",
        Agent::Claude => "@anthropic-ai/claude-code",
    };
    let name = agent.name();
    format!("{name} is not installed, or not on PATH. Install it with `npm install -g {package}`.")
}

/// Builds the card's section on who suggested this step, and how the policy saw it.
pub(super) fn why(run: &StepLoop) -> Option<Section> {
    let line = match run.turn().intent.as_ref()? {
        Intent::Policy(Action::Finish) if owes_proof(run) => {
            "The checks pass, but this run requires proof, and the tests do not give it yet.".into()
        }
        _ if run.options.read_only || run.record.turns.is_planning => return None,
        Intent::Policy(_) => why_the_policy_chose_it(run)?,
        Intent::Install => why_an_install_is_due(run).into(),
        _ => "You asked for this.".into(),
    };
    Some(Section::new("Why", Tone::Plain, [line]))
}

fn why_an_install_is_due(run: &StepLoop) -> &'static str {
    if !run.record.checks.setup_faults.is_empty() {
        "A check could not start without the dependencies."
    } else if run.last_call().is_some() {
        "The agent changed the dependencies."
    } else {
        "Your checkout's dependencies do not match the lockfile. This installs them in the worktree only."
    }
}

fn why_the_policy_chose_it(run: &StepLoop) -> Option<String> {
    let turn = run.turn();
    let policy = turn.policy.as_ref()?;
    let is_a_model = run.has_a_model();
    // The section "What is needed" has said why, and the rules have no more to tell.
    if !is_a_model && turn.action() == Some(Action::AskUser) {
        return None;
    }

    let reason = policy_reason(run, policy);
    let is_on_the_card =
        policy.selected == Action::AskUser && turn.candidate()?.reason.contains(&reason);
    let mut sentences = Vec::new();
    if policy.reason == Reason::NoObjection {
        sentences.extend(why_it_is_next(run, policy.selected).map(str::to_owned));
    } else if !is_on_the_card {
        sentences.push(reason);
    }

    if is_a_model {
        let next = &turn.evaluation.as_ref()?.assessment.next_action;
        let confidence = match next.confidence {
            Some(confidence) => format!("confidence {confidence:.2}"),
            None => "no confidence given".into(),
        };
        let probability = next.probability();
        sentences.push(format!(
            "The model suggests {} (probability {probability:.2}, {confidence}).",
            next.choice
        ));
        if policy.overridden {
            sentences.push(format!("The policy chose {} instead.", policy.selected));
        }
    }
    Some(sentences.join(" "))
}

/// Returns the policy's reason, with the name of the worker that is really in the seat.
fn policy_reason(run: &StepLoop, policy: &PolicyChoice) -> String {
    // The policy knows only the two workers that a model can ask for.
    let chosen = run.current_worker();
    let is_a_stand_in = run.seat(chosen).profile.engine != Engine::from(chosen);
    if is_a_stand_in && policy.reason == only_worker(chosen) {
        return format!("This run uses only {}. Type `call` to call it.", run.worker_name(chosen));
    }
    policy.reason.to_string()
}

fn why_it_is_next(run: &StepLoop, action: Action) -> Option<&'static str> {
    Some(match action {
        Action::SearchRepo => "A search for the task's words shows the agent where to start.",
        Action::ReadFile => "This file is the likeliest to matter among those not read yet.",
        Action::ReadIssue => "The task is an issue, and its text has not been read yet.",
        Action::RunCommand => "Git's status shows what has changed so far.",
        Action::RunTests => "The current files have not passed the required checks yet.",
        Action::Finish => "Every required check has passed on the current files.",
        Action::AskUser => return None,
        _ if !run.failed_checks().is_empty() => {
            "A check failed, so the agent gets its output and can fix the cause."
        }
        _ if run.last_call().is_some() => "The last attempt did not complete the task.",
        Action::CallCodex | Action::CallClaude => "No agent has tried the task yet.",
    })
}

/// Says, as concretely as it can, why the person is being asked. Traces hold this text too.
pub(super) fn what_is_needed(run: &StepLoop) -> String {
    let mut needs: Vec<String> = Vec::new();
    needs.extend(what_the_policy_needs(run));
    if !run.has_a_model()
        && let Some(advice) = find_problem(&run.model_state()).and_then(Problem::advice)
    {
        needs.push(advice.into());
    }
    needs.extend(what_the_last_call_needs(run));
    for (name, (_, fault)) in &run.record.checks.setup_faults {
        let state = if fault.refused.is_some() { "failed in the sandbox" } else { "is not set up" };
        needs.push(format!("{name} {state}. {}", fault.message));
    }
    if let Some(grant) = run.record.grants_needed().first() {
        needs.push(format!("Or say `allow {}` here, which changes no file.", grant.subject()));
    }
    needs.extend(what_the_failed_checks_need(run));
    if has_no_check(run) && run.record.tree.change().is_some() {
        needs.push("To end the run with this change unchecked, say `accept REASON`.".into());
    }

    if needs.is_empty() && !Agent::ALL.iter().any(|agent| run.seat(*agent).profile.installed) {
        needs.extend(Agent::ALL.map(not_installed));
    }
    if needs.is_empty() {
        needs.push("Say what should happen next, or pick an action.".into());
    }
    needs.join("\n")
}

fn what_the_failed_checks_need(run: &StepLoop) -> Option<String> {
    let failed_checks = run.failed_checks();
    if failed_checks.is_empty() {
        return None;
    }
    let names = list(&failed_checks);
    Some(if fails_since_a_drop(run) {
        format!(
            "{names} failed after your drop. Say `undo` to bring it back, or tell the agent how to go on."
        )
    } else if run.calls_left(run.current_worker()) == 0 {
        format!("{names} failed, and the agent has used its calls. Say `revise NOTE` for another.")
    } else {
        format!("{names} failed. Say how to go on.")
    })
}

fn what_the_policy_needs(run: &StepLoop) -> Option<String> {
    let preparation = Preparation::of(run.state()).next_action;
    if preparation == Some(Action::AskUser) {
        let advice = "Approve and paste what it asks for, or say `issue` to try again.";
        return Some(format!("The issue was not read. {advice}"));
    }

    let policy = run.turn().policy.as_ref()?;
    if policy.selected != Action::AskUser || policy.reason == Reason::NoObjection {
        return None;
    }
    let is_binding = run.record.tree.is_unreadable || preparation.is_some();
    if run.has_a_model() || is_binding || policy.overridden {
        Some(policy_reason(run, policy))
    } else {
        None
    }
}

fn what_the_last_call_needs(run: &StepLoop) -> Option<String> {
    if run.record.tree.undone {
        return Some(
            "The last attempt was undone. Say `revise NOTE` to have it done differently.".into(),
        );
    }

    let last = &run.last_call()?.result;
    let worker = run.current_worker();
    let has_no_calls_left = run.calls_left(worker) == 0;
    if last.ok {
        if !last.modified_files.is_empty() {
            return None;
        }
        let remark = if has_no_calls_left { ", and has used its calls" } else { "" };
        return Some(format!(
            "The agent changed nothing{remark}. Say `revise NOTE` to tell it more."
        ));
    }
    if run.checks_pass() {
        let advice = "Say `finish` if the work is complete.";
        return Some(format!("The last call did not finish, but every check has passed. {advice}"));
    }

    let name = run.worker_name(worker);
    let again = if has_no_calls_left {
        "extend"
    } else if name == worker.name() {
        worker.name()
    } else {
        "call"
    };
    let switch = match run.record.roster.engine_names().into_iter().find(|other| *other != name) {
        Some(other) => format!("`worker {other}` to switch, "),
        None => String::new(),
    };
    Some(format!(
        "The last call did not finish. Say `{again}` to call it again, {switch}or `stop` and resume later."
    ))
}

/// Lists what still keeps the run from finishing.
pub(super) fn blockers(run: &StepLoop) -> Vec<String> {
    let checklist = run.record.checklist();
    let mut blockers = Vec::new();
    if run.record.tree.is_unreadable {
        blockers.push("The tree must be inspected again.".into());
    }
    if Preparation::of(run.state()).next_action.is_some() {
        blockers.push("The issue and the instructions must be read.".into());
    }
    if checklist.required.is_empty() {
        blockers.push(NO_CHECKS.into());
        let notes = &run.record.checks.project.notes;
        if !notes.is_empty() {
            blockers.push(notes.join(" "));
        }
    }
    if checklist.omitted {
        blockers.push(TOO_MANY_CHECKS.into());
    }
    let failed = checklist.failed();
    if !failed.is_empty() {
        blockers.push(format!("Failed on this tree: {}.", list(&failed)));
    }
    if !checklist.pending().is_empty() {
        blockers.push(not_run(run));
    }
    blockers
}

/// Says which required checks have not run on the current tree.
pub(super) fn not_run(run: &StepLoop) -> String {
    let pending = list(&run.record.checklist().pending());
    match &run.record.checks.stale_by {
        Some(paths) => format!("Not run since {paths} changed: {pending}."),
        None => format!("Not run on this tree: {pending}."),
    }
}

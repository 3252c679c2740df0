//! From an action to exactly what would run. The model never picks a parameter.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::StepDriver;
use super::prompt::prompt;
use super::reasons::{blockers, what_is_needed};
use crate::core::{Call, REWRITING_RUNS, undo_card};
use crate::protocol::*;
use crate::step::policy::{NO_CHECKS, TOO_MANY_CHECKS};
use crate::step::preparation::{INSTRUCTION_FILES, Preparation};
use crate::text::search_terms;
use crate::view::format::list;

/// The effects, or why the person must be asked.
type Resolved = Result<Vec<Effect>, String>;

pub(super) fn resolve(run: &StepDriver, intent: &Intent) -> Candidate {
    let (action, resolved) = match intent {
        Intent::Policy(Action::Finish) if owes_proof(run) => {
            (run.current_worker().action(), Ok(call(run, run.current_worker())))
        }
        Intent::Probe => (
            Action::RunTests,
            Ok(vec![Effect::Probe(run.record.proof_request(run.checklist().checks()))]),
        ),
        Intent::Rerun if lacks_evidence(run) => {
            (Action::RunTests, Ok(run.checklist().checks().cloned().map(Effect::Check).collect()))
        }
        Intent::Policy(action) => (*action, suggested(run, *action)),
        Intent::Chosen(action) => (*action, effects_of(run, *action)),
        Intent::Revise => (run.current_worker().action(), Ok(call(run, run.current_worker()))),
        Intent::Undo => (
            Action::RunCommand,
            undo_card(&run.record)
                .map(|card| card.runs)
                .ok_or("There is no attempt to undo.".into()),
        ),
        Intent::Rerun => (Action::RunTests, pending_checks(run, |_| true)),
        Intent::Baseline(name) => (Action::RunTests, baseline(run, name)),
        Intent::Install => {
            (Action::RunCommand, Ok(installs_due(run).into_iter().map(Effect::Install).collect()))
        }
    };
    match resolved {
        Ok(effects) => {
            let context = action.agent().map(|_| Packet::of(&run.state, run.calls_left()));
            let proof = run
                .checklist()
                .proof_request()
                .filter(|_| matches!(effects.first(), Some(Effect::Check(_))));
            Candidate { action, effects, proof, reason: String::new(), context }
        }
        Err(reason) => Candidate {
            action: Action::AskUser,
            effects: Vec::new(),
            proof: None,
            reason,
            context: None,
        },
    }
}

/// Whether proof is required and has not been given, and a worker could still be asked for it.
pub(super) fn owes_proof(run: &StepDriver) -> bool {
    let can_be_asked =
        run.state.evidence.worker.is_some() && worker_obstacle(run, run.current_worker()).is_none();
    run.record.proof.mode == Proving::Required
        && can_be_asked
        && !run.record.doubts_for_an_agent().is_empty()
}

/// Whether the checks have passed, and the extra runs have not been made to their end.
pub(super) fn lacks_evidence(run: &StepDriver) -> bool {
    run.validation().passed
        && run.checklist().proof_request().is_some()
        && run.record.evidence().is_none_or(|it| it.cancelled)
}

/// The model, unlike a person, may not repeat what has already failed.
fn suggested(run: &StepDriver, action: Action) -> Resolved {
    if action == Action::AskUser {
        return Err(what_is_needed(run));
    }
    let effects = effects_of(run, action)?;
    let has_failed = |effect: &Effect| {
        run.state.common.failed_approaches.contains(&signature(run, action, effect))
    };
    if action == Action::RunTests {
        if run.upkeep.rewrites >= REWRITING_RUNS {
            return Err("The checks keep rewriting tracked files, so their results cannot be trusted. Add a version that does not rewrite files with `check COMMAND`, and `waive` the one that rewrites."
                .into());
        }
        let is_worth_running = |check: &Check| {
            !run.record.checks.setup_faults.contains_key(&check.name)
                && !has_failed(&Effect::Check(check.clone()))
        };
        return pending_checks(run, is_worth_running).map_err(|_| what_is_needed(run));
    }
    if effects.iter().any(has_failed) {
        return Err(format!(
            "{action} has already failed, and nothing has changed since. Say what to try."
        ));
    }
    Ok(effects)
}

/// Whether all has been read that must be, before any work.
pub(super) fn is_prepared(run: &StepDriver) -> bool {
    Preparation::of(&run.state).next_action.is_none() && !run.state.evidence.repo_refresh_required
}

/// Why `action` cannot be taken now, if it cannot.
pub(super) fn obstacle(run: &StepDriver, action: Action) -> Option<String> {
    let preparing = Preparation::of(&run.state).next_action.is_some();
    let needs_preparation =
        action.agent().is_some() || matches!(action, Action::RunTests | Action::Finish);
    match action {
        Action::AskUser => None,
        _ if run.state.evidence.repo_refresh_required => {
            Some("The tree must be inspected again first.".into())
        }
        _ if preparing && needs_preparation => {
            Some("The issue and the repository's instructions must be read first.".into())
        }
        Action::Finish if !run.validation().passed => Some(blockers(run).join(" ")),
        Action::RunTests => pending_checks(run, |_| true).err(),
        Action::ReadFile => next_file(run).err(),
        Action::ReadIssue => unread_issue(run).err(),
        _ => action.agent().and_then(|agent| worker_obstacle(run, agent)),
    }
}

fn worker_obstacle(run: &StepDriver, agent: Agent) -> Option<String> {
    if run.state.common.bars(agent) {
        Some(format!(
            "This run does not use {0}. Say `worker {0}` to switch.",
            run.worker_name(agent)
        ))
    } else if run.calls_left()[agent] == 0 {
        Some(format!(
            "{} has used its calls. Say `revise NOTE` or `extend` for another.",
            run.worker_name(agent)
        ))
    } else {
        None
    }
}

fn effects_of(run: &StepDriver, action: Action) -> Resolved {
    if let Some(obstacle) = obstacle(run, action) {
        return Err(obstacle);
    }
    match action {
        Action::SearchRepo => Ok(vec![Effect::Search { terms: search_terms(search_text(run)) }]),
        Action::ReadFile => Ok(vec![Effect::Read { path: next_file(run)? }]),
        Action::ReadIssue => {
            let (issue, with_token) = (unread_issue(run)?, run.options.github_token);
            Ok(vec![Effect::ReadIssue { issue, with_token }])
        }
        Action::RunCommand => Ok(vec![Effect::Diagnose(diagnostic(run))]),
        Action::RunTests => pending_checks(run, |_| true),
        Action::CallCodex => Ok(call(run, Agent::Codex)),
        Action::CallClaude => Ok(call(run, Agent::Claude)),
        Action::AskUser => {
            Err("Say anything that the model and the next worker should know.".into())
        }
        Action::Finish => Ok(Vec::new()),
    }
}

fn unread_issue(run: &StepDriver) -> Result<IssueRef, String> {
    let unread = IssueRef::parse(&run.setup.task).filter(|_| run.briefing.issue.is_none());
    unread.ok_or_else(|| "The task links to no unread issue.".into())
}

fn next_file(run: &StepDriver) -> Result<String, String> {
    let layout = &run.layout;
    let is_safe = |path: &str| !layout.unreadable.iter().any(|it| it == path);
    let required = Preparation::of(&run.state).unread_instructions;
    if let Some(file) = required.first().filter(|file| !is_safe(file)) {
        return Err(format!(
            "{file} must be read first, but it is not a regular file in the repository."
        ));
    }
    let top_level = || layout.top_level_files.iter().map(String::as_str);
    let present = |name: &&str| top_level().any(|file| file == *name);
    let mut in_order = INSTRUCTION_FILES
        .into_iter()
        .filter(present)
        .chain(run.briefing.hits.iter().map(|hit| hit.path.as_str()))
        .chain(layout.named_files.iter().map(String::as_str))
        .chain(["README.md", "package.json", "PLAN.md"].into_iter().filter(present))
        .chain(top_level().filter(|name| !name.ends_with('/')));
    let is_unread = |path: &str| !run.state.common.files_read.iter().any(|it| it == path);
    let path = in_order.find(|path| is_safe(path) && is_unread(path));
    path.map(str::to_owned).ok_or_else(|| "No unread file is known. Say where to look.".into())
}

fn diagnostic(run: &StepDriver) -> Command {
    let has_edits = run.layout.git_status.iter().any(|line| !line.starts_with("??"));
    let (view, against) = match has_edits {
        true => ("diff --stat --no-ext-diff --no-textconv", "HEAD"),
        false => ("status --short --untracked-files=all", ""),
    };
    let line = format!(
        "git --no-pager --no-optional-locks -c core.fsmonitor=false {view} --no-renames \
         --ignore-submodules=all {against} -- . :(exclude)traces/**"
    );
    Command { timeout_ms: 10_000, ..Command::new(line.split_whitespace()) }
}

/// The fewest checks that cover all that has not passed.
fn pending_checks(run: &StepDriver, may_run: impl Fn(&Check) -> bool) -> Resolved {
    let (validation, repo) = (run.validation(), &run.state.common.repo);
    let is_waived = |name: &str| run.record.checks.waiver(name).is_some();
    let usable = run.record.checks.project.checks.iter();
    let usable: Vec<_> =
        usable.filter(|it| may_run(it) && !repo.covered_by(&it.name).any(is_waived)).collect();

    let (mut pending, mut effects) = (validation.not_passed(), Vec::new());
    loop {
        let gain = |check: &Check| {
            let covered =
                repo.covered_by(&check.name).filter(|name| pending.iter().any(|it| it == name));
            (covered.count(), pending.contains(&check.name))
        };
        // Reversed, so that the first of equals wins.
        let best = usable.iter().rev().max_by_key(|check| gain(check));
        let Some(best) = best.filter(|check| gain(check).0 > 0) else { break };
        pending.retain(|name| repo.covered_by(&best.name).all(|covered| covered != name));
        effects.push(Effect::Check((*best).clone()));
    }
    match (effects.is_empty(), pending.is_empty()) {
        (false, _) => Ok(effects),
        _ if validation.required.is_empty() => Err(NO_CHECKS.into()),
        (true, true) if validation.omitted => Err(TOO_MANY_CHECKS.into()),
        (true, true) => Err("Every required check has already passed on this tree.".into()),
        (true, false) => Err(format!(
            "No command runs {}. Have it added, or say `waive CHECK REASON`.",
            list(&pending)
        )),
    }
}

/// What the last attempt calls for, or else the one install for a check that is not set up.
pub(super) fn installs_due(run: &StepDriver) -> Vec<Install> {
    let checks = &run.record.checks;
    let may_help = checks.setup_faults.values().any(|(_, fault)| fault.install_may_help);
    match may_help && !run.upkeep.tried_setup && !checks.project.install.is_empty() {
        true => checks.project.install.iter().cloned().map(Install::of).collect(),
        false => run.upkeep.installs.clone(),
    }
}

fn baseline(run: &StepDriver, only: &str) -> Resolved {
    let start = run.record.tree.so_far.as_ref().map(|span| &span.from);
    let names = run.failed_checks().into_iter().filter(|name| only.is_empty() || name == only);
    let effects: Vec<_> = names
        .filter_map(|name| {
            Some(Effect::Baseline {
                check: run.record.checks.find(&name)?.clone(),
                on: start?.clone(),
            })
        })
        .collect();
    if effects.is_empty() {
        Err("No such check has failed on this tree.".into())
    } else {
        Ok(effects)
    }
}

fn call(run: &StepDriver, agent: Agent) -> Vec<Effect> {
    let (scope, seat) = (run.scope(Authority::Observe), run.seat(agent));
    let access = if run.options.read_only { Access::Read } else { Access::Write };
    let call = Call {
        session: scope.session(&seat),
        ..Call::new(Key::Call, String::new(), &seat, access)
    };
    let prompt = prompt(run, &seat.profile, scope.memory(&seat));
    vec![Effect::Work(Box::new(scope.work(&call, None, prompt)))]
}

/// The same for two tries of one thing with nothing learnt in between.
pub(super) fn signature(run: &StepDriver, action: Action, effect: &Effect) -> String {
    let evidence = &run.state.evidence;
    let basis: Value = match effect {
        Effect::Work(call) => {
            let WorkerProfile { engine, network, .. } = &call.profile;
            let (instruction, revision) = (&run.briefing.instruction, evidence.revision);
            // The action names the engine that usually fills its slot.
            match Engine::from(engine.slot()) == *engine {
                true => json!([instruction, revision, evidence.validation, network]),
                false => json!([instruction, revision, evidence.validation, engine.name()]),
            }
        }
        Effect::Check(check) => {
            let said: Vec<_> = evidence.clarifications.iter().map(|said| &said.text).collect();
            json!([check.command, evidence.validation_generation, said])
        }
        _ => json!([effect, evidence.revision]),
    };
    hex::encode(Sha256::digest(format!("{action}{basis}")))
}

pub(super) fn search_text(run: &StepDriver) -> &str {
    run.briefing.issue.as_ref().map_or(&run.setup.task, |issue| &issue.title)
}

//! From an action to exactly what would run. The model never picks a parameter.

use super::prompt::prompt;
use super::reasons::{blockers, fails_since_a_drop, owes_proof, what_is_needed, worker_obstacle};
use super::step_loop::StepLoop;
use crate::core::words::{Act, Errand, act_of};
use crate::core::{Bounds, Call, Due, REWRITING_RUNS, Standing};
use crate::protocol::{
    Access, Action, Agent, Authority, Candidate, Check, Command, Effect, Install, Intent, IssueRef,
    Key, Packet, PerAgent, Said, WorkerCall,
};
use crate::step::preparation::{INSTRUCTION_FILES, Preparation};
use crate::text::search_terms;

const KEEP_REWRITING: &str = "The checks keep rewriting tracked files, so their results cannot be \
    trusted. Add a version that does not rewrite files with `check COMMAND`, and `waive` the one \
    that rewrites.";

/// The effects, or why the person must be asked.
type Resolved = Result<Vec<Effect>, String>;

/// What `intent` comes to as things stand.
pub(super) fn resolve(run: &StepLoop, intent: &Intent) -> Candidate {
    let (action, resolved) = match intent {
        Intent::Policy(Action::Finish) if owes_proof(run) => call_the_current_worker(run),
        Intent::Revise => call_the_current_worker(run),
        Intent::Build => {
            let worker = run.current_worker();
            (worker.action(), Ok(vec![Effect::Work(Box::new(work(run, worker, Access::Write)))]))
        }
        Intent::Policy(action) => (*action, suggested(run, *action)),
        Intent::Chosen(action) => (*action, effects_of(run, *action)),
        Intent::Install => {
            (Action::RunCommand, Ok(installs_due(run).into_iter().map(Effect::Install).collect()))
        }
        Intent::Word(said) => {
            let effects = errand_of(run, said).map(|errand| errand.effects);
            let runs_tests = effects.iter().flatten().all(|effect| {
                matches!(
                    effect,
                    Effect::Check(_)
                        | Effect::Baseline { .. }
                        | Effect::Probe(_)
                        | Effect::Challenge(_)
                )
            });
            (if runs_tests { Action::RunTests } else { Action::RunCommand }, effects)
        }
    };
    let effects = match resolved {
        Ok(effects) => effects,
        Err(reason) => {
            let action = Action::AskUser;
            return Candidate { action, effects: Vec::new(), proof: None, reason, context: None };
        }
    };
    let is_followed_by_a_proof =
        matches!(effects.first(), Some(Effect::Check(_) | Effect::Challenge(_)))
            || (action == Action::Finish && run.record.standing() == Standing::Pending(Due::Proof));
    let proof = if is_followed_by_a_proof { run.record.planned_proof() } else { None };
    let calls_left = PerAgent::from_fn(|agent| run.calls_left(agent));
    let context = action.agent().map(|_| Packet::of(run.state(), calls_left));
    Candidate { action, effects, proof, reason: String::new(), context }
}

fn call_the_current_worker(run: &StepLoop) -> (Action, Resolved) {
    let worker = run.current_worker();
    (worker.action(), Ok(call(run, worker)))
}

/// What the word that the current card is for asks to have run.
pub(super) fn errand(run: &StepLoop) -> Option<Errand> {
    match &run.turn().intent {
        Some(Intent::Word(said)) => errand_of(run, said).ok(),
        _ => None,
    }
}

fn errand_of(run: &StepLoop, said: &Said) -> Result<Errand, String> {
    match act_of(said.word) {
        Act::Run(errand) => errand(&run.record, &said.text),
        _ => Err(format!("`{}` runs nothing.", said.word.spelling())),
    }
}

/// The model, unlike a person, may not repeat what has already failed.
fn suggested(run: &StepLoop, action: Action) -> Resolved {
    if action == Action::AskUser || (action.agent().is_some() && fails_since_a_drop(run)) {
        return Err(what_is_needed(run));
    }
    let effects = effects_of(run, action)?;
    let has_failed = |effect: &Effect| {
        let signature = run.projection.signature(&run.record, action, effect);
        run.state().common.failed_approaches.contains(&signature)
    };
    if action == Action::RunTests {
        if run.upkeep.rewrites >= REWRITING_RUNS {
            return Err(KEEP_REWRITING.into());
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
pub(super) fn is_prepared(run: &StepLoop) -> bool {
    Preparation::of(run.state()).next_action.is_none() && !run.record.tree.is_unreadable
}

/// Why `action` cannot be taken now, if it cannot.
pub(super) fn obstacle(run: &StepLoop, action: Action) -> Option<String> {
    let preparing = Preparation::of(run.state()).next_action.is_some();
    let needs_preparation =
        action.agent().is_some() || matches!(action, Action::RunTests | Action::Finish);
    match action {
        Action::AskUser => None,
        _ if run.record.tree.is_unreadable => {
            Some("The tree must be inspected again first.".into())
        }
        _ if preparing && needs_preparation => {
            Some("The issue and the repository's instructions must be read first.".into())
        }
        Action::Finish if !run.checks_pass() => Some(blockers(run).join(" ")),
        Action::RunTests => pending_checks(run, |_| true).err(),
        Action::ReadFile => next_file(run).err(),
        Action::ReadIssue => unread_issue(run).err(),
        _ => action.agent().and_then(|agent| worker_obstacle(run, agent)),
    }
}

fn effects_of(run: &StepLoop, action: Action) -> Resolved {
    if let Some(obstacle) = obstacle(run, action) {
        return Err(obstacle);
    }
    match action {
        Action::SearchRepo => Ok(vec![Effect::Search { terms: search_terms(search_text(run)) }]),
        Action::ReadFile => Ok(vec![Effect::Read { path: next_file(run)? }]),
        Action::ReadIssue => {
            let with_token = run.options.github_token;
            Ok(vec![Effect::ReadIssue { issue: unread_issue(run)?, with_token }])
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

fn unread_issue(run: &StepLoop) -> Result<IssueRef, String> {
    match IssueRef::parse(&run.setup.task) {
        Some(issue) if run.record.brief.issue.is_none() => Ok(issue),
        _ => Err("The task links to no unread issue.".into()),
    }
}

fn next_file(run: &StepLoop) -> Result<String, String> {
    let layout = &run.record.tree.layout;
    let is_safe = |path: &str| !layout.unreadable.iter().any(|unreadable| unreadable == path);
    let required = Preparation::of(run.state()).unread_instructions;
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
        .chain(run.record.brief.hits.iter().map(|hit| hit.path.as_str()))
        .chain(layout.named_files.iter().map(String::as_str))
        .chain(["README.md", "package.json", "PLAN.md"].into_iter().filter(present))
        .chain(top_level().filter(|name| !name.ends_with('/')));
    let is_unread = |path: &str| !run.state().common.files_read.iter().any(|read| read == path);
    let path = in_order.find(|path| is_safe(path) && is_unread(path));
    path.map(str::to_owned).ok_or_else(|| "No unread file is known. Say where to look.".into())
}

fn diagnostic(run: &StepLoop) -> Command {
    let has_edits = run.record.tree.layout.git_status.iter().any(|line| !line.starts_with("??"));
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

fn pending_checks(run: &StepLoop, may_run: impl Fn(&Check) -> bool) -> Resolved {
    let due = run.record.checklist().due(may_run)?;
    Ok(due.into_iter().cloned().map(Effect::Check).collect())
}

/// What the last attempt calls for, or else the one install for a check that is not set up.
pub(super) fn installs_due(run: &StepLoop) -> Vec<Install> {
    let checks = &run.record.checks;
    let may_help = checks.setup_faults.values().any(|(_, fault)| fault.install_may_help);
    if may_help && !run.upkeep.tried_setup && !checks.project.install.is_empty() {
        checks.project.install.iter().cloned().map(Install::of).collect()
    } else {
        run.upkeep.installs.clone()
    }
}

fn call(run: &StepLoop, agent: Agent) -> Vec<Effect> {
    let may_edit = !run.options.read_only && !run.record.turns.is_planning;
    let access = if may_edit { Access::Write } else { Access::Read };
    vec![Effect::Work(Box::new(work(run, agent, access)))]
}

/// Exactly what a call of `agent` would send.
pub(super) fn work(run: &StepLoop, agent: Agent, access: Access) -> WorkerCall {
    let scope = run.scope(Authority::Observe);
    let seat = run.seat(agent);
    let call = Call {
        session: scope.session(&seat),
        bounds: Bounds { protect: run.setup.config.protect.clone(), ..Bounds::default() },
        ..Call::new(Key::Call, String::new(), &seat, access)
    };
    let prompt = prompt(run, &seat.profile, access, scope.memory(&seat));
    scope.work(&call, None, prompt)
}

pub(super) fn search_text(run: &StepLoop) -> &str {
    run.record.brief.issue.as_ref().map_or(&run.setup.task, |issue| &issue.title)
}

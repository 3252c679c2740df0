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

/// Turns `intent` into the exact effects to propose, or into a question if it cannot be carried
/// out.
pub(super) fn resolve(run: &StepLoop, intent: &Intent) -> Candidate {
    let (action, resolved) = match intent {
        Intent::Policy(Action::Finish) if owes_proof(run) => call_the_current_worker(run),
        Intent::Revise => call_the_current_worker(run),
        Intent::Build => {
            let worker = run.current_worker();
            (worker.action(), Ok(vec![Effect::Work(Box::new(work(run, worker, Access::Write)))]))
        }
        Intent::Policy(action) => (*action, effects_of_suggestion(run, *action)),
        Intent::Chosen(action) => (*action, effects_of(run, *action)),
        Intent::Install => {
            (Action::RunCommand, Ok(installs_due(run).into_iter().map(Effect::Install).collect()))
        }
        Intent::Word(said) => {
            let effects = errand_of(run, said).map(|errand| errand.effects);
            let only_runs_tests = effects.iter().flatten().all(runs_tests);
            let action = if only_runs_tests { Action::RunTests } else { Action::RunCommand };
            (action, effects)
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
    let is_a_call = action.agent().is_some();
    let context = if is_a_call { Some(Packet::of(run.state(), calls_left)) } else { None };
    Candidate { action, effects, proof, reason: String::new(), context }
}

fn runs_tests(effect: &Effect) -> bool {
    matches!(
        effect,
        Effect::Check(_) | Effect::Baseline { .. } | Effect::Probe(_) | Effect::Challenge(_)
    )
}

fn call_the_current_worker(run: &StepLoop) -> (Action, Resolved) {
    let worker = run.current_worker();
    (worker.action(), Ok(call(run, worker)))
}

/// Returns what the person's word asks to have run, if the current card is for such a word.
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

/// Resolves the policy's `action`. The model, unlike a person, may not repeat what has already failed.
fn effects_of_suggestion(run: &StepLoop, action: Action) -> Resolved {
    if action == Action::AskUser || (action.agent().is_some() && fails_since_a_drop(run)) {
        return Err(what_is_needed(run));
    }
    let effects = effects_of(run, action)?;

    if action == Action::RunTests {
        if run.upkeep.rewrites >= REWRITING_RUNS {
            return Err(KEEP_REWRITING.into());
        }
        let is_worth_running = |check: &Check| {
            !run.record.checks.setup_faults.contains_key(&check.name)
                && !has_already_failed(run, action, &Effect::Check(check.clone()))
        };
        return pending_checks(run, is_worth_running).map_err(|_| what_is_needed(run));
    }
    if effects.iter().any(|effect| has_already_failed(run, action, effect)) {
        return Err(format!(
            "{action} has already failed, and nothing has changed since. Say what to try."
        ));
    }
    Ok(effects)
}

fn has_already_failed(run: &StepLoop, action: Action, effect: &Effect) -> bool {
    let signature = run.projection.signature(&run.record, action, effect);
    run.state().common.failed_approaches.contains(&signature)
}

/// Whether the run has read all that it must before any work.
pub(super) fn is_prepared(run: &StepLoop) -> bool {
    Preparation::of(run.state()).next_action.is_none() && !run.record.tree.is_unreadable
}

/// Says why `action` cannot be taken now, if it cannot.
pub(super) fn obstacle(run: &StepLoop, action: Action) -> Option<String> {
    let is_preparing = Preparation::of(run.state()).next_action.is_some();
    let needs_preparation =
        action.agent().is_some() || matches!(action, Action::RunTests | Action::Finish);
    match action {
        Action::AskUser => None,
        _ if run.record.tree.is_unreadable => {
            Some("The tree must be inspected again first.".into())
        }
        _ if is_preparing && needs_preparation => {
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
            Err("Say anything that the model and the next agent should know.".into())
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

/// Picks the unread file that is likeliest to matter.
fn next_file(run: &StepLoop) -> Result<String, String> {
    let layout = &run.record.tree.layout;
    let unread_instructions = Preparation::of(run.state()).unread_instructions;
    if let Some(file) = unread_instructions.first()
        && layout.unreadable.contains(file)
    {
        return Err(format!(
            "{file} must be read first, but it is not a regular file in the repository."
        ));
    }

    let files_read = &run.state().common.files_read;
    for path in files_by_relevance(run) {
        let is_unreadable = layout.unreadable.iter().any(|file| file == path);
        let is_read = files_read.iter().any(|file| file == path);
        if !is_unreadable && !is_read {
            return Ok(path.to_owned());
        }
    }
    Err("No unread file is known. Say where to look.".into())
}

fn files_by_relevance(run: &StepLoop) -> impl Iterator<Item = &str> {
    let layout = &run.record.tree.layout;
    let is_present = |name: &&str| layout.top_level_files.iter().any(|file| file == name);
    INSTRUCTION_FILES
        .into_iter()
        .filter(is_present)
        .chain(run.record.brief.hits.iter().map(|hit| hit.path.as_str()))
        .chain(layout.named_files.iter().map(String::as_str))
        .chain(["README.md", "package.json", "PLAN.md"].into_iter().filter(is_present))
        .chain(
            layout.top_level_files.iter().map(String::as_str).filter(|name| !name.ends_with('/')),
        )
}

/// Builds the git command that shows what has changed, without changing anything itself.
fn diagnostic(run: &StepLoop) -> Command {
    let has_edits = run.record.tree.layout.git_status.iter().any(|line| !line.starts_with("??"));
    let subcommand = if has_edits {
        "diff --stat --no-ext-diff --no-textconv"
    } else {
        "status --short --untracked-files=all"
    };
    let revision = if has_edits { "HEAD" } else { "" };
    let line = format!(
        "git --no-pager --no-optional-locks -c core.fsmonitor=false {subcommand} --no-renames \
         --ignore-submodules=all {revision} -- . :(exclude)traces/**"
    );
    Command { timeout_ms: 10_000, ..Command::new(line.split_whitespace()) }
}

fn pending_checks(run: &StepLoop, may_run: impl Fn(&Check) -> bool) -> Resolved {
    let due = run.record.checklist().due(may_run)?;
    Ok(due.into_iter().cloned().map(Effect::Check).collect())
}

/// Returns the install that may mend a check which is not set up, or else those that the last
/// attempt calls for.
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

/// Builds exactly what a call of `agent` would send.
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

/// Returns the text that a search takes its terms from: the issue's title, or else the task.
pub(super) fn search_text(run: &StepLoop) -> &str {
    match &run.record.brief.issue {
        Some(issue) => &issue.title,
        None => &run.setup.task,
    }
}

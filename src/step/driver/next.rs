//! The rules: what to do in each phase.

use super::candidate::{installs_due, is_prepared, resolve};
use super::cards::{information_card, limit_card, question_card, recovery_card, step_card};
use super::reasons::owes_proof;
use super::step_loop::{Phase, StepLoop, Stop};
use super::worktree;
use super::{planning, question};
use crate::core::{Bounds, Call, Due, Hold, Next, Pending, Resumable, Scope, Standing};
use crate::protocol::{
    Action, Allow, Authority, Cause, Decision, Effect, Intent, Judged, Key, PerAgent, Query,
    Request, Router, Said, StepDecision, Word, WorkerCall,
};
use crate::step::tool_result::results_of;
use crate::step::{policy, questions, router};

/// How many searches and reads under a standing approval spend no iteration.
const FREE_READS: u32 = 16;
/// Past this, steps that came to nothing spend iterations, so that a pipe cannot loop on them.
const FREE_VOIDS: u32 = 3;
/// How often a person may choose another action in one step.
const ALTERNATIVES: usize = 2;
/// How many iterations `extend` adds.
const EXTRA_ITERATIONS: u32 = 2;

/// Chooses what to do next. Returns `None` if the run is to end.
pub(super) fn choose(run: &StepLoop) -> Option<Next> {
    if !run.record.is_idle() {
        return Some(Next::Wait);
    }
    if let Some(stop) = &run.stop {
        return last_upkeep(run).or_else(|| due_before_finishing(run, stop));
    }

    if let Some(next) = worktree::recover(run) {
        return Some(next);
    }
    if run.upkeep.needs_survey {
        return Some(survey_the_tree(run));
    }
    if let Some(next) = worktree::keep_alike(run) {
        return Some(next);
    }

    Some(match &run.phase {
        Phase::Evaluate | Phase::Question => evaluate(run)?,
        Phase::Assess(evaluation) => match Judged::by_model(evaluation) {
            Some(judged) => assess(run, judged),
            None => evaluate(run)?,
        },
        Phase::Recover => Next::Ask(recovery_card(run)),
        Phase::Propose(intent) => propose(run, intent),
        Phase::Review => review(run)?,
        Phase::ActOn(said) => act_on(run, said),
        Phase::Inform => Next::Ask(information_card()),
        Phase::Execute(authority) => execute(run, *authority),
        Phase::Settle => settle(run),
    })
}

/// Surveys what the last effect did and hands that back, which even a run that is ending must do.
fn last_upkeep(run: &StepLoop) -> Option<Next> {
    let workplace = &run.record.tree.workplace;
    if workplace.obstacle.is_some() || (workplace.has_a_worktree() && !workplace.is_open) {
        return None;
    }
    worktree::exchange_again(run)
        .or_else(|| settle_edits(run))
        .or_else(|| worktree::keep_alike(run))
}

/// Returns what must still happen before a yes to the work can end the run.
fn due_before_finishing(run: &StepLoop, stop: &Stop) -> Option<Next> {
    if !matches!(stop, Stop::Finished | Stop::Accepted(_)) {
        return None;
    }
    if let Some((card, _)) = &run.record.answered
        && let Some(proof) = due_proof(run, run.scope(Authority::Card(*card)))
    {
        return Some(proof);
    }
    match run.record.may_finish() {
        Ok(_) => None,
        Err(Hold::NotProven) => {
            Some(Next::record(StepDecision::Rejected("The work is no longer proven.".into())))
        }
        Err(Hold::NoYes | Hold::Objections(_)) => Some(Next::Record(Decision::Refused(
            "The run has not finished, because something new came up after you approved.".into(),
        ))),
    }
}

/// The proof that the last card's proposal runs, if it is still to be made.
fn due_proof(run: &StepLoop, scope: Scope<'_>) -> Option<Next> {
    let request = run.turn().candidate()?.proof.clone()?;
    if let Authority::Standing(allow) = scope.authority
        && !run.record.has_standing_approval(&[allow], &Effect::Prove(request.clone()))
    {
        return None;
    }
    Pending::rest_of(scope.prove(request))
}

fn survey_the_tree(run: &StepLoop) -> Next {
    let survey = run.record.tree.survey(Cause::Outside, &run.setup.config.protect, &[]);
    Next::Do(Request::new("snapshot", survey, Authority::Observe))
}

/// Starts an iteration. The model or the rules are asked only if nothing else has to come first.
fn evaluate(run: &StepLoop) -> Option<Next> {
    if !installs_due(run).is_empty() {
        return Some(propose(run, &Intent::Install));
    }
    if question::answer(run).is_some() {
        return None;
    }
    if run.upkeep.has_a_note && !run.options.read_only && is_prepared(run) {
        return Some(propose(run, &Intent::Revise));
    }
    if run.record.turns.is_planning && is_prepared(run) {
        let intent = if planning::plan(run).is_some() { Intent::Build } else { Intent::Revise };
        return Some(propose(run, &intent));
    }
    if let Some(card) = question_card(run) {
        return Some(Next::Ask(card));
    }
    if run.record.budget.iterations_left() == 0 {
        if !run.record.consent.can_type() {
            return None;
        }
        return Some(Next::Ask(limit_card(run)));
    }
    if run.options.read_only {
        return Some(propose(run, &question::next_intent(run)));
    }

    let state = run.model_state();
    if let Router::Model { model, .. } = &run.setup.router {
        let query = Query { state: state.to_json(&run.setup.router), questions: questions() };
        return Some(Next::Do(Request::new(model, Effect::Evaluate(query), Authority::Observe)));
    }
    let installed = PerAgent::from_fn(|agent| run.seat(agent).profile.installed);
    Some(assess(run, router::judge(&run.setup.router, &state, installed)))
}

fn assess(run: &StepLoop, judged: Judged) -> Next {
    let policy = policy::decide(&run.facts(), &judged.assessment);
    Next::record(StepDecision::Assessed { evaluation: Box::new(judged), policy })
}

fn propose(run: &StepLoop, intent: &Intent) -> Next {
    let is_limited = matches!(intent, Intent::Chosen(action) if *action != Action::Finish);
    if is_limited && run.turn().alternatives() > ALTERNATIVES {
        let reason =
            "You can choose another action only twice in one step, so this counts as a rejection.";
        return Next::record(StepDecision::Rejected(reason.into()));
    }

    let is_challenged_first = *intent == Intent::Policy(Action::Finish)
        && run.record.due_challenger().is_some()
        && run.record.spend.ceiling_reached().is_none()
        && !owes_proof(run);
    let intent = if is_challenged_first { &Intent::Word(Word::Challenge.into()) } else { intent };
    let candidate = Box::new(resolve(run, intent));
    Next::record(StepDecision::Proposed { intent: intent.clone(), candidate })
}

/// Runs the proposal if it is approved already, and otherwise shows its card.
fn review(run: &StepLoop) -> Option<Next> {
    let turn = run.turn();
    // Looking needs no worktree, and the first card that does can say what it lacks.
    let runs_something = turn.effects().iter().any(|effect| effect.changes_tree().is_some());
    if runs_something && let Some(next) = worktree::open(run) {
        return Some(next);
    }
    if let Some(next) = prove_before_the_last_card(run) {
        return Some(next);
    }

    match standing_approval(run) {
        // With no card there is no yes at which to look again, so look now.
        Some(Allow::Checks) if !run.record.tree.is_watched() => Some(survey_the_tree(run)),
        Some(allow) => Some(execute(run, Authority::Standing(allow))),
        None if turn.seat().is_some() && run.record.spend.ceiling_reached().is_some() => None,
        None => match run.record.conversations.answer_that_allows(turn.effects()) {
            Some(question) => Some(execute(run, Authority::Card(question))),
            None => Some(Next::Ask(step_card(run))),
        },
    }
}

/// A proof that is still due needs no yes where the checks have a standing approval. Its verdict may
/// then call for another proposal.
fn prove_before_the_last_card(run: &StepLoop) -> Option<Next> {
    let turn = run.turn();
    let candidate = turn.candidate()?;
    if candidate.action != Action::Finish || candidate.proof.is_none() {
        return None;
    }
    if run.record.standing() != Standing::Pending(Due::Proof) {
        return Some(propose(run, turn.intent.as_ref()?));
    }
    if !run.record.consent.allowed.contains(&Allow::Checks) {
        return None;
    }
    due_proof(run, run.scope(Authority::Standing(Allow::Checks)))
}

/// Returns the standing approval that covers all of the policy's proposal, if one does.
fn standing_approval(run: &StepLoop) -> Option<Allow> {
    let Some(Intent::Policy(_)) = run.turn().intent else { return None };
    let effects = run.turn().effects();
    let allow = effects.first()?.allowed_by()?;
    let allowed = &run.record.consent.allowed;
    let stands = effects.iter().all(|effect| run.record.has_standing_approval(allowed, effect));
    let is_held = allow == Allow::Checks && run.upkeep.checks_held;
    if stands && !is_held { Some(allow) } else { None }
}

fn act_on(run: &StepLoop, said: &Said) -> Next {
    if said.word == Word::Extend {
        let worker = run.current_worker();
        return Next::record(StepDecision::Extended { iterations: EXTRA_ITERATIONS, worker });
    }
    match run.scope(Authority::Observe).act_on(said) {
        Ok(decision) => Next::Record(decision),
        Err(Pending::Next(next)) => *next,
        Err(Pending::Halted(halt)) => Next::Record(Decision::Refused(halt.reason)),
    }
}

/// Whatever came of the effects is in the record by now, so the turn goes on either way.
fn execute(run: &StepLoop, authority: Authority) -> Next {
    Pending::rest_of(carry_out(run, run.scope(authority))).unwrap_or_else(|| settle(run))
}

/// One red check does not stop the others, but a cancel or a failed install does.
fn carry_out(run: &StepLoop, scope: Scope<'_>) -> Resumable<()> {
    let mut installs = Vec::new();
    for (position, effect) in run.turn().effects().iter().enumerate() {
        match effect {
            Effect::Install(install) => installs.push(install.clone()),
            Effect::Check(check) => {
                scope.check(&Key::Check.then(Key::Nth(position)), check)?;
            }
            Effect::Work(work) => call(run, scope, work)?,
            _ => {
                scope.effect(Key::Nth(position), &effect.label(), || effect.clone())?;
            }
        }
    }
    scope.install(&installs, Cause::Install)?;
    if run.turn().candidate().is_some_and(|candidate| candidate.proof.is_some()) {
        // The results count only if the checks left the tree as it was.
        scope.settle_pending_edits(Cause::Check, &bounds(run))?;
    }
    match due_proof(run, scope) {
        Some(proof) => Err(proof.into()),
        None => Ok(()),
    }
}

fn call(run: &StepLoop, scope: Scope<'_>, approved: &WorkerCall) -> Resumable<()> {
    let agent = run.turn().action().and_then(Action::agent).unwrap_or(run.current_worker());
    let seat = run.seat(agent);
    let label = seat.profile.engine.name().to_owned();
    let call = Call { bounds: bounds(run), ..Call::new(Key::Call, label, &seat, approved.access) };
    // After a usage limit, the seat may have gone to its fallback.
    let work = || match approved.handed_over() {
        Some(handed_over) if handed_over.profile == seat.profile => handed_over,
        _ => approved.clone(),
    };
    scope.send(&call, work)?;
    Ok(())
}

fn bounds(run: &StepLoop) -> Bounds {
    Bounds {
        since: run.turn().since,
        protect: run.setup.config.protect.clone(),
        writes: Vec::new(),
    }
}

fn settle_edits(run: &StepLoop) -> Option<Next> {
    let cause = run.record.tree.owed.unwrap_or(Cause::Outside);
    Pending::rest_of(run.scope(Authority::Observe).settle_pending_edits(cause, &bounds(run)))
}

fn settle(run: &StepLoop) -> Next {
    if let Some(next) = settle_edits(run) {
        return next;
    }
    let counted = run.turn().rejection.is_some() || !is_free(run);
    Next::record(StepDecision::Settled { counted, ruled_out: ruled_out(run) })
}

/// Whether the iteration costs the model nothing.
fn is_free(run: &StepLoop) -> bool {
    let turn = run.turn();
    let budget = &run.record.budget;
    let is_the_models = matches!(turn.intent, Some(Intent::Policy(_) | Intent::Chosen(_)));
    let is_an_allowed_read = turn.began_on == Some(Authority::Standing(Allow::Reads));
    turn.amendment.is_some()
        || !(is_the_models || run.options.read_only)
        || (is_an_allowed_read && budget.free_reads < FREE_READS)
        || (turn.was_void() && budget.free_voids < FREE_VOIDS)
}

/// Returns the positions of the failures that the model may not repeat until something new is
/// known.
fn ruled_out(run: &StepLoop) -> Vec<usize> {
    let turn = run.turn();
    let mut positions = Vec::new();
    for (position, result) in results_of(turn).iter().enumerate() {
        let may_be_repeated = match turn.effects().get(position) {
            // A call that reached no model, or that its service turned down, is worth making again.
            Some(Effect::Work(_)) => turn.reached_no_model() || run.record.turns.was_refused(),
            effect => matches!(effect, Some(Effect::Baseline { .. })),
        };
        if result.is_failure() && !may_be_repeated {
            positions.push(position);
        }
    }
    positions
}

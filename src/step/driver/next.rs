//! The rules: what to do in each phase.

use super::candidate::{installs_due, is_prepared, resolve};
use super::cards::{information_card, limit_card, question_card, recovery_card, review_card};
use super::ending::ending;
use super::{Phase, StepDriver, Stop, question};
use crate::core::{Bounds, Call, Go, Next, Pending, Scope};
use crate::protocol::*;
use crate::step::validation::OMITTED;
use crate::step::{policy, questions, router};

const FREE_READS: u32 = 16;
/// Past this, steps that came to nothing spend iterations, so that a pipe cannot loop on them.
const FREE_VOIDS: u32 = 3;
const ALTERNATIVES: u32 = 2;
const EXTRA_ITERATIONS: u32 = 2;

pub(super) fn choose(run: &StepDriver) -> Next {
    if !run.record.is_idle() {
        return Next::Wait;
    }
    if run.upkeep.look && run.stop.is_none() {
        return look(run);
    }
    // Even a run that is ending looks at what its last effect did.
    if let Some(next) = run.stop.as_ref().and_then(|_| settle_edits(run)) {
        return next;
    }
    if run.stop == Some(Stop::Finished) && !run.validation().passed {
        return Next::record(StepDecision::Rejected("The work is no longer proven.".into()));
    }
    if run.stop.is_some() {
        return Next::End(ending(run));
    }
    match &run.phase {
        Phase::Evaluate | Phase::Question => evaluate(run),
        Phase::Assess(evaluation) => match Judged::by_model(evaluation) {
            Some(judged) => assess(run, judged),
            None => evaluate(run),
        },
        Phase::Recover(failure) => Next::Ask(recovery_card(run, failure)),
        Phase::Propose(intent) => propose(run, intent),
        Phase::Review => review(run),
        Phase::Heard(said @ Said { word: Word::Drop | Word::Comment, .. }) => {
            match run.scope(Authority::Observe).act_on_a_part(said) {
                Ok(decision) => Next::Record(decision),
                Err(Pending::Next(next)) => *next,
                Err(Pending::Halted(halt)) => Next::Record(Decision::Refused(halt.reason)),
            }
        }
        Phase::Heard(said) => Next::Record(amend(run, said)),
        Phase::Inform => Next::Ask(information_card()),
        Phase::Execute(authority) => execute(run, *authority),
        Phase::Settle => settle(run),
    }
}

fn look(run: &StepDriver) -> Next {
    let survey = run.record.tree.survey(Cause::Outside, &run.setup.config.protect, &[]);
    Next::Do(Request::new("snapshot", survey, Authority::Observe))
}

fn evaluate(run: &StepDriver) -> Next {
    if !installs_due(run).is_empty() {
        return propose(run, &Intent::Install);
    }
    if question::answer(run).is_some() {
        return Next::End(ending(run));
    }
    if run.upkeep.note_waits && !run.options.read_only && is_prepared(run) {
        return propose(run, &Intent::Revise);
    }
    if let Some(card) = question_card(run) {
        return Next::Ask(card);
    }
    if run.budget.iterations_left() == 0 {
        return match run.record.consent.can_type() {
            true => Next::Ask(limit_card(run)),
            false => Next::End(ending(run)),
        };
    }
    if run.options.read_only {
        return propose(run, &question::next_intent(run));
    }
    let state = run.model_state();
    if let Router::Model { model, .. } = &run.setup.router {
        let query = Query { state: state.to_json(&run.setup.router), questions: questions() };
        return Next::Do(Request::new(model, Effect::Evaluate(query), Authority::Observe));
    }
    let installed = PerAgent::from_fn(|agent| run.options.profiles[agent].installed);
    assess(run, router::judge(&run.setup.router, &state, installed))
}

fn assess(run: &StepDriver, judged: Judged) -> Next {
    let policy = policy::decide(&run.facts(), &judged.assessment);
    Next::record(StepDecision::Assessed { evaluation: Box::new(judged), policy })
}

fn propose(run: &StepDriver, intent: &Intent) -> Next {
    let is_limited = matches!(intent, Intent::Chosen(action) if *action != Action::Finish);
    Next::record(if is_limited && run.turn.alternatives > ALTERNATIVES {
        StepDecision::Rejected(
            "You can choose another action only twice in one step, so this counts as a rejection."
                .into(),
        )
    } else {
        StepDecision::Proposed { intent: intent.clone(), candidate: Box::new(resolve(run, intent)) }
    })
}

fn review(run: &StepDriver) -> Next {
    match standing_approval(run) {
        // With no card there is no yes at which to look again, so look now.
        Some(Allow::Checks) if !run.record.tree.is_watched() => look(run),
        Some(allow) => execute(run, Authority::Standing(allow)),
        None if run.turn.action().and_then(Action::agent).is_some()
            && run.record.spend.ceiling_reached().is_some() =>
        {
            Next::End(ending(run))
        }
        None => Next::Ask(review_card(run)),
    }
}

fn standing_approval(run: &StepDriver) -> Option<Allow> {
    let Some(Intent::Policy(_)) = run.turn.intent else { return None };
    let effects = run.turn.effects();
    let allow = effects.first()?.allowed_by()?;
    let stands =
        effects.iter().all(|it| run.record.stands_approved(&run.record.consent.allowed, it));
    (stands && !(allow == Allow::Checks && run.upkeep.checks_held)).then_some(allow)
}

/// Whatever came of the effects is in the state by now, so the turn goes on either way.
fn execute(run: &StepDriver, authority: Authority) -> Next {
    Pending::rest_of(carry_out(run, run.scope(authority))).unwrap_or_else(|| settle(run))
}

/// One red check does not stop the others, but a cancel or a failed install does.
fn carry_out(run: &StepDriver, scope: Scope<'_>) -> Go<()> {
    let mut installs = Vec::new();
    for (at, effect) in run.turn.effects().iter().enumerate() {
        match (effect, run.turn.action().and_then(Action::agent)) {
            (Effect::Install(install), _) => installs.push(install.clone()),
            (Effect::Check(check), _) => drop(scope.check(&Key::Check.then(Key::Nth(at)), check)?),
            (Effect::Work(work), Some(agent)) => {
                let seat = run.seat(agent);
                let name = seat.profile.engine.name().to_owned();
                let call =
                    Call { bounds: bounds(run), ..Call::new(Key::Call, name, &seat, work.access) };
                let handed_over = || work.handed_over().filter(|it| it.profile == seat.profile);
                scope.send(&call, || handed_over().unwrap_or_else(|| (**work).clone()))?;
            }
            _ => drop(scope.effect(Key::Nth(at), &label(effect), || effect.clone())?),
        }
    }
    scope.install(&installs, Cause::Install)?;
    let Some(request) = run.turn.candidate().and_then(|it| it.proof.as_ref()) else {
        return Ok(());
    };
    // The results count only if the checks left the tree as it was.
    scope.settle_what_is_owed(Cause::Check, &bounds(run))?;
    let may_run = match scope.authority {
        Authority::Standing(allow) => {
            run.record.stands_approved(&[allow], &Effect::Prove(request.clone()))
        }
        _ => true,
    };
    if run.validation().passed && may_run { scope.prove(request) } else { Ok(()) }
}

fn bounds(run: &StepDriver) -> Bounds {
    Bounds { since: run.turn.since, protect: run.setup.config.protect.clone(), writes: Vec::new() }
}

fn settle_edits(run: &StepDriver) -> Option<Next> {
    let (scope, tree) = (run.scope(Authority::Observe), &run.record.tree);

    Pending::rest_of(scope.settle_what_is_owed(tree.owed.unwrap_or(Cause::Outside), &bounds(run)))
}

fn settle(run: &StepDriver) -> Next {
    if let Some(next) = settle_edits(run) {
        return next;
    }
    let turn = &run.turn;
    let is_free = turn.amendment.is_some()
        || !(run.options.read_only
            || matches!(turn.intent, Some(Intent::Policy(_) | Intent::Chosen(_))))
        || (turn.began_on == Some(Authority::Standing(Allow::Reads))
            && run.budget.free_reads < FREE_READS)
        || (turn.was_void() && run.budget.free_voids < FREE_VOIDS);
    // A call that reached no model, or that its service turned down, is worth making again.
    let was_refused = run.briefing.fault.as_ref().is_some_and(|it| it.kind.is_a_refusal());
    let may_be_repeated = |at: usize| match turn.effects().get(at) {
        Some(Effect::Work(_)) => turn.misfired || was_refused,
        effect => matches!(effect, Some(Effect::Baseline { .. })),
    };
    let ruled_out = (0..turn.results.len())
        .filter(|at| turn.results[*at].is_failure() && !may_be_repeated(*at));
    Next::record(StepDecision::Settled {
        counted: turn.rejection.is_some() || !is_free,
        ruled_out: ruled_out.collect(),
    })
}

fn amend(run: &StepDriver, said: &Said) -> Decision {
    let omitted = run.validation().omitted.then(|| OMITTED.to_owned());
    match said.word {
        Word::Waive => run.checklist().waive(&said.text, omitted.as_slice()),
        Word::Check => run.checklist().add(&said.text),
        Word::Worker => run.record.switch_worker(&said.text, |it| vec![it.slot().name().into()]),
        Word::LetTest => run.checklist().let_test(&run.proposed_seat()),
        _ => StepDecision::Extended { iterations: EXTRA_ITERATIONS, worker: run.current_worker() }
            .into(),
    }
}

pub(super) fn label(effect: &Effect) -> String {
    match effect {
        Effect::Search { .. } => "search".into(),
        Effect::Read { .. } => "read".into(),
        Effect::ReadIssue { .. } => "issue".into(),
        Effect::Check(check) => check.name.clone(),
        Effect::Baseline { check, .. } => format!("baseline {}", check.name),
        Effect::Install(_) => "install".into(),
        Effect::Probe(_) => "probe".into(),
        Effect::Work(call) => call.profile.engine.name().into(),
        Effect::Undo { .. } => "undo".into(),
        _ => "git".into(),
    }
}

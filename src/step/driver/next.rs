//! The rules: what to do in each phase.

use super::{Phase, StepDriver, Stop};
use crate::core::Next;
use crate::protocol::{
    Action, Allow, Authority, Cause, Check, Decision, Effect, FlagKind, Intent, Judged, PerAgent,
    Query, Request, Router, Said, StepDecision, Waiver, Word,
};
use crate::step::validation::OMITTED;
use crate::step::{policy, questions, router};
use crate::view::after_name;
use crate::view::format::list;

const FREE_READS: u32 = 16;
/// Past this, steps that came to nothing spend iterations, so that a pipe cannot loop on them.
const FREE_VOIDS: u32 = 3;
const ALTERNATIVES: u32 = 2;
const EXTRA_ITERATIONS: u32 = 2;

impl StepDriver {
    pub(super) fn choose(&self) -> Next {
        if self.awaiting.is_some() {
            return Next::Wait;
        }
        // Even a run that is ending looks at what its last effect did.
        let owed = |cause: &Cause| self.stop.is_none() || *cause != Cause::Outside;
        if let Some(cause) = self.tree.survey_due.filter(owed) {
            return self.survey(cause);
        }
        if let Some(span) = self.tree.trespass.clone() {
            let effect =
                Effect::Undo { spans: vec![span], only: self.setup.config.protect.clone() };
            return run("protect", effect, Authority::Protect);
        }
        if self.stop == Some(Stop::Finished) && !self.validation().passed {
            return Next::record(StepDecision::Rejected("The work is no longer proven.".into()));
        }
        if self.stop.is_some() {
            return Next::End(self.ending());
        }
        match &self.phase {
            Phase::Evaluate => self.evaluate(),
            Phase::Assess(evaluation) => match Judged::by_model(evaluation) {
                Some(judged) => self.assess(judged),
                None => self.evaluate(),
            },
            Phase::Recover(failure) => Next::Ask(self.recovery_card(failure)),
            Phase::Propose(intent) => self.propose(intent),
            Phase::Review => self.review(),
            Phase::Heard(said) => Next::Record(self.amend(said).unwrap_or_else(Decision::Refused)),
            Phase::Inform => Next::Ask(self.information_card()),
            Phase::Execute(authority) => self.execute(*authority),
            Phase::Settle => self.settle(),
        }
    }

    fn survey(&self, cause: Cause) -> Next {
        let request = self.tree.request(cause, &self.setup.config.protect);
        run("snapshot", Effect::Survey(request), Authority::Observe)
    }

    fn evaluate(&self) -> Next {
        if !self.tree.installs_due.is_empty() {
            return self.propose(&Intent::Install);
        }
        if self.budget.iterations_left() == 0 {
            return match self.options.terminal {
                true => Next::Ask(self.limit_card()),
                false => Next::End(self.ending()),
            };
        }
        let state = self.model_state();
        if let Router::Model { model, .. } = &self.setup.router {
            let query = Query { state: state.to_json(), questions: questions() };
            return run(model, Effect::Evaluate(query), Authority::Observe);
        }
        let installed = PerAgent::from_fn(|agent| self.options.profiles[agent].installed);
        self.assess(router::judge(&self.setup.router, &state, installed))
    }

    fn assess(&self, judged: Judged) -> Next {
        let policy = policy::decide(&self.facts(), &judged.assessment);
        Next::record(StepDecision::Assessed { evaluation: Box::new(judged), policy })
    }

    fn propose(&self, intent: &Intent) -> Next {
        let is_limited = matches!(intent, Intent::Chosen(action) if *action != Action::Finish);
        Next::record(if is_limited && self.turn.alternatives > ALTERNATIVES {
            StepDecision::Rejected("A third alternative in one step counts as a rejection.".into())
        } else {
            StepDecision::Proposed {
                intent: intent.clone(),
                candidate: Box::new(self.resolve(intent)),
            }
        })
    }

    fn review(&self) -> Next {
        match self.standing_approval() {
            // With no card there is no yes at which to look again, so look now.
            Some(Allow::Checks) if !self.tree.fresh => self.survey(Cause::Outside),
            Some(allow) => self.execute(Authority::Standing(allow)),
            None => Next::Ask(self.review_card()),
        }
    }

    fn standing_approval(&self) -> Option<Allow> {
        let Some(Intent::Policy(_)) = self.turn.intent else { return None };
        let effects = &self.turn.candidate()?.effects;
        let allow = effects.first()?.allowed_by()?;
        let redefined = self.tree.flags.iter().any(|flag| flag.kind == FlagKind::DefinitionChanged);
        let still_stands = |effect: &Effect| match effect {
            Effect::Check(check) => {
                self.checks.is_vouched_for(check) && !redefined && !self.checks.held
            }
            _ => true,
        };
        (self.setup.allow.contains(&allow) && effects.iter().all(still_stands)).then_some(allow)
    }

    fn execute(&self, authority: Authority) -> Next {
        let effects = self.turn.candidate().map_or(&[][..], |candidate| &candidate.effects);
        match effects.get(self.turn.results.len()) {
            Some(effect) => run(&label(effect), effect.clone(), authority),
            None => self.settle(),
        }
    }

    fn settle(&self) -> Next {
        let turn = &self.turn;
        let is_free = turn.amendment.is_some()
            || !matches!(turn.intent, Some(Intent::Policy(_) | Intent::Chosen(_)))
            || (turn.began_on == Some(Authority::Standing(Allow::Reads))
                && self.budget.free_reads < FREE_READS)
            || (turn.was_void() && self.budget.free_voids < FREE_VOIDS);
        Next::record(StepDecision::Settled { counted: turn.rejection.is_some() || !is_free })
    }

    fn amend(&self, said: &Said) -> Result<Decision, String> {
        match said.word {
            Word::Waive => self.waiver(&said.text).map(Decision::Waived),
            Word::Check => self.new_check(&said.text).map(Decision::Added),
            _ => Ok(StepDecision::Extended {
                iterations: EXTRA_ITERATIONS,
                worker: self.current_worker(),
            }
            .into()),
        }
    }

    fn waiver(&self, text: &str) -> Result<Waiver, String> {
        let validation = self.validation();
        let mut names = validation.not_passed();
        names.extend(validation.omitted.then(|| OMITTED.to_owned()));
        let Some((check, reason)) = after_name(text, &names) else {
            return Err(format!("Name a check that has not passed: {}.", list(&names)));
        };
        if reason.is_empty() {
            return Err(format!("A waiver needs a reason: waive {check} REASON"));
        }
        if validation.required.iter().all(|(name, _)| name == check) {
            return Err(
                "At least one check must still pass. Add another with `check COMMAND` first."
                    .into(),
            );
        }
        Ok(Waiver { check: check.to_owned(), reason: reason.to_owned() })
    }

    /// A check that was found but is not required can be added by its name or its command.
    fn new_check(&self, text: &str) -> Result<Check, String> {
        let typed = Check::from_line(text)?;
        let mut known = self.checks.project.checks.iter();
        let same = |it: &&Check| {
            it.name == text
                || (&it.command.argv, &it.command.dir) == (&typed.command.argv, &typed.command.dir)
        };
        let check = known.find(same).cloned().unwrap_or(typed);
        if self.validation().required.iter().any(|(name, _)| *name == check.name) {
            return Err(format!("{} is already required.", check.name));
        }
        Ok(check)
    }
}

fn run(label: &str, effect: Effect, authority: Authority) -> Next {
    Next::Do(Request::new(label, effect, authority))
}

pub(super) fn label(effect: &Effect) -> String {
    match effect {
        Effect::Search { .. } => "search".into(),
        Effect::Read { .. } => "read".into(),
        Effect::ReadIssue { .. } => "issue".into(),
        Effect::Check(check) => check.name.clone(),
        Effect::Baseline { check, .. } => format!("baseline {}", check.name),
        Effect::Install(_) => "install".into(),
        Effect::Work(call) => call.profile.engine.name().into(),
        Effect::Undo { .. } => "undo".into(),
        _ => "git".into(),
    }
}

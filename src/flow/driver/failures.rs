//! Where a failure goes: back to an earlier step, to a person, or to the end of the run.

use super::scope::{Go, Pending, Scope};
use super::{FlowDriver, State};
use crate::core::Next;
use crate::protocol::{
    Attendance, Card, Choice, Decider, Decision, FlowDecision, Halt, Place, Return, Section,
    Status, StepIndex, StepKind, Tone, Waiver, Word,
};
use crate::text::{count, truncate_start};
use crate::view::{after_name, format};

/// The tries of a red check at a supervisor's edge, whose own rounds count something else.
const REPAIR_TRIES: u32 = 3;

impl FlowDriver {
    /// Nothing if no step is failing.
    pub(super) fn handle_failures(&self, is_quiet: bool) -> Go<Option<FlowDecision>> {
        let failing = self.in_state(State::Failing);
        if let Some(step) = failing.iter().find(|step| self.steps[**step].result.hopeless) {
            let reason =
                format!("The judge found that `{}` is not converging.", self.step(*step).id);
            return Ok(Some(FlowDecision::Halted(Halt::new(Status::Fail, reason))));
        }
        let stuck = || failing.iter().copied().filter(|step| !self.can_go_back(*step));
        if let Some(optional) = stuck().find(|step| self.step(*step).optional) {
            return Ok(Some(FlowDecision::Accepted(optional)));
        }
        if failing.is_empty() {
            return Ok(None);
        }
        if !is_quiet {
            return Err(Pending::wait());
        }
        if let Some(step) = stuck().next() {
            return self.at(Place::Impasse).impasse(step).map(Some);
        }
        let targets = failing.iter().filter_map(|step| self.way_back(*step));
        let mut to: Vec<_> = targets.flat_map(|(targets, _)| targets).collect();
        to.sort_unstable();
        to.dedup();
        Ok(Some(FlowDecision::Returned(Return { from: failing, to })))
    }

    /// Where a step's failure returns to, and how many tries the step has.
    pub(super) fn way_back(&self, step: StepIndex) -> Option<(Vec<StepIndex>, u32)> {
        let edge = self.step(step).send_back.as_ref()?;
        if edge.by != Decider::Supervisor {
            return Some((edge.to.clone(), edge.rounds));
        }
        let builder = self
            .indices()
            .rfind(|it| self.step(*it).is_builder() && self.graph.precedes(*it, step));
        Some((builder.map_or_else(|| edge.to.clone(), |builder| vec![builder]), REPAIR_TRIES))
    }

    pub(super) fn has_tries(&self, step: StepIndex) -> bool {
        let sent = self.steps[step].sent;
        self.way_back(step).is_some_and(|(_, tries)| sent.used + 1 < tries + sent.extra)
    }

    pub(super) fn takes_returns(&self, target: StepIndex) -> bool {
        let taken = self.steps[target].taken;
        self.step(target).max_returns.is_none_or(|most| taken.used < most + taken.extra)
    }

    fn can_go_back(&self, step: StepIndex) -> bool {
        // Budgets bind the agents, and never a person who asks for a revision.
        let by_a_person = matches!(self.step(step).kind, StepKind::Ask(_));
        self.way_back(step).is_some_and(|(targets, _)| {
            by_a_person
                || (self.has_tries(step)
                    && targets.iter().all(|target| self.takes_returns(*target)))
        })
    }
}

impl Scope<'_> {
    /// A failure with nowhere left to go.
    fn impasse(self, index: StepIndex) -> Go<FlowDecision> {
        let (run, step) = (self.run, self.run.step(index));
        let result = &run.steps[index].result;
        let spent = match run.way_back(index) {
            Some(_) if run.has_tries(index) => {
                ", and the step that it goes back to takes no more returns".into()
            }
            Some(_) => format!(" in {}", count(run.steps[index].sent.used as usize + 1, "round")),
            None => String::new(),
        };
        let reason = format!("`{}` failed{spent}: {}", step.id, result.summary);
        let fail = FlowDecision::Halted(Halt {
            retry: vec![self.slot("")],
            ..Halt::new(Status::Fail, &reason)
        });
        let red: Vec<_> = match &step.kind {
            StepKind::Checks(checks) => {
                run.unproven(checks).iter().map(|check| check.name.clone()).collect()
            }
            _ => Vec::new(),
        };
        if run.flow.attendance != Attendance::Person
            || (run.way_back(index).is_none() && red.is_empty())
        {
            return Ok(fail);
        }

        let mut notice = None;
        for asked in 0.. {
            let said = self.ask(&format!("answer{asked}"), || {
                self.impasse_card(index, &reason, &red, notice)
            })?;
            match said.word {
                Word::Approve | Word::Revise => {
                    return Ok(FlowDecision::Granted {
                        steps: vec![index],
                        note: said.text.clone(),
                    });
                }
                Word::Waive => match self.waiver(&said.text, &red) {
                    Ok(waiver) => {
                        return Err(Pending(Box::new(Next::Record(Decision::Waived(waiver)))));
                    }
                    Err(refusal) => notice = Some(refusal),
                },
                _ => break,
            }
        }
        Ok(fail)
    }

    fn impasse_card(
        self,
        index: StepIndex,
        reason: &str,
        red: &[String],
        notice: Option<String>,
    ) -> Card {
        let run = self.run;
        let goes_back = run.way_back(index).is_some();
        let mut choices = vec![Choice::likely(
            Word::Approve,
            if goes_back { "allow one more round" } else { "run it again" },
        )];
        choices.extend(
            goes_back.then(|| Choice::likely(Word::Revise, "allow one more round, with a note")),
        );
        choices.extend(
            (!red.is_empty()).then(|| Choice::likely(Word::Waive, "stop requiring a check")),
        );
        choices.extend([
            Choice::likely(Word::Reject, "fail the run"),
            Choice::likely(Word::Stop, "pause the run"),
        ]);
        let before = red
            .iter()
            .filter(|name| run.checks.red_before.contains(name))
            .map(|name| format!("{name} was red before this run."));
        let sections = vec![
            Section::new("", Tone::Warning, notice),
            Section::new("", Tone::Bad, [reason]),
            Section::new("", Tone::Plain, before),
            Section::quote(
                "The last evidence",
                &truncate_start(&run.steps[index].result.reply, 4000),
            ),
        ];
        let diff = run.tree.so_far.clone().filter(|span| span.moved());
        Card {
            title: format!("{} has no round left", run.step(index).id),
            sections,
            diff,
            choices,
            ..Card::default()
        }
    }

    fn waiver(self, text: &str, red: &[String]) -> Result<Waiver, String> {
        let Some((check, reason)) = after_name(text, red).filter(|(_, reason)| !reason.is_empty())
        else {
            return Err(format!("Name one of {}, and give a reason.", format::list(red)));
        };
        let required = self.run.required_checks();
        if required.iter().all(|(_, it)| it.name == check || self.run.checks.is_waived(it)) {
            return Err("At least one check must still pass.".into());
        }
        Ok(Waiver { check: check.to_owned(), reason: reason.to_owned() })
    }
}

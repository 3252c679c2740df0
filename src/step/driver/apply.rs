//! Moving from phase to phase as the journal grows. The record keeps what happened, and nothing here
//! decides anything.

use super::reasons::fails_since_a_drop;
use super::step_loop::{Phase, StepLoop, Stop};
use crate::core::words::{Act, act_of};
use crate::core::{Stretch, sections};
use crate::protocol::{
    Action, Authority, Cause, Decision, Effect, Entry, Event, Id, Intent, Outcome, Reply, Request,
    Resumption, Said, Section, StepDecision, Tone, Word,
};
use crate::text::truncate_start;
use crate::view::format;

const SEARCH_WAS_CUT: &str = "The search stopped at its time limit, so it may have missed the best \
    file. Name the file, or work from a folder further down.";

impl StepLoop {
    /// Takes in the next entry of the journal.
    pub(super) fn apply(&mut self, entry: &Entry) {
        let running = self.record.requests().next().cloned();
        let turn_before = self.turn().number;
        let is_at_an_obstacle =
            self.record.card.as_ref().is_some_and(|(_, card)| card.is_about_an_obstacle());
        // An install clears the faults that it is for.
        if let Event::Began(_, Request { effect: Effect::Install(_), .. }) = &entry.event {
            self.clear_due_installs();
        }

        self.record.apply(entry);
        self.projection.follow(&self.setup, &self.record);
        if self.turn().number != turn_before {
            self.phase = Phase::Evaluate;
        }

        match &entry.event {
            Event::Started(_) | Event::Closed(_) => {}
            Event::Resumed(resumption) => self.on_resume(resumption),
            Event::Decided(decision) => self.on_decision(decision),
            Event::Told(_) => self.on_note(),
            Event::Asked(_, card) if card.asks_an_agents_question() => self.phase = Phase::Question,
            Event::Asked(..) => {}
            Event::Answered(_, Reply::Said(said))
                if is_at_an_obstacle && said.word != Word::Stop =>
            {
                self.upkeep.needs_survey = true;
                if said.word == Word::Revise {
                    self.on_note();
                }
            }
            Event::Answered(card, reply) => self.on_reply(*card, reply),
            Event::Began(_, request) => self.on_effect_began(request),
            Event::Ended(_, outcome) => {
                if let Some(request) = running {
                    self.on_effect_ended(&request, outcome, turn_before);
                }
            }
            Event::Signalled(signal) => {
                if !matches!(self.stop, Some(Stop::Signalled(_))) {
                    self.stop = Some(Stop::Signalled(*signal));
                }
            }
        }
    }

    fn on_decision(&mut self, decision: &Decision) {
        if matches!(decision, Decision::Allowed(_) | Decision::WentInPlace) {
            self.upkeep.tried_setup = false;
        }
        self.upkeep.needs_survey |= *decision == Decision::WentInPlace;

        match decision {
            Decision::Step(StepDecision::Assessed { policy, .. }) => {
                self.phase = Phase::Propose(Intent::Policy(policy.selected));
            }
            Decision::Step(StepDecision::Proposed { .. }) => self.phase = Phase::Review,
            Decision::Step(StepDecision::Rejected(reason)) => {
                self.stop = None;
                self.notify(Tone::Warning, reason);
                self.settle_as_rejected();
            }
            Decision::Step(StepDecision::Settled { .. }) => {
                self.upkeep.needs_survey |= self.options.read_only;
            }
            Decision::Recast(_) => self.on_new_seats(self.record.last_word() == Some(Word::Worker)),
            Decision::FellBack(_) => self.on_new_seats(false),
            Decision::CallAgain(_) => {
                if let Some(fault) = &self.record.turns.fault {
                    let refusal = Section::new("", Tone::Bad, fault.message.lines());
                    self.notices.retain(|notice| *notice != refusal);
                }
            }
            Decision::Flow(_) | Decision::Planned(_) => {}
            _ if self.turn().amendment.is_some() => {
                self.upkeep.rewrites = 0;
                self.phase = Phase::Settle;
            }
            // A word changed nothing that counts as a step, or a yes to the work did not hold.
            _ => {
                self.stop.take_if(|stop| matches!(stop, Stop::Finished | Stop::Accepted(_)));
                self.phase = self.phase_of_card();
            }
        }
    }

    /// The seats have changed, so the card is shown afresh. After a switch, the new worker is called
    /// if the old one was to be.
    fn on_new_seats(&mut self, is_a_switch: bool) {
        let was_to_work = match self.turn().action() {
            Some(Action::AskUser) | None => self.last_call().is_some_and(|call| !call.result.ok),
            Some(action) => action.agent().is_some(),
        };
        let calls_the_new_one = is_a_switch && was_to_work;
        self.upkeep.has_a_note |= calls_the_new_one;

        match self.phase {
            Phase::ActOn(_) | Phase::Propose(_) if calls_the_new_one => {
                self.phase = Phase::Evaluate;
            }
            Phase::ActOn(_) => self.phase = self.phase_of_card(),
            _ => {}
        }
    }

    fn settle_as_rejected(&mut self) {
        if self.turn().intent == Some(Intent::Install) {
            self.clear_due_installs();
        }
        self.phase = Phase::Settle;
    }

    /// Notes that the install that was due has begun, or was declined.
    fn clear_due_installs(&mut self) {
        self.upkeep.tried_setup |= !self.record.checks.setup_faults.is_empty();
        self.upkeep.installs.clear();
    }

    fn on_resume(&mut self, resumption: &Resumption) {
        self.stop = None;
        self.upkeep.needs_survey = true;
        match self.phase {
            Phase::Execute(_) if self.turn().began_on.is_some() => {
                let next = self.turn().effects().get(self.turn().results.len());
                // A call that is still to be made was waiting for a limit.
                let was_cut_short = next.is_some_and(|effect| !matches!(effect, Effect::Work(_)));
                self.upkeep.checks_held |= was_cut_short;
                self.phase = Phase::Settle;
            }
            // An approval that was not used has lapsed, and so has a drop that was not carried out.
            Phase::Execute(_)
            | Phase::Review
            | Phase::Inform
            | Phase::ActOn(Said { word: Word::Drop, .. }) => {
                self.phase = self.phase_of_card();
            }
            Phase::Question => self.phase = Phase::Evaluate,
            _ => {}
        }

        if !resumption.flow.seats.is_empty() {
            self.on_new_seats(resumption.worker.is_some());
        }
        if resumption.flow.note.is_some() {
            self.on_note();
        }
    }

    /// Has the worker called next, since a note for it has come from outside an ordinary card.
    fn on_note(&mut self) {
        self.upkeep.has_a_note = true;
        self.upkeep.rewrites = 0;
        if !matches!(self.phase, Phase::Execute(_) | Phase::Settle | Phase::ActOn(_)) {
            self.phase = Phase::Evaluate;
        }
    }

    fn on_reply(&mut self, card: Id, reply: &Reply) {
        match reply {
            Reply::Withdrawn => {}
            Reply::Unanswered(silence) => self.stop = Some(Stop::Unanswered(*silence)),
            Reply::Void => {
                self.notify(
                    Tone::Warning,
                    "The files changed after you were asked, so your answer did not count.",
                );
                self.upkeep.needs_survey = true;
                self.phase = self.phase_of_card();
            }
            // What the card said stays unread, for a resumed run to say again.
            Reply::Said(Said { word: Word::Stop, .. }) => self.stop = Some(Stop::Typed),
            Reply::Said(Said { word: Word::Reject, .. }) if self.options.read_only => {
                self.stop = Some(Stop::Typed);
            }
            Reply::Said(said) if self.phase == Phase::Question => {
                self.phase = Phase::Evaluate;
                self.upkeep.needs_survey = true;
                if !said.text.is_empty() {
                    self.notices.clear();
                    self.on_note();
                }
            }
            Reply::Said(said) => {
                self.notices.clear();
                self.setup.notes.clear();
                if !said.word.is_about_a_part() {
                    self.shown = self.record.tree.current().cloned();
                }
                match said.word {
                    Word::Approve | Word::Always => self.on_approval(card),
                    Word::Accept => self.stop = Some(Stop::Accepted(said.text.clone())),
                    _ => self.on_word(said),
                }
            }
        }
    }

    fn on_approval(&mut self, card: Id) {
        match self.turn().action() {
            Some(Action::Finish) => self.stop = Some(Stop::Finished),
            Some(Action::AskUser) => self.phase = Phase::Inform,
            _ => self.phase = Phase::Execute(Authority::Card(card)),
        }
    }

    fn on_word(&mut self, said: &Said) {
        // The person may have edited by hand while they thought.
        self.upkeep.needs_survey |= said.word == Word::Text || !self.record.tree.is_unreadable;
        if matches!(said.word, Word::Text | Word::Revise) {
            self.upkeep.rewrites = 0;
        }
        // The rules would not call the worker here, and would only ask again.
        let has_no_calls_left =
            self.record.consent.can_type() && self.calls_left(self.current_worker()) == 0;
        let is_stuck = has_no_calls_left || fails_since_a_drop(self);
        if said.word == Word::Text && !said.text.is_empty() && is_stuck {
            self.upkeep.has_a_note = true;
        }

        if let Some(action) = said.word.action() {
            self.phase = Phase::Propose(Intent::Chosen(action));
            return;
        }
        self.phase = match (said.word, act_of(said.word)) {
            (Word::Reject, _) => return self.on_reject(),
            (Word::Text, _) => Phase::Settle,
            (Word::Revise, _) => Phase::Propose(Intent::Revise),
            (Word::Edit, _) => self.phase_of_card(),
            (_, Act::Run(_)) => Phase::Propose(Intent::Word(said.clone())),
            (Word::Extend, _) | (_, Act::Decide(_) | Act::Point) => Phase::ActOn(said.clone()),
            (_, Act::Answer) => Phase::Evaluate,
        };
    }

    /// A bare `reject` of a card that the person asked for only takes their word back.
    fn on_reject(&mut self) {
        if self.turn().intent == Some(Intent::Revise) {
            self.upkeep.has_a_note = false;
        }
        match (&self.turn().rejection, self.turn().proposal_behind_a_word()) {
            (None, Some(action)) => self.phase = Phase::Propose(Intent::Policy(action)),
            _ => self.settle_as_rejected(),
        }
    }

    fn on_effect_began(&mut self, request: &Request) {
        if !request.is_a_step_of_its_own() {
            return;
        }
        self.phase = Phase::Execute(request.authority);
        match request.effect {
            Effect::Work(_) => {
                self.upkeep.rewrites = 0;
                self.upkeep.has_a_note = false;
            }
            Effect::Check(_) => self.upkeep.checks_held = false,
            _ => {}
        }
    }

    /// `turn` is the number of the iteration that the effect ran in.
    fn on_effect_ended(&mut self, request: &Request, outcome: &Outcome, turn: u32) {
        if *outcome != Outcome::Interrupted {
            self.upkeep.was_exchanged = matches!(outcome, Outcome::Exchanged(_));
        }
        match (&request.effect, outcome) {
            (Effect::Survey(_), _) => self.on_survey_ended(outcome),
            (_, Outcome::Opened(opened)) if opened.made.is_some() => self.on_worktree_made(),
            (Effect::Evaluate(_), Outcome::Evaluated(evaluation)) => {
                self.phase = Phase::Assess(evaluation.clone());
            }
            (Effect::Evaluate(_), _) => self.on_evaluation_failed(turn),
            (_, Outcome::Failed(cause)) if request.authority == Authority::Protect => {
                let lead = "The agent changed protected paths, and they could not be put back.";
                self.notify(Tone::Bad, format!("{lead} {cause}"));
            }
            _ if request.is_a_step_of_its_own() => self.on_step_ended(&request.effect, outcome),
            _ => {}
        }
    }

    /// Dependencies that are not as locked are installed before anything else runs.
    fn on_worktree_made(&mut self) {
        let installs = &self.record.tree.workplace.installs;
        if !installs.is_empty()
            && self.record.tree.attempts.is_empty()
            && self.phase == Phase::Review
        {
            self.upkeep.installs.clone_from(installs);
            self.phase = Phase::Evaluate;
        }
    }

    fn on_evaluation_failed(&mut self, turn: u32) {
        let failure = self.record.turns.numbered(turn).and_then(|turn| turn.failure.clone());
        match failure {
            Some(_) if turn == self.turn().number => self.phase = Phase::Recover,
            // No iteration is left to recover in.
            Some(failure) => self.notify(Tone::Bad, failure.message),
            None => {}
        }
    }

    fn on_step_ended(&mut self, effect: &Effect, outcome: &Outcome) {
        self.upkeep.checks_held |= outcome.was_cut_short();
        match (effect, outcome) {
            (Effect::Work(call), _) => {
                let report = outcome.worker_report();
                match &report.fault {
                    Some(fault) => self.notify(Tone::Bad, &fault.message),
                    // The next card is about the plan.
                    None if self.record.turns.is_planning => {}
                    None => {
                        self.notices
                            .push(sections::claim(call.profile.engine.name(), &report.text));
                    }
                }
            }
            (Effect::Install(install), Outcome::Ran(report)) if !report.exit.is_success() => {
                self.notify(Tone::Bad, format!("`{}` failed ({}).", install.command, report.exit));
                self.notices.push(Section::quote("", &truncate_start(&report.output, 1000)));
            }
            (_, Outcome::FoundSoFar(_)) => self.notify(Tone::Warning, SEARCH_WAS_CUT),
            (_, Outcome::Undone(_)) => self.upkeep.installs.clear(),
            (_, Outcome::Failed(message)) => self.notify(Tone::Bad, message),
            _ => {}
        }
    }

    fn on_survey_ended(&mut self, outcome: &Outcome) {
        match (outcome, self.record.tree.stretches.last().cloned()) {
            (Outcome::Surveyed(survey), Some(stretch)) => {
                self.upkeep.needs_survey = false;
                self.shown.get_or_insert_with(|| survey.snapshot.clone());
                self.on_tree_surveyed(stretch);
            }
            (Outcome::Failed(message), last) => {
                self.upkeep.needs_survey = false;
                if last.is_none() {
                    self.stop = Some(Stop::FirstSurveyFailed);
                }
                self.notify(Tone::Bad, message);
                self.drop_the_suggestion();
            }
            _ => {}
        }
    }

    /// Acts on a change to the tree, according to who made it.
    fn on_tree_surveyed(&mut self, stretch: Stretch) {
        let paths = format::paths(&stretch.changes);
        let has_moved = stretch.span.moved();
        match stretch.cause {
            Cause::Worker | Cause::Unwatched if has_moved || !self.turn().reached_no_model() => {
                self.upkeep.installs = stretch.installs;
            }
            Cause::Outside if has_moved => {
                self.notify(Tone::Warning, format!("Changed outside this run: {paths}"));
                self.drop_the_suggestion();
            }
            Cause::Check if has_moved => {
                self.upkeep.rewrites += 1;
                let notice =
                    format!("While the checks ran, {paths} changed, so they must run again.");
                self.notify(Tone::Warning, notice);
            }
            Cause::Check if self.turn().results.iter().any(|result| result.was_disturbed()) => {
                self.upkeep.rewrites += 1;
            }
            Cause::Check => self.upkeep.rewrites = 0,
            _ => {}
        }
    }

    /// Drops a suggestion that was made for a tree which is no longer there.
    fn drop_the_suggestion(&mut self) {
        let is_the_policys = match &self.phase {
            Phase::Assess(_) | Phase::Propose(Intent::Policy(_)) => true,
            Phase::Review => matches!(self.turn().intent, Some(Intent::Policy(_))),
            _ => false,
        };
        if is_the_policys {
            self.phase = Phase::Evaluate;
        }
    }
}

//! How the journal's entries become the step loop's [`Turn`]s.

use std::sync::Arc;

use super::turn::{Amendment, Finished, Happened, Response, Turn};
use super::{Begun, CheckRun, RunRecord};
use crate::protocol::{
    Action, Allow, Authority, Card, Cause, Decision, Effect, EvaluationFailure, Intent, Outcome,
    Request, Said, StepDecision, Word,
};

impl RunRecord {
    /// Takes a decision into the current iteration.
    pub(super) fn turn_decided(&mut self, decision: &Decision) {
        match decision {
            Decision::Step(decision) => self.step_decided(decision),
            Decision::Waived(waiver) => {
                self.amended(Word::Waive, format!("{}: {}", waiver.check, waiver.reason));
            }
            Decision::Allowed(grant) => self.amended(Word::Allow, grant.subject().to_owned()),
            Decision::WentInPlace => self.amended(Word::InPlace, "in your checkout".into()),
            Decision::KnownFailures => {
                self.amended(Word::Known, "old failures do not count".into());
            }
            Decision::Added(check) => self.amended(Word::Check, check.command.to_string()),
            Decision::ActedOn(part) if part.comment.is_empty() => {
                // The checks that a drop makes stale are not the model's to pay for.
                self.budget.iterations = self.budget.iterations.saturating_add(1);
                self.amended(Word::Drop, part.to_string());
            }
            Decision::CallAgain(_) => {
                self.turns.current.results.pop();
            }
            _ => {}
        }
    }

    fn step_decided(&mut self, decision: &StepDecision) {
        let turn = &mut self.turns.current;
        match decision {
            StepDecision::Assessed { evaluation, policy } => {
                turn.evaluation = Some((**evaluation).clone());
                turn.policy = Some(policy.clone());
            }
            StepDecision::Proposed { intent, candidate } => {
                turn.intent = Some(intent.clone());
                turn.considered.push((**candidate).clone());
            }
            StepDecision::Rejected(reason) => {
                turn.responses.push(Response::Overruled(reason.clone()));
                self.rejected("");
            }
            StepDecision::Extended { iterations, worker } => {
                let seat = worker.name();
                self.budget.extend(*iterations, seat, self.spend.calls(seat));
                self.amended(Word::Extend, format!("{iterations} steps, 1 {seat} call"));
            }
            StepDecision::Settled { counted, ruled_out } => {
                if *counted {
                    self.budget.spent += 1;
                }
                if turn.began_on == Some(Authority::Standing(Allow::Reads)) {
                    self.budget.free_reads += 1;
                }
                if turn.was_void() {
                    self.budget.free_voids += 1;
                }
                self.turns.note(Happened::Settled { ruled_out: ruled_out.clone() });
                self.next_turn();
            }
        }
    }

    fn amended(&mut self, word: Word, detail: String) {
        let amendment = Amendment { word, detail };
        self.turns.note(Happened::Amended(amendment.clone()));
        self.turns.current.amendment = Some(amendment);
    }

    /// Takes what a person said at `card` into the current iteration.
    pub(super) fn turn_answered(&mut self, card: &Card, said: &Said) {
        let text = said.text.as_str();
        let ends_the_run =
            said.word == Word::Stop || (said.word == Word::Reject && self.turns.is_read_only);
        if ends_the_run {
            self.turns.current.responses.push(Response::Said(said.clone()));
            return;
        }
        if card.is_about_an_obstacle() {
            match said.word {
                Word::Revise => self.turn_told(text),
                Word::Discard => self.turns.note(Happened::Discarded),
                _ => {}
            }
            return;
        }
        if card.asks_an_agents_question() {
            if !text.is_empty() {
                self.turn_told(&format!("In answer to your question: {text}"));
            }
            return;
        }
        self.proposal_answered(said);
    }

    /// Takes in the answer to an ordinary card of the loop, which proposed a step.
    fn proposal_answered(&mut self, said: &Said) {
        let text = said.text.as_str();
        self.leave_a_failed_turn();
        self.turns.current.responses.push(Response::Said(said.clone()));
        match said.word {
            Word::Reject => {
                self.take_back_the_wording();
                if !text.is_empty() || self.turns.current.proposal_behind_a_word().is_none() {
                    self.rejected(text);
                }
            }
            Word::Text => {
                self.clarify(text);
                self.turns.current.answer = text.to_owned();
            }
            Word::Revise => {
                let is_new = self.clarify(text);
                if is_new {
                    self.turns.current.notes += 1;
                }
            }
            Word::Edit => {
                let before = std::mem::replace(&mut self.brief.instruction, text.to_owned());
                self.turns.current.instruction_before.get_or_insert(before);
            }
            _ => {}
        }
    }

    /// Adds `text` to the person's notes, and returns whether it was new.
    fn clarify(&mut self, text: &str) -> bool {
        self.turns.note(Happened::Said(text.to_owned()));
        let is_new = !text.is_empty() && !self.brief.has_note(text);
        if is_new {
            self.brief.add_note(text);
        }
        is_new
    }

    /// Takes in words for the worker that came at no ordinary card. Even words that were said
    /// before are news then, such as a second "yes".
    pub(super) fn turn_told(&mut self, text: &str) {
        self.turns.note(Happened::Said(text.to_owned()));
        self.brief.add_note(text);
        self.leave_a_failed_turn();
    }

    /// Undoes this iteration's `edit` and `revise`, which hold only with the card that showed them.
    fn take_back_the_wording(&mut self) {
        let turn = &mut self.turns.current;
        if let Some(instruction) = turn.instruction_before.take() {
            self.brief.instruction = instruction;
        }
        let notes = std::mem::take(&mut turn.notes);
        self.brief.take_back(notes);
        self.turns.note(Happened::TookBack(notes));
    }

    fn rejected(&mut self, reason: &str) {
        let action = self.turns.current.action().unwrap_or(Action::AskUser);
        if !reason.is_empty() {
            self.brief.add_reason(format!("On rejecting the step {action}: {reason}"));
        }
        self.turns.note(Happened::Rejected { action, reason: reason.to_owned() });
        self.turns.current.rejection = Some(reason.to_owned());
    }

    /// Notes that a step of the current iteration has begun, and on whose authority.
    pub(super) fn turn_began(&mut self, request: &Request) {
        if !request.is_a_step_of_its_own() {
            return;
        }
        let turn = &mut self.turns.current;
        if turn.began_on.is_none()
            && let Authority::Standing(allow) = request.authority
        {
            turn.responses.push(Response::Standing(allow));
        }
        turn.began_on = Some(request.authority);
        if let Some(seat) = &request.seat {
            self.call_began(seat);
        }
    }

    fn call_began(&mut self, seat: &str) {
        let intent = &self.turns.current.intent;
        let is_a_conversation = *intent == Some(Intent::Revise) && self.consent.can_type();
        if is_a_conversation || self.turns.is_planning {
            self.budget.keep_room_for_a_repair(seat, self.spend.calls(seat));
        }
        if *intent == Some(Intent::Build) {
            self.turns.is_planning = false;
        }
    }

    /// Takes the end of an effect into the current iteration. The other parts of the record have
    /// taken it in already.
    pub(super) fn turn_ended(&mut self, begun: &Begun, outcome: &Outcome, ms: u64) {
        let request = &begun.request;
        match (&request.effect, outcome) {
            (Effect::Survey(_), Outcome::Surveyed(_)) => self.turn_surveyed(),
            (Effect::Evaluate(_), _) => self.evaluation_ended(outcome),
            (_, Outcome::Undone(report)) if request.authority == Authority::Protect => {
                self.turns.note(Happened::PutBack(report.restored.clone()));
            }
            _ if request.is_a_step_of_its_own() => {
                self.finished(request, outcome, ms.saturating_sub(begun.ms));
            }
            _ => {}
        }
    }

    fn finished(&mut self, request: &Request, outcome: &Outcome, took_ms: u64) {
        let mut tries = 1;
        let mut decisive_result = None;
        match (&request.effect, outcome) {
            (_, Outcome::Found(hits) | Outcome::FoundSoFar(hits)) => {
                self.brief.hits.clone_from(hits);
            }
            (_, Outcome::Issue(issue)) => self.brief.set_issue(issue),
            (Effect::Check(check), _) => {
                tries = self.checks.result(check).map_or(1, |run| run.tries);
            }
            (Effect::Work(_), _) => {
                self.turns.fault = outcome.worker_report().fault;
                decisive_result = self.turns.decisive_result.clone();
            }
            _ => {}
        }

        let finished = Arc::new(Finished {
            action: self.turns.current.action().unwrap_or(Action::RunCommand),
            label: request.label.clone(),
            effect: request.effect.clone(),
            outcome: outcome.clone(),
            took_ms,
            tries,
            undid_an_attempt: self.tree.undone,
            instruction: self.brief.instruction.clone(),
            generation: self.checks.generation,
            decisive_result,
        });
        self.turns.note(Happened::Finished(Arc::clone(&finished)));
        self.turns.current.results.push(finished);
    }

    /// Picks the result that says most about the current tree: a failure, even if another check has
    /// passed since. While the tree has no result, the last choice stands.
    pub(super) fn update_the_decisive_result(&mut self) {
        let runs = self.checks.latest_runs();
        let Some(latest) = runs.last() else { return };
        if latest.generation != self.checks.generation {
            return;
        }
        let checklist = self.checklist();
        let still_fails = |run: &CheckRun| {
            let is_required = checklist.required.iter().any(|check| check.name == run.check.name);
            is_required && self.checks.last_result(&run.check).is_some_and(|last| !last.passed())
        };
        let telling = *runs.iter().rfind(|run| still_fails(run)).unwrap_or(latest);
        if self.turns.decisive_result.as_ref() != Some(telling) {
            self.turns.decisive_result = Some(telling.clone());
        }
    }

    fn evaluation_ended(&mut self, outcome: &Outcome) {
        let failure = match outcome {
            Outcome::Evaluated(_) | Outcome::Interrupted => return,
            _ if self.signal.is_some() => return,
            Outcome::NotEvaluated(failure) => failure.clone(),
            Outcome::Failed(message) => EvaluationFailure::of_the_request(message),
            _ => EvaluationFailure::of_the_request("The request was cancelled."),
        };
        self.budget.spent += 1;
        self.turns.note(Happened::NotEvaluated);
        self.turns.current.failure = Some(failure);
        if self.budget.iterations_left() == 0 {
            self.next_turn();
        }
    }

    fn turn_surveyed(&mut self) {
        let Some(stretch) = self.tree.stretches.last() else { return };
        let turn = &mut self.turns.current;
        let has_moved = stretch.span.moved();
        if stretch.cause.is_a_worker() && (has_moved || !turn.reached_no_model()) {
            turn.edits = Some(stretch.changes.clone());
            turn.change = Some(stretch.span.clone());
        } else if stretch.cause == Cause::Undo && turn.is_for(Word::Undo) {
            turn.change = Some(stretch.span.clone());
        }
        if has_moved {
            let changes = stretch.changes.clone();
            let modified = self.tree.modified_paths();
            self.turns.note(Happened::Changed { cause: stretch.cause, changes, modified });
        }
    }

    /// Takes a resume into the current iteration, with the new limit on iterations if a person gave
    /// one.
    pub(super) fn turn_resumed(&mut self, max_iterations: Option<u32>) {
        self.budget.iterations = max_iterations.unwrap_or(self.budget.iterations);
        if let Some(fault) = &self.turns.fault {
            self.turns.note(Happened::ResumedAfter(fault.kind));
        }
        self.leave_a_failed_turn();
    }

    /// Ends the current iteration if its evaluation failed. Such a one lasts until a person does
    /// anything but stop.
    fn leave_a_failed_turn(&mut self) {
        if self.turns.current.failure.is_some() {
            self.next_turn();
        }
    }

    fn next_turn(&mut self) {
        let number = self.turns.current.number + 1;
        let next = Turn { number, since: self.tree.stretches.len(), ..Turn::default() };
        self.turns.past.push(std::mem::replace(&mut self.turns.current, next));
        self.memos.turn_ended();
    }
}

//! Handing each entry of the journal to the parts of the record. Nothing here decides anything.

use super::memos::Changed;
use super::{Begun, RunRecord};
use crate::protocol::{
    Authority, Concessions, Decision, Effect, Entry, Event, FlowDecision, Id, Outcome, Place,
    Reply, Request, Resumption, SandboxTerms, Seating, Word, WorkerCall,
};

impl RunRecord {
    /// Takes in one entry.
    pub(crate) fn apply(&mut self, entry: &Entry) {
        match &entry.event {
            Event::Started(setup) => self.limits.set_terms(&setup.limits, entry.at),
            Event::Resumed(resumption) => {
                self.limits.set_terms(&resumption.limits, entry.at);
                self.resumed(resumption);
            }
            Event::Decided(decision) => self.decided(decision),
            Event::Told(note) => {
                self.errand = None;
                self.memos.told();
                self.told(note);
            }
            Event::Asked(id, card) => {
                self.memos.asked(card.slot.as_ref(), self.tree.stretches.len());
                self.review.shown_as_new.clone_from(&card.since);
                self.conversations.answer_lapsed();
                self.last_id = id.0;
                self.card = Some((*id, card.clone()));
            }
            Event::Answered(id, reply) => self.card_answered(*id, reply),
            Event::Began(id, request) => self.began(*id, request, entry),
            Event::Ended(id, outcome) => {
                if let Some(begun) = self.running.remove(id) {
                    self.ended(*id, &begun, outcome, entry);
                }
            }
            Event::Signalled(signal) => self.signal = self.signal.or(Some(*signal)),
            Event::Closed(ending) => self.ending = Some(ending.clone()),
        }
        self.limits.time_passed(entry.at);
        if !self.is_a_workflow() {
            self.update_the_decisive_result();
        }
    }

    fn resumed(&mut self, resumption: &Resumption) {
        let changes = &resumption.flow;
        let was_signalled = self.signal.take().is_some();
        self.ending = None;
        self.conversations.answer_lapsed();
        self.errand = None;
        if let Some(terms) = &resumption.sandbox {
            self.set_sandbox(terms);
        }

        self.proof.resumed(changes.proving, was_signalled);
        self.concede(&resumption.concessions);
        if let Some(challenger) = &resumption.challenger {
            self.challenge.wanted = Some((**challenger).clone());
        }

        self.tree.run_slept();
        self.tree.workplace.resumed();
        self.tree.may_hold_new_secrets = true;
        self.spend.resumed(changes);
        self.consent.resumed(resumption);
        self.pull.resumed(changes);
        if let Some(terms) = &changes.pull
            && !self.pull.has_begun()
        {
            self.tree.task.build_on(terms.carried_work.clone());
        }
        self.conversations.images.extend(resumption.images.iter().cloned());

        let seats_before = self.roster.seats.clone();
        self.recast(&changes.seats);
        if !resumption.engines.is_empty() {
            self.roster.engines.clone_from(&resumption.engines);
        }
        let has_new_seats = self.roster.seats != seats_before;
        // A yes to one route is none to another.
        let has_a_new_route =
            changes.pull.is_some() && self.pull.accepted.is_none() && !self.pull.is_published;
        self.memos.resumed(Changed { seats: has_new_seats, route: has_a_new_route });

        if !self.is_a_workflow() {
            if let Some(agent) = resumption.worker {
                self.roster.chosen = Some(agent.name().to_owned());
            }
            self.turn_resumed(resumption.max_iterations);
        }
        if let Some(note) = &changes.note {
            self.told(note);
        }
    }

    /// Takes in new terms for the sandbox, and voids the results that the old ones may have spoilt.
    fn set_sandbox(&mut self, terms: &SandboxTerms) {
        let was_in_the_way = self.checks.has_a_refusal() || !self.grants_needed().is_empty();
        if was_in_the_way && *terms != self.sandbox {
            self.checks.sandbox_changed();
        }
        self.sandbox = terms.clone();
    }

    fn decided(&mut self, decision: &Decision) {
        self.memos.decided(decision, self.tree.stretches.len());
        self.checks.decided(decision);
        self.notices.decided(decision);
        self.review.decided(decision, self.answered.as_ref().map(|(card, _)| *card));
        match decision {
            Decision::Flow(decision) => self.flow_decided(decision),
            Decision::Recast(seating) => {
                self.recast(seating);
                if self.last_word() == Some(Word::Worker) && !self.is_a_workflow() {
                    self.roster.chosen = seating.keys().next().cloned();
                }
            }
            Decision::Allowed(grant) => self.sandbox.own.add(grant),
            Decision::WentInPlace => self.tree.go_in_place(),
            Decision::KnownFailures => {
                self.concede(&Concessions { known_failures: true, ..Concessions::default() });
            }
            Decision::Dismissed(tests) => {
                self.challenge.dismiss(tests);
                self.proof.void();
            }
            Decision::Planned(effects) => self.errand = Some(effects.clone()),
            Decision::CarriedOut(_) | Decision::Refused(_) => self.errand = None,
            Decision::CallAgain(slot) => self.spend.give_back(slot),
            Decision::FellBack(seat) => {
                self.notices.fell_back(self.roster.seats.get(seat));
                self.recast(&self.roster.fallback_of(seat));
            }
            _ => {}
        }
        if !self.is_a_workflow() {
            self.turn_decided(decision);
        }
    }

    /// Takes in what a person has settled, and drops the results that this outdates.
    fn concede(&mut self, more: &Concessions) {
        let before = self.proof.concessions.clone();
        self.proof.concessions = before.with(more);
        if self.proof.concessions != before {
            self.proof.void();
        }
        if more.known_failures && !before.known_failures && !self.checklist().failed().is_empty() {
            self.checks.excuse_old_failures();
        }
    }

    fn flow_decided(&mut self, decision: &FlowDecision) {
        self.findings.decided(decision);
        self.consent.decided(decision);
        self.pull.decided(decision, self.conversations.replies.len());
        if let Some(planned) = &mut self.planned {
            planned.decided(decision);
        }
        match decision {
            FlowDecision::Ended(_, result) | FlowDecision::Unproven(_, result) => {
                self.brief.add_note(&result.said);
            }
            FlowDecision::Granted { note, .. } => self.brief.add_note(note),
            FlowDecision::Published => self.tree.task.published(),
            _ => {}
        }
    }

    fn recast(&mut self, seating: &Seating) {
        for (seat, profile) in seating {
            let before = self.roster.seats.insert(seat.clone(), profile.clone());
            if before.is_none_or(|before| before.engine != profile.engine) {
                self.budget.renew(seat, self.spend.calls(seat));
            }
        }
    }

    /// Returns the word that answered the last card.
    pub(crate) fn last_word(&self) -> Option<Word> {
        match &self.answered {
            Some((_, Reply::Said(said))) => Some(said.word),
            _ => None,
        }
    }

    fn told(&mut self, note: &str) {
        self.conversations.close_the_question();
        self.transcript.told(note);
        self.review.noted(note, self.conversations.replies.len());
        if self.is_a_workflow() {
            self.brief.add_note(note);
        } else {
            self.turn_told(note);
        }
    }

    fn card_answered(&mut self, id: Id, reply: &Reply) {
        let card = self.card.take().map(|(_, card)| card);
        if let Some(card) = &card {
            if let Some(slot) = &card.slot {
                self.memos.answered(slot, reply);
            }
            let doubts = self.doubts();
            self.tree.answered(card, reply);
            self.consent.answered(card, reply, &self.tree, doubts);
            self.pull.answered(card, reply);
            self.challenge.answered(card, reply);
        }
        self.checks.answered(reply);
        self.notices.answered(reply);
        if let (Reply::Said(said), Some(card)) = (reply, &card) {
            let replies = self.conversations.replies.len();
            self.review.answered(card, said, self.tree.task_so_far(), replies);
            self.transcript.answered(said);
            self.conversations.answered(id, card, said);
            if !self.is_a_workflow() {
                self.turn_answered(card, said);
            }
        }
        self.answered = Some((id, reply.clone()));
    }

    fn began(&mut self, id: Id, request: &Request, entry: &Entry) {
        if let Some(slot) = &request.slot {
            self.memos.begin(slot, self.tree.stretches.len());
        }
        // A model can think for long, and nothing of ours edits meanwhile.
        if matches!(request.effect, Effect::Evaluate(_)) && self.running.is_empty() {
            self.tree.stop_watching();
        }
        if matches!(request.effect, Effect::Work(_)) {
            self.conversations.answer_lapsed();
            let latest = self.challenge_result().cloned();
            self.challenge.began(&request.effect, latest.as_ref());
        }
        self.tree.began(&request.effect);
        self.checks.began(&request.effect);
        self.spend.began(request);
        self.review.began(&request.effect);
        if !self.is_a_workflow() {
            self.turn_began(request);
        }
        self.last_id = id.0;
        self.running.insert(id, Begun { request: request.clone(), ms: entry.ms, at: entry.at });
    }

    fn ended(&mut self, id: Id, begun: &Begun, outcome: &Outcome, entry: &Entry) {
        let request = &begun.request;
        let is_signalled = self.signal.is_some();
        if let Some(slot) = &request.slot {
            self.memos.ended(slot, outcome, is_signalled);
        }
        self.limits.ended(&request.effect, outcome, entry.at);
        self.review.ended(request, outcome);
        self.transcript.ended(request, outcome);
        if matches!(outcome, Outcome::Surveyed(_)) && self.tree.task.is_stale {
            self.proof.void();
        }
        self.tree.ended(request, outcome, is_signalled);
        self.pull.ended(&request.effect, outcome);
        self.checks.ended(request, outcome, &self.tree, self.turns.current.number);
        self.proof.ended(&request.effect, outcome, &self.checks, begun.at, entry.at);
        if self.challenge.ended(&request.effect, outcome, is_signalled) {
            self.proof.void();
        }
        self.notices.ended(request, outcome, self.worktree.is_some());

        match (&request.effect, outcome) {
            (Effect::Work(call), _) => self.call_ended(id, request, call, outcome, entry.ms),
            (Effect::Challenge(_), _) => {
                let report = outcome.worker_report();
                let seat = request.paying_seat().unwrap_or_default();
                self.spend.called(seat, request.slot.as_ref(), report.usage, &report);
                self.spend.by_call.insert(id, report.usage);
            }
            (Effect::Undo { .. }, Outcome::Undone(_))
                if self.tree.undone && matches!(request.authority, Authority::Card(_)) =>
            {
                self.conversations.undone(self.tree.attempts.len());
            }
            (_, Outcome::Evaluated(evaluation)) => self.spend.evaluated(evaluation),
            (_, Outcome::Surveyed(survey)) => {
                self.findings.follow(&survey.moved_lines);
                if let Some(stretch) = self.tree.stretches.last() {
                    self.conversations.surveyed(&stretch.span);
                }
            }
            (_, Outcome::Opened(opened)) if self.is_a_workflow() => {
                self.worktree = Some(opened.root.clone());
            }
            (Effect::Fingerprint(span), Outcome::Fingerprinted(files)) => {
                self.consent.hashed(span, files);
            }
            _ => {}
        }
        if !self.is_a_workflow() {
            self.turn_ended(begun, outcome, entry.ms);
        }
    }

    /// Takes in the reply, the session and the cost of a seat's call, which ended at `ms`.
    fn call_ended(
        &mut self,
        id: Id,
        request: &Request,
        call: &WorkerCall,
        outcome: &Outcome,
        ms: u64,
    ) {
        let Some(seat) = &request.seat else { return };
        let slot = request.slot.as_ref();
        let place = slot.map_or(Place::Turn, |slot| slot.place);
        let report = outcome.worker_report();

        self.conversations.replied(seat, call, &report, ms, self.tree.attempts.len());
        let usage = self.conversations.keep_session(seat, place, call, &report);
        self.spend.called(seat, slot, usage, &report);
        self.spend.by_call.insert(id, usage);
    }
}

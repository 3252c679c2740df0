//! Taking in the journal, entry by entry. Nothing here decides anything.

use super::turn::Response;
use super::{Phase, StepDriver, Stop, Turn, trace_log, view};
use crate::core::Begun;
use crate::protocol::*;

impl StepDriver {
    pub(super) fn take_in(&mut self, entry: &Entry) {
        (self.metrics.timings.elapsed_ms, self.trace.now) = (entry.ms, entry.at);
        let (begun, phase) =
            (self.record.running.values().next().cloned(), trace_log::phase_name(self));
        self.memos.apply(&entry.event, &self.record);
        // An install clears the faults that it is for.
        if let Event::Began(_, Request { effect: Effect::Install(_), .. }) = &entry.event {
            self.install_settled();
        }
        self.record.apply(entry);
        match &entry.event {
            Event::Started(_) => {}
            Event::Resumed(resumption) => self.resumed(resumption),
            Event::Decided(decision) => self.decided(decision),
            Event::Told(text) => self.told(text),
            Event::Asked(_, card) => {
                if self.phase == Phase::Evaluate && card.offers(Word::Text) {
                    self.phase = Phase::Question;
                }
                self.trace.release();
                self.metrics.counts.approval_requests += u32::from(self.phase == Phase::Review);
                self.metrics.asked_ms = entry.ms;
            }
            Event::Answered(id, reply) => self.answered(*id, reply, phase),
            Event::Began(_, request) => self.began(request),
            Event::Ended(_, outcome) => {
                if let Some(Begun { request, ms, .. }) = begun {
                    self.ended(&request, outcome, entry.ms.saturating_sub(ms));
                }
            }
            Event::Signalled(signal) => {
                if !matches!(self.stop, Some(Stop::Signalled(..))) {
                    self.stop = Some(Stop::Signalled(*signal, phase));
                }
            }
            Event::Closed(_) => {
                match &self.phase {
                    Phase::Recover(failure) => {
                        let decision = (self.stop == Some(Stop::Typed)).then_some("stop");
                        self.trace.push(trace_log::recovery_line(self, failure, decision));
                    }
                    _ if self.stop.is_none() && self.trace.holds_a_line() => {}
                    _ => self.trace_turn(),
                }
                self.trace.close(trace_log::closing_fields(self));
            }
        }
    }

    fn decided(&mut self, decision: &Decision) {
        match decision {
            Decision::Step(StepDecision::Assessed { evaluation, policy }) => {
                self.open_turn();
                // A model's answer was counted when it was asked for.
                self.metrics.counts.evaluations += u32::from(self.phase == Phase::Evaluate);
                self.turn.evaluation = Some((**evaluation).clone());
                self.turn.policy = Some(policy.clone());
                self.phase = Phase::Propose(Intent::Policy(policy.selected));
            }
            Decision::Step(StepDecision::Proposed { intent, candidate }) => {
                self.open_turn();
                self.turn.intent = Some(intent.clone());
                self.turn.considered.push((**candidate).clone());
                self.phase = Phase::Review;
            }
            Decision::Step(StepDecision::Rejected(reason)) => {
                self.stop = None;
                self.notify(Tone::Warning, reason);
                self.turn.approvals.push(Response::new("reject", reason));
                self.reject("");
            }
            Decision::Recast(seating) => {
                let is_a_switch =
                    matches!(&self.phase, Phase::Heard(it) if it.word == Word::Worker);
                let slot = Agent::ALL.into_iter().find(|slot| seating.contains_key(slot.name()));
                self.recast(slot.filter(|_| is_a_switch));
            }
            Decision::ActedOn(part) if part.comment.is_empty() => {
                // The checks that a drop makes stale are not the model's to pay for.
                self.budget.iterations = self.budget.iterations.saturating_add(1);
                self.amended("drop", part.to_string())
            }
            Decision::ActedOn(_) | Decision::Refused(_) => self.phase = self.phase_of_card(),
            Decision::Waived(Waiver { check, reason }) => {
                self.amended("waive", format!("{check}: {reason}"))
            }
            Decision::Added(check) => self.amended("check", check.command.to_string()),
            Decision::Step(StepDecision::Extended { iterations, worker }) => {
                self.budget.extend(*iterations, *worker, self.state.common.calls());
                self.amended("extend", format!("{iterations} steps, 1 {} call", worker.name()));
            }
            Decision::Step(StepDecision::Settled { counted, ruled_out }) => {
                self.budget.spend(&self.turn, u32::from(*counted));
                self.upkeep.look |= self.options.read_only;
                self.settled(ruled_out);
            }
            Decision::CallAgain(_) => {
                self.turn.results.pop();
                let refusal = self
                    .briefing
                    .fault
                    .as_ref()
                    .map(|it| Section::new("", Tone::Bad, it.message.lines()));
                self.notices.retain(|notice| Some(notice) != refusal.as_ref());
                self.state.follow(&self.record);
            }
            Decision::FellBack(_) => self.recast(None),
            Decision::Flow(_) => {}
        }
    }

    pub(super) fn open_turn(&mut self) {
        self.trace.release();
        self.metrics.iterations = self.state.common.iteration;
        self.turn.state_before.get_or_insert_with(|| self.state.clone());
    }

    /// The phase that shows the current card afresh.
    pub(super) fn phase_of_card(&self) -> Phase {
        self.turn.intent.clone().map_or(Phase::Evaluate, Phase::Propose)
    }

    /// Takes over the roster's seats, and shows the card afresh. `chosen` works from now on.
    fn recast(&mut self, chosen: Option<Agent>) {
        let had_failed = self.state.evidence.worker.as_ref().is_some_and(|it| !it.result.ok);
        let was_to_work = match self.turn.action() {
            Some(Action::AskUser) | None => had_failed,
            Some(action) => action.agent().is_some(),
        };
        for slot in Agent::ALL {
            let Some(profile) = self.record.roster.seats.get(slot.name()) else { continue };
            if profile.engine != self.options.profiles[slot].engine {
                self.budget.renew(slot, self.state.common.calls());
            }
            self.options.profiles[slot] = profile.clone();
        }
        self.options.worker = chosen.or(self.options.worker);
        self.state.common.worker_selection = self.options.worker;
        self.upkeep.note_waits |= chosen.is_some() && was_to_work;
        match self.phase {
            Phase::Heard(_) | Phase::Propose(_) if chosen.is_some() && was_to_work => {
                self.phase = Phase::Evaluate
            }
            Phase::Heard(_) => self.phase = self.phase_of_card(),
            _ => {}
        }
    }

    fn amended(&mut self, word: &'static str, detail: String) {
        self.open_turn();
        self.state.observe(format!("The user said: {word} {detail}"));
        self.turn.amendment = Some((word, detail));
        self.upkeep.rewrites = 0;
        self.publish();
        self.phase = Phase::Settle;
    }

    pub(super) fn reject(&mut self, reason: &str) {
        self.open_turn();
        self.metrics.counts.rejections += 1;
        if self.turn.intent == Some(Intent::Install) {
            self.install_settled();
        }
        let action = self.turn.action().unwrap_or(Action::AskUser);
        self.state.observe(format!("The user rejected {action}. {reason}").trim_end());
        if !reason.is_empty() {
            self.briefing.said.push(format!("On rejecting the step {action}: {reason}"));
        }
        // Declining to fetch the issue leaves it for the person to describe.
        if !reason.is_empty() || action == Action::ReadIssue {
            self.state.note_failure(action, &format!("Rejected by the user. {reason}"));
        }
        self.turn.rejection = Some(reason.to_owned());
        self.phase = Phase::Settle;
    }

    /// The install that was due has begun, or was declined.
    fn install_settled(&mut self) {
        self.upkeep.tried_setup |= !self.record.checks.setup_faults.is_empty();
        self.upkeep.installs.clear();
    }

    fn settled(&mut self, ruled_out: &[usize]) {
        let turn = &self.turn;
        let failures = ruled_out.iter().filter_map(|at| turn.results.get(*at));
        self.state.common.failed_approaches.extend(failures.map(|result| result.signature.clone()));
        // A word that ran nothing is recorded as the person having had their say.
        let action = turn.action().filter(|_| turn.amendment.is_none()).unwrap_or(Action::AskUser);
        self.state.note_step(action, turn.result());
        self.timeline.extend(view::rows_of_turn(self));
        self.trace_turn();
        self.next_iteration();
    }

    fn trace_turn(&mut self) {
        if !std::mem::replace(&mut self.turn.traced, true) {
            trace_log::turn_lines(self).into_iter().for_each(|line| self.trace.push(line));
        }
    }

    pub(super) fn next_iteration(&mut self) {
        self.state.common.iteration += 1;
        self.turn = Turn { since: self.record.tree.stretches.len(), ..Turn::default() };
        self.memos.forget(Place::Turn);
        self.phase = Phase::Evaluate;
    }

    fn resumed(&mut self, resumption: &Resumption) {
        self.stop = None;
        self.budget.iterations = resumption.max_iterations.unwrap_or(self.budget.iterations);
        self.upkeep.look = true;
        if let Some((worker, fault)) =
            self.state.evidence.worker.as_mut().zip(self.briefing.fault.as_ref())
        {
            worker.result.resumed = !fault.kind.is_its_own();
        }
        match self.phase {
            Phase::Recover(_) => self.next_iteration(),
            Phase::Execute(_) if self.turn.began_on.is_some() => {
                let next = self.turn.effects().get(self.turn.results.len());
                // A call that is still to be made was waiting for a limit.
                self.upkeep.checks_held |= next.is_some_and(|it| !matches!(it, Effect::Work(_)));
                self.phase = Phase::Settle;
            }
            // Like an approval, a drop that was not carried out has lapsed.
            Phase::Heard(Said { word: Word::Drop, .. }) => self.phase = self.phase_of_card(),
            Phase::Settle | Phase::Assess(_) | Phase::Heard(_) => {}
            // An approval that was not used has lapsed.
            Phase::Execute(_) | Phase::Review | Phase::Inform => {
                self.turn.traced = false;
                self.phase = self.phase_of_card();
            }
            Phase::Question => (self.phase, self.turn.traced) = (Phase::Evaluate, false),
            Phase::Evaluate | Phase::Propose(_) => self.turn.traced = false,
        }
        if !resumption.flow.seats.is_empty() {
            self.recast(resumption.worker);
        }
        resumption.flow.note.iter().for_each(|note| self.told(note));
    }

    /// Brings the state's view of the repository and its checks up to date.
    pub(super) fn publish(&mut self) {
        let project = self.record.checks.project.clone();
        self.state
            .inspected(&self.setup.repo, &Inspection { layout: self.layout.clone(), project });
        self.state.follow(&self.record);
    }

    pub(super) fn notify(&mut self, tone: Tone, text: impl AsRef<str>) {
        let notice = Section::new("", tone, text.as_ref().lines());
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }
}

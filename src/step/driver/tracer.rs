//! Watching the step loop, to write its trace and count where its time goes.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::metrics::Metrics;
use super::step_loop::{Phase, StepLoop, Stop};
use super::trace_lines::{Moment, worker_request};
use crate::core::Turn;
use crate::protocol::{
    Authority, Decision, Effect, Entry, Event, Outcome, Reply, Request, Said, StepDecision, Word,
};
use crate::step::state::RunState;
use crate::step::tool_result::ToolResult;
use crate::step::trace::capped;

/// Turns the loop's progress into trace lines. It is shown the loop before and after each entry.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Tracer {
    pub(super) metrics: Metrics,
    now: Timestamp,
    /// The lines that are complete, until they are taken.
    ready: Vec<Value>,
    /// The newest line. If the run ends before anything else happens, the summary goes on it.
    held: Option<Value>,
    turn: TracedTurn,
    /// The effect that the entry ends.
    ended: Option<Request>,
    /// The phase in which a signal came, or a card went unanswered.
    cut_short_in: &'static str,
}

/// What an iteration's lines say of its start.
#[derive(Clone, Debug, Default, PartialEq)]
struct TracedTurn {
    number: u32,
    state_before: Option<RunState>,
    worker_request: Option<Value>,
    /// The run ended during this iteration, which wrote its lines then.
    is_written: bool,
}

impl Tracer {
    /// Takes the lines that are complete.
    pub(super) fn take(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.ready)
    }

    /// Looks at `entry` before the loop takes it in.
    pub(super) fn before(&mut self, entry: &Entry, run: &StepLoop) {
        self.now = entry.at;
        self.metrics.timings.elapsed_ms = entry.ms;
        if self.turn.number != run.turn().number {
            self.turn = TracedTurn { number: run.turn().number, ..TracedTurn::default() };
        }

        match &entry.event {
            Event::Decided(decision) => self.before_decision(decision, run),
            Event::Asked(..) => {
                self.release_held_line();
                self.metrics.counts.approval_requests += u32::from(run.phase == Phase::Review);
                self.metrics.asked_ms = entry.ms;
            }
            Event::Answered(_, reply) => self.before_reply(reply, run),
            Event::Began(_, request) => self.before_effect(request, run),
            Event::Ended(id, _) => {
                let begun = run.record.running.get(id);
                if let Some(begun) = begun {
                    let took_ms = entry.ms.saturating_sub(begun.ms);
                    *self.metrics.timings.total_for(&begun.request.effect) += took_ms;
                }
                self.ended = begun.map(|begun| begun.request.clone());
            }
            Event::Signalled(_) if run.record.signal.is_none() => {
                self.cut_short_in = phase_name(run);
            }
            Event::Resumed(_) if starts_its_step_again(run) => self.turn.is_written = false,
            _ => {}
        }
    }

    /// Looks at `entry` after the loop has taken it in.
    pub(super) fn after(&mut self, entry: &Entry, run: &StepLoop) {
        let Some(turn) = run.record.turns.numbered(self.turn.number) else { return };
        match &entry.event {
            Event::Ended(_, outcome) => {
                if let Some(request) = self.ended.take() {
                    self.after_effect(&request, outcome, run, turn);
                }
            }
            Event::Decided(Decision::Step(StepDecision::Settled { .. })) => {
                self.write_turn(run, turn);
            }
            Event::Closed(_) => self.close(run, turn),
            _ => {}
        }
    }

    fn before_decision(&mut self, decision: &Decision, run: &StepLoop) {
        let counts = &mut self.metrics.counts;
        match decision {
            // A model's answer was counted when it was asked for.
            Decision::Step(StepDecision::Assessed { .. }) => {
                counts.evaluations += u32::from(run.phase == Phase::Evaluate);
            }
            Decision::Step(StepDecision::Rejected(_)) => counts.rejections += 1,
            Decision::Step(StepDecision::Proposed { .. } | StepDecision::Extended { .. })
            | Decision::Allowed(_)
            | Decision::WentInPlace
            | Decision::KnownFailures
            | Decision::Waived(_)
            | Decision::Added(_) => {}
            Decision::ActedOn(part) if part.comment.is_empty() => {}
            _ => return,
        }
        self.open_turn(run);
    }

    fn before_reply(&mut self, reply: &Reply, run: &StepLoop) {
        let timings = &mut self.metrics.timings;
        let waited_ms = timings.elapsed_ms.saturating_sub(self.metrics.asked_ms);
        match run.phase {
            Phase::Inform | Phase::Question => timings.information_wait_ms += waited_ms,
            Phase::Recover => timings.recovery_wait_ms += waited_ms,
            _ => timings.approval_wait_ms += waited_ms,
        }
        match reply {
            Reply::Unanswered(_) => self.cut_short_in = phase_name(run),
            Reply::Said(said) if said.word != Word::Stop => self.before_word(said, run),
            _ => {}
        }
    }

    fn before_word(&mut self, said: &Said, run: &StepLoop) {
        if run.phase == Phase::Recover {
            self.metrics.counts.evaluation_recoveries += 1;
            self.push(self.moment(run, run.turn()).recovery_line(Some("continue")));
        }

        let counts = &mut self.metrics.counts;
        counts.approvals += u32::from(said.word.is_yes());
        counts.alternatives += u32::from(said.word.action().is_some());
        let only_goes_back = said.text.is_empty() && run.turn().proposal_behind_a_word().is_some();
        if said.word == Word::Reject && !only_goes_back && !run.options.read_only {
            counts.rejections += 1;
            self.open_turn(run);
        }
    }

    fn before_effect(&mut self, request: &Request, run: &StepLoop) {
        let counts = &mut self.metrics.counts;
        if matches!(request.effect, Effect::Evaluate(_)) {
            counts.evaluations += 1;
            self.open_turn(run);
        } else if request.is_a_step_of_its_own() {
            let is_standing = matches!(request.authority, Authority::Standing(_));
            counts.standing_approvals += u32::from(is_standing && run.turn().began_on.is_none());
            if let (Some(seat), Some(action)) = (&request.seat, run.turn().action()) {
                counts.worker_retries += u32::from(run.record.spend.calls(seat) > 0);
                self.turn.worker_request = Some(worker_request(run, action, &request.effect));
            }
        }
    }

    fn after_effect(&mut self, request: &Request, outcome: &Outcome, run: &StepLoop, turn: &Turn) {
        let counts = &mut self.metrics.counts;
        if matches!(request.effect, Effect::Evaluate(_)) && turn.failure.is_some() {
            counts.evaluation_failures += 1;
            self.push(self.moment(run, turn).recovery_line(None));
        } else if request.is_a_step_of_its_own()
            && let Some(finished) = turn.results.last()
        {
            counts.add_execution(&ToolResult::of(finished), run.state().common.calls());
            if let (Effect::Check(_), Outcome::Ran(report)) = (&request.effect, outcome) {
                counts.validation_runs += 1;
                counts.validation_failures += u32::from(report.verdict() == Some(false));
            }
        }
    }

    fn open_turn(&mut self, run: &StepLoop) {
        self.release_held_line();
        self.metrics.iterations = run.turn().number;
        self.turn.state_before.get_or_insert_with(|| run.state().clone());
    }

    fn write_turn(&mut self, run: &StepLoop, turn: &Turn) {
        if self.turn.is_written {
            return;
        }
        self.turn.is_written = true;
        for line in self.moment(run, turn).lines() {
            self.push(line);
        }
    }

    /// Ends the trace, with the summary on its last line.
    fn close(&mut self, run: &StepLoop, turn: &Turn) {
        if run.phase == Phase::Recover {
            let decision = (run.stop == Some(Stop::Typed)).then_some("stop");
            self.push(self.moment(run, turn).recovery_line(decision));
        } else if run.stop.is_some() || self.held.is_none() {
            self.write_turn(run, turn);
        }

        if let Some(last) = &mut self.held {
            let phase = self.cut_short_in;
            last["metrics"] = self.metrics.to_json();
            last["summary"] = capped(&self.metrics.summary(&run.record));
            match &run.stop {
                Some(Stop::Signalled(_)) => {
                    last["interruption"] = json!({ "phase": phase, "reason": "signal" });
                }
                Some(Stop::Unanswered(reason)) => {
                    last["promptStop"] = json!({ "phase": phase, "reason": reason });
                }
                _ => {}
            }
        }
        self.release_held_line();
    }

    fn moment<'a>(&'a self, run: &'a StepLoop, turn: &'a Turn) -> Moment<'a> {
        Moment {
            run,
            turn,
            metrics: &self.metrics,
            now: self.now,
            state_before: self.turn.state_before.as_ref(),
            worker_request: self.turn.worker_request.as_ref(),
        }
    }

    /// Holds `line` back as the newest, which completes the one before it.
    fn push(&mut self, line: Value) {
        self.release_held_line();
        self.held = Some(line);
    }

    fn release_held_line(&mut self) {
        if let Some(line) = self.held.take() {
            self.ready.push(line);
        }
    }
}

/// Whether a resume goes back to before the iteration's card, so that it gets lines of its own again.
fn starts_its_step_again(run: &StepLoop) -> bool {
    match run.phase {
        Phase::Execute(_) => run.turn().began_on.is_none(),
        Phase::Settle | Phase::Assess(_) | Phase::ActOn(_) | Phase::Recover => false,
        Phase::Review | Phase::Inform | Phase::Question | Phase::Evaluate | Phase::Propose(_) => {
            true
        }
    }
}

/// The phase as a trace names it.
fn phase_name(run: &StepLoop) -> &'static str {
    let is_surveying =
        run.record.requests().any(|request| matches!(request.effect, Effect::Survey(_)));
    match run.phase {
        _ if run.record.tree.so_far.is_none() => "inspection",
        _ if run.upkeep.needs_survey || is_surveying => "refresh",
        Phase::Evaluate if run.record.card.is_some() => "approval",
        Phase::Evaluate | Phase::Assess(_) => "evaluation",
        Phase::Recover => "recovery",
        Phase::Propose(_) => "candidate",
        Phase::Review | Phase::ActOn(_) => "approval",
        Phase::Inform | Phase::Question => "information",
        Phase::Execute(_) => "execution",
        Phase::Settle => "trace",
    }
}

//! Taking in the journal, entry by entry. Nothing here decides anything.

use super::turn::{Approval, Turn};
use super::{Awaiting, Phase, StepDriver, Stop};
use crate::protocol::{
    Action, Allow, Authority, Decision, Entry, Event, FaultKind, Inspection, Intent, PastFailure,
    Resumption, Section, StepDecision, Tone,
};
use crate::step::state::{KEPT, PastResult, PastStep, Tests, keep_last};
use crate::step::validation::{CheckStatus, current_results};
use crate::text::truncate;

const HISTORY: usize = 16;
const OBSERVATIONS: usize = 100;

impl StepDriver {
    pub(super) fn take_in(&mut self, entry: &Entry) {
        self.metrics.timings.elapsed_ms = entry.ms;
        self.trace.now = entry.at;
        match &entry.event {
            Event::Started(_) => {}
            Event::Resumed(resumption) => self.resumed(resumption),
            Event::Decided(decision) => self.decided(decision),
            Event::Asked(..) => {
                self.trace.release();
                self.metrics.counts.approval_requests += u32::from(self.phase == Phase::Review);
                self.awaiting = Some(Awaiting::Answer { since_ms: entry.ms });
            }
            Event::Answered(id, reply) => {
                if let Some(Awaiting::Answer { since_ms }) = self.awaiting.take() {
                    self.answered(*id, reply, entry.ms.saturating_sub(since_ms));
                }
            }
            Event::Began(_, request) => {
                self.began(request);
                let request = Box::new(request.clone());
                self.awaiting = Some(Awaiting::Effect { since_ms: entry.ms, request });
            }
            Event::Ended(_, outcome) => {
                if let Some(Awaiting::Effect { since_ms, request }) = self.awaiting.take() {
                    self.ended(&request, outcome, entry.ms.saturating_sub(since_ms));
                }
            }
            Event::Signalled(signal) => {
                if !matches!(self.stop, Some(Stop::Signalled(..))) {
                    self.stop = Some(Stop::Signalled(*signal, self.phase_name()));
                }
            }
            Event::Closed(_) => self.trace_ending(),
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
                self.turn.approvals.push(Approval::new("reject", reason));
                self.reject("");
            }
            Decision::Refused(reason) => {
                self.notify(Tone::Warning, reason);
                self.phase = self.phase_of_card();
            }
            Decision::Waived(waiver) => {
                self.state.evidence.waivers.push(waiver.clone());
                self.amended("waive", format!("{}: {}", waiver.check, waiver.reason));
            }
            Decision::Added(check) => {
                self.state.evidence.waivers.retain(|waiver| waiver.check != check.name);
                self.checks.add(check.clone());
                self.amended("check", check.command.to_string());
            }
            Decision::Step(StepDecision::Extended { iterations, worker }) => {
                self.budget.extend(*iterations, *worker, self.state.common.calls());
                self.amended("extend", format!("{iterations} steps, 1 {} call", worker.name()));
            }
            Decision::Step(StepDecision::Settled { counted }) => self.settled(*counted),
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

    fn amended(&mut self, word: &'static str, detail: String) {
        self.open_turn();
        self.observe(format!("The user said: {word} {detail}"));
        self.turn.amendment = Some((word, detail));
        self.checks.rewrites = 0;
        self.publish_inspection();
        self.phase = Phase::Settle;
    }

    pub(super) fn reject(&mut self, reason: &str) {
        self.open_turn();
        self.metrics.counts.rejections += 1;
        if self.turn.intent == Some(Intent::Install) {
            self.tree.installs_due.clear();
        }
        let action = self.turn.action().unwrap_or(Action::AskUser);
        self.observe(format!("The user rejected {action}. {reason}").trim_end());
        if !reason.is_empty() {
            self.briefing.said.push(format!("On rejecting the step {action}: {reason}"));
        }
        // Declining to fetch the issue leaves it for the person to describe.
        if !reason.is_empty() || action == Action::ReadIssue {
            self.note_failure(action, &format!("Rejected by the user. {reason}"));
        }
        self.turn.rejection = Some(reason.to_owned());
        self.phase = Phase::Settle;
    }

    fn settled(&mut self, counted: bool) {
        let turn = &self.turn;
        let budget = &mut self.budget;
        budget.spent += u32::from(counted);
        budget.free_reads += u32::from(turn.began_on == Some(Authority::Standing(Allow::Reads)));
        budget.free_voids += u32::from(turn.was_void());

        let result = match &turn.rejection {
            Some(reason) if reason.is_empty() => PastResult::Rejected,
            Some(_) => PastResult::RejectedWithReason,
            None if turn.results.iter().all(|result| result.ok) => PastResult::Done,
            None => PastResult::Failed,
        };
        // A word that ran nothing is recorded as the person having had their say.
        let action = turn.action().filter(|_| turn.amendment.is_none()).unwrap_or(Action::AskUser);
        let step = PastStep { iteration: self.state.common.iteration, action, result };
        keep_last(&mut self.state.evidence.history, step, HISTORY);
        self.state.common.current_goal = goal_after(step).into();
        self.timeline.extend(self.rows_of_turn());
        self.trace_turn();
        self.next_iteration();
    }

    pub(super) fn next_iteration(&mut self) {
        self.state.common.iteration += 1;
        self.turn = Turn::default();
        self.phase = Phase::Evaluate;
    }

    fn resumed(&mut self, resumption: &Resumption) {
        self.stop = None;
        self.options.terminal = resumption.terminal;
        self.budget.iterations = resumption.max_iterations.unwrap_or(self.budget.iterations);
        self.tree.look_again();
        self.tree.resumed_mid_check = self.tree.survey_due == Some(crate::protocol::Cause::Check);
        let lasts = |kind| matches!(kind, FaultKind::Failed | FaultKind::TimedOut);
        if let Some((worker, fault)) =
            self.state.evidence.worker.as_mut().zip(self.briefing.fault.as_ref())
        {
            worker.result.resumed = !lasts(fault.kind);
        }
        match self.phase {
            Phase::Recover(_) => self.next_iteration(),
            Phase::Execute(_) if self.turn.began_on.is_some() => {
                self.checks.held = true;
                self.phase = Phase::Settle;
            }
            Phase::Settle | Phase::Assess(_) | Phase::Heard(_) => {}
            // An approval that was not used has lapsed.
            Phase::Execute(_) | Phase::Review | Phase::Inform => {
                self.turn.traced = false;
                self.phase = self.phase_of_card();
            }
            Phase::Evaluate | Phase::Propose(_) => self.turn.traced = false,
        }
    }

    /// Brings the state's view of the repository and its checks up to date.
    pub(super) fn publish_inspection(&mut self) {
        let inspection =
            Inspection { layout: self.layout.clone(), project: self.checks.project.clone() };
        self.state.inspected(&self.setup.repo, &inspection);
        self.sum_up_tests();
    }

    pub(super) fn sum_up_tests(&mut self) {
        let Some(latest) = current_results(&self.state).last() else {
            self.state.common.tests = Tests::default();
            return;
        };
        let validation = self.validation();
        let passed = match validation.names(|standing| standing == CheckStatus::Failed).is_empty() {
            true => validation.not_passed().is_empty().then_some(true),
            false => Some(false),
        };
        self.state.common.tests =
            Tests { ran: true, passed, summary: Some(latest.summary.clone()) };
    }

    pub(super) fn observe(&mut self, note: impl AsRef<str>) {
        keep_last(&mut self.state.common.observations, truncate(note.as_ref(), 1000), OBSERVATIONS);
    }

    pub(super) fn notify(&mut self, tone: Tone, text: impl AsRef<str>) {
        self.notices.push(Section::new("", tone, text.as_ref().lines()));
    }

    pub(super) fn note_failure(&mut self, action: Action, summary: &str) {
        let failures = &mut self.state.evidence.failures;
        let summary = truncate(summary.trim_end(), 1000);
        failures.push(PastFailure { iteration: self.state.common.iteration, action, summary });
        // Preparation depends on a failed read of the issue, so that is never dropped.
        let oldest = failures.iter().position(|failure| failure.action != Action::ReadIssue);
        if let Some(oldest) = oldest.filter(|_| failures.len() > KEPT) {
            failures.remove(oldest);
        }
    }

    /// The phase as a trace names it.
    pub(super) fn phase_name(&self) -> &'static str {
        let surveying = self.tree.survey_due.is_some();
        match self.phase {
            _ if self.tree.so_far.is_none() => "inspection",
            _ if surveying => "refresh",
            Phase::Evaluate if matches!(self.awaiting, Some(Awaiting::Answer { .. })) => "approval",
            Phase::Evaluate | Phase::Assess(_) => "evaluation",
            Phase::Recover(_) => "recovery",
            Phase::Propose(_) => "candidate",
            Phase::Review | Phase::Heard(_) => "approval",
            Phase::Inform => "information",
            Phase::Execute(_) => "execution",
            Phase::Settle => "trace",
        }
    }
}

fn goal_after(step: PastStep) -> &'static str {
    match (step.result, step.action) {
        (PastResult::Rejected | PastResult::RejectedWithReason, _) => {
            "Find a step that the user will accept."
        }
        (PastResult::Failed, Action::RunTests) => "Deal with the check that did not pass.",
        (PastResult::Failed, _) => "Find another way, since the last step failed.",
        (_, Action::CallCodex | Action::CallClaude) => "Check the worker's change.",
        (_, Action::RunTests) => "Decide whether the task is done.",
        (_, Action::AskUser) => "Act on what the user said.",
        _ => "Use what was found to move the task on.",
    }
}

//! What each recorded decision does to the run.

use super::scope::Held;
use super::view::Round;
use super::{Allowance, FlowDriver, State};
use crate::protocol::{
    Contract, Decider, FindingStatus, FlowDecision, Place, Return, Slot, StepIndex, StepKind,
    StepResult, StepStatus,
};

impl FlowDriver {
    pub(super) fn decided(&mut self, decision: &FlowDecision) {
        match decision {
            FlowDecision::Opened => {
                self.opened = true;
                self.forget(Place::Opening);
            }
            FlowDecision::Started(step) => self.started(*step),
            FlowDecision::Skipped(step, reason) => {
                let progress = &mut self.steps[*step];
                progress.state = State::Settled(StepStatus::Skipped);
                progress.result = StepResult::new(false, reason, "");
                self.forget(Place::Step(*step));
            }
            FlowDecision::Noted(slot, findings) => {
                self.file(slot, Held::Done);
                self.update_findings(findings);
            }
            FlowDecision::Judged(step, ruling) => {
                self.file(&Slot { place: Place::Step(*step), name: "judged".into() }, Held::Done);
                self.rulings.push((*step, self.steps[*step].runs, ruling.clone()));
            }
            FlowDecision::Approved(step, approval) => {
                (self.approval, self.paused_since_approval) = (Some(approval.clone()), false);
                self.step_ended(*step, &StepResult::new(true, "approved", ""));
            }
            FlowDecision::Ended(step, result) => self.step_ended(*step, result),
            FlowDecision::Unproven(step, result) => {
                for asking in self.in_state(State::Running) {
                    self.reopen(asking);
                }
                self.step_ended(*step, result);
            }
            FlowDecision::Accepted(step) => {
                self.steps[*step].state = State::Settled(StepStatus::Fail)
            }
            FlowDecision::Returned(sent) => self.returned(sent),
            FlowDecision::Granted { steps, note } => self.granted(steps, note),

            FlowDecision::Reopened(Place::Step(step)) => {
                self.reopen(*step);
                self.approval = None;
                self.forget(Place::Landing);
            }
            FlowDecision::Reopened(place) => self.forget(*place),
            FlowDecision::Visited(visit) => self.visited(visit),
            FlowDecision::Rebased { commit, tree } => {
                self.tree.rebased(commit, tree);
                self.forget(Place::Landing);
            }
            FlowDecision::Resumed => {
                self.resuming = None;
                self.forget(Place::Resuming);
            }
            FlowDecision::Voided(halt) => (self.approval, self.halt) = (None, Some(halt.clone())),
            FlowDecision::Halted(halt) => self.halt = Some(halt.clone()),
        }
    }

    fn started(&mut self, step: StepIndex) {
        self.step_runs += 1;
        if self.step(step).contract() == Some(Contract::Findings) {
            self.tree.reviewed = self.tree.current().cloned();
        }
        let progress = &mut self.steps[step];
        (progress.state, progress.runs) = (State::Running, progress.runs + 1);
        progress.lines.push(self.tree.whole_run.added + self.tree.whole_run.removed);
    }

    fn step_ended(&mut self, index: StepIndex, result: &StepResult) {
        let step = self.step(index);
        let is_red = !result.passed && !step.commands().is_empty();
        let is_edge = step.send_back.as_ref().is_some_and(|edge| edge.by == Decider::Supervisor);
        let (id, has_seats) = (step.id.clone(), !step.seats().is_empty());
        if !matches!(step.kind, StepKind::Ask(_)) {
            let verdict = if result.passed { "passed" } else { "failed" };
            self.supervision.hear(
                &self.flow,
                format!("`{id}` {verdict}: {}", result.summary),
                &result.reply,
            );
        }
        if has_seats {
            self.keep(format!("replies/{id}-{}.md", self.steps[index].runs), &result.reply);
        }
        self.update_findings(&result.findings);
        self.hear(&result.said);
        self.tree.last_change = result.change.clone().or(self.tree.last_change.take());

        let progress = &mut self.steps[index];
        progress.state = match result.passed {
            _ if is_edge && !is_red => State::Undecided,
            true => State::Settled(StepStatus::Pass),
            false => State::Failing,
        };
        if result.passed {
            progress.feedback.clear();
        }
        progress.files.extend(result.files.iter().cloned());
        progress.rounds.push(Round::of(progress.runs, result));
        progress.result = result.clone();
        self.forget(Place::Step(index));
        self.forget(Place::Landing);
    }

    pub(super) fn returned(&mut self, Return { from, to }: &Return) {
        let evidence: Vec<_> = from
            .iter()
            .filter(|sender| !self.steps[**sender].result.passed)
            .map(|sender| {
                let result = &self.steps[*sender].result;
                (
                    format!("`{}` sent the work back: {}", self.step(*sender).id, result.summary),
                    result.reply.clone(),
                )
            })
            .collect();
        for finding in self.findings.iter_mut().filter(|it| from.contains(&it.step)) {
            finding.sent |= finding.standing == FindingStatus::Open;
        }
        for step in self.indices() {
            if from.contains(&step) {
                let is_failure = self.steps[step].state == State::Failing;
                self.steps[step].sent.used += u32::from(is_failure);
            } else if from.iter().any(|sender| self.graph.is_in_loop(to, *sender, step)) {
                (self.steps[step].sent, self.steps[step].repeats) = (Allowance::default(), 0);
            }
            if to.contains(&step) {
                self.steps[step].taken.used += 1;
                self.steps[step].feedback.extend(evidence.iter().cloned());
            }
            if self.graph.is_from(to, step) {
                self.reopen(step);
            }
        }
        self.forget(Place::Landing);
    }

    pub(super) fn reopen(&mut self, step: StepIndex) {
        (self.steps[step].state, self.steps[step].brief) = (State::Pending, None);
        if matches!(self.step(step).kind, StepKind::Ask(_)) {
            self.approval = None;
        }
        self.forget(Place::Step(step));
    }

    fn granted(&mut self, steps: &[StepIndex], note: &str) {
        for step in steps.iter().copied() {
            self.steps[step].result.hopeless = false;
            let Some((targets, _)) = self.way_back(step) else {
                self.reopen(step);
                continue;
            };
            self.steps[step].sent.extra += u32::from(!self.has_tries(step));
            for target in targets {
                let is_full = !self.takes_returns(target);
                self.steps[target].taken.extra += u32::from(is_full);
            }
        }
        self.hear(note);
        self.resuming.iter_mut().for_each(|resuming| resuming.after_failure = false);
        self.forget(Place::Impasse);
    }

    pub(super) fn hear(&mut self, said: &str) {
        self.said.extend((!said.is_empty()).then(|| said.to_owned()));
    }

    pub(super) fn keep(&mut self, name: String, text: &str) {
        if !text.is_empty() {
            self.to_keep.push_back((name, format!("{}\n", text.trim_end())));
        }
    }
}

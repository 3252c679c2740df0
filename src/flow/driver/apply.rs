//! Taking in the journal, entry by entry. Nothing here decides anything.

use super::findings::Standing;
use super::scope::{Held, Memo, Open};
use super::{Allowance, Decision, FlowDriver, Resuming, Return, State, StepResult};
use crate::protocol::{
    Access, Attendance, Cause, Contract, Decider, Effect, Event, Exit, FlowResumption, Outcome,
    Place, Reply, Request, Slot, Status, StepIndex, StepKind, StepStatus, Word,
};

impl FlowDriver {
    pub(super) fn take_in(&mut self, event: &Event<Decision>) {
        match event {
            Event::Started(_) | Event::Closed(_) => {}
            Event::Signalled(signal) => self.signal = self.signal.or(Some(*signal)),
            Event::Resumed(resumption) => self.resumed(&resumption.flow),
            Event::Decided(decision) => self.decided(decision),
            Event::Asked(id, card) => {
                card.slot.iter().for_each(|slot| self.file(slot, Held::Nothing));
                self.open.insert(*id, Open::Card(card.slot.clone()));
            }
            Event::Answered(id, reply) => {
                if let Some(Open::Card(Some(slot))) = self.open.remove(id) {
                    self.fill(
                        &slot,
                        (*reply != Reply::Withdrawn).then(|| Held::Reply(reply.clone())),
                    );
                }
            }
            Event::Began(id, request) => {
                self.began(request);
                self.open.insert(*id, Open::Effect(Box::new(request.clone())));
            }
            Event::Ended(id, outcome) => {
                if let Some(Open::Effect(request)) = self.open.remove(id) {
                    self.ended(&request, outcome);
                }
            }
        }
    }

    fn file(&mut self, slot: &Slot, held: Held) {
        let memo = Memo { from: self.tree.current().cloned(), moves: self.tree.moves, held };
        self.memos.insert(slot.clone(), memo);
    }

    /// With nothing to hold, the slot is free to be done again.
    fn fill(&mut self, slot: &Slot, held: Option<Held>) {
        match (self.memos.get_mut(slot), held) {
            (Some(memo), Some(held)) => memo.held = held,
            _ => drop(self.memos.remove(slot)),
        }
    }

    pub(super) fn forget(&mut self, place: Place) {
        self.memos.retain(|slot, _| slot.place != place);
    }

    fn began(&mut self, request: &Request) {
        let Some(slot) = &request.slot else { return };
        self.file(slot, Held::Nothing);
        if let Some(seat) = &request.seat {
            self.spend.entry(seat.clone()).or_default().calls += 1;
        }
        let makes_files =
            matches!(slot.place, Place::Step(step) if !self.step(step).writes.is_empty());
        match &request.effect {
            Effect::Work(call) if call.access == Access::Write => {
                self.tree.owed = Some(Cause::Worker);
                self.checks.void();
            }
            Effect::Check(_) if makes_files => self.tree.owed = Some(Cause::Worker),
            Effect::Check(_) => self.tree.owed = Some(Cause::Check),
            Effect::Install(_) => {
                self.tree.owed = Some(if self.opened { Cause::Install } else { Cause::Check });
                self.checks.void();
            }
            _ => {}
        }
    }

    fn ended(&mut self, request: &Request, outcome: &Outcome) {
        match (&request.effect, outcome) {
            (_, Outcome::Surveyed(survey)) => self.tree.surveyed(survey),
            (_, Outcome::Opened(folder)) => self.worktree = Some(folder.clone()),
            (_, Outcome::Evaluated(it)) => {
                self.spend.entry("judge".into()).or_default().usage += it.usage
            }
            (Effect::Check(check), Outcome::Ran(report)) => {
                self.checks.ran(check, report, self.tree.id(), !self.opened);
            }
            (Effect::Work(call), Outcome::Worked(report)) => {
                let usage = self.supervision.own_usage(call, report);
                let spend = self.spend.entry(request.seat.clone().unwrap_or_default()).or_default();
                spend.usage += usage;
                spend.calls = spend.calls.saturating_sub(u32::from(!report.reached_model));
            }
            _ => {}
        }
        let was_cancelled = match outcome {
            Outcome::Ran(report) => report.exit == Exit::Cancelled,
            Outcome::Worked(report) => report.exit == Exit::Cancelled,
            outcome => *outcome == Outcome::Cancelled,
        };
        let is_unfinished =
            *outcome == Outcome::Interrupted || (was_cancelled && self.signal.is_some());
        match &request.slot {
            Some(slot) => {
                self.fill(slot, (!is_unfinished).then(|| Held::Outcome(Box::new(outcome.clone()))))
            }
            None if is_unfinished => {}
            None => drop(self.to_keep.pop_front()),
        }
    }

    pub(super) fn decided(&mut self, decision: &Decision) {
        match decision {
            Decision::Opened => {
                self.opened = true;
                self.forget(Place::Opening);
            }
            Decision::Started(step) => self.started(*step),
            Decision::Skipped(step, reason) => {
                let progress = &mut self.steps[*step];
                progress.state = State::Settled(StepStatus::Skipped);
                progress.result = StepResult::new(false, reason, "");
                self.forget(Place::Step(*step));
            }
            Decision::Noted(slot, findings) => {
                self.file(slot, Held::Done);
                self.update_findings(findings);
            }
            Decision::Judged(step, ruling) => {
                self.file(&Slot { place: Place::Step(*step), name: "judged".into() }, Held::Done);
                self.rulings.push((*step, self.steps[*step].runs, ruling.clone()));
            }
            Decision::Approved(step, approval) => {
                (self.approval, self.paused_since_approval) = (Some(approval.clone()), false);
                self.step_ended(*step, &StepResult::new(true, "approved", ""));
            }
            Decision::Ended(step, result) => self.step_ended(*step, result),
            Decision::Unproven(step, result) => {
                for asking in self.in_state(State::Running) {
                    self.reopen(asking);
                }
                self.step_ended(*step, result);
            }
            Decision::Accepted(step) => self.steps[*step].state = State::Settled(StepStatus::Fail),
            Decision::Returned(sent) => self.returned(sent),
            Decision::Granted { steps, note } => self.granted(steps, note),
            Decision::Waived(waiver) => {
                self.checks.waivers.push(waiver.clone());
                for step in self.in_state(State::Failing) {
                    self.reopen(step);
                }
                self.forget(Place::Impasse);
            }
            Decision::Reopened(Place::Step(step)) => {
                self.reopen(*step);
                self.approval = None;
                self.forget(Place::Landing);
            }
            Decision::Reopened(place) => self.forget(*place),
            Decision::Visited(visit) => self.visited(visit),
            Decision::Rebased { commit, tree } => {
                self.tree.rebased(commit, tree);
                self.forget(Place::Landing);
            }
            Decision::Resumed => {
                self.resuming = None;
                self.forget(Place::Resuming);
            }
            Decision::Voided(halt) => (self.approval, self.halt) = (None, Some(halt.clone())),
            Decision::Halted(halt) => self.halt = Some(halt.clone()),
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
        progress.rounds.push(super::view::Round::of(progress.runs, result));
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
            finding.sent |= finding.standing == Standing::Open;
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

    fn reopen(&mut self, step: StepIndex) {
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

    fn hear(&mut self, said: &str) {
        self.said.extend((!said.is_empty()).then(|| said.to_owned()));
    }

    pub(super) fn keep(&mut self, name: String, text: &str) {
        if !text.is_empty() {
            self.to_keep.push_back((name, format!("{}\n", text.trim_end())));
        }
    }

    fn resumed(&mut self, changes: &FlowResumption) {
        (self.signal, self.paused_since_approval) = (None, true);
        let halt = self.halt.take();
        if let Some(landed) = halt.as_ref().filter(|halt| halt.status == Status::Pass) {
            self.halt = Some(landed.clone());
            return;
        }
        for retry in halt.iter().flat_map(|halt| &halt.retry) {
            self.memos
                .retain(|slot, _| slot.place != retry.place || !is_under(&slot.name, &retry.name));
        }
        // What a person is shown, and what lands, must be of the tree as it is now.
        for step in self.in_state(State::Running) {
            let answer = self.at(Place::Step(step)).memo("answer").map(|memo| &memo.held);
            let is_answered =
                matches!(answer, Some(Held::Reply(Reply::Said(said))) if said.word != Word::Stop);
            if matches!(self.step(step).kind, StepKind::Ask(_)) && !is_answered {
                self.forget(Place::Step(step));
            }
        }
        if !self.at(Place::Landing).has("ready") {
            self.forget(Place::Landing);
        }
        self.forget(Place::Resuming);

        let flow = &mut self.flow;
        let asks = halt.as_ref().filter(|halt| halt.needs_person).map(|_| Attendance::Person);
        flow.attendance = changes.attendance.clone().or(asks).unwrap_or(flow.attendance.clone());
        flow.land = changes.land.unwrap_or(flow.land);
        flow.ceilings.calls = changes.max_calls.unwrap_or(flow.ceilings.calls);
        flow.ceilings.steps = changes.max_steps.unwrap_or(flow.ceilings.steps);
        flow.ceilings.cost_usd = changes.max_cost.or(flow.ceilings.cost_usd);
        self.supervision.extra_visits +=
            u32::from(halt.is_some() && self.visits_are_spent()) * super::supervisor::SPARE_VISITS;
        self.hear(changes.note.as_deref().unwrap_or_default());

        let earlier = self.resuming.unwrap_or(Resuming { after_failure: false, with_note: false });
        self.resuming = Some(Resuming {
            after_failure: earlier.after_failure
                || halt.is_some_and(|halt| halt.status == Status::Fail),
            with_note: earlier.with_note || changes.note.is_some(),
        });
    }
}

/// Whether a slot's name is `prefix`, or continues it after a dot.
fn is_under(name: &str, prefix: &str) -> bool {
    prefix.is_empty()
        || name.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

//! Taking in the journal, entry by entry. Nothing here decides anything.

use super::{FlowDriver, State, ending, following};
use crate::core::Held;
use crate::protocol::*;

/// After these, a card is not shown again.
const FINAL_WORDS: [Word; 3] = [Word::Approve, Word::Revise, Word::Reject];

impl FlowDriver {
    pub(super) fn take_in(&mut self, entry: &Entry) {
        self.memos.apply(&entry.event, &self.record);
        if let Event::Ended(id, outcome) = &entry.event
            && self.record.running.get(id).is_some_and(|it| it.request.slot.is_none())
            && *outcome != Outcome::Interrupted
        {
            self.to_keep.pop_front();
        }
        self.record.apply(entry);
        match &entry.event {
            Event::Resumed(resumption) => self.resumed(&resumption.flow),
            Event::Decided(Decision::Flow(decision)) => self.decided(decision),
            Event::Decided(Decision::CallAgain(_)) => {}
            Event::Decided(Decision::FellBack(_)) => {
                self.recast(&self.record.roster.seats.clone());
            }
            Event::Decided(amendment) => {
                match amendment {
                    Decision::Waived(_) => self.steps.reopen_all(State::Failing),
                    Decision::Recast(seating) => drop(self.recast(seating)),
                    _ => {}
                }
                self.reconsider_the_plan();
                self.reconsider_cards(&FINAL_WORDS);
            }
            Event::Told(note) => self.told(note),
            _ => return,
        }
        // Results last only while their step runs, and a yes only while its step stands.
        for step in self.steps.indices().filter(|it| self.steps[*it].state != State::Running) {
            self.memos.forget(Place::Step(step));
        }
        self.approval.take_if(|(ask, _)| self.steps[*ask].state == State::Pending);
    }

    fn decided(&mut self, decision: &FlowDecision) {
        match decision {
            FlowDecision::Opened => {
                self.opened = true;
                if self.adoption().is_some() {
                    self.steps.skip_the_work("done in the earlier run");
                }
                self.memos.forget(Place::Opening);
            }
            FlowDecision::Started(step) => {
                self.owes_a_turn.take_if(|builder| builder == step);
                self.steps.started(*step, &self.record.tree);
            }
            FlowDecision::Skipped(step, reason) => {
                self.steps[*step].state = State::Settled(StepStatus::Skipped);
                self.steps[*step].result = StepResult::new(false, reason, "");
            }
            FlowDecision::Noted(slot, _) => self.memos.mark(slot, &self.record),
            FlowDecision::Judged(step, ruling) => {
                let slot = self.at(Place::Step(*step)).slot(Key::Judged);
                self.memos.mark(&slot, &self.record);
                self.rulings.push((*step, self.steps[*step].runs, ruling.clone()));
            }
            FlowDecision::Approved(step, approval) => {
                (self.approval, self.paused_since_approval) =
                    (Some((*step, approval.clone())), false);
                self.step_ended(*step, &StepResult::new(true, "approved", ""));
            }
            FlowDecision::Ended(step, result) => self.step_ended(*step, result),
            FlowDecision::Unproven(step, result) => {
                self.steps.reopen_all(State::Running);
                self.step_ended(*step, result);
            }
            FlowDecision::Accepted(step) => {
                self.steps[*step].state = State::Settled(StepStatus::Fail)
            }
            FlowDecision::Returned(sent) => {
                self.steps.returned(sent);
                self.memos.forget(Place::Landing);
            }
            FlowDecision::Granted { steps, note } => {
                steps.iter().for_each(|step| self.steps.granted(*step));
                self.hear(note);
                self.resuming.iter_mut().for_each(|resuming| resuming.after_failure = false);
                self.memos.forget(Place::Impasse);
            }
            FlowDecision::Reopened(Place::Step(step)) => {
                self.steps.reopen(*step);
                self.approval = None;
                self.memos.forget(Place::Landing);
            }
            FlowDecision::Reopened(place) => self.memos.forget(*place),
            FlowDecision::Visited(visit) => self.visited(visit),
            FlowDecision::VisitsAllowed(visits) => self.supervision.allowed = *visits,
            FlowDecision::StartedAfresh => {
                self.opened = false;
                self.memos.forget(Place::CatchingUp);
                self.memos.forget(Place::Opening);
                self.steps.take_back_what_is_running();
            }
            FlowDecision::Rebased { .. } => self.memos.forget(Place::Landing),
            FlowDecision::Reworded(message) => {
                self.flow.commit.message = Some(message.clone());
                self.reconsider_cards(&FINAL_WORDS);
            }
            FlowDecision::Retitled(_) | FlowDecision::Rewritten(_) => {
                self.reconsider_cards(&FINAL_WORDS)
            }
            FlowDecision::Published => self.memos.forget(Place::Following),
            FlowDecision::Answering(feedback) => {
                let commit = &mut self.flow.commit;
                (commit.message, commit.why, commit.references) = Default::default();
                self.steps.begin_a_round(following::evidence(feedback));
                self.supervision.allowed =
                    self.supervision.allowed.max(2 * self.supervision.visits);
                self.memos.forget(Place::Landing);
                self.memos.forget(Place::Following);
            }
            FlowDecision::Resumed => {
                self.resuming = None;
                self.memos.forget(Place::Resuming);
            }
            FlowDecision::Voided(halt) => (self.approval, self.halt) = (None, Some(halt.clone())),
            FlowDecision::Halted(halt) => self.halt = Some(halt.clone()),
        }
    }

    fn step_ended(&mut self, index: StepIndex, result: &StepResult) {
        let step = self.steps.step(index);
        if !step.is_ask() && self.flow.workflow.supervisor.is_some() {
            self.supervision.hear(&step.id, result);
        }
        if !step.seats().is_empty() {
            self.keep(format!("replies/{}-{}.md", step.id, self.steps[index].runs), &result.reply);
        }
        if self.step(index).is_builder() && !result.said.is_empty() {
            self.owes_a_turn = Some(index);
        }
        self.hear(&result.said);
        self.steps.ended(index, result);
        self.memos.forget(Place::Landing);
    }

    fn visited(&mut self, visit: &Visit) {
        self.memos.forget(Place::Visit);
        self.memos.forget(Place::Landing);
        self.supervision.visited(visit, &mut self.steps);
        for (step, brief) in &visit.briefs {
            self.keep(
                format!("briefs/{}-{}.md", self.step(*step).id, self.steps[*step].runs + 1),
                brief,
            );
        }
        if self.supervision.visits == 1 {
            self.keep("preparation.md".into(), &visit.note);
        } else if !visit.note.is_empty() {
            let text =
                format!("{}\n\n## From the engine\n{}", visit.note, ending::record_as_text(self));
            self.keep("result.md".into(), &text);
        }
    }

    fn resumed(&mut self, changes: &FlowResumption) {
        self.paused_since_approval = true;
        if self.halt.as_ref().is_some_and(|halt| halt.status == Status::Pass) {
            return;
        }
        let (halt, is_recast) = (self.halt.take(), self.recast(&changes.seats));
        for Slot { place, name } in halt.iter().flat_map(|halt| &halt.retry) {
            // A second ask continues the first one's session, which another engine cannot.
            let name = if is_recast { name.without(Key::Again) } else { name.clone() };
            self.memos.forget_under(*place, &name);
        }
        // What a person is shown, and what lands, must be of the tree as it is now.
        self.reconsider_cards(
            &[&FINAL_WORDS[..], &[Word::Waive, Word::Check, Word::Message]].concat(),
        );
        // A yes to one route is none to another.
        let is_rerouted = changes.pull.is_some()
            && self.record.pull.accepted.is_none()
            && !self.record.pull.is_published;
        self.memos.forget(Place::Following);
        if is_rerouted || !self.at(Place::Landing).has(Key::Ready) {
            self.memos.forget(Place::Landing);
        }
        self.memos.forget(Place::Resuming);
        self.memos.forget(Place::Ending);
        self.flow.judge = changes.judge.clone().unwrap_or(self.flow.judge.clone());
        self.flow.land =
            changes.land.filter(|_| self.record.pull.sent.is_none()).unwrap_or(self.flow.land);
        let commit = &mut self.flow.commit;
        commit.message = changes.message.clone().or(commit.message.take());
        commit.branch = changes.branch.clone().or(commit.branch.take());
        self.hear(changes.note.as_deref().unwrap_or_default());
        if let Some(halt) = halt.as_ref().filter(|_| changes.note.is_some())
            && halt.retry.iter().any(|slot| slot.place == Place::Landing)
            && let Some(builder) = self.steps.last_builder()
        {
            self.steps[builder].feedback.push(("Why nothing landed".into(), halt.reason.clone()));
        }
        let resuming = self.resuming.get_or_insert_default();
        resuming.after_failure |= halt.is_some_and(|halt| halt.status == Status::Fail);
        resuming.with_note |= changes.note.is_some();
    }

    /// Whether any seat has changed.
    fn recast(&mut self, seating: &Seating) -> bool {
        let before = self.flow.plan();
        self.flow.workflow.recast(seating);
        self.steps.recast(seating);
        self.flow.plan() != before
    }

    /// The note came while a builder worked, or so soon after that a card may have been withdrawn.
    fn told(&mut self, note: &str) {
        self.hear(note);
        let running = self.steps.in_state(State::Running);
        let at_work = running.iter().copied().find(|step| self.step(*step).is_builder());
        self.owes_a_turn = at_work.or(self.steps.last_builder());
        self.reconsider_cards(&FINAL_WORDS);
        for step in running {
            self.memos.forget_under(Place::Step(step), &Key::Question.into());
            if self.step(step).is_ask() {
                self.steps.reopen(step);
            }
        }
    }

    /// The plan's card is shown again, after a word that was to change the plan.
    fn reconsider_the_plan(&mut self) {
        if self.record.worktree.is_none() {
            self.memos.forget(Place::Opening);
        }
    }

    /// Starts afresh on each card that was not answered with one of the words to `keep`.
    fn reconsider_cards(&mut self, keep: &[Word]) {
        let asks = self.steps.indices().filter(|step| self.step(*step).is_ask());
        let cards =
            asks.map(|ask| (Place::Step(ask), Key::Answer)).chain([(Place::Impasse, Key::Answer0)]);
        for (place, answer) in cards.collect::<Vec<_>>() {
            let held = self.at(place).memo(answer).map(|memo| &memo.held);

            if !matches!(held, Some(Held::Reply(Reply::Said(said))) if keep.contains(&said.word)) {
                self.memos.forget(place);
            }
        }
    }

    fn hear(&mut self, said: &str) {
        self.said.extend((!said.is_empty()).then(|| said.to_owned()));
    }

    fn keep(&mut self, name: String, text: &str) {
        if !text.is_empty() {
            self.to_keep.push_back((name, format!("{}\n", text.trim_end())));
        }
    }
}

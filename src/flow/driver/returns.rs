//! Sending work back to an earlier step, and how often that may happen.

use super::steps::{Excerpt, Returns, State, Steps};
use crate::protocol::{Decider, Return, StepIndex};

/// The tries of a red check at a supervisor's edge, whose own rounds count something else.
const REPAIR_TRIES: u32 = 3;

impl Steps {
    /// Returns the steps that a failure of `step` goes back to, if it goes anywhere.
    pub(super) fn way_back(&self, step: StepIndex) -> Option<Vec<StepIndex>> {
        let edge = self.step(step).send_back.as_ref()?;
        // A supervisor's edge leads to the start of a round, but a red check needs a builder.
        if edge.by == Decider::Supervisor
            && let Some(builder) = self.last_builder_before(step)
        {
            return Some(vec![builder]);
        }
        Some(edge.to.clone())
    }

    fn last_builder_before(&self, step: StepIndex) -> Option<StepIndex> {
        self.indices()
            .rfind(|other| self.step(*other).is_builder() && self.graph.precedes(*other, step))
    }

    /// Returns how many tries the workflow gives `step`, the first included.
    pub(super) fn tries(&self, step: StepIndex) -> u32 {
        match &self.step(step).send_back {
            None => 1,
            Some(edge) if edge.by == Decider::Supervisor => REPAIR_TRIES,
            Some(edge) => edge.rounds,
        }
    }

    /// Whether a person has allowed `step` a try that it has not used yet.
    pub(super) fn is_granted(&self, step: StepIndex) -> bool {
        self[step].sent.used < self[step].sent.granted
    }

    /// Whether `step` has a try left, by the workflow or by a person's grant.
    pub(super) fn has_tries(&self, step: StepIndex) -> bool {
        self[step].sent.used + 1 < self.tries(step) || self.is_granted(step)
    }

    /// Whether `step` may send the work back now.
    pub(super) fn can_go_back(&self, step: StepIndex) -> bool {
        let Some(targets) = self.way_back(step) else { return false };
        // Budgets bind the agents, and never a person who asks for a revision.
        if self.step(step).is_ask() && !self[step].result.said.is_empty() {
            return true;
        }
        self.has_tries(step) && targets.iter().all(|target| self.takes_returns(*target))
    }

    /// Whether `step` is still below its `max_returns`.
    fn takes_returns(&self, step: StepIndex) -> bool {
        let Returns { used, granted } = self[step].taken;
        self.step(step).max_returns.is_none_or(|most| used < most.max(granted))
    }

    /// Returns the step at whose edge the supervisor is to choose between another round and going on.
    pub(super) fn undecided_edge(&self) -> Option<StepIndex> {
        self.in_state(State::Undecided).first().copied()
    }

    /// Returns how many more rounds the supervisor may ask for at `edge`.
    pub(super) fn rounds_left(&self, edge: StepIndex) -> u32 {
        let rounds = self.step(edge).send_back.as_ref().map_or(1, |edge| edge.rounds);
        rounds.saturating_sub(self[edge].repeats + 1)
    }

    /// Whether one round at `edge` runs `step`.
    pub(super) fn is_in_round(&self, edge: StepIndex, step: StepIndex) -> bool {
        self.graph.is_in_loop(self.step(edge).targets(), edge, step)
    }

    /// Reopens the steps `to` and all after them, and gives those the evidence of the steps `from`.
    pub(super) fn send_back(&mut self, Return { from, to }: &Return) {
        let evidence = self.evidence_of(from);
        for step in self.indices() {
            if from.contains(&step) {
                if self[step].state == State::Failing {
                    self[step].sent.used += 1;
                }
            } else if from.iter().any(|sender| self.graph.is_in_loop(to, *sender, step)) {
                // An inner loop starts afresh in each round of an outer one.
                self[step].sent = Returns::default();
                self[step].repeats = 0;
            }
            if to.contains(&step) {
                self[step].taken.used += 1;
                self[step].feedback.extend(evidence.iter().cloned());
            }
            if self.graph.is_from(to, step) {
                self.reopen(step);
            }
        }
    }

    /// The replies of those `senders` that failed.
    fn evidence_of(&self, senders: &[StepIndex]) -> Vec<Excerpt> {
        let mut evidence = Vec::new();
        for sender in senders {
            let id = &self.step(*sender).id;
            let result = &self[*sender].result;
            if !result.passed {
                let heading = format!("`{id}` sent the work back: {}", result.summary);
                evidence.push(Excerpt::new(heading, &result.reply));
            }
        }
        evidence
    }

    /// Returns the builders that CI's failures and review comments go to: those that `revise` reaches.
    pub(super) fn fixers(&self) -> Vec<StepIndex> {
        let mut steps = self.graph.last_ask.and_then(|ask| self.way_back(ask)).unwrap_or_default();
        steps.retain(|step| self.step(*step).is_builder());
        if steps.is_empty() {
            self.graph.builders.last().copied().into_iter().collect()
        } else {
            steps
        }
    }

    /// Sends the work back for a round of fixes, in which every step has all of its tries again.
    pub(super) fn begin_a_round(&mut self, evidence: &[Excerpt]) {
        let fixers = self.fixers();
        self.send_back(&Return { from: Vec::new(), to: fixers.clone() });
        for step in self.indices() {
            let progress = &mut self[step];
            progress.sent = Returns::default();
            progress.taken = Returns::default();
            progress.repeats = 0;
            progress.was_doubted = false;
            if fixers.contains(&step) {
                progress.feedback.extend_from_slice(evidence);
            }
        }
    }

    /// Gives a failed step one more try.
    pub(super) fn grant_a_try(&mut self, step: StepIndex) {
        self[step].result.hopeless = false;
        let Some(targets) = self.way_back(step) else { return self.reopen(step) };
        self[step].sent.granted = self[step].sent.used + 1;
        for target in targets {
            self[target].taken.granted = self[target].taken.used + 1;
        }
    }

    /// Starts the round that the supervisor asked for.
    pub(super) fn repeat_round(&mut self, edge: StepIndex) {
        self.send_back(&Return { from: vec![edge], to: self.step(edge).targets().to_vec() });
        self[edge].repeats += 1;
        self[edge].sent = Returns::default();
    }
}

//! Sending work back to an earlier step, and how often that may happen.

use super::steps::{Returns, State, Steps};
use crate::protocol::{Decider, Return, StepIndex};

/// The tries of a red check at a supervisor's edge, whose own rounds count something else.
const REPAIR_TRIES: u32 = 3;

impl Steps {
    /// Where a step's failure returns to, if anywhere.
    pub(super) fn way_back(&self, step: StepIndex) -> Option<Vec<StepIndex>> {
        let edge = self.step(step).send_back.as_ref()?;
        let builder = self
            .indices()
            .rfind(|it| self.step(*it).is_builder() && self.graph.precedes(*it, step));
        let builder = builder.filter(|_| edge.by == Decider::Supervisor);
        Some(builder.map_or_else(|| edge.to.clone(), |builder| vec![builder]))
    }

    /// The first try included.
    pub(super) fn tries(&self, step: StepIndex) -> u32 {
        let edge = self.step(step).send_back.as_ref();
        edge.map_or(
            1,
            |edge| if edge.by == Decider::Supervisor { REPAIR_TRIES } else { edge.rounds },
        )
    }

    pub(super) fn is_granted(&self, step: StepIndex) -> bool {
        self[step].sent.used < self[step].sent.granted
    }

    pub(super) fn has_tries(&self, step: StepIndex) -> bool {
        self[step].sent.used + 1 < self.tries(step) || self.is_granted(step)
    }

    pub(super) fn can_go_back(&self, step: StepIndex) -> bool {
        // Budgets bind the agents, and never a person who asks for a revision.
        let by_a_person = self.step(step).is_ask() && !self[step].result.said.is_empty();
        let takes_returns = |target: &StepIndex| {
            let Returns { used, granted } = self[*target].taken;
            self.step(*target).max_returns.is_none_or(|most| used < most.max(granted))
        };
        self.way_back(step).is_some_and(|targets| {
            by_a_person || (self.has_tries(step) && targets.iter().all(takes_returns))
        })
    }

    /// The step at whose edge the supervisor is to choose.
    pub(super) fn edge(&self) -> Option<StepIndex> {
        self.in_state(State::Undecided).first().copied()
    }

    pub(super) fn rounds_left(&self, edge: StepIndex) -> u32 {
        let rounds = self.step(edge).send_back.as_ref().map_or(1, |edge| edge.rounds);
        rounds.saturating_sub(self[edge].repeats + 1)
    }

    /// Whether one round at `edge` runs `step`.
    pub(super) fn is_in_round(&self, edge: StepIndex, step: StepIndex) -> bool {
        self.graph.is_in_loop(self.step(edge).targets(), edge, step)
    }

    pub(super) fn returned(&mut self, Return { from, to }: &Return) {
        let failed = from.iter().filter(|sender| !self[**sender].result.passed).map(|sender| {
            let (id, result) = (&self.step(*sender).id, &self[*sender].result);
            (format!("`{id}` sent the work back: {}", result.summary), result.reply.clone())
        });
        let evidence: Vec<_> = failed.collect();
        for step in self.indices() {
            if from.contains(&step) {
                self[step].sent.used += u32::from(self[step].state == State::Failing);
            } else if from.iter().any(|sender| self.graph.is_in_loop(to, *sender, step)) {
                (self[step].sent, self[step].repeats) = (Returns::default(), 0);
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

    /// The builders that CI's failures and review comments go to: those that `revise` would reach.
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
    pub(super) fn begin_a_round(&mut self, evidence: Vec<(String, String)>) {
        let to = self.fixers();
        self.returned(&Return { from: Vec::new(), to: to.clone() });
        for step in self.indices() {
            let progress = &mut self[step];
            (progress.sent, progress.taken, progress.repeats, progress.was_doubted) =
                Default::default();
            progress.feedback.extend(evidence.iter().filter(|_| to.contains(&step)).cloned());
        }
    }

    /// Gives a failed step one more try.
    pub(super) fn granted(&mut self, step: StepIndex) {
        self[step].result.hopeless = false;
        let Some(targets) = self.way_back(step) else { return self.reopen(step) };
        self[step].sent.granted = self[step].sent.used + 1;
        for target in targets {
            self[target].taken.granted = self[target].taken.used + 1;
        }
    }

    /// Starts the round that the supervisor asked for.
    pub(super) fn repeated(&mut self, edge: StepIndex) {
        self.returned(&Return { from: vec![edge], to: self.step(edge).targets().to_vec() });
        self[edge].repeats += 1;
        self[edge].sent = Returns::default();
    }
}

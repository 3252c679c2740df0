//! What the model may still spend. A person's own words are free.

use super::Turn;
use crate::protocol::*;
use crate::step::CALLS_PER_WORKER;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Budget {
    pub(super) iterations: u32,
    pub(super) spent: u32,
    /// Iterations that were not counted, of the two kinds whose number is limited.
    pub(super) free_reads: u32,
    pub(super) free_voids: u32,
    pub(super) calls: PerAgent<u32>,
}

impl Budget {
    pub(super) fn new(iterations: u32) -> Self {
        let calls = PerAgent::from_fn(|_| CALLS_PER_WORKER);
        Self { iterations, spent: 0, free_reads: 0, free_voids: 0, calls }
    }

    pub(super) fn spend(&mut self, turn: &Turn, iterations: u32) {
        self.spent += iterations;
        self.free_reads += u32::from(turn.began_on == Some(Authority::Standing(Allow::Reads)));
        self.free_voids += u32::from(turn.was_void());
    }

    /// The current one included.
    pub(super) fn iterations_left(&self) -> u32 {
        self.iterations.saturating_sub(self.spent)
    }

    pub(super) fn calls_left(&self, made: PerAgent<u32>) -> PerAgent<u32> {
        PerAgent::from_fn(|agent| self.calls[agent].saturating_sub(made[agent]))
    }

    /// Another engine has taken the slot, and starts with calls of its own.
    pub(super) fn renew(&mut self, slot: Agent, made: PerAgent<u32>) {
        self.calls[slot] = made[slot] + CALLS_PER_WORKER;
    }

    pub(super) fn extend(&mut self, iterations: u32, worker: Agent, made: PerAgent<u32>) {
        self.iterations = self.iterations.max(self.spent).saturating_add(iterations);
        self.calls[worker] = self.calls[worker].max(made[worker]) + 1;
    }
}

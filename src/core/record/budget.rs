//! What the step loop's model may still spend. A person's own words are free.

use std::collections::BTreeMap;

/// How often the model may call a seat, until a person allows more.
pub(crate) const CALLS_PER_WORKER: u32 = 2;

/// What a person's message leads to: the checks, a repair, the checks again, and the last card.
const STEPS_AFTER_A_MESSAGE: u32 = 4;

/// The steps and the calls that are allowed, and the steps that are spent.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Budget {
    pub(crate) iterations: u32,
    pub(crate) spent: u32,
    /// Iterations that were not counted, of the two kinds whose number is limited.
    pub(crate) free_reads: u32,
    pub(crate) free_voids: u32,
    /// For the seats that are allowed another number than [`CALLS_PER_WORKER`].
    calls: BTreeMap<String, u32>,
}

impl Budget {
    pub(super) fn new(iterations: u32) -> Self {
        Self { iterations, ..Self::default() }
    }

    /// Returns how many iterations are left, the current one included.
    pub(crate) fn iterations_left(&self) -> u32 {
        self.iterations.saturating_sub(self.spent)
    }

    /// Returns how many calls a seat may have in all.
    pub(crate) fn calls_allowed(&self, seat: &str) -> u32 {
        self.calls.get(seat).copied().unwrap_or(CALLS_PER_WORKER)
    }

    /// Gives a seat a fresh allowance of calls, when another engine takes it over.
    pub(super) fn renew(&mut self, seat: &str, calls_made: u32) {
        self.calls.insert(seat.to_owned(), calls_made + CALLS_PER_WORKER);
    }

    /// Leaves the model enough steps and calls to repair the result of a person's message once,
    /// however long the conversation has been.
    pub(super) fn keep_room_for_a_repair(&mut self, seat: &str, calls_made: u32) {
        self.iterations = self.iterations.max(self.spent.saturating_add(STEPS_AFTER_A_MESSAGE));
        self.calls.insert(seat.to_owned(), self.calls_allowed(seat).max(calls_made + 1));
    }

    /// Allows more iterations, and one more call to `seat`.
    pub(super) fn extend(&mut self, iterations: u32, seat: &str, calls_made: u32) {
        self.iterations = self.iterations.max(self.spent).saturating_add(iterations);
        self.calls.insert(seat.to_owned(), self.calls_allowed(seat).max(calls_made) + 1);
    }
}

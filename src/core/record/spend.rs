//! The calls and cost of each seat, and the ceilings on them.

use std::collections::BTreeMap;

use crate::protocol::{
    Ceilings, Evaluation, FlowResumption, Id, Request, Slot, Usage, Work, WorkerReport,
};

/// What a run has spent on agents and on the decision model, and the most that it may spend.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spend {
    pub(crate) ceilings: Ceilings,
    /// How many calls may run side by side.
    pub(crate) parallel: usize,
    pub(crate) seats: BTreeMap<String, Used>,
    /// Each call's own share of what its CLI reported.
    pub(crate) by_call: BTreeMap<Id, Usage>,
    /// The decision model's, once it has answered.
    pub(crate) model: Option<Usage>,
    /// The seats of the calls that a limit cut off in the middle of their work.
    cut_off: BTreeMap<Slot, String>,
}

/// A number of calls, and what they cost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Used {
    /// The calls that reached a model, or still may.
    pub(crate) calls: u32,
    pub(crate) usage: Usage,
}

fn ceiling_message(ceiling: &str, flag: &str) -> String {
    format!("The ceiling of {ceiling} is reached. Resume with a higher {flag}.")
}

impl Spend {
    pub(super) fn new(work: &Work) -> Self {
        let (ceilings, parallel) = match work {
            Work::Flow(flow) => (flow.ceilings, flow.parallel),
            // The step loop's policy has its own budget of calls and steps.
            Work::Step(step) => {
                (Ceilings { calls: u32::MAX, steps: u32::MAX, cost_usd: step.max_cost }, 1)
            }
        };
        Self {
            ceilings,
            parallel,
            seats: BTreeMap::new(),
            by_call: BTreeMap::new(),
            model: None,
            cut_off: BTreeMap::new(),
        }
    }

    /// Returns how many calls of `seat` have counted.
    pub(crate) fn calls(&self, seat: &str) -> u32 {
        self.seats.get(seat).map_or(0, |used| used.calls)
    }

    /// Returns what all the agents together have used.
    pub(crate) fn workers(&self) -> Used {
        let mut total = Used::default();
        for seat in self.seats.values() {
            total.calls += seat.calls;
            total.usage += seat.usage;
        }
        total
    }

    /// Returns what the agents have used, with the decision model's usage added.
    pub(crate) fn total(&self) -> Used {
        let mut total = self.workers();
        total.usage += self.model.unwrap_or_default();
        total
    }

    /// Returns the tokens of the agents' calls that reported no price.
    pub(crate) fn unpriced_tokens(&self) -> u64 {
        let mut unpriced = Usage::default();
        for usage in self.by_call.values().filter(|usage| usage.cost_usd.is_none()) {
            unpriced += *usage;
        }
        unpriced.input_tokens.saturating_add(unpriced.output_tokens)
    }

    /// Says why no more agents may be called, if that is so.
    pub(crate) fn ceiling_reached(&self) -> Option<String> {
        let total = self.total();
        if total.calls >= self.ceilings.calls {
            let ceiling = format!("{} agent calls", self.ceilings.calls);
            return Some(ceiling_message(&ceiling, "--max-calls"));
        }
        if let Some(most) = self.ceilings.cost_usd
            && total.usage.cost_usd.is_some_and(|spent| spent >= most)
        {
            return Some(ceiling_message(&format!("${most}"), "--max-cost"));
        }
        None
    }

    /// Takes in the ceilings that a person gave when resuming.
    pub(super) fn resumed(&mut self, changes: &FlowResumption) {
        let ceilings = &mut self.ceilings;
        ceilings.calls = changes.max_calls.unwrap_or(ceilings.calls);
        ceilings.steps = changes.max_steps.unwrap_or(ceilings.steps);
        ceilings.cost_usd = changes.max_cost.or(ceilings.cost_usd);
    }

    /// Counts a call as soon as it begins.
    pub(super) fn began(&mut self, request: &Request) {
        if let Some(seat) = request.paying_seat() {
            self.seats.entry(seat.to_owned()).or_default().calls += 1;
        }
    }

    /// Adds what one answer of the decision model cost.
    pub(super) fn evaluated(&mut self, evaluation: &Evaluation) {
        *self.model.get_or_insert_default() += evaluation.usage;
    }

    /// Adds what a call of `seat` cost, and stops counting the call if it reached no model.
    pub(super) fn called(
        &mut self,
        seat: &str,
        slot: Option<&Slot>,
        usage: Usage,
        report: &WorkerReport,
    ) {
        let used = self.seats.entry(seat.to_owned()).or_default();
        used.usage += usage;
        if !report.reached_model {
            used.calls = used.calls.saturating_sub(1);
        }

        let Some(slot) = slot else { return };
        if report.reached_model && report.met_a_limit() {
            self.cut_off.insert(slot.clone(), seat.to_owned());
        } else {
            self.cut_off.remove(slot);
        }
    }

    /// Stops counting the call that a limit cut off in `slot`, so that making it again counts once.
    pub(super) fn give_back(&mut self, slot: &Slot) {
        if let Some(seat) = self.cut_off.remove(slot)
            && let Some(used) = self.seats.get_mut(&seat)
        {
            used.calls = used.calls.saturating_sub(1);
        }
    }
}

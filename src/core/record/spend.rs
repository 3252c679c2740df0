//! The calls and cost of each seat, and the ceilings on them.

use std::collections::BTreeMap;

use crate::protocol::{
    Ceilings, Evaluation, FlowResumption, Id, Request, Slot, Usage, Work, WorkerReport,
};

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

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Used {
    /// Those that never reached a model are left out.
    pub(crate) calls: u32,
    pub(crate) usage: Usage,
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

    pub(crate) fn calls(&self, seat: &str) -> u32 {
        self.seats.get(seat).map_or(0, |used| used.calls)
    }

    /// Of all the agents together.
    pub(crate) fn workers(&self) -> Used {
        self.seats.values().fold(Used::default(), |mut total, seat| {
            total.calls += seat.calls;
            total.usage += seat.usage;
            total
        })
    }

    pub(crate) fn total(&self) -> Used {
        let mut total = self.workers();
        total.usage += self.model.unwrap_or_default();
        total
    }

    /// The tokens of the agents' calls that reported no price.
    pub(crate) fn unpriced_tokens(&self) -> u64 {
        let mut unpriced = Usage::default();
        for usage in self.by_call.values().filter(|usage| usage.cost_usd.is_none()) {
            unpriced += *usage;
        }
        unpriced.input_tokens.saturating_add(unpriced.output_tokens)
    }

    /// Why no more agents may be called, if that is so.
    pub(crate) fn ceiling_reached(&self) -> Option<String> {
        let (total, Ceilings { calls, cost_usd, .. }) = (self.total(), self.ceilings);
        let (ceiling, flag) = match cost_usd.zip(total.usage.cost_usd) {
            _ if total.calls >= calls => (format!("{calls} agent calls"), "--max-calls"),
            Some((most, spent)) if spent >= most => (format!("${most}"), "--max-cost"),
            _ => return None,
        };
        Some(format!("The ceiling of {ceiling} is reached. Resume with a higher {flag}."))
    }

    pub(super) fn resumed(&mut self, changes: &FlowResumption) {
        let ceilings = &mut self.ceilings;
        ceilings.calls = changes.max_calls.unwrap_or(ceilings.calls);
        ceilings.steps = changes.max_steps.unwrap_or(ceilings.steps);
        ceilings.cost_usd = changes.max_cost.or(ceilings.cost_usd);
    }

    pub(super) fn began(&mut self, request: &Request) {
        if let Some(seat) = request.paying_seat() {
            self.seats.entry(seat.to_owned()).or_default().calls += 1;
        }
    }

    pub(super) fn evaluated(&mut self, evaluation: &Evaluation) {
        *self.model.get_or_insert_default() += evaluation.usage;
    }

    pub(super) fn called(
        &mut self,
        seat: &str,
        slot: Option<&Slot>,
        usage: Usage,
        report: &WorkerReport,
    ) {
        let used = self.seats.entry(seat.to_owned()).or_default();
        used.usage += usage;
        used.calls = used.calls.saturating_sub(u32::from(!report.reached_model));
        match slot {
            Some(slot) if report.reached_model && report.met_a_limit() => {
                self.cut_off.insert(slot.clone(), seat.to_owned());
            }
            slot => self.cut_off.retain(|other, _| Some(other) != slot),
        }
    }

    /// A call that is made again after a limit counts once.
    pub(super) fn give_back(&mut self, slot: &Slot) {
        if let Some(used) = self.cut_off.remove(slot).and_then(|seat| self.seats.get_mut(&seat)) {
            used.calls = used.calls.saturating_sub(1);
        }
    }
}

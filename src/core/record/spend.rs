//! The calls, sessions and cost of each seat, and the ceilings on them.

use std::collections::BTreeMap;

use crate::protocol::*;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spend {
    pub(crate) ceilings: Ceilings,
    /// How many calls may run side by side.
    pub(crate) parallel: usize,
    pub(crate) seats: BTreeMap<String, Used>,
    /// The decision model's, once it has answered.
    pub(crate) model: Option<Usage>,
    sessions: BTreeMap<String, KeptSession>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Used {
    /// Those that never reached a model are left out.
    pub(crate) calls: u32,
    pub(crate) usage: Usage,
}

#[derive(Clone, Debug, PartialEq)]
struct KeptSession {
    id: String,
    engine: Engine,
    /// What the CLI last reported for it.
    usage: Usage,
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
        Self { ceilings, parallel, seats: BTreeMap::new(), model: None, sessions: BTreeMap::new() }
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

    /// The session that a seat can go on with. Another engine's is of no use to it.
    pub(crate) fn session(&self, seat: &Seat) -> Session {
        let kept = self.sessions.get(&seat.name).filter(|it| it.engine == seat.profile.engine);
        kept.map_or(Session::Keep, |kept| Session::Resume(kept.id.clone()))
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
        if let Some(seat) = &request.seat {
            self.seats.entry(seat.clone()).or_default().calls += 1;
        }
    }

    pub(super) fn ended(&mut self, request: &Request, outcome: &Outcome) {
        if let Outcome::Evaluated(evaluation) = outcome {
            *self.model.get_or_insert_default() += evaluation.usage;
        }
        let (Effect::Work(call), Some(seat)) = (&request.effect, &request.seat) else { return };
        let report = outcome.worker_report();
        let usage = self.own_usage(seat, call, &report);
        let used = self.seats.entry(seat.clone()).or_default();
        used.usage += usage;
        used.calls = used.calls.saturating_sub(u32::from(!report.reached_model));
    }

    /// One call's share. In a resumed session Codex repeats the earlier tokens, and Claude the cost.
    fn own_usage(&mut self, seat: &str, call: &WorkerCall, report: &WorkerReport) -> Usage {
        let (mut usage, engine) = (report.usage, call.profile.engine.clone());
        let Some(id) = report.session.clone().filter(|_| call.session != Session::Discard) else {
            return usage;
        };
        let earlier = self.sessions.insert(seat.to_owned(), KeptSession { id, engine, usage });
        let earlier = earlier.map(|kept| kept.usage).unwrap_or_default();
        match (&call.session, &call.profile.engine) {
            (Session::Resume(_), Engine::Codex) => {
                usage.input_tokens = usage.input_tokens.saturating_sub(earlier.input_tokens);
                usage.output_tokens = usage.output_tokens.saturating_sub(earlier.output_tokens);
            }
            (Session::Resume(_), Engine::Claude) => {
                let before = earlier.cost_usd.unwrap_or_default();
                usage.cost_usd = usage.cost_usd.map(|usd| (usd - before).max(0.0));
            }
            _ => {}
        }
        usage
    }
}

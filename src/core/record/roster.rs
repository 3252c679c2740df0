//! Who sits in each seat now, and who else could.

use crate::protocol::*;
use crate::view::format::list;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Roster {
    /// The step loop's seats are named after its two slots.
    pub(crate) seats: Seating,
    /// Those that are installed.
    pub(crate) engines: Vec<WorkerProfile>,
}

impl Roster {
    pub(super) fn new(setup: &Setup) -> Self {
        let seats = match &setup.work {
            Work::Step(step) => {
                Agent::ALL.map(|slot| (slot.name().to_owned(), step.profiles[slot].clone())).into()
            }
            Work::Flow(flow) => {
                flow.plan().seats.into_iter().map(|(seat, _)| (seat.name, seat.profile)).collect()
            }
        };
        Self { seats, engines: setup.engines.clone() }
    }

    pub(super) fn resumed(&mut self, resumption: &Resumption) {
        self.recast(&resumption.flow.seats);
        if !resumption.engines.is_empty() {
            self.engines.clone_from(&resumption.engines);
        }
    }

    pub(super) fn recast(&mut self, seating: &Seating) {
        self.seats.extend(seating.clone());
    }

    /// The seat as its fallback fills it.
    pub(crate) fn fallback_of(&self, seat: &str) -> Seating {
        let fallback = self.seats.get(seat).and_then(|profile| profile.fallback.clone());
        fallback.map(|profile| (seat.to_owned(), *profile)).into_iter().collect()
    }

    /// The engine that `worker NAME` means.
    pub(crate) fn engine(&self, name: &str) -> Result<&WorkerProfile, String> {
        let found = self.engines.iter().find(|it| it.engine.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            let names: Vec<_> = self.engines.iter().map(|it| it.engine.name().to_owned()).collect();
            format!("Name an engine that is installed: {}.", list(&names))
        })
    }
}

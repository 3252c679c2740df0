//! Who sits in each seat now, and who else could.

use crate::protocol::{Agent, Engine, Seat, Seating, Setup, Work, WorkerProfile};
use crate::view::format::list;

/// The seats of a run, and the engines that could fill them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Roster {
    /// The step loop has two, one for each [`Agent`] that a model can ask for.
    pub(crate) seats: Seating,
    /// Those that are installed.
    pub(crate) engines: Vec<WorkerProfile>,
    /// The only seat that the step loop may call, once a person has chosen one.
    pub(crate) chosen: Option<String>,
    /// The seats of a workflow that edit. The step loop has none.
    pub(crate) builders: Option<Vec<String>>,
}

impl Roster {
    pub(super) fn new(setup: &Setup) -> Self {
        let mut roster = Self { engines: setup.engines.clone(), ..Self::default() };
        match &setup.work {
            Work::Step(step) => {
                for agent in Agent::ALL {
                    roster.seats.insert(agent.name().to_owned(), step.profiles[agent].clone());
                }
                roster.chosen = step.worker.map(|agent| agent.name().to_owned());
            }
            Work::Flow(flow) => {
                for (seat, _) in flow.plan().seats {
                    roster.seats.insert(seat.name, seat.profile);
                }
                roster.builders = Some(flow.workflow.builder_seats());
            }
        }
        roster
    }

    /// The seat `name`, as it is filled now.
    pub(crate) fn seat(&self, name: &str) -> Option<Seat> {
        Some(Seat { name: name.to_owned(), profile: self.seats.get(name)?.clone() })
    }

    /// The seats that `worker ENGINE` gives to `engine`.
    pub(crate) fn seats_for(&self, engine: &Engine) -> Vec<String> {
        match &self.builders {
            Some(builders) => builders.clone(),
            None => vec![engine.slot().name().to_owned()],
        }
    }

    /// The seat as its fallback fills it.
    pub(crate) fn fallback_of(&self, seat: &str) -> Seating {
        let fallback = self.seats.get(seat).and_then(|profile| profile.fallback.clone());
        fallback.map(|profile| (seat.to_owned(), *profile)).into_iter().collect()
    }

    /// The names of the engines that are installed.
    pub(crate) fn engine_names(&self) -> Vec<String> {
        self.engines.iter().map(|profile| profile.engine.name().to_owned()).collect()
    }

    /// The engine that `worker NAME` means.
    pub(crate) fn engine(&self, name: &str) -> Result<&WorkerProfile, String> {
        let is_meant = |profile: &&WorkerProfile| profile.engine.name().eq_ignore_ascii_case(name);
        let unknown =
            || format!("Name an engine that is installed: {}.", list(&self.engine_names()));
        self.engines.iter().find(is_meant).ok_or_else(unknown)
    }
}

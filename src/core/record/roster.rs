//! Who sits in each seat now, and who else could.

use crate::protocol::{Agent, Engine, Seat, Seating, Setup, Work, WorkerProfile};
use crate::view::format::list;

/// The seats of a run, and the engines that could fill them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Roster {
    /// The step loop has two, one for each [`Agent`] that a model can ask for.
    pub(crate) seats: Seating,
    /// The engines that are installed.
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

    /// Returns the seat `name`, as it is filled now.
    pub(crate) fn seat(&self, name: &str) -> Option<Seat> {
        Some(Seat { name: name.to_owned(), profile: self.seats.get(name)?.clone() })
    }

    /// Returns the seats that the word `worker` gives to `engine`.
    pub(crate) fn seats_for(&self, engine: &Engine) -> Vec<String> {
        match &self.builders {
            Some(builders) => builders.clone(),
            None => vec![engine.slot().name().to_owned()],
        }
    }

    /// Returns the seating that gives `seat` to its fallback. It is empty if the seat has none.
    pub(crate) fn fallback_of(&self, seat: &str) -> Seating {
        let mut seating = Seating::new();
        if let Some(profile) = self.seats.get(seat)
            && let Some(fallback) = profile.fallback.as_deref()
        {
            seating.insert(seat.to_owned(), fallback.clone());
        }
        seating
    }

    /// Returns the names of the engines that are installed.
    pub(crate) fn engine_names(&self) -> Vec<String> {
        self.engines.iter().map(|profile| profile.engine.name().to_owned()).collect()
    }

    /// Finds the installed engine that a person means by `name`. An error lists those that there
    /// are.
    pub(crate) fn engine(&self, name: &str) -> Result<&WorkerProfile, String> {
        self.engines
            .iter()
            .find(|profile| profile.engine.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                format!("Name an agent that is installed: {}.", list(&self.engine_names()))
            })
    }
}

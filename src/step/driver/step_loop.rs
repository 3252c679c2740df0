//! Where the step loop stands: the record, its projection, and the phase.

use crate::core::{RunRecord, Scope, Turn};
use crate::protocol::{
    Agent, Authority, Evaluation, Install, Intent, PerAgent, Place, Said, Seat, Section, Setup,
    Signal, Silence, Snapshot, StepSetup, Tone, WorkerEvidence,
};
use crate::step::facts::Facts;
use crate::step::model_state::ModelState;
use crate::step::projection::Projection;
use crate::step::state::RunState;
use crate::step::validation::Validation;

/// All that the rules and the cards read.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct StepLoop {
    pub(super) setup: Setup,
    /// As the run began. The record has the seats and the budget as they are now.
    pub(super) options: StepSetup,
    pub(super) record: RunRecord,
    pub(super) projection: Projection,
    pub(super) phase: Phase,
    /// Set once the run is to end. The phase stays, for a resume to go on from.
    pub(super) stop: Option<Stop>,
    pub(super) upkeep: Upkeep,
    /// What the next card must say, besides the record's own notices.
    pub(super) notices: Vec<Section>,
    /// The tree at the last card that was answered.
    pub(super) shown: Option<Snapshot>,
}

/// What the tree and the checks need, whatever the model suggests.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Upkeep {
    /// The tree must be surveyed before anything else.
    pub(super) look: bool,
    /// The last effect was an exchange, so what has changed in the worktree is its doing.
    pub(super) was_exchanged: bool,
    /// What the last attempt's changes to the manifests call for, or the worktree's dependencies.
    pub(super) installs: Vec<Install>,
    /// An install for a check that was not set up has been run, or declined.
    pub(super) tried_setup: bool,
    /// How many check runs in a row have had files change under them.
    pub(super) rewrites: u32,
    /// A check was cancelled, so a standing approval must not start it again at once.
    pub(super) checks_held: bool,
    /// The person has said something that is meant for the worker, so its call comes next.
    pub(super) note_waits: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Phase {
    Evaluate,
    Assess(Evaluation),
    /// The evaluation failed, and the person is asked what to do.
    Recover,
    Propose(Intent),
    Review,
    /// A word is waiting to be carried out, after which its card is shown again.
    Heard(Said),
    Inform,
    /// The person is asked for the answer to the worker's question.
    Question,
    Execute(Authority),
    Settle,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Stop {
    Finished,
    /// The person accepted work that is not proven, for this reason.
    Accepted(String),
    /// The person typed `stop`.
    Typed,
    Signalled(Signal),
    Unanswered(Silence),
    /// The first survey failed.
    Blind,
}

impl StepLoop {
    pub(super) fn new(setup: &Setup, options: &StepSetup) -> Self {
        Self {
            setup: setup.clone(),
            options: options.clone(),
            record: RunRecord::new(setup),
            projection: Projection::new(setup, options),
            phase: Phase::Evaluate,
            stop: None,
            upkeep: Upkeep { look: true, note_waits: setup.follows.is_some(), ..Upkeep::default() },
            notices: Vec::new(),
            shown: None,
        }
    }

    pub(super) fn scope(&self, authority: Authority) -> Scope<'_> {
        Scope { record: &self.record, place: Place::Turn, authority }
    }

    pub(super) fn turn(&self) -> &Turn {
        &self.record.turns.current
    }

    pub(super) fn state(&self) -> &RunState {
        self.projection.state()
    }

    /// The last call of a worker, and how it went.
    pub(super) fn last_call(&self) -> Option<&WorkerEvidence> {
        self.state().evidence.worker.as_ref()
    }

    pub(super) fn checks_pass(&self) -> bool {
        self.record.standing().checks_pass()
    }

    pub(super) fn failed_checks(&self) -> Vec<String> {
        self.record.checklist().failed()
    }

    /// The seat that a model means by `agent`.
    pub(super) fn seat(&self, agent: Agent) -> Seat {
        let name = agent.name();
        let as_it_began =
            || Seat { name: name.into(), profile: self.options.profiles[agent].clone() };
        self.record.roster.seat(name).unwrap_or_else(as_it_began)
    }

    /// The name of the engine in the seat of `agent`.
    pub(super) fn worker_name(&self, agent: Agent) -> String {
        self.seat(agent).profile.engine.name().to_owned()
    }

    pub(super) fn calls_left(&self, agent: Agent) -> u32 {
        self.record.calls_left(agent.name())
    }

    /// The worker that `revise` and `extend` mean.
    pub(super) fn current_worker(&self) -> Agent {
        let chosen = self.record.roster.chosen.as_deref().and_then(Agent::of_seat);
        let last = self.last_call().map(|call| call.agent);
        let installed = || Agent::ALL.into_iter().find(|agent| self.seat(*agent).profile.installed);
        chosen.or(last).or_else(installed).unwrap_or(Agent::Codex)
    }

    pub(super) fn facts(&self) -> Facts {
        Facts::with(self.state(), &Validation::of(&self.record), |agent| self.calls_left(agent))
    }

    pub(super) fn model_state(&self) -> ModelState {
        let iterations_left = self.record.budget.iterations_left();
        let calls_left = PerAgent::from_fn(|agent| self.calls_left(agent));
        ModelState::with(self.state(), &Validation::of(&self.record), iterations_left, calls_left)
    }

    /// The phase that shows the current card afresh.
    pub(super) fn phase_of_card(&self) -> Phase {
        self.turn().intent.clone().map_or(Phase::Evaluate, Phase::Propose)
    }

    pub(super) fn notify(&mut self, tone: Tone, text: impl AsRef<str>) {
        let notice = Section::new("", tone, text.as_ref().lines());
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }
}

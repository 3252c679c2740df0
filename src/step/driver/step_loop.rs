//! Where the step loop stands: the record, its projection, and the phase.

use crate::core::{RunRecord, Scope, Turn};
use crate::protocol::{
    Agent, Authority, Evaluation, Install, Intent, PerAgent, Place, Router, Said, Seat, Section,
    Setup, Signal, Silence, Snapshot, StepSetup, Tone, WorkerEvidence,
};
use crate::step::facts::Facts;
use crate::step::model_state::ModelState;
use crate::step::projection::Projection;
use crate::step::state::RunState;
use crate::step::validation::Validation;

/// Where a run of the step loop stands. It is all that the rules and the cards read.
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
    pub(super) needs_survey: bool,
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
    pub(super) has_a_note: bool,
}

/// The stage that the current iteration has reached.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Phase {
    /// The model or the rules are to suggest an action.
    Evaluate,
    /// The model has answered, and the policy is to check its suggestion.
    Assess(Evaluation),
    /// The evaluation failed, and the person is asked what to do.
    Recover,
    /// The intent is to be turned into exact effects.
    Propose(Intent),
    /// The proposal waits for an approval.
    Review,
    /// A word is waiting to be carried out, after which its card is shown again.
    ActOn(Said),
    /// The person types the answer that they were asked for.
    Inform,
    /// The person is asked for the answer to the worker's question.
    Question,
    /// The approved effects run.
    Execute(Authority),
    /// What the effects changed is surveyed, and the iteration is closed.
    Settle,
}

/// Why the run is to end.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Stop {
    /// The person approved the finished work.
    Finished,
    /// The person accepted work that is not proven, for this reason.
    Accepted(String),
    /// The person typed `stop`.
    Typed,
    Signalled(Signal),
    Unanswered(Silence),
    /// The first survey failed.
    FirstSurveyFailed,
}

impl StepLoop {
    /// Starts the loop of a run whose journal is still to be applied.
    pub(super) fn new(setup: &Setup, options: &StepSetup) -> Self {
        Self {
            setup: setup.clone(),
            options: options.clone(),
            record: RunRecord::new(setup),
            projection: Projection::new(setup, options),
            phase: Phase::Evaluate,
            stop: None,
            upkeep: Upkeep {
                needs_survey: true,
                has_a_note: setup.follows.is_some(),
                ..Upkeep::default()
            },
            notices: Vec::new(),
            shown: None,
        }
    }

    /// Returns the scope in which the core's operations run for this iteration, under `authority`.
    pub(super) fn scope(&self, authority: Authority) -> Scope<'_> {
        Scope { record: &self.record, place: Place::Turn, authority }
    }

    /// Returns the current iteration.
    pub(super) fn turn(&self) -> &Turn {
        &self.record.turns.current
    }

    /// Returns the record's projection, as a trace shows it.
    pub(super) fn state(&self) -> &RunState {
        self.projection.state()
    }

    /// Returns the last call of a worker, and how it went.
    pub(super) fn last_call(&self) -> Option<&WorkerEvidence> {
        self.state().evidence.worker.as_ref()
    }

    /// Returns the whole of the worker's last message, which is empty if there is none.
    pub(super) fn last_reply(&self) -> &str {
        self.record.conversations.replies.last().map_or("", |reply| &reply.text)
    }

    /// Whether a decision model suggests the actions, and not the fixed rules.
    pub(super) fn has_a_model(&self) -> bool {
        matches!(self.setup.router, Router::Model { .. })
    }

    /// Whether every required check has passed on the current tree.
    pub(super) fn checks_pass(&self) -> bool {
        self.record.standing().checks_pass()
    }

    /// Returns the names of the required checks that failed on the current tree.
    pub(super) fn failed_checks(&self) -> Vec<String> {
        self.record.checklist().failed()
    }

    /// Returns the seat that a model means by `agent`.
    pub(super) fn seat(&self, agent: Agent) -> Seat {
        let name = agent.name();
        match self.record.roster.seat(name) {
            Some(seat) => seat,
            None => Seat { name: name.into(), profile: self.options.profiles[agent].clone() },
        }
    }

    /// Returns the name of the engine in the seat of `agent`.
    pub(super) fn worker_name(&self, agent: Agent) -> String {
        self.seat(agent).profile.engine.name().to_owned()
    }

    /// Returns how many more times `agent` may be called.
    pub(super) fn calls_left(&self, agent: Agent) -> u32 {
        self.record.calls_left(agent.name())
    }

    /// Returns the worker that `revise` and `extend` mean.
    pub(super) fn current_worker(&self) -> Agent {
        if let Some(chosen) = self.record.roster.chosen.as_deref().and_then(Agent::of_seat) {
            return chosen;
        }
        if let Some(call) = self.last_call() {
            return call.agent;
        }
        let installed = Agent::ALL.into_iter().find(|agent| self.seat(*agent).profile.installed);
        installed.unwrap_or(Agent::Codex)
    }

    /// Gathers what the policy needs to know.
    pub(super) fn facts(&self) -> Facts {
        Facts::new(self.state(), &Validation::of(&self.record), |agent| self.calls_left(agent))
    }

    /// Builds the state that the model or the rules judge.
    pub(super) fn model_state(&self) -> ModelState {
        let iterations_left = self.record.budget.iterations_left();
        let calls_left = PerAgent::from_fn(|agent| self.calls_left(agent));
        ModelState::new(self.state(), &Validation::of(&self.record), iterations_left, calls_left)
    }

    /// Returns the phase that shows the current card afresh.
    pub(super) fn phase_of_card(&self) -> Phase {
        match &self.turn().intent {
            Some(intent) => Phase::Propose(intent.clone()),
            None => Phase::Evaluate,
        }
    }

    /// Has the next card say `text`, unless it already does.
    pub(super) fn notify(&mut self, tone: Tone, text: impl AsRef<str>) {
        let notice = Section::new("", tone, text.as_ref().lines());
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }
}

//! The step loop as a state machine.
//!
//! ```text
//! Evaluate ─▶ Assess ─▶ Propose ─▶ Review ─▶ Execute ─▶ Settle ─▶ Evaluate …
//!     └─▶ Recover          ▲          ├────▶ Inform  ─────▲
//!                          └─ a word ─┴────▶ Heard   ─────┘
//! ```
//!
//! The state is a [`RunRecord`] and the loop's own parts. Only `apply` changes it, with `answers` and
//! `results`. The rules (`next`, `candidate`) and the cards are functions of that state.

mod answers;
mod apply;
mod briefing;
mod budget;
mod candidate;
mod cards;
mod choices;
mod ending;
mod metrics;
mod next;
mod particulars;
mod prompt;
mod question;
mod reasons;
mod results;
mod trace_log;
mod turn;
mod view;

use serde_json::Value;

use self::briefing::Briefing;
use self::budget::Budget;
use self::metrics::Metrics;
use self::trace_log::TraceLog;
use self::turn::Turn;
use super::validation::{CheckStatus, Validation};
use super::{Facts, ModelState, RunState};
use crate::core::{Checklist, Driver, Memos, Next, RunRecord, Scope};
use crate::protocol::*;
use crate::view::{StepRow, View};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StepDriver {
    setup: Setup,
    options: StepSetup,
    record: RunRecord,
    memos: Memos,
    /// What the policy, the model and the trace are given. Its checks and calls follow `record`.
    state: RunState,
    phase: Phase,
    turn: Turn,
    /// Set once the run is to end. The phase stays, for a resume to go on from.
    stop: Option<Stop>,
    budget: Budget,
    upkeep: Upkeep,
    layout: Layout,
    briefing: Briefing,
    /// What the next card must say, besides the record's own notices.
    notices: Vec<Section>,
    /// The tree at the last card that was answered.
    shown: Option<Snapshot>,
    timeline: Vec<StepRow>,
    metrics: Metrics,
    trace: TraceLog,
}

/// What the tree and the checks need, whatever the model suggests.
#[derive(Clone, Debug, Default, PartialEq)]
struct Upkeep {
    /// The tree must be surveyed before anything else.
    look: bool,
    /// What the last attempt's changes to the manifests call for.
    installs: Vec<Install>,
    /// An install for a check that was not set up has been run, or declined.
    tried_setup: bool,
    /// How many check runs in a row have had files change under them.
    rewrites: u32,
    /// A check was cancelled, so a standing approval must not start it again at once.
    checks_held: bool,
    /// The person has said something that is meant for the worker, so its call comes next.
    note_waits: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Phase {
    Evaluate,
    Assess(Evaluation),
    Recover(EvaluationFailure),
    Propose(Intent),
    Review,
    /// A word that changes the run's terms is waiting to be checked.
    Heard(Said),
    Inform,
    /// The person is asked for the answer to the worker's question.
    Question,
    Execute(Authority),
    Settle,
}

#[derive(Clone, Debug, PartialEq)]
enum Stop {
    Finished,
    /// The person accepted work that has no check, for this reason.
    Accepted(String),
    /// The person typed `stop`.
    Typed,
    /// With the phase that it came in, as a trace names it.
    Signalled(Signal, &'static str),
    Unanswered(Silence, &'static str),
    /// The first survey failed.
    Blind,
}

impl StepDriver {
    pub(crate) fn new(setup: &Setup, options: &StepSetup) -> Self {
        let state = RunState::new(&setup.task, options.worker, options.profiles.codex.network);
        Self {
            record: RunRecord::new(setup),
            memos: Memos::default(),
            state,
            phase: Phase::Evaluate,
            turn: Turn::default(),
            stop: None,
            budget: Budget::new(options.max_iterations),
            upkeep: Upkeep { look: true, note_waits: setup.follows.is_some(), ..Upkeep::default() },
            layout: Layout::default(),
            briefing: Briefing { instruction: setup.task.clone(), ..Briefing::default() },
            notices: Vec::new(),
            shown: None,
            timeline: Vec::new(),
            metrics: Metrics::default(),
            trace: TraceLog::default(),
            setup: setup.clone(),
            options: options.clone(),
        }
    }

    fn scope(&self, authority: Authority) -> Scope<'_> {
        Scope { record: &self.record, memos: &self.memos, place: Place::Turn, authority }
    }

    fn checklist(&self) -> Checklist<'_> {
        let names = self.validation().names(|_| true).into_iter();
        Checklist::new(
            &self.record,
            names.map(|name| (name.clone(), self.record.checks.find(&name))),
        )
    }

    fn failed_checks(&self) -> Vec<String> {
        self.validation().names(|status| status == CheckStatus::Failed)
    }

    fn worker_name(&self, agent: Agent) -> &str {
        self.options.profiles[agent].engine.name()
    }

    fn seat(&self, agent: Agent) -> Seat {
        Seat { name: agent.name().into(), profile: self.options.profiles[agent].clone() }
    }

    /// The seat of the worker that is proposed, if one is.
    fn proposed_seat(&self) -> Vec<String> {
        self.turn.action().and_then(Action::agent).map(|it| it.name().into()).into_iter().collect()
    }

    fn validation(&self) -> Validation {
        Validation::of(&self.state)
    }

    fn calls_left(&self) -> PerAgent<u32> {
        self.budget.calls_left(self.state.common.calls())
    }

    fn facts(&self) -> Facts {
        Facts::of_run(&self.state, |agent| self.calls_left()[agent])
    }

    fn model_state(&self) -> ModelState {
        ModelState::of(&self.state, self.budget.iterations_left(), self.calls_left())
    }

    /// The worker that `revise` and `extend` mean.
    fn current_worker(&self) -> Agent {
        let last = self.state.evidence.worker.as_ref().map(|worker| worker.agent);
        let installed =
            Agent::ALL.into_iter().find(|agent| self.options.profiles[*agent].installed);
        self.options.worker.or(last).or(installed).unwrap_or(Agent::Codex)
    }
}

impl Driver for StepDriver {
    fn apply(&mut self, entry: &Entry) {
        self.take_in(entry);
    }

    fn view(&self) -> View {
        view::draw(self)
    }

    fn next(&self) -> Next {
        next::choose(self)
    }

    fn take_trace(&mut self) -> Vec<Value> {
        self.trace.take()
    }
}

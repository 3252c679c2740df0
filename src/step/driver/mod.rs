//! The step loop as a state machine.
//!
//! ```text
//! Evaluate ─▶ Assess ─▶ Propose ─▶ Review ─▶ Execute ─▶ Settle ─▶ Evaluate …
//!     └─▶ Recover          ▲          ├────▶ Inform  ─────▲
//!                          └─ a word ─┴────▶ Heard   ─────┘
//! ```
//!
//! A survey of the tree comes between any two of these when something may have changed it.
//! `apply` takes in what happened, through `answers`, `results` and `surveys`; `next` and
//! `candidate` hold the rules, and `cards` puts the questions.

mod answers;
mod apply;
mod attempts;
mod budget;
mod candidate;
mod cards;
mod check_book;
mod check_results;
mod choices;
mod ending;
mod findings;
mod metrics;
mod next;
mod particulars;
mod prompt;
mod reasons;
mod results;
mod surveys;
#[cfg(test)]
mod tests;
mod trace_log;
mod tree_log;
mod turn;
mod view;

use serde_json::Value;

use self::budget::Budget;
use self::check_book::CheckBook;
use self::metrics::Metrics;
use self::trace_log::TraceLog;
use self::tree_log::TreeLog;
use self::turn::Turn;
use super::validation::Validation;
use super::{Facts, ModelState, RunState};
use crate::core::{Driver, Next};
use crate::protocol::{
    Agent, Authority, Entry, Evaluation, EvaluationFailure, Hit, Intent, Issue, Layout, Request,
    Said, Section, Setup, Signal, Silence, StepSetup, WorkerFault,
};
use crate::view::{StepRow, View};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StepDriver {
    setup: Setup,
    options: StepSetup,
    state: RunState,
    phase: Phase,
    turn: Turn,
    awaiting: Option<Awaiting>,
    /// Set once the run is to end. The phase stays, for a resume to go on from.
    stop: Option<Stop>,
    budget: Budget,
    tree: TreeLog,
    checks: CheckBook,
    layout: Layout,
    briefing: Briefing,
    /// What the next card must say.
    notices: Vec<Section>,
    timeline: Vec<StepRow>,
    metrics: Metrics,
    trace: TraceLog,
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
    Execute(Authority),
    Settle,
}

#[derive(Clone, Debug, PartialEq)]
enum Awaiting {
    Answer { since_ms: u64 },
    Effect { since_ms: u64, request: Box<Request> },
}

#[derive(Clone, Debug, PartialEq)]
enum Stop {
    Finished,
    /// The person typed `stop`.
    Typed,
    /// With the phase that it came in, as a trace names it.
    Signalled(Signal, &'static str),
    Unanswered(Silence, &'static str),
    /// The first survey failed.
    Blind,
}

/// What a worker is told in full, where the state keeps only an excerpt.
#[derive(Clone, Debug, Default, PartialEq)]
struct Briefing {
    /// The task, or the person's edit of it.
    instruction: String,
    issue: Option<Issue>,
    hits: Vec<Hit>,
    /// Clarifications, notes and reasons, oldest first.
    said: Vec<String>,
    /// Why the last call did not succeed.
    fault: Option<WorkerFault>,
    /// The person took the last attempt back.
    undone: bool,
}

impl StepDriver {
    pub(crate) fn new(setup: &Setup, options: &StepSetup) -> Self {
        let state = RunState::new(&setup.task, options.worker, options.profiles.codex.network);
        Self {
            state,
            phase: Phase::Evaluate,
            turn: Turn::default(),
            awaiting: None,
            stop: None,
            budget: Budget::new(options.max_iterations),
            tree: TreeLog::new(),
            checks: CheckBook::default(),
            layout: Layout::default(),
            briefing: Briefing { instruction: setup.task.clone(), ..Briefing::default() },
            notices: Vec::new(),
            timeline: Vec::new(),
            metrics: Metrics::default(),
            trace: TraceLog::default(),
            setup: setup.clone(),
            options: options.clone(),
        }
    }

    fn validation(&self) -> Validation {
        Validation::of(&self.state)
    }

    fn calls_left(&self) -> crate::protocol::PerAgent<u32> {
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
        self.draw()
    }

    fn next(&self) -> Next {
        self.choose()
    }

    fn take_trace(&mut self) -> Vec<Value> {
        self.trace.take()
    }
}

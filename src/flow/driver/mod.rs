//! A workflow as a state machine. The engine does no thinking: agents, commands, a judge and a
//! person supply results, and it routes on them.
//!
//! The state is a [`RunRecord`] and the workflow's own parts, and only `apply` changes it. The rules
//! are functions of that state. Each part of a run (the opening, a step, a supervisor's visit, the
//! landing) is straight-line code over a [`Scope`], which runs from the top whenever anything happens
//! and ends in a [`FlowDecision`].

mod adopting;
mod agent;
mod apply;
mod approval;
mod commands;
mod ending;
mod failures;
mod findings;
mod following;
mod graph;
mod judge;
mod judge_query;
mod landing;
mod message;
mod moves;
mod opening;
mod panel;
mod prompt;
mod publishing;
mod report;
mod resuming;
mod returns;
mod schedule;
mod seat;
mod steps;
mod supervisor;
mod view;

use std::collections::VecDeque;

pub(crate) use self::message::run_line;
pub(crate) use self::report::FlowReport;
use self::steps::{State, Steps};
use self::supervisor::Supervision;
use crate::core::{Checklist, Driver, Memos, Next, Pending, RunRecord, Scope};
use crate::protocol::*;
use crate::view::View;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FlowDriver {
    setup: Setup,
    flow: FlowSetup,
    record: RunRecord,
    memos: Memos,
    steps: Steps,
    supervision: Supervision,
    /// The plan is approved, and the worktree can run the checks.
    opened: bool,
    /// Each with its step, and that step's round.
    rulings: Vec<(StepIndex, u32, Ruling)>,
    /// What a person has said, for every later agent.
    said: Vec<String>,
    /// The builder that is to run again, because of words that it has not been sent.
    owes_a_turn: Option<StepIndex>,
    approval: Option<(StepIndex, Approval)>,
    /// The run has paused since the yes, so a person may have edited the worktree on purpose.
    paused_since_approval: bool,
    /// Files that are still to be written to the run's folder.
    to_keep: VecDeque<(String, String)>,
    resuming: Option<Resuming>,
    halt: Option<Halt>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Resuming {
    after_failure: bool,
    with_note: bool,
}

impl FlowDriver {
    pub(crate) fn new(setup: &Setup, flow: &FlowSetup) -> Self {
        Self {
            setup: setup.clone(),
            flow: flow.clone(),
            record: RunRecord::new(setup),
            memos: Memos::default(),
            steps: Steps::new(&flow.workflow.steps),
            supervision: Supervision::default(),
            opened: false,
            rulings: Vec::new(),
            said: Vec::new(),
            owes_a_turn: None,
            approval: None,
            paused_since_approval: false,
            to_keep: VecDeque::new(),
            resuming: None,
            halt: None,
        }
    }

    fn step(&self, index: StepIndex) -> &Step {
        self.steps.step(index)
    }

    fn at(&self, place: Place) -> Scope<'_> {
        Scope { record: &self.record, memos: &self.memos, place, authority: Authority::Plan }
    }

    /// What must have passed on the tree that lands, each with the step that owns it.
    fn required_checks(&self) -> Vec<(StepIndex, &Check)> {
        self.steps.required_checks(&self.record.checks.added)
    }

    /// The earlier run's change, for as long as it is all that this run has.
    fn adoption(&self) -> Option<&Adoption> {
        self.flow.adoption.as_ref().filter(|_| self.record.pull.rounds == 0)
    }

    /// What the earlier run's checks showed, if they need not run again.
    fn adopted_passes(&self) -> Option<&[Pass]> {
        self.adoption()?.passed.as_deref()
    }

    /// What stands behind the current tree, from this run or the one that it takes over from.
    fn proof(&self) -> Option<Proof> {
        let mut proof = self.checklist().proof()?;
        proof.passed = self.adopted_passes().map_or(proof.passed, Vec::from);
        proof.waivers.extend(self.flow.adoption.iter().flat_map(|it| it.waivers.clone()));
        Some(proof)
    }

    fn builder_seats(&self) -> Vec<String> {
        self.flow.workflow.builder_seats()
    }

    fn checklist(&self) -> Checklist<'_> {
        Checklist::of(&self.record, self.required_checks().into_iter().map(|(_, check)| check))
    }
}

impl Driver for FlowDriver {
    fn apply(&mut self, entry: &Entry) {
        self.take_in(entry);
    }

    fn view(&self) -> View {
        view::draw(self)
    }

    fn next(&self) -> Next {
        match schedule::choose(self) {
            Ok(decision) => Next::record(decision),
            Err(Pending::Halted(halt)) => Next::record(FlowDecision::Halted(*halt)),
            Err(Pending::Next(next)) => *next,
        }
    }
}

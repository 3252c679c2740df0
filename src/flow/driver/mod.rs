//! A workflow as a state machine. The engine does no thinking: agents, commands, a judge and a
//! person supply results, and it routes on them.
//!
//! Each part of a run (the opening, a step, a supervisor's visit, the landing) is written as
//! straight-line code that asks for named results; see [`scope`]. It runs from the top whenever
//! anything happens, and ends in a [`FlowDecision`]. `apply` only files results and decisions.

mod account;
mod agent;
mod apply;
mod approval;
mod commands;
mod decided;

mod ending;
mod failures;
mod findings;
mod graph;
mod judge;
mod judge_query;
mod landing;
mod moves;
mod opening;
mod panel;
mod prompt;
mod resuming;
mod schedule;
mod scope;
mod seat;
mod supervisor;
#[cfg(test)]
mod tests;
mod tree;
mod view;

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;

pub(crate) use self::account::Account;
use self::commands::CheckLog;
use crate::core::{Driver, Next};
use crate::view::View;

use self::graph::Graph;
pub(crate) use self::landing::run_line;
use self::scope::Memo;
use self::supervisor::Supervision;
use self::tree::Tree;
use crate::protocol::{
    Approval, Entry, Finding, FlowSetup, Halt, Id, Ruling, Setup, Signal, Slot, Step, StepIndex,
    StepResult, StepStatus, Usage,
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FlowDriver {
    setup: Setup,
    flow: FlowSetup,
    graph: Graph,
    /// The plan is approved, and the worktree can run the checks.
    opened: bool,
    worktree: Option<PathBuf>,
    steps: Vec<Progress>,
    memos: BTreeMap<Slot, Memo>,
    /// The effects and the card that are open.
    open: BTreeMap<Id, scope::Open>,
    tree: Tree,
    checks: CheckLog,
    findings: Vec<Finding>,
    /// Each with its step, and that step's round.
    rulings: Vec<(StepIndex, u32, Ruling)>,
    /// What a person has said, for every later agent.
    said: Vec<String>,
    approval: Option<Approval>,
    /// The run has paused since the yes, so a person may have edited the worktree on purpose.
    paused_since_approval: bool,
    supervision: Supervision,
    /// Files that are still to be written to the run's folder.
    to_keep: VecDeque<(String, String)>,
    step_runs: u32,
    spend: BTreeMap<String, Spend>,
    resuming: Option<Resuming>,
    halt: Option<Halt>,
    signal: Option<Signal>,
}

/// Where one step stands.
#[derive(Clone, Debug, Default, PartialEq)]
struct Progress {
    state: State,
    runs: u32,
    /// Its latest, which stays when it is pending again.
    result: StepResult,
    /// How each of its rounds ended, for a person to look back on.
    rounds: Vec<view::Round>,
    /// Returns that it has caused, and that it has taken, each with the extra ones a person gave.
    sent: Allowance,
    taken: Allowance,
    /// The rounds that a supervisor has added at this step's edge.
    repeats: u32,
    /// What it was sent back with: a heading, and the evidence.
    feedback: Vec<(String, String)>,
    brief: Option<String>,
    /// Every path that its runs have changed.
    files: Vec<String>,
    /// The size of the whole change when each of its runs began.
    lines: Vec<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Allowance {
    used: u32,
    extra: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Pending,
    Running,
    /// It failed, and nothing has been done about that yet.
    Failing,
    /// It has ended, and the supervisor is yet to choose between another round and going on.
    Undecided,
    Settled(StepStatus),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Spend {
    calls: u32,
    usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Resuming {
    after_failure: bool,
    with_note: bool,
}

impl FlowDriver {
    pub(crate) fn new(setup: &Setup, flow: &FlowSetup) -> Self {
        Self {
            graph: Graph::of(&flow.workflow.steps),
            opened: false,
            worktree: None,
            steps: vec![Progress::default(); flow.workflow.steps.len()],
            memos: BTreeMap::new(),
            open: BTreeMap::new(),
            tree: Tree::on(&flow.start.commit),
            checks: CheckLog::default(),
            findings: Vec::new(),
            rulings: Vec::new(),
            said: Vec::new(),
            approval: None,
            paused_since_approval: false,
            supervision: Supervision::default(),
            to_keep: VecDeque::new(),
            step_runs: 0,
            spend: BTreeMap::new(),
            resuming: None,
            halt: None,
            signal: None,
            setup: setup.clone(),
            flow: flow.clone(),
        }
    }

    fn step(&self, index: StepIndex) -> &Step {
        &self.flow.workflow.steps[index]
    }

    fn indices(&self) -> std::ops::Range<StepIndex> {
        0..self.steps.len()
    }

    fn in_state(&self, state: State) -> Vec<StepIndex> {
        self.indices().filter(|index| self.steps[*index].state == state).collect()
    }

    fn total(&self) -> Spend {
        self.spend.values().fold(Spend::default(), |mut total, seat| {
            total.calls += seat.calls;
            total.usage += seat.usage;
            total
        })
    }
}

impl Driver for FlowDriver {
    fn apply(&mut self, entry: &Entry) {
        self.take_in(&entry.event);
    }

    fn view(&self) -> View {
        self.draw()
    }

    fn next(&self) -> Next {
        self.choose().map_or_else(|pending| *pending.0, Next::record)
    }
}

//! A workflow as a state machine. The engine does no thinking: agents, commands, a judge and a
//! person supply results, and it routes on them.
//!
//! Each part of a run (the opening, a step, a supervisor's visit, the landing) is written as
//! straight-line code that asks for named results; see [`scope`]. It runs from the top whenever
//! anything happens, and ends in a [`Decision`]. `apply` only files results and decisions.

mod account;
mod agent;
mod apply;
mod approval;
mod commands;
mod ending;
mod failures;
mod findings;
mod graph;
mod judge;
mod landing;
mod opening;
mod panel;
mod prompt;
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

use serde::{Deserialize, Serialize};

pub(crate) use self::account::Account;
use self::commands::CheckLog;
use self::findings::Finding;
use self::graph::Graph;
use self::judge::Ruling;
pub(crate) use self::landing::run_line;
use self::scope::Memo;
use self::supervisor::{Supervision, Visit};
use self::tree::Tree;
use crate::protocol::{
    Driver, Entry, Fingerprint, FlowSetup, Id, Next, Place, Setup, Signal, Slot, Span, Status,
    Step, StepIndex, StepStatus, TreeId, Usage, Waiver, is_default,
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

/// A conclusion of the rules. These are stored in journals, like the types in `protocol`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decision {
    Opened,
    Started(StepIndex),
    Skipped(StepIndex, String),
    /// A stage of a step is over, and these findings are new or changed.
    Noted(Slot, Vec<Finding>),
    Judged(StepIndex, Ruling),
    Approved(StepIndex, Approval),
    Ended(StepIndex, Box<StepResult>),
    /// A check of this step, which had passed, is red on the tree that was to be shown or landed.
    Unproven(StepIndex, Box<StepResult>),
    /// An optional step's failure stands, and the run goes on.
    Accepted(StepIndex),
    Returned(Return),
    /// A person gave these failed steps one more try.
    Granted {
        steps: Vec<StepIndex>,
        note: String,
    },
    Waived(Waiver),
    /// Results at this place no longer hold. A step is pending again.
    Reopened(Place),
    Visited(Box<Visit>),
    /// The change now sits on a newer commit, which has this tree.
    Rebased {
        commit: String,
        tree: TreeId,
    },
    /// Everything that a resume called for is done.
    Resumed,
    /// The approved bytes have changed, so the run pauses, to be asked again.
    Voided(Halt),
    Halted(Halt),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StepResult {
    passed: bool,
    /// A few words for the screen.
    summary: String,
    /// What later steps are told, and what a failure goes back with.
    reply: String,
    #[serde(skip_serializing_if = "is_default")]
    findings: Vec<Finding>,
    #[serde(skip_serializing_if = "is_default")]
    change: Option<Span>,
    #[serde(skip_serializing_if = "is_default")]
    files: Vec<String>,
    /// The judge says that more rounds will not help.
    #[serde(skip_serializing_if = "is_default")]
    hopeless: bool,
    /// What a person said in this step.
    #[serde(skip_serializing_if = "is_default")]
    said: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Return {
    /// Empty when a person sends the work back on resuming.
    from: Vec<StepIndex>,
    to: Vec<StepIndex>,
}

/// A yes, and the bytes that it is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Approval {
    tree: TreeId,
    base: String,
    files: Vec<Fingerprint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Halt {
    status: Status,
    reason: String,
    /// What a resume must do again: every slot whose name starts like one of these.
    #[serde(default, skip_serializing_if = "is_default")]
    retry: Vec<Slot>,
    /// Only a person can take the run further, so a resume asks one.
    #[serde(default, skip_serializing_if = "is_default")]
    needs_person: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    commit: Option<String>,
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
    type Decision = Decision;

    fn apply(&mut self, entry: &Entry<Decision>) {
        self.take_in(&entry.event);
    }

    fn next(&self) -> Next<Decision> {
        self.choose().map_or_else(|pending| *pending.0, Next::Record)
    }
}

impl Halt {
    fn new(status: Status, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), retry: Vec::new(), needs_person: false, commit: None }
    }
}

impl StepResult {
    fn new(passed: bool, summary: impl Into<String>, reply: impl Into<String>) -> Self {
        Self { passed, summary: summary.into(), reply: reply.into(), ..Self::default() }
    }
}

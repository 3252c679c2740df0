//! A workflow's run: what it starts with, and the effects that only it has.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Access, Adoption, Command, EarlierRun, Limit, Proving, PullRequest, PullTerms, Seat, Seating,
    Snapshot, TreeId, Workflow, is_default,
};

/// All that a workflow's run starts with, besides what every run has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FlowSetup {
    pub(crate) name: String,
    /// The file as it was, for the record.
    pub(crate) text: String,
    pub(crate) workflow: Workflow,
    /// The subject of the commit that lands.
    pub(crate) title: String,
    /// The ticket's path or address, by which a backlog knows what has been delivered.
    pub(crate) ticket: Option<String>,
    /// The ticket's tests, which must be committed as they stand.
    pub(crate) tests: Vec<String>,
    pub(crate) start: StartPoint,
    /// What makes a fresh worktree able to run the checks.
    pub(crate) install: Vec<Command>,
    pub(crate) judge: Judge,
    pub(crate) attendance: Attendance,
    pub(crate) land: Destination,
    pub(crate) parallel: usize,
    pub(crate) ceilings: Ceilings,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) commit: CommitPlan,
    /// How deep the worktree lies in its folder, to leave room for the project's neighbours.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) nest: PathBuf,
    /// Whether the answers come from a terminal, and not from a pipe.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) terminal: bool,
    /// For `--land pr`, which lands on a branch first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) pull: Option<PullTerms>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) adoption: Option<Adoption>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) backlog: Option<BacklogPlace>,
}

/// Where a run belongs in a backlog, so that whoever finishes it can go on with the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BacklogPlace {
    /// The name of the backlog's record.
    pub(crate) record: String,
    /// The ticket, as the backlog lists it.
    pub(crate) ticket: String,
}

/// What is known of the commit when a run starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CommitPlan {
    /// The ticket's first paragraph, and its lines such as `Fixes SHOP-142`.
    pub(crate) why: String,
    pub(crate) references: Vec<String>,
    /// A person's, in place of the whole of ours.
    pub(crate) message: Option<String>,
    /// A person's name for the run's own branch.
    pub(crate) branch: Option<String>,
    /// The title is only the start of a task, so one that the builder proposes takes its place.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) wants_a_title: bool,
    /// Whether the user has a hook that can refuse a message.
    pub(crate) has_a_hook: bool,
}

/// Where the person's checkout stood when a workflow began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StartPoint {
    pub(crate) commit: String,
    /// Absent on a detached `HEAD`.
    pub(crate) branch: Option<String>,
    /// Whether the checkout has uncommitted edits, which the run leaves out.
    pub(crate) dirty: bool,
    /// The folder that the run works in, relative to the top of the repository.
    pub(crate) prefix: PathBuf,
    /// A branch is called `dev-agent`, so git allows none called `dev-agent/ID`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) has_our_name: bool,
}

impl StartPoint {
    /// Returns the name of the branch that belongs to the run `id`.
    pub(crate) fn own_branch(&self, id: &str) -> String {
        let separator = if self.has_our_name { '-' } else { '/' };
        format!("dev-agent{separator}{id:.8}")
    }
}

/// Who decides which of the reviewers' findings are worth acting on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Judge {
    /// The run's [`super::Router`].
    Model,
    Rules,
    /// One object a call, the last repeating.
    Script(Vec<Value>),
}

/// Who answers an `ask`. Only a person is shown the plan card.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Attendance {
    #[default]
    Person,
    Unattended,
    /// `--answer FILE`.
    Preset {
        approved: bool,
        note: String,
    },
}

/// The branch that a workflow's commit lands on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Destination {
    /// The branch that the run started from.
    #[default]
    Current,
    /// The run's own branch.
    Branch,
}

/// Limits over the whole run, which never reset.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ceilings {
    pub(crate) calls: u32,
    pub(crate) steps: u32,
    pub(crate) cost_usd: Option<f64>,
}

impl Default for Ceilings {
    fn default() -> Self {
        Self { calls: 60, steps: 500, cost_usd: None }
    }
}

/// What a person changed when resuming. The step loop has a use for only some of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FlowResumption {
    pub(crate) note: Option<String>,
    pub(crate) attendance: Option<Attendance>,
    pub(crate) max_calls: Option<u32>,
    pub(crate) max_steps: Option<u32>,
    pub(crate) max_cost: Option<f64>,
    pub(crate) land: Option<Destination>,
    /// Who sits in these seats from now on.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) seats: Seating,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) judge: Option<Judge>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) proving: Option<Proving>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) message: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) branch: Option<String>,
    /// New terms for the pull request. With none, a new `land` means that there is to be no pull
    /// request.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) pull: Option<Box<PullTerms>>,
}

/// All that one yes to a plan card lets run, as often as the workflow calls for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) seats: Vec<(Seat, Access)>,
    pub(crate) commands: Vec<Command>,
}

impl Plan {
    fn add_seat(&mut self, seat: &Seat, access: Access) {
        let entry = (seat.clone(), access);
        if !self.seats.contains(&entry) {
            self.seats.push(entry);
        }
    }

    fn add_command(&mut self, command: &Command) {
        if !self.commands.contains(command) {
            self.commands.push(command.clone());
        }
    }
}

impl FlowSetup {
    /// Returns the local branch that a commit for a pull request goes on.
    pub(crate) fn branch(&self, id: &str) -> String {
        self.commit.branch.clone().unwrap_or_else(|| self.start.own_branch(id))
    }

    /// Returns the plan, with the checks that a person added to the `earlier` run.
    pub(crate) fn plan_after(&self, earlier: Option<&EarlierRun>) -> Plan {
        let mut plan = self.plan();
        if let Some(earlier) = earlier {
            plan.commands.extend(earlier.checks.iter().map(|check| check.command.clone()));
        }
        plan
    }

    /// Lists every seat that the workflow may call and every command that it may run, once each.
    pub(crate) fn plan(&self) -> Plan {
        let mut plan = Plan::default();
        if let Some(supervisor) = &self.workflow.supervisor {
            plan.add_seat(&supervisor.seat, Access::Read);
        }
        for command in &self.install {
            plan.add_command(command);
        }
        for step in &self.workflow.steps {
            if let Some(access) = step.access() {
                for seat in step.seats() {
                    plan.add_seat(seat, access);
                }
            }
            for check in step.commands() {
                plan.add_command(&check.command);
            }
        }
        plan
    }
}

/// A changed path, as it would be committed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub(crate) path: String,
    /// Git's mode, such as `100644`. Empty for a deleted path, like the hash.
    pub(crate) mode: String,
    pub(crate) sha256: String,
}

/// A request to commit an approved tree, and to put that commit on a branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LandRequest {
    /// The tree that passed and was approved. Nothing else may land.
    pub(crate) snapshot: Snapshot,
    /// The commit that the change was made on.
    pub(crate) base: String,
    pub(crate) message: String,
    pub(crate) to: Destination,
    /// As in [`CommitPlan`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) branch: Option<String>,
    /// The newest commit of a pull request that is open already, which the change must sit on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) published: Option<String>,
}

/// What came of a [`LandRequest`]. A landing that cannot go on is a failed effect instead, and may
/// be tried again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Landing {
    Landed {
        commit: String,
        branch: String,
    },
    /// The branch had moved, and the worktree now holds the change on top of this commit.
    Merged {
        base: String,
        tree: TreeId,
    },
    /// The branch had moved, and the change conflicts with it. This says where, and what to do.
    Conflicted(String),
}

/// A workflow's part of its ending.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FlowEnding {
    pub(crate) summary: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) commit: Option<String>,
    pub(crate) steps: Vec<StepSummary>,
    /// It paused because its change conflicts with what landed meanwhile.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) conflicted: bool,
    /// It paused at this limit, which it had no way round.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) limit: Option<Limit>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) pull: Option<PullRequest>,
}

/// How one step of a workflow ended, and how often it ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StepSummary {
    pub(crate) id: String,
    pub(crate) status: StepStatus,
    pub(crate) runs: u32,
}

/// Where one step of a workflow stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StepStatus {
    #[default]
    Pending,
    Pass,
    Fail,
    Skipped,
    Cancelled,
}

//! The conclusions that a workflow's rules draw.

use serde::{Deserialize, Serialize};

use super::ending::Status;
use super::finding::{Finding, Ruling};
use super::flow::Fingerprint;
use super::is_default;
use super::pull::Feedback;
use super::slot::{Place, Slot};
use super::tree::{Span, TreeId};
use super::workflow::StepIndex;

/// A conclusion that a workflow's rules drew, as the journal records it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FlowDecision {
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

    /// Results at this place no longer hold. A step is pending again.
    Reopened(Place),
    Visited(Box<Visit>),
    /// A resume lets the supervisor make this many visits in all.
    VisitsAllowed(u32),
    /// The change now sits on a newer commit, which has this tree.
    Rebased {
        commit: String,
        tree: TreeId,
    },
    /// Nothing was built yet and the worktree has moved to a newer commit, so it is set up again.
    StartedAfresh,
    /// A person gave the commit this message.
    Reworded(String),
    /// A person gave the pull request this title, or this text.
    Retitled(String),
    Rewritten(String),
    /// The commit and its text are on the remote.
    Published,
    /// The worktree is at the pull request's newest commit, and a round of fixes begins.
    Answering(Feedback),
    /// Everything that a resume called for is done.
    Resumed,
    /// The approved bytes have changed, so the run pauses, to be asked again.
    Voided(Halt),
    Halted(Halt),
}

/// What came of one run of a workflow's step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StepResult {
    pub(crate) passed: bool,
    /// A few words for the screen.
    pub(crate) summary: String,
    /// What later steps are told, and what a failure goes back with.
    pub(crate) reply: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) findings: Vec<Finding>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) change: Option<Span>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) files: Vec<String>,
    /// The checks passed, and the extra runs found fault with that.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) doubted: bool,
    /// The judge says that more rounds will not help.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) hopeless: bool,
    /// The word of each reviewer that asked for changes and filed no finding.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) dissent: Vec<String>,
    /// What a person said in this step.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) said: String,
}

/// Work that is sent back from some steps to earlier ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Return {
    /// Empty when a person sends the work back on resuming.
    pub(crate) from: Vec<StepIndex>,
    pub(crate) to: Vec<StepIndex>,
}

/// A yes, and the bytes that it is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Approval {
    pub(crate) tree: TreeId,
    pub(crate) base: String,
    pub(crate) files: Vec<Fingerprint>,
}

/// The end or the pause of a workflow, with its reason and what a resume must do again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Halt {
    pub(crate) status: Status,
    pub(crate) reason: String,
    /// What a resume must do again: every slot whose name starts like one of these.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) retry: Vec<Slot>,
    /// Only a person can take the run further, so a resume asks one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) needs_person: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) commit: Option<String>,
}

impl Halt {
    pub(crate) fn new(status: Status, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), retry: Vec::new(), needs_person: false, commit: None }
    }
}

impl StepResult {
    pub(crate) fn new(passed: bool, summary: impl Into<String>, reply: impl Into<String>) -> Self {
        Self { passed, summary: summary.into(), reply: reply.into(), ..Self::default() }
    }
}

/// A move of the supervisor's, which the rules have found legal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Visit {
    /// The step at whose edge it chose, if any.
    pub(crate) edge: Option<StepIndex>,
    pub(crate) again: bool,
    pub(crate) reason: String,
    pub(crate) briefs: Vec<(StepIndex, String)>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) waived: Vec<Finding>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) note: String,
}

//! The conclusions that the rules draw. They are stored in journals, like the types in `protocol`.

use super::moves::Visit;

use serde::{Deserialize, Serialize};

use super::findings::Finding;
use super::judge::Ruling;
use crate::protocol::{
    Fingerprint, Place, Slot, Span, Status, StepIndex, TreeId, Waiver, is_default,
};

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
    pub(super) passed: bool,
    /// A few words for the screen.
    pub(super) summary: String,
    /// What later steps are told, and what a failure goes back with.
    pub(super) reply: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) findings: Vec<Finding>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) change: Option<Span>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) files: Vec<String>,
    /// The judge says that more rounds will not help.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) hopeless: bool,
    /// The word of each reviewer that asked for changes and filed no finding.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) dissent: Vec<String>,
    /// What a person said in this step.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) said: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Return {
    /// Empty when a person sends the work back on resuming.
    pub(super) from: Vec<StepIndex>,
    pub(super) to: Vec<StepIndex>,
}

/// A yes, and the bytes that it is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Approval {
    pub(super) tree: TreeId,
    pub(super) base: String,
    pub(super) files: Vec<Fingerprint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Halt {
    pub(super) status: Status,
    pub(super) reason: String,
    /// What a resume must do again: every slot whose name starts like one of these.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) retry: Vec<Slot>,
    /// Only a person can take the run further, so a resume asks one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) needs_person: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) commit: Option<String>,
}

impl Halt {
    pub(super) fn new(status: Status, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), retry: Vec::new(), needs_person: false, commit: None }
    }
}

impl StepResult {
    pub(super) fn new(passed: bool, summary: impl Into<String>, reply: impl Into<String>) -> Self {
        Self { passed, summary: summary.into(), reply: reply.into(), ..Self::default() }
    }
}

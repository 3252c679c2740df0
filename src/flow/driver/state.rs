//! Where a workflow's run stands.

use std::collections::VecDeque;

use super::steps::Steps;
use super::supervision::Supervision;
use crate::core::{RunRecord, Scope};
use crate::protocol::{
    Adoption, Approval, Authority, FlowSetup, Halt, Pass, Place, Ruling, Setup, Step, StepIndex,
};

/// The driver of a workflow: the record, and the progress through the workflow's steps.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FlowDriver {
    pub(super) setup: Setup,
    /// With what resumes and a person's words have changed since the start.
    pub(super) flow: FlowSetup,
    pub(super) record: RunRecord,
    pub(super) steps: Steps,
    pub(super) supervision: Supervision,
    /// The plan is approved, and the worktree can run the checks.
    pub(super) opened: bool,
    /// Each with its step, and that step's round.
    pub(super) rulings: Vec<(StepIndex, u32, Ruling)>,
    /// The builder that is to run again, because of words that it has not been sent.
    pub(super) owes_a_turn: Option<StepIndex>,
    pub(super) approval: Option<(StepIndex, Approval)>,
    /// The run has paused since the yes, so a person may have edited the worktree on purpose.
    pub(super) paused_since_approval: bool,
    /// Files that are still to be written to the run's folder, each with its name.
    pub(super) to_keep: VecDeque<(String, String)>,
    pub(super) resuming: Option<Resuming>,
    pub(super) halt: Option<Halt>,
}

/// What a resume calls for, until that has been done.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Resuming {
    pub(super) after_failure: bool,
    pub(super) with_note: bool,
}

impl FlowDriver {
    pub(crate) fn new(setup: &Setup, flow: &FlowSetup) -> Self {
        Self {
            setup: setup.clone(),
            flow: flow.clone(),
            record: RunRecord::new(setup),
            steps: Steps::new(&flow.workflow.steps),
            supervision: Supervision::default(),
            opened: false,
            rulings: Vec::new(),
            owes_a_turn: None,
            approval: None,
            paused_since_approval: false,
            to_keep: VecDeque::new(),
            resuming: None,
            halt: None,
        }
    }

    pub(super) fn step(&self, index: StepIndex) -> &Step {
        self.steps.step(index)
    }

    /// The scope for the work at `place`, which the plan allows.
    pub(super) fn at(&self, place: Place) -> Scope<'_> {
        Scope { record: &self.record, place, authority: Authority::Plan }
    }

    /// The earlier run's change, for as long as it is all that this run has.
    pub(super) fn adoption(&self) -> Option<&Adoption> {
        if self.record.pull.rounds == 0 { self.flow.adoption.as_ref() } else { None }
    }

    /// What the earlier run's checks showed, if they need not run again.
    pub(super) fn adopted_passes(&self) -> Option<&[Pass]> {
        self.adoption()?.passed.as_deref()
    }
}

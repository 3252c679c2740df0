//! Where a workflow's run stands.

use std::collections::VecDeque;

use super::steps::Steps;
use super::supervision::Supervision;
use crate::core::{RunRecord, Scope};
use crate::protocol::{
    Adoption, Approval, Authority, FlowSetup, Halt, Key, Pass, Place, Ruling, Setup, Step,
    StepIndex,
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
    pub(super) has_opened: bool,
    pub(super) rulings: Vec<StepRuling>,
    /// The builder that is to run again, because of words that it has not been sent.
    pub(super) builder_to_rerun: Option<StepIndex>,
    /// The last yes, with the `ask` that it answered.
    pub(super) approval: Option<(StepIndex, Approval)>,
    /// The run has paused since the yes, so a person may have edited the worktree on purpose.
    pub(super) paused_since_approval: bool,
    /// Files that are still to be written to the run's folder, each with its name.
    pub(super) unsaved_files: VecDeque<(String, String)>,
    pub(super) resuming: Option<Resuming>,
    pub(super) halt: Option<Halt>,
}

/// What the judge ruled in one round of a step.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct StepRuling {
    pub(super) step: StepIndex,
    pub(super) round: u32,
    pub(super) ruling: Ruling,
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
            has_opened: false,
            rulings: Vec::new(),
            builder_to_rerun: None,
            approval: None,
            paused_since_approval: false,
            unsaved_files: VecDeque::new(),
            resuming: None,
            halt: None,
        }
    }

    pub(super) fn step(&self, index: StepIndex) -> &Step {
        self.steps.step(index)
    }

    /// Returns the scope for the work at `place`, which the plan allows.
    pub(super) fn at(&self, place: Place) -> Scope<'_> {
        Scope { record: &self.record, place, authority: Authority::Plan }
    }

    /// Returns the earlier run's change, for as long as it is all that this run has.
    pub(super) fn adoption(&self) -> Option<&Adoption> {
        if self.record.pull.rounds == 0 { self.flow.adoption.as_ref() } else { None }
    }

    /// Returns the workflow's name, unless the person typed `pr`, and so has named no workflow.
    pub(super) fn workflow_name(&self) -> Option<&str> {
        if self.flow.adoption.is_some() {
            return None;
        }
        Some(&self.flow.name)
    }

    /// Returns what the earlier run's checks showed, if they need not run again.
    pub(super) fn adopted_passes(&self) -> Option<&[Pass]> {
        self.adoption()?.passed.as_deref()
    }

    /// Whether the earlier run's change has its commit already.
    pub(super) fn has_adopted_a_commit(&self) -> bool {
        self.adoption().is_some_and(|adoption| adoption.commit.is_some())
    }

    /// Whether the landing has begun, after which it finishes before anything else happens.
    pub(super) fn is_landing(&self) -> bool {
        self.at(Place::Landing).has(Key::Ready)
    }
}

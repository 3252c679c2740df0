//! Which steps come before which.

use std::collections::BTreeSet;

use crate::protocol::{Step, StepIndex};

/// For each step, all that must end before it starts. A step in a cycle is among its own.
pub(super) struct Ancestry(Vec<BTreeSet<StepIndex>>);

impl Ancestry {
    /// Works it out from the steps that each step directly `needs`.
    pub(super) fn new(needs: &[&[StepIndex]]) -> Self {
        Self((0..needs.len()).map(|step| ancestors(needs, step)).collect())
    }

    /// Works it out for steps that have been read.
    pub(super) fn of(steps: &[Step]) -> Self {
        Self::new(&steps.iter().map(|step| step.needs.as_slice()).collect::<Vec<_>>())
    }

    /// Whether `earlier` must end before `later` starts.
    pub(super) fn precedes(&self, earlier: StepIndex, later: StepIndex) -> bool {
        self.0[later].contains(&earlier)
    }

    /// Returns the one of `steps` that has most steps before it, and of those the lowest in the file.
    pub(super) fn last(&self, steps: impl Iterator<Item = StepIndex>) -> Option<StepIndex> {
        steps.max_by_key(|step| self.0[*step].len())
    }
}

fn ancestors(needs: &[&[StepIndex]], step: StepIndex) -> BTreeSet<StepIndex> {
    let mut ancestors = BTreeSet::new();
    let mut stack = needs[step].to_vec();
    while let Some(ancestor) = stack.pop() {
        if ancestors.insert(ancestor) {
            stack.extend(needs[ancestor]);
        }
    }
    ancestors
}

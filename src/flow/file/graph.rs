//! Which steps come before which.

use std::collections::BTreeSet;

use crate::protocol::{Step, StepIndex};

/// For each step, all that must end before it starts. A step in a cycle is among its own.
pub(super) struct Ancestry(Vec<BTreeSet<StepIndex>>);

impl Ancestry {
    pub(super) fn new(needs: &[&[StepIndex]]) -> Self {
        let ancestors = |direct: &&[StepIndex]| {
            let (mut seen, mut waiting) = (BTreeSet::new(), direct.to_vec());
            while let Some(step) = waiting.pop() {
                if seen.insert(step) {
                    waiting.extend(needs[step]);
                }
            }
            seen
        };
        Self(needs.iter().map(ancestors).collect())
    }

    pub(super) fn of(steps: &[Step]) -> Self {
        Self::new(&steps.iter().map(|step| step.needs.as_slice()).collect::<Vec<_>>())
    }

    pub(super) fn precedes(&self, earlier: StepIndex, later: StepIndex) -> bool {
        self.0[later].contains(&earlier)
    }

    /// The one that has most steps before it, and of those the lowest in the file.
    pub(super) fn last(&self, steps: impl Iterator<Item = StepIndex>) -> Option<StepIndex> {
        steps.max_by_key(|step| self.0[*step].len())
    }
}

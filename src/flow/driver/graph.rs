//! Which steps come before which.

use std::sync::Arc;

use crate::protocol::{Step, StepIndex};

/// For each step, whether each other is among its ancestors.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Graph(Arc<[Vec<bool>]>);

impl Graph {
    pub(super) fn of(steps: &[Step]) -> Self {
        let ancestors = |step: &Step| {
            let (mut seen, mut waiting) = (vec![false; steps.len()], step.needs.clone());
            while let Some(next) = waiting.pop() {
                if !std::mem::replace(&mut seen[next], true) {
                    waiting.extend(&steps[next].needs);
                }
            }
            seen
        };
        Self(steps.iter().map(ancestors).collect())
    }

    pub(super) fn precedes(&self, earlier: StepIndex, later: StepIndex) -> bool {
        self.0[later][earlier]
    }

    /// Whether `step` is one of `targets`, or comes after one.
    pub(super) fn is_from(&self, targets: &[StepIndex], step: StepIndex) -> bool {
        targets.iter().any(|target| *target == step || self.precedes(*target, step))
    }

    /// Whether a return from `sender` to `targets` runs `step` again on its way back.
    pub(super) fn is_in_loop(
        &self,
        targets: &[StepIndex],
        sender: StepIndex,
        step: StepIndex,
    ) -> bool {
        self.is_from(targets, step) && (step == sender || self.precedes(step, sender))
    }
}

//! Which steps come before which.

use std::sync::Arc;

use crate::protocol::{Step, StepIndex, StepKind};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Graph {
    /// For each step, whether each other is among its ancestors.
    ancestors: Arc<[Vec<bool>]>,
    asks: Vec<StepIndex>,
    /// The agents whose edits land.
    pub(super) builders: Vec<StepIndex>,
}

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
        let asks = (0..steps.len()).filter(|at| matches!(steps[*at].kind, StepKind::Ask(_)));
        let ancestors = steps.iter().map(ancestors).collect();
        let graph = Self { ancestors, asks: asks.collect(), builders: Vec::new() };
        let builders =
            (0..steps.len()).filter(|at| steps[*at].is_builder() && !graph.is_closing(*at));
        Self { builders: builders.collect(), ..graph }
    }

    /// Whether a step comes after the last `ask`, so that nothing it writes may land.
    pub(super) fn is_closing(&self, step: StepIndex) -> bool {
        self.asks.iter().any(|ask| self.precedes(*ask, step))
            && !self.asks.iter().any(|ask| self.precedes(step, *ask))
    }

    pub(super) fn precedes(&self, earlier: StepIndex, later: StepIndex) -> bool {
        self.ancestors[later][earlier]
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

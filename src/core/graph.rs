//! Which steps of a workflow come before which.

use std::sync::Arc;

use crate::protocol::{Step, StepIndex};

/// The order that a workflow's `needs` give to its steps.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Graph {
    /// For each step, whether each other is among its ancestors.
    ancestors: Arc<[Vec<bool>]>,
    asks: Vec<StepIndex>,
    /// The agents whose edits land.
    pub(crate) builders: Vec<StepIndex>,
    /// The `ask` that every run reaches last.
    pub(crate) last_ask: Option<StepIndex>,
}

impl Graph {
    /// Works out the order of `steps` from their `needs`.
    pub(crate) fn of(steps: &[Step]) -> Self {
        let mut graph = Self {
            ancestors: steps.iter().map(|step| ancestors_of(step, steps)).collect(),
            asks: (0..steps.len()).filter(|index| steps[*index].is_ask()).collect(),
            builders: Vec::new(),
            last_ask: steps.iter().rposition(|step| step.is_ask() && step.when.is_none()),
        };
        for (index, step) in steps.iter().enumerate() {
            if step.is_builder() && !graph.is_closing(index) {
                graph.builders.push(index);
            }
        }
        graph
    }

    /// Whether a step comes after the last `ask`, so that nothing it writes may land.
    pub(crate) fn is_closing(&self, step: StepIndex) -> bool {
        self.asks.iter().any(|ask| self.precedes(*ask, step))
            && !self.asks.iter().any(|ask| self.precedes(step, *ask))
    }

    /// Whether `later` needs `earlier`, directly or not.
    pub(crate) fn precedes(&self, earlier: StepIndex, later: StepIndex) -> bool {
        self.ancestors[later][earlier]
    }

    /// Whether a later step may still change what lands.
    pub(crate) fn builders_follow(&self, step: StepIndex) -> bool {
        self.builders.iter().any(|builder| self.precedes(step, *builder))
    }

    /// Whether `step` is one of `targets`, or comes after one.
    pub(crate) fn is_from(&self, targets: &[StepIndex], step: StepIndex) -> bool {
        targets.iter().any(|target| *target == step || self.precedes(*target, step))
    }

    /// Whether a return from `sender` to `targets` runs `step` again on its way back.
    pub(crate) fn is_in_loop(
        &self,
        targets: &[StepIndex],
        sender: StepIndex,
        step: StepIndex,
    ) -> bool {
        self.is_from(targets, step) && (step == sender || self.precedes(step, sender))
    }
}

/// Returns, for each of `steps`, whether `step` needs it, directly or not.
fn ancestors_of(step: &Step, steps: &[Step]) -> Vec<bool> {
    let mut seen = vec![false; steps.len()];
    let mut waiting = step.needs.clone();
    while let Some(next) = waiting.pop() {
        if !seen[next] {
            seen[next] = true;
            waiting.extend(&steps[next].needs);
        }
    }
    seen
}

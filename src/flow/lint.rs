//! What a workflow may say, but is unlikely to mean.

use crate::protocol::{Step, Workflow};

pub(crate) fn warnings(workflow: &Workflow) -> Vec<String> {
    let never_runs = |step: &Step| {
        let tested = &workflow.steps[step.when.filter(|when| !when.passed)?.step];
        (!tested.optional).then(|| {
            format!(
                "`{}` never runs, since the run ends if `{}` fails. Make that `optional`.",
                step.id, tested.id
            )
        })
    };
    let never_passes = |step: &Step| {
        let glob = step.writes.iter().find(|glob| step.protect.contains(glob))?;
        Some(format!("`{}` must write {glob}, which is protected from it.", step.id))
    };
    let steps = workflow.steps.iter().flat_map(|step| [never_runs(step), never_passes(step)]);
    steps.flatten().collect()
}

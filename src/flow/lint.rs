//! What a workflow may say, but is unlikely to mean.

use crate::protocol::{Step, Workflow};

/// Returns a warning for each step that can never run, or can never pass.
pub(crate) fn warnings(workflow: &Workflow) -> Vec<String> {
    let mut warnings = Vec::new();
    for step in &workflow.steps {
        warnings.extend(why_it_never_runs(workflow, step));
        warnings.extend(why_it_never_passes(step));
    }
    warnings
}

fn why_it_never_runs(workflow: &Workflow, step: &Step) -> Option<String> {
    let when = step.when?;
    let condition = &workflow.steps[when.step];
    if when.passed || condition.optional {
        return None;
    }
    Some(format!(
        "`{0}` never runs, since the run ends if `{1}` fails. Make `{1}` optional.",
        step.id, condition.id
    ))
}

fn why_it_never_passes(step: &Step) -> Option<String> {
    let glob = step.writes.iter().find(|glob| step.protect.contains(glob))?;
    Some(format!(
        "`{}` can never pass, since {glob} is in its `writes` and is also protected.",
        step.id
    ))
}

//! What to type once a run has ended.

use crate::protocol::{Ending, RunKind, Status};

/// A command's arguments, and its purpose.
pub(crate) type NextStep = (String, &'static str);

/// The commands to suggest after the run `id`, the most useful first. A run that was killed has no
/// `ending`.
pub(crate) fn next_steps(id: &str, kind: RunKind, ending: Option<&Ending>) -> Vec<NextStep> {
    let flow = ending.and_then(|ending| ending.flow.as_ref());
    // No builder can fix what went wrong before the first step.
    let a_step_ran = flow.is_some_and(|flow| flow.steps.iter().any(|step| step.runs > 0));
    let is_proven = ending.is_some_and(|ending| ending.proof.is_some());
    let follow_up = (format!("resume {id} --note TEXT"), "ask for more, in the same session");
    let first = match ending.map(|ending| ending.status) {
        Some(Status::Finished | Status::Pass) if is_proven => {
            (format!("verify {id}"), "confirm that the files are unchanged")
        }
        Some(Status::Answered) => {
            let ask = (format!("resume {id} --note TEXT"), "ask more, in the same session");
            return vec![ask, (format!("show {id}"), "see the answer again")];
        }
        Some(Status::Unchecked | Status::Finished | Status::Pass) => follow_up.clone(),
        Some(Status::IterationLimit) => {
            (format!("resume {id} --max-iterations N"), "continue, with N steps in all")
        }
        Some(Status::Fail) if a_step_ran => {
            (format!("resume {id} --note TEXT"), "try again, with a note for the agent")
        }
        _ => (format!("resume {id}"), "continue the run"),
    };
    if kind == RunKind::Step && ending.is_some_and(|ending| ending.glance.changed_nothing) {
        return vec![first, (format!("show {id}"), "see each step")];
    }

    let diff = (format!("show {id} --diff"), "see what changed");
    let usual = match kind {
        RunKind::Step => [first, diff, (format!("undo {id}"), "take the run's edits back")],
        RunKind::Flow => [first, (format!("show {id}"), "see each step, finding and cost"), diff],
    };

    let mut steps = Vec::from(usual);
    if is_proven {
        steps.push(follow_up);
    }
    if ending.is_some_and(|ending| ending.status == Status::Finished) {
        steps.push((format!("pr {id}"), "open a pull request"));
    }
    steps
}

//! `run --read-only`: the task is a question, and one call answers it.

use super::step_loop::StepLoop;
use crate::core::Prompt;
use crate::protocol::{Action, Intent, IssueRef, Section, Tone};
use crate::view::format;

/// Returns the worker's answer to the question, once there is one.
pub(super) fn answer(run: &StepLoop) -> Option<&str> {
    if !run.options.read_only || !run.last_call()?.result.ok {
        return None;
    }
    Some(run.last_reply())
}

/// Chooses the next step without the policy: a linked issue is fetched, and then the worker is
/// asked.
pub(super) fn next_intent(run: &StepLoop) -> Intent {
    let has_tried =
        run.state().evidence.history.iter().any(|step| step.action == Action::ReadIssue);
    if IssueRef::parse(&run.setup.task).is_some() && !has_tried {
        Intent::Policy(Action::ReadIssue)
    } else {
        Intent::Revise
    }
}

/// Asks the worker to answer the question, and to change nothing.
pub(super) fn ask(run: &StepLoop, prompt: &mut Prompt) {
    prompt.say("Question", &run.record.brief.instruction);
    prompt.list("What the developer said, oldest first", &run.record.brief.said());
    let rules = [
        "Read whatever you need, and change nothing. Do not read secrets.",
        "Give the whole answer in your last message, and name the files that it rests on.",
    ];
    prompt.list("Rules", &rules);
}

/// Builds the ending's sections: a warning if files changed, and the answer.
pub(super) fn report(run: &StepLoop, answer: &str) -> [Section; 2] {
    let name = run.worker_name(run.current_worker());
    let answer = if answer.is_empty() { "(none)" } else { answer };
    // The answer comes last, where it stays in sight.
    [
        Section::new("", Tone::Warning, warning_about_edits(run, &name)),
        Section::reply(format!("The answer from {name}"), answer),
    ]
}

/// Says what changed while the worker called `name` was only to read, if anything did.
fn warning_about_edits(run: &StepLoop, name: &str) -> Option<String> {
    let tree = &run.record.tree;
    if !tree.workplace.is_in_place {
        let edits = tree
            .stretches
            .iter()
            .rfind(|stretch| stretch.cause.is_a_worker() && stretch.span.moved())?;
        let paths = format::paths(&edits.changes);
        return Some(format!("{name} changed {paths} in its copy, and that was thrown away."));
    }

    // In the person's own folder a change may well be theirs, so nothing is put back.
    if tree.change().is_some() {
        let paths = format::paths(&tree.whole_run);
        Some(format!("Changed meanwhile, by you or by {name}: {paths}. Nothing was put back."))
    } else {
        None
    }
}

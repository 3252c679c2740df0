//! `run --read-only`: the task is a question, and one call answers it.

use super::step_loop::StepLoop;
use crate::core::Prompt;
use crate::protocol::{Action, Intent, IssueRef, Section, Tone};
use crate::view::format;

/// The whole reply, once there is one.
pub(super) fn answer(run: &StepLoop) -> Option<&str> {
    if !run.options.read_only {
        return None;
    }
    let last_call = run.last_call()?;
    let reply = run.record.conversations.replies.last().map_or("", |reply| &reply.text);
    last_call.result.ok.then_some(reply)
}

/// No policy is needed: a linked issue is fetched, and then the worker is asked.
pub(super) fn next_intent(run: &StepLoop) -> Intent {
    let has_tried = run.state().evidence.history.iter().any(|it| it.action == Action::ReadIssue);
    match IssueRef::parse(&run.setup.task) {
        Some(_) if !has_tried => Intent::Policy(Action::ReadIssue),
        _ => Intent::Revise,
    }
}

pub(super) fn ask(run: &StepLoop, prompt: &mut Prompt) {
    prompt.say("Question", &run.record.brief.instruction);
    prompt.list("What the developer said, oldest first", &run.record.brief.said());
    let rules = [
        "Read whatever you need, and change nothing. Do not read secrets.",
        "Give the whole answer in your last message, and name the files that it rests on.",
    ];
    prompt.list("Rules", &rules);
}

/// The answer comes last, where it stays in sight.
pub(super) fn report(run: &StepLoop, answer: &str) -> [Section; 2] {
    let tree = &run.record.tree;
    let name = run.worker_name(run.current_worker());
    let changed = if tree.workplace.is_in_place {
        // In the person's own folder a change may well be theirs, so nothing is put back.
        let paths = format::paths(&tree.whole_run);
        tree.change().map(|_| {
            format!("Changed meanwhile, by you or by {name}: {paths}. Nothing was put back.")
        })
    } else {
        let edits = tree
            .stretches
            .iter()
            .rfind(|stretch| stretch.cause.is_a_worker() && stretch.span.moved());
        edits.map(|edits| {
            format!(
                "{name} changed {} in its copy, and that was thrown away.",
                format::paths(&edits.changes)
            )
        })
    };
    [
        Section::new("", Tone::Warning, changed),
        Section::reply(
            format!("The answer from {name}"),
            if answer.is_empty() { "(none)" } else { answer },
        ),
    ]
}

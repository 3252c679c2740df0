//! `run --plan`: the worker plans without editing, and the same session builds what a person approves.

use super::step_loop::StepLoop;
use crate::core::Prompt;

/// Returns the worker's latest plan, while no person has approved one.
pub(super) fn plan(run: &StepLoop) -> Option<&str> {
    if !run.record.turns.is_planning || !run.last_call()?.result.ok {
        return None;
    }
    Some(run.last_reply())
}

/// Asks for a plan, or for a better one.
pub(super) fn ask(run: &StepLoop, prompt: &mut Prompt) {
    prompt.say("Task", &run.record.brief.instruction);
    prompt.list("What the developer said, oldest first", &run.record.brief.said());
    let rules = [
        "Only plan for now. Read whatever you need, and change nothing. Do not read secrets.",
        "End with the whole plan: what you would change in which files, the test that would show it, \
         and anything that the developer must decide.",
    ];
    prompt.list("Rules", &rules);
}

/// Tells the worker that it may now edit.
pub(super) fn approve(prompt: &mut Prompt) {
    prompt.say("The plan", "The developer has approved your last plan. Carry it out now.");
}

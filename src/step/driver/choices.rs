//! The words that only the step loop offers.

use super::candidate::obstacle;
use super::step_loop::StepLoop;
use crate::core::words::Occasion;
use crate::protocol::{Action, Agent, Choice, Engine, Word};

/// Lists the loop's own words and actions that are open now, besides answering the card's question.
pub(super) fn ways_forward(run: &StepLoop, occasion: Occasion) -> Vec<Choice> {
    let mut choices = Vec::new();
    if run.options.read_only || run.record.turns.is_planning || run.record.tree.is_unreadable {
        return choices;
    }

    let is_stuck = occasion == Occasion::Stuck;
    if obstacle(run, Action::Finish).is_none() {
        let likely = occasion != Occasion::Review;
        choices.push(Choice { likely, ..finish_choice() });
    }
    if run.last_call().is_some() {
        let likely = !run.record.tree.attempts.is_empty();
        choices.push(Choice {
            likely,
            ..Choice::other(Word::Revise, "send the agent back with a note")
        });
    }
    if run.record.budget.iterations_left() <= 1 || run.calls_left(run.current_worker()) == 0 {
        choices.push(Choice { likely: is_stuck, ..extend_choice() });
    }

    for action in Action::ALL {
        if action != Action::Finish && obstacle(run, action).is_none() {
            let likely = is_stuck && is_obvious(run, action);
            choices.push(Choice { likely, ..action_choice(run, action) });
        }
    }
    choices
}

/// Offers `finish`, for work that has passed its checks.
pub(super) fn finish_choice() -> Choice {
    Choice::likely(Word::Action(Action::Finish), "accept the work, which has passed")
}

/// Offers `extend`, for a run that is out of steps or calls.
pub(super) fn extend_choice() -> Choice {
    Choice::likely(Word::Extend, "allow two more steps and one more call to the agent")
}

/// Offers `stop`, which every card has.
pub(super) fn stop_choice() -> Choice {
    Choice::likely(Word::Stop, "end the run here; edits stay, and it can be resumed")
}

/// Returns the word that calls the worker in the seat of `agent`.
pub(super) fn calling_word(run: &StepLoop, agent: Agent) -> Word {
    if run.seat(agent).profile.engine == Engine::from(agent) {
        Word::Action(agent.action())
    } else {
        Word::Call
    }
}

/// Whether a person who is stuck would think of this action first.
fn is_obvious(run: &StepLoop, action: Action) -> bool {
    let was_suggested = run.turn().policy.as_ref().is_some_and(|policy| policy.requested == action);
    match action {
        Action::AskUser => false,
        _ if was_suggested => true,
        Action::RunTests => {
            run.last_call().is_some()
                && run.failed_checks().is_empty()
                && run.record.checks.setup_faults.is_empty()
        }
        _ => action.agent() == Some(run.current_worker()) && !run.checks_pass(),
    }
}

fn action_choice(run: &StepLoop, action: Action) -> Choice {
    if let Some(agent) = action.agent()
        && calling_word(run, agent) == Word::Call
    {
        return Choice::other(Word::Call, format!("call {}", run.worker_name(agent)));
    }
    let help = match action {
        Action::SearchRepo => "search the repository",
        Action::ReadFile => "read the next file",
        Action::ReadIssue => "fetch the issue",
        Action::RunCommand => "look at git's status",
        Action::RunTests => "run the pending checks",
        Action::CallCodex => "call Codex",
        Action::CallClaude => "call Claude Code",
        Action::AskUser => "tell the model and the agent something",
        Action::Finish => "accept the work",
    };
    Choice::other(Word::Action(action), help)
}

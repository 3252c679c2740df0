//! What a person may say at a card.

use super::StepDriver;
use super::candidate::{lacks_evidence, obstacle};
use crate::core::{PROBE_HELP, undo_choice};
use crate::protocol::*;
use crate::step::validation::OMITTED;

/// What a card asks of a person.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    Approval,
    /// The run is stuck, so the likeliest ways forward come into sight.
    WayForward,
}

/// Every word and action that is open now, besides answering the card's own question.
pub(super) fn ways_forward(run: &StepDriver, need: Need) -> Vec<Choice> {
    let was_refused = run.briefing.fault.as_ref().is_some_and(|it| it.kind.is_a_refusal());
    let switch = run.record.worker_choice().map(|it| Choice { likely: was_refused, ..it });
    if run.options.read_only {
        return switch.into_iter().collect();
    }
    let (mut choices, stuck) = (Vec::new(), need == Need::WayForward);
    let mut offer = |word, is_open: bool, likely: bool, help: &str| {
        if is_open {
            choices.push(Choice { likely, ..Choice::other(word, help) });
        }
    };
    if run.state.evidence.repo_refresh_required {
        return choices;
    }
    let (validation, failed) = (run.validation(), !run.failed_checks().is_empty());
    let proposed = run.turn.action();
    let has_worked = run.state.evidence.worker.is_some();
    let not_set_up = !run.record.checks.setup_faults.is_empty();
    let is_open = |action| obstacle(run, action).is_none();

    offer(
        Word::Action(Action::Finish),
        is_open(Action::Finish),
        proposed != Some(Action::Finish),
        "accept the work, which has passed",
    );
    offer(
        Word::Revise,
        has_worked,
        !run.record.tree.attempts.is_empty(),
        "send the worker back with a note",
    );
    if let Some(undo) = undo_choice(&run.record) {
        offer(Word::Undo, run.turn.intent != Some(Intent::Undo), true, &undo.help);
    }
    offer(
        Word::Probe,
        is_open(Action::Finish)
            && run.record.tree.change().is_some()
            && run.turn.intent != Some(Intent::Probe),
        false,
        PROBE_HELP,
    );
    offer(
        Word::Rerun,
        failed || not_set_up || lacks_evidence(run),
        stuck,
        "run the checks again on the same tree",
    );
    let is_unexplained =
        run.failed_checks().iter().any(|it| !run.record.checks.baselines.contains_key(it));
    let was_red = run.failed_checks().iter().any(|it| run.record.checks.was_red_before(it));
    let is_repair = proposed.is_some_and(|action| action.agent().is_some());
    offer(
        Word::Baseline,
        failed,
        stuck || (is_repair && is_unexplained),
        "see whether it failed before this run too",
    );
    let can_waive = !validation.not_passed().is_empty() || validation.omitted;
    offer(
        Word::Waive,
        can_waive,
        was_red || (stuck && (failed || not_set_up)),
        "stop requiring a check",
    );
    offer(
        Word::Check,
        true,
        validation.required.is_empty() || (stuck && not_set_up),
        "require another check",
    );
    offer(
        Word::Accept,
        has_no_check(run),
        stuck && has_worked,
        "end the run with the work as it is, recorded as unchecked",
    );
    offer(
        Word::Extend,
        is_short_of_budget(run),
        stuck,
        "allow two more steps and one more worker call",
    );
    for action in Action::ALL.into_iter().filter(|action| *action != Action::Finish) {
        let suggested = run.turn.policy.as_ref().is_some_and(|policy| policy.requested == action);
        let is_obvious = suggested
            || (action.agent() == Some(run.current_worker()) && !validation.passed)
            || (action == Action::RunTests && has_worked && !failed && !not_set_up);
        offer(
            Word::Action(action),
            is_open(action),
            stuck && is_obvious && action != Action::AskUser,
            &help(run, action),
        );
    }
    if let Some(waive) = choices.iter_mut().find(|choice| choice.word == Word::Waive) {
        waive.options = run.checklist().unproven();
        waive.options.extend(validation.omitted.then(|| OMITTED.to_owned()));
    }
    choices.extend(run.checklist().let_test_choice(&run.proposed_seat()).into_iter().chain(switch));
    choices
}

pub(super) fn has_no_check(run: &StepDriver) -> bool {
    let validation = run.validation();
    validation.required.is_empty() && !validation.omitted
}

fn is_short_of_budget(run: &StepDriver) -> bool {
    run.budget.iterations_left() <= 1 || run.calls_left()[run.current_worker()] == 0
}

fn help(run: &StepDriver, action: Action) -> String {
    let help = match action {
        Action::CallCodex if run.options.profiles.codex.engine != Engine::Codex => {
            return format!("call {}", run.worker_name(Agent::Codex));
        }
        Action::SearchRepo => "search the repository",
        Action::ReadFile => "read the next file",
        Action::ReadIssue => "fetch the issue",
        Action::RunCommand => "look at git's status",
        Action::RunTests => "run the pending checks",
        Action::CallCodex => "call Codex",
        Action::CallClaude => "call Claude Code",
        Action::AskUser => "tell the model and the worker something",
        Action::Finish => "accept the work",
    };
    help.into()
}

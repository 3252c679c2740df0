//! What a person may say at a card.

use super::StepDriver;
use crate::protocol::{Action, Choice, Intent, Word};

impl StepDriver {
    /// Every word and action that is open now, besides answering the card's own question.
    /// `stuck` brings the likeliest ways forward into sight.
    pub(super) fn ways_forward(&self, stuck: bool) -> Vec<Choice> {
        let mut choices = Vec::new();
        let mut offer = |word, is_open: bool, likely: bool, help: &str| {
            if is_open {
                choices.push(Choice { likely, ..Choice::other(word, help) });
            }
        };
        if self.state.evidence.repo_refresh_required {
            return choices;
        }
        let (validation, failed) = (self.validation(), !self.failed_checks().is_empty());
        let proposed = self.turn.action();
        let can_undo = !self.tree.attempts.is_empty() && self.turn.intent != Some(Intent::Undo);
        let has_worked = self.state.evidence.worker.is_some();
        let not_set_up = !self.checks.setup_faults.is_empty();
        let is_open = |action| self.obstacle(action).is_none();

        offer(
            Word::Action(Action::Finish),
            is_open(Action::Finish),
            proposed != Some(Action::Finish),
            "accept the work, which has passed",
        );
        offer(
            Word::Revise,
            has_worked,
            !self.tree.attempts.is_empty(),
            "send the worker back with a note",
        );
        offer(Word::Undo, can_undo, true, "take back the last attempt");
        offer(Word::Rerun, failed || not_set_up, stuck, "run the checks again on the same tree");
        let is_unexplained =
            self.failed_checks().iter().any(|it| !self.checks.baselines.contains_key(it));
        let was_red =
            self.failed_checks().iter().any(|it| self.checks.baselines.get(it) == Some(&false));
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
            Word::Extend,
            self.is_short_of_budget(),
            stuck,
            "allow two more steps and one more worker call",
        );
        for action in Action::ALL.into_iter().filter(|action| *action != Action::Finish) {
            let suggested =
                self.turn.policy.as_ref().is_some_and(|policy| policy.requested == action);
            let is_obvious = suggested
                || (action.agent() == Some(self.current_worker()) && !validation.passed)
                || (action == Action::RunTests && has_worked && !failed && !not_set_up);
            offer(
                Word::Action(action),
                is_open(action),
                stuck && is_obvious && action != Action::AskUser,
                help(action),
            );
        }
        choices
    }

    fn is_short_of_budget(&self) -> bool {
        self.budget.iterations_left() <= 1 || self.calls_left()[self.current_worker()] == 0
    }
}

fn help(action: Action) -> &'static str {
    match action {
        Action::SearchRepo => "search the repository",
        Action::ReadFile => "read the next file",
        Action::ReadIssue => "fetch the issue",
        Action::RunCommand => "look at git's status",
        Action::RunTests => "run the pending checks",
        Action::CallCodex => "call Codex",
        Action::CallClaude => "call Claude Code",
        Action::AskUser => "tell the model and the worker something",
        Action::Finish => "accept the work",
    }
}

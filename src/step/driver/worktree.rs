//! Keeping the worktree and the checkout alike. This comes before whatever the phase calls for.

use super::choices::stop_choice;
use super::step_loop::StepLoop;
use crate::core::Next;
use crate::core::words::IN_PLACE;
use crate::protocol::{
    Authority, Card, Choice, Effect, Key, Obstacle, Request, Section, Tone, Word,
};
use crate::text::safe_line;

/// Returns what must happen before the worktree can be surveyed, if anything must.
pub(super) fn recover(run: &StepLoop) -> Option<Next> {
    let workplace = &run.record.tree.workplace;
    if let Some(obstacle) = &workplace.obstacle {
        return Some(Next::Ask(obstacle_card(run, obstacle)));
    }
    if workplace.has_a_worktree() && !workplace.is_open {
        return open(run);
    }
    exchange_again(run)
}

/// Finishes an exchange that a kill cut short.
pub(super) fn exchange_again(run: &StepLoop) -> Option<Next> {
    if run.record.tree.workplace.is_half_exchanged() { exchange(run) } else { None }
}

/// Makes the worktree, unless the run has it or needs none.
pub(super) fn open(run: &StepLoop) -> Option<Next> {
    let workplace = &run.record.tree.workplace;
    if !workplace.is_private || workplace.is_open {
        return None;
    }
    Some(Next::Do(Request::new("worktree", Effect::OpenWorktree, Authority::Worktree)))
}

/// Hands back what is due, brings in the person's edits, and looks at the result.
pub(super) fn keep_alike(run: &StepLoop) -> Option<Next> {
    let tree = &run.record.tree;
    if tree.is_unreadable {
        return None;
    }
    if run.upkeep.was_exchanged
        && let Some(cause) = tree.owed
    {
        let survey = tree.survey(cause, &[], &[]);
        return Some(Next::Do(Request::new("snapshot", survey, Authority::Observe)));
    }

    // What a step did is first looked at, and what it did under `protect` is put back.
    let mut stretches = tree.stretches.iter().skip(run.turn().since);
    let owes_a_put_back = stretches
        .any(|stretch| stretch.changed_protected_paths() && !stretch.put_back)
        && !run.scope(Authority::Observe).has(Key::Protect);
    if tree.owed.is_some() || owes_a_put_back {
        return None;
    }
    exchange(run)
}

fn exchange(run: &StepLoop) -> Option<Next> {
    let effect = run.record.tree.workplace.due_exchange()?;
    Some(Next::Do(Request::new("hand back", effect, Authority::Worktree)))
}

fn obstacle_card(run: &StepLoop, obstacle: &Obstacle) -> Card {
    let kept_change = run.record.tree.workplace.kept_change();
    let headline = match kept_change {
        Some(_) => "The change has not reached your files",
        None => "The run has no private copy to work in",
    };
    let mut sections =
        vec![Section::new("", Tone::Warning, obstacle.reason.lines().map(safe_line))];
    if kept_change.is_some() {
        let line = "Your files are as they were, and the change is kept.";
        sections.push(Section::new("", Tone::Plain, [line]));
    }

    let repo = run.setup.repo.display();
    Card {
        title: format!("{} in {repo}", Card::OBSTACLE),
        headline: format!("{headline} in {repo}"),
        sections,
        diff: kept_change,
        choices: obstacle_choices(run, obstacle),
        ..Card::default()
    }
}

fn obstacle_choices(run: &StepLoop, obstacle: &Obstacle) -> Vec<Choice> {
    let workplace = &run.record.tree.workplace;
    let mut choices = Vec::new();
    if !obstacle.conflicts.is_empty() {
        let help = "send it back, for the agent to merge with your edits";
        let draft = "Merge your change with my edits.".into();
        choices.push(Choice { draft, ..Choice::likely(Word::Revise, help) });
    }
    if workplace.kept_change().is_some() {
        choices.extend([
            Choice::likely(Word::Apply, "apply it to your files, with markers where it conflicts"),
            Choice::likely(Word::Discard, "throw it away, and leave your files as they are"),
        ]);
    }
    choices.push(Choice::likely(Word::Continue, "try again"));
    if workplace.may_go_in_place() {
        choices.push(Choice::likely(Word::InPlace, IN_PLACE));
    }
    choices.push(stop_choice());
    choices
}

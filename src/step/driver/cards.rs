//! The cards: what a person is asked, with all that they need to answer.

use super::StepDriver;
use super::candidate::obstacle;
use super::choices::{Need, has_no_check, ways_forward};
use super::particulars::particulars;
use super::reasons::{blockers, not_run, why};
use crate::core::sections;
use crate::protocol::*;
use crate::text::count;

pub(super) fn review_card(run: &StepDriver) -> Card {
    let Some(candidate) = run.turn.candidate() else { return limit_card(run) };
    let action = candidate.action;
    let mut choices = vec![
        Choice::likely(Word::Approve, approval_help(action)),
        Choice::likely(Word::Reject, "do not run it; the worker is told your reason"),
        stop_choice(),
    ];
    if action.agent().is_some() {
        let draft = run.briefing.instruction.clone();
        choices
            .push(Choice { draft, ..Choice::other(Word::Edit, "reword the task for the worker") });
    }
    choices.extend(ways_forward(
        run,
        if action == Action::AskUser { Need::WayForward } else { Need::Approval },
    ));

    let touches_tree = !run.options.read_only
        && candidate.effects.iter().any(|effect| effect.changes_tree().is_some());
    let diff = match (&run.turn.intent, action) {
        (_, Action::Finish) => run.record.tree.change(),
        // The person may accept the work here.
        (_, Action::AskUser) if has_no_check(run) => run.record.tree.change(),
        (Some(Intent::Undo), _) => {
            run.record.tree.attempts.last().and_then(|attempt| attempt.span())
        }
        _ => unseen(run),
    };
    let mut sections = particulars(run, candidate);
    sections.extend(why(run));
    // Checks that have simply not run yet are in sight beside every card.
    let is_routine = run.record.checks.stale_by.is_none() && blockers(run) == [not_run(run)];
    if action != Action::Finish
        && !run.options.read_only
        && (action == Action::AskUser || !is_routine)
    {
        sections.push(Section::new("Before it can finish", Tone::Quiet, blockers(run)));
    }
    let mut card = Card {
        runs: candidate
            .effects
            .iter()
            .cloned()
            .chain(candidate.proof.clone().map(Effect::Prove))
            .collect(),
        tree: run.record.tree.id().cloned().filter(|_| touches_tree || action == Action::Finish),
        diff,
        headline: format!("{} in {}", headline(run, candidate), run.setup.repo.display()),
        ..card_of(run, &title(run, candidate), sections, choices)
    };
    if let Some(always) = always_choice(run, &card) {
        card.choices.insert(card.choices.iter().take_while(|it| it.likely).count(), always);
    }
    let is_blind = run.state.evidence.repo_refresh_required;
    if run.options.read_only || is_blind { card } else { run.record.open_to_review(card) }
}

pub(super) fn information_card() -> Card {
    let lines = [
        "Say what the model and the worker should know. \
         It is passed on as text, and approves nothing.",
        "For a word such as `finish` or `stop`, leave this empty and say it at the next card.",
    ];
    Card {
        title: "Your answer".into(),
        sections: vec![Section::new("", Tone::Plain, lines)],
        ..Card::default()
    }
}

pub(super) fn question_card(run: &StepDriver) -> Option<Card> {
    let mut card = run.record.question_card()?;
    card.sections.insert(0, run.record.notices.unread());
    Some(card)
}

pub(super) fn recovery_card(run: &StepDriver, failure: &EvaluationFailure) -> Card {
    let mut choices = vec![
        Choice::likely(Word::Continue, "ask the model again; this approves nothing"),
        stop_choice(),
    ];
    choices.extend(ways_forward(run, Need::WayForward));
    let sections = vec![
        Section::new("", Tone::Bad, [&failure.message]),
        Section::new("Before it can finish", Tone::Quiet, blockers(run)),
    ];
    card_of(run, "The evaluation failed", sections, choices)
}

pub(super) fn limit_card(run: &StepDriver) -> Card {
    let mut choices = vec![
        Choice::likely(Word::Extend, "allow two more steps and one more worker call"),
        stop_choice(),
    ];
    if obstacle(run, Action::Finish).is_none() {
        choices.insert(
            0,
            Choice::likely(Word::Action(Action::Finish), "accept the work, which has passed"),
        );
    }
    let spent = format!(
        "This run has used its {}. Your own requests did not count.",
        count(run.budget.iterations as usize, "step")
    );
    let sections = vec![
        Section::new("", Tone::Warning, [spent]),
        Section::new("Before it can finish", Tone::Quiet, blockers(run)),
    ];
    card_of(run, "The iteration limit is reached", sections, choices)
}

/// A card with the pending notices, warnings ahead of `sections` and the rest behind them.
fn card_of(run: &StepDriver, title: &str, sections: Vec<Section>, choices: Vec<Choice>) -> Card {
    let is_urgent = |notice: &&Section| {
        matches!(notice.tone, Tone::Bad | Tone::Warning) || notice.heading.is_empty()
    };
    let notices = run.notices.iter().filter(|notice| !sections.contains(notice));
    let (urgent, other): (Vec<_>, Vec<_>) = notices.partition(is_urgent);
    let setup = Section::new("This run", Tone::Quiet, &run.setup.notes);
    let ours = urgent.into_iter().cloned().chain([run.record.notices.unread()]).chain(sections);
    let sections = sections::filled(ours.chain(other.into_iter().cloned()).chain([setup]));
    Card { title: title.to_owned(), sections, choices, diff: unseen(run), ..Card::default() }
}

fn always_choice(run: &StepDriver, card: &Card) -> Option<Choice> {
    let allow = card.allowed_by().filter(|it| !run.record.consent.allowed.contains(it))?;
    let kind = match allow {
        Allow::Reads => "searches and reads",
        Allow::Checks => "the checks",
    };
    Some(Choice::likely(
        Word::Always,
        format!("run this, and stop asking about {kind} in this repository"),
    ))
}

fn headline(run: &StepDriver, candidate: &Candidate) -> String {
    let words = match (candidate.effects.first(), candidate.action) {
        (Some(Effect::Undo { .. }), _) => "Undo the last attempt",
        (Some(Effect::Install(_)), _) => "Install the dependencies",
        (Some(Effect::Baseline { .. }), _) => "Run the check on the original code",
        (Some(Effect::Probe(_)), _) => "Look for changes that no test needs",
        (Some(Effect::Work(call)), _) => {
            let purpose = match () {
                () if run.options.read_only => "answer the question",
                () if run.turn.intent == Some(Intent::Revise) => "act on your note",
                () if !run.failed_checks().is_empty() => "fix what failed",
                () if run.state.evidence.worker.is_some() => "try again",
                () => "work on the task",
            };
            return format!("Call {} to {purpose}", call.profile.engine.name());
        }
        (_, Action::SearchRepo) => "Search the code",
        (_, Action::ReadFile) => "Read a file",
        (_, Action::ReadIssue) => "Read the issue",
        (_, Action::RunCommand) => "Look at git's status",
        (_, Action::RunTests) => "Run the checks",
        (_, Action::Finish) => "Accept the work",
        (_, Action::AskUser | Action::CallCodex | Action::CallClaude) => "Your input is needed",
    };
    words.into()
}

fn title(run: &StepDriver, candidate: &Candidate) -> String {
    let name = match candidate.effects.first() {
        Some(Effect::Undo { .. }) => "UNDO",
        Some(Effect::Install(_)) => "INSTALL",
        Some(Effect::Baseline { .. }) => "BASELINE",
        Some(Effect::Probe(_)) => "PROBE",
        _ => candidate.action.name(),
    };
    let stand_in = candidate.action.agent().filter(|slot| run.worker_name(*slot) != slot.name());
    let stand_in = stand_in.map(|slot| format!(" ({})", run.worker_name(slot))).unwrap_or_default();
    format!("{name}{stand_in} in {}", run.setup.repo.display())
}

/// What has changed since a person last answered a card.
fn unseen(run: &StepDriver) -> Option<Span> {
    Some(Span { from: run.shown.clone()?, to: run.record.tree.current()?.clone() })
        .filter(Span::moved)
}

fn stop_choice() -> Choice {
    Choice::likely(Word::Stop, "end the run here; edits stay, and it can be resumed")
}

fn approval_help(action: Action) -> &'static str {
    match action {
        Action::AskUser => "type an answer",
        Action::Finish => "accept the work and end the run",
        _ => "run exactly this",
    }
}

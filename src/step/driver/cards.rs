//! The cards: what a person is asked, with all that they need to answer.

use super::candidate::{errand, obstacle, work};
use super::choices::{extend_choice, finish_choice, stop_choice, ways_forward};
use super::particulars::particulars;
use super::planning;
use super::reasons::{blockers, has_no_check, not_run, why};
use super::step_loop::StepLoop;
use crate::core::words::Occasion;
use crate::core::{ReviewCard, sections};
use crate::protocol::{
    Access, Action, Allow, Candidate, Card, Choice, Effect, Intent, Section, Span, Tone, Word,
};
use crate::text::count;

/// Builds the card for the step that is proposed.
pub(super) fn step_card(run: &StepLoop) -> Card {
    let Some(candidate) = run.turn().candidate() else { return limit_card(run) };
    let card = match candidate.action {
        Action::Finish => finish_card(run),
        _ if run.turn().intent == Some(Intent::Build) => plan_card(run, candidate),
        _ => proposal_card(run, candidate),
    };

    let (title, headline) = title_and_headline(run, candidate);
    let repo = run.setup.repo.display();
    Card {
        title: format!("{title} in {repo}"),
        headline: format!("{headline} in {repo}"),
        sections: with_notices(run, card.sections),
        ..card
    }
}

fn finish_card(run: &StepLoop) -> Card {
    let mut choices = vec![reject_choice(), stop_choice()];
    choices.extend(ways_forward(run, Occasion::Review));
    let approval = "accept the work and end the run";
    let mut card = run.record.review_card(ReviewCard::new(Occasion::Review, approval, choices));
    card.sections.extend(why(run));
    card
}

/// The worker's plan, and the call that would carry it out.
fn plan_card(run: &StepLoop, candidate: &Candidate) -> Card {
    let heading = format!("The plan from {}", run.worker_name(run.current_worker()));
    let mut sections = vec![Section::reply(heading, planning::plan(run).unwrap_or_default())];
    sections.extend(particulars(run, candidate));
    let card = Card {
        runs: candidate.effects.clone(),
        tree: run.record.tree.id().cloned(),
        sections,
        choices: vec![
            Choice::likely(Word::Approve, "have the same session build this plan")
                .labelled("Build it"),
            Choice::likely(Word::Revise, "discuss it, and get another plan").labelled("Discuss it"),
            stop_choice(),
        ],
        ..Card::default()
    };
    run.record.with_shared_words(card, Occasion::Step)
}

fn proposal_card(run: &StepLoop, candidate: &Candidate) -> Card {
    let is_a_question = candidate.action == Action::AskUser;
    let occasion = if is_a_question { Occasion::Stuck } else { Occasion::Step };
    let mut card = Card { runs: candidate.effects.clone(), ..Card::default() };
    if let Some(proof) = &candidate.proof {
        card.runs.push(Effect::Prove(proof.clone()));
    }

    let touches_the_tree = candidate.effects.iter().any(|effect| effect.changes_tree().is_some());
    if touches_the_tree && !run.options.read_only {
        card.tree = run.record.tree.id().cloned();
    }
    match errand(run).and_then(|errand| errand.diff) {
        Some(diff) => card.diff = Some(diff),
        // The person may accept the work here.
        None if is_a_question && has_no_check(run) => card.diff = run.record.tree.change(),
        None => show_what_is_unseen(run, &mut card),
    }

    card.sections = particulars(run, candidate);
    card.sections.extend(why(run));
    // Checks that have simply not run yet are in sight beside every card.
    let is_routine = run.record.checks.stale_by.is_none() && blockers(run) == [not_run(run)];
    if !run.options.read_only && !run.record.turns.is_planning && (is_a_question || !is_routine) {
        card.sections.push(blockers_section(run));
    }

    let approval = if is_a_question {
        Choice::likely(Word::Approve, "type an answer").labelled("Type an answer")
    } else {
        Choice::likely(Word::Approve, "run exactly this")
    };
    card.choices = vec![approval, reject_choice(), stop_choice()];
    card.choices.extend(always_choice(run, &card));
    if candidate.action.agent().is_some() {
        card.choices.push(edit_choice(run));
    }
    card.choices.extend(ways_forward(run, occasion));
    run.record.with_shared_words(card, occasion)
}

/// Builds the card at which a person types the answer that they were asked for.
pub(super) fn information_card() -> Card {
    let lines = [
        "Say what the model and the agent should know. \
         It is passed on as text, and approves nothing.",
        "For a word such as `finish` or `stop`, leave this empty and say it at the next card.",
    ];
    Card {
        title: "Your answer".into(),
        sections: vec![Section::new("", Tone::Plain, lines)],
        ..Card::default()
    }
}

/// Builds the card for the worker's question, if it has asked one.
pub(super) fn question_card(run: &StepLoop) -> Option<Card> {
    let mut card =
        run.record.question_card(|| Some(work(run, run.current_worker(), Access::Write)))?;
    card.sections.insert(0, run.record.notices.unread());
    Some(card)
}

/// Builds the card that asks what to do after the decision model has failed.
pub(super) fn recovery_card(run: &StepLoop) -> Card {
    let mut choices = vec![
        Choice::likely(Word::Continue, "ask the model again; this approves nothing"),
        stop_choice(),
    ];
    choices.extend(ways_forward(run, Occasion::Stuck));
    let failure = run.turn().failure.iter().map(|failure| &failure.message);
    let cause = Section::new("", Tone::Bad, failure);
    let card = stuck_card(run, "The evaluation failed", cause, choices);
    run.record.with_shared_words(card, Occasion::Stuck)
}

/// Builds the card that asks what to do when no iteration is left.
pub(super) fn limit_card(run: &StepLoop) -> Card {
    let mut choices = Vec::new();
    if obstacle(run, Action::Finish).is_none() {
        choices.push(finish_choice());
    }
    choices.extend([extend_choice(), stop_choice()]);

    let steps = count(run.record.budget.iterations as usize, "step");
    let line = format!("This run has used its {steps}. Your own requests did not count.");
    let cause = Section::new("", Tone::Warning, [line]);
    stuck_card(run, "The iteration limit is reached", cause, choices)
}

fn stuck_card(run: &StepLoop, title: &str, cause: Section, choices: Vec<Choice>) -> Card {
    let sections = with_notices(run, vec![cause, blockers_section(run)]);
    let mut card = Card { title: title.to_owned(), sections, choices, ..Card::default() };
    show_what_is_unseen(run, &mut card);
    card
}

fn blockers_section(run: &StepLoop) -> Section {
    Section::new("Before it can finish", Tone::Quiet, blockers(run))
}

/// Adds the pending notices to a card's `own` sections: warnings ahead of them, and the rest
/// behind.
fn with_notices(run: &StepLoop, own: Vec<Section>) -> Vec<Section> {
    let notices = run.notices.iter().filter(|notice| !own.contains(notice)).cloned();
    let (urgent, others): (Vec<_>, Vec<_>) = notices.partition(is_urgent);

    let mut all = urgent;
    all.push(run.record.notices.unread());
    all.extend(own);
    all.extend(others);
    all.push(Section::new("This run", Tone::Quiet, &run.setup.notes));
    sections::filled(all)
}

fn is_urgent(notice: &Section) -> bool {
    matches!(notice.tone, Tone::Bad | Tone::Warning) || notice.heading.is_empty()
}

fn reject_choice() -> Choice {
    Choice::likely(Word::Reject, "say no; the agent is told your reason")
}

fn edit_choice(run: &StepLoop) -> Choice {
    let draft = run.record.brief.instruction.clone();
    Choice { draft, ..Choice::other(Word::Edit, "reword the task for the agent") }
}

fn always_choice(run: &StepLoop, card: &Card) -> Option<Choice> {
    let allow = card.allowed_by()?;
    if run.record.consent.allowed.contains(&allow) {
        return None;
    }
    let kind = match allow {
        Allow::Reads => "searches and reads",
        Allow::Checks => "the checks",
    };
    let help = format!("run this, and stop asking about {kind} in this repository");
    Some(Choice::likely(Word::Always, help))
}

/// Returns the step's name for plain output, and the same in ordinary words.
fn title_and_headline(run: &StepLoop, candidate: &Candidate) -> (String, String) {
    if let Some(errand) = errand(run) {
        return (errand.title.into(), errand.headline.into());
    }
    let headline = match (candidate.effects.first(), candidate.action) {
        (Some(Effect::Install(_)), _) => {
            return ("INSTALL".into(), "Install the dependencies".into());
        }
        (Some(Effect::Work(call)), _) => {
            let engine = call.profile.engine.name();
            let title = format!("CALL_{}", engine.to_uppercase());
            return (title, format!("Call {engine} to {}", purpose_of_the_call(run)));
        }
        (_, Action::SearchRepo) => "Search the code",
        (_, Action::ReadFile) => "Read a file",
        (_, Action::ReadIssue) => "Read the issue",
        (_, Action::RunCommand) => "Look at git's status",
        (_, Action::RunTests) => "Run the checks",
        (_, Action::Finish) => "Accept the work",
        (_, Action::AskUser | Action::CallCodex | Action::CallClaude) => "Your input is needed",
    };
    (candidate.action.name().into(), headline.into())
}

fn purpose_of_the_call(run: &StepLoop) -> &'static str {
    if run.options.read_only {
        "answer the question"
    } else if run.turn().intent == Some(Intent::Build) {
        "build its plan"
    } else if run.record.turns.is_planning {
        "make a plan"
    } else if run.turn().intent == Some(Intent::Revise) {
        "act on your note"
    } else if !run.failed_checks().is_empty() {
        "fix what failed"
    } else if run.last_call().is_some() {
        "try again"
    } else {
        "work on the task"
    }
}

/// If anything has changed since a person last answered a card, gives `card` the whole change, with
/// that part first.
fn show_what_is_unseen(run: &StepLoop, card: &mut Card) {
    let Some(from) = run.shown.clone() else { return };
    let Some(to) = run.record.tree.current().cloned() else { return };
    let unseen = Span { from, to };
    if !unseen.moved() {
        return;
    }

    let Some(whole) = run.record.tree.task_change() else {
        card.diff = Some(unseen);
        return;
    };
    // The person knows what they dropped, and wants to see what is left.
    if unseen.trees() != whole.trees() && !run.record.was_last_changed_by_a_drop() {
        card.since = Some(unseen);
    }
    card.diff = Some(whole);
}

//! The words `challenge` and `dismiss`.

use super::context::{Context, Errand, Occasion};
use crate::core::record::RunRecord;
use crate::protocol::{ChallengeTest, Choice, Decision, Section, Tone, Word};
use crate::view::format::list;

/// Offers `challenge` for finished work whose checks pass. It is in sight if an agent of another
/// family could make the first challenge.
pub(super) fn offer_challenge(context: &Context<'_>) -> Option<Choice> {
    let record = context.record;
    let is_its_own_card = record.turns.current.is_for(Word::Challenge);
    let is_the_time = context.occasion == Occasion::Review || is_its_own_card;
    if !is_the_time || !record.can_be_challenged() || record.roster.engines.is_empty() {
        return None;
    }

    let is_the_first = record.challenge.so_far.is_none() && !is_its_own_card;
    let suggestion = if is_the_first { record.engine_of_another_family() } else { None };
    let name = suggestion.map_or("another agent", |profile| profile.engine.name());
    let help = format!("have {name} write tests against it, which costs one call");
    Some(Choice {
        likely: suggestion.is_some(),
        options: record.roster.engine_names(),
        ..Choice::other(Word::Challenge, help)
    })
}

/// Plans a challenge by the agent called `engine`, or by the usual one if that is empty.
pub(super) fn challenge(record: &RunRecord, engine: &str) -> Result<Errand, String> {
    if let Some(reason) = record.spend.ceiling_reached() {
        return Err(reason);
    }
    let usual = record.challenge.wanted.as_ref().or(record.engine_of_another_family());
    let mut warning = None;
    let profile = match (engine, usual, record.roster.engines.first()) {
        ("", Some(usual), _) => usual,
        ("", None, Some(any)) => {
            warning = Some(
                "No agent of another model family is installed, so it may miss the same faults.",
            );
            any
        }
        _ => record.roster.engine(engine)?,
    };
    Ok(Errand {
        effects: vec![record.challenge_by(profile)],
        title: "CHALLENGE",
        headline: "Have a second agent try to break the change",
        sections: vec![Section::new("", Tone::Warning, warning)],
        diff: None,
    })
}

/// Offers `dismiss` while a challenger's test fails.
pub(super) fn offer_dismiss(context: &Context<'_>) -> Option<Choice> {
    let options = failing_names(context.record, |_| true);
    if options.is_empty() {
        return None;
    }
    let help = "stop counting a test of the challenger's that misreads the task";
    Some(Choice { options, ..Choice::likely(Word::Dismiss, help) })
}

/// Dismisses the failing tests that `typed` names: a test's name, any part of it that fits no
/// other, or a file's path.
pub(super) fn dismiss(record: &RunRecord, typed: &str) -> Decision {
    let typed = typed.trim_matches(['`', '"', '\'']);
    let exact_matches = failing_names(record, |test| typed == test.test || typed == test.path);
    if !exact_matches.is_empty() {
        return Decision::Dismissed(exact_matches);
    }
    let partial_matches = failing_names(record, |test| test.test.contains(typed));
    if partial_matches.len() == 1 {
        return Decision::Dismissed(partial_matches);
    }
    Decision::Refused(format!("Name one of these: {}.", list(&failing_names(record, |_| true))))
}

/// Returns the names of the challenger's failing tests that `matches` picks.
fn failing_names(record: &RunRecord, matches: impl Fn(&ChallengeTest) -> bool) -> Vec<String> {
    let Some(result) = record.challenge_result() else { return Vec::new() };
    result.failing().filter(|test| matches(test)).map(|test| test.test.clone()).collect()
}

//! The words `challenge` and `dismiss`.

use super::context::{Context, Errand, Occasion};
use crate::core::record::RunRecord;
use crate::protocol::{Choice, Decision, Section, Tone, Word};
use crate::view::format::list;

pub(super) fn offer_challenge(context: &Context<'_>) -> Option<Choice> {
    let record = context.record;
    let is_its_own_card = record.turns.current.is_for(Word::Challenge);
    let is_the_time = context.occasion == Occasion::Review || is_its_own_card;
    if !is_the_time || !record.can_be_challenged() || record.roster.engines.is_empty() {
        return None;
    }
    let outsider =
        record.outsider().filter(|_| record.challenge.so_far.is_none() && !is_its_own_card);
    let name = outsider.map_or("another agent", |profile| profile.engine.name());
    Some(Choice {
        likely: outsider.is_some(),
        options: record.roster.engine_names(),
        ..Choice::other(
            Word::Challenge,
            format!("have {name} write tests against it, for one call"),
        )
    })
}

/// `engine` is a name, or empty for the usual one.
pub(super) fn challenge(record: &RunRecord, engine: &str) -> Result<Errand, String> {
    if let Some(reason) = record.spend.ceiling_reached() {
        return Err(reason);
    }
    let usual = record.challenge.wanted.as_ref().or(record.outsider());
    let mut warning = None;
    let profile = match (engine, usual, record.roster.engines.first()) {
        ("", Some(usual), _) => usual,
        ("", None, Some(any)) => {
            warning = Some(
                "No engine of another family is installed, so it may miss what the builder missed.",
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

pub(super) fn offer_dismiss(context: &Context<'_>) -> Option<Choice> {
    let options = failing_tests(context.record);
    if options.is_empty() {
        return None;
    }
    let help = "stop counting a test of the challenger's that misreads the task";
    Some(Choice { options, ..Choice::likely(Word::Dismiss, help) })
}

/// `typed` is a test's name or any part of it that fits no other, or a file's path.
pub(super) fn dismiss(record: &RunRecord, typed: &str) -> Decision {
    let failing: Vec<_> =
        record.challenge_result().iter().flat_map(|result| result.failing()).collect();
    let typed = typed.trim_matches(['`', '"', '\'']);
    let mut meant: Vec<_> =
        failing.iter().filter(|test| typed == test.test || typed == test.path).collect();
    if meant.is_empty() {
        meant = failing.iter().filter(|test| test.test.contains(typed)).collect();
        if meant.len() != 1 {
            return Decision::Refused(format!(
                "Name one of these: {}.",
                list(&failing_tests(record))
            ));
        }
    }
    Decision::Dismissed(meant.iter().map(|test| test.test.clone()).collect())
}

fn failing_tests(record: &RunRecord) -> Vec<String> {
    let failing = record.challenge_result().into_iter().flat_map(|result| result.failing());
    failing.map(|test| test.test.clone()).collect()
}

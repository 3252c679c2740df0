//! The words that take back what a person has said of single parts: a comment, or a drop.

use super::context::Context;
use super::typed::after_name;
use crate::core::record::RunRecord;
use crate::protocol::{Choice, Decision, Word};
use crate::view::format::list;

/// Offers `reword` while a comment waits to be sent.
pub(super) fn offer_reword(context: &Context<'_>) -> Option<Choice> {
    if context.record.review.comments.is_empty() {
        return None;
    }
    Some(Choice::other(Word::Reword, "replace the text of your comment with that number"))
}

/// Replaces a waiting comment. `text` is its number, and then its new text.
pub(super) fn reword(record: &RunRecord, text: &str) -> Decision {
    let (number, comment) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    match position_of(record, number) {
        Ok(_) if comment.trim().is_empty() => Decision::Refused(format!(
            "Write the new text after the number, or say `uncomment {number}`."
        )),
        Ok(position) => Decision::Recommented(position, comment.trim().to_owned()),
        Err(refusal) => Decision::Refused(refusal),
    }
}

/// Offers `uncomment` while a comment waits to be sent.
pub(super) fn offer_uncomment(context: &Context<'_>) -> Option<Choice> {
    if context.record.review.comments.is_empty() {
        return None;
    }
    Some(Choice::other(Word::Uncomment, "delete your comment with that number"))
}

/// Deletes the waiting comment that has this number.
pub(super) fn uncomment(record: &RunRecord, number: &str) -> Decision {
    match position_of(record, number) {
        Ok(position) => Decision::Recommented(position, String::new()),
        Err(refusal) => Decision::Refused(refusal),
    }
}

fn position_of(record: &RunRecord, number: &str) -> Result<usize, String> {
    let waiting = record.review.comments.len();
    match number.trim_end_matches(['.', ':']).parse::<usize>() {
        Ok(number) if (1..=waiting).contains(&number) => Ok(number - 1),
        _ => Err(format!("Start with the number of a comment, from 1 to {waiting}.")),
    }
}

/// Offers `lift` once the person has dropped something.
pub(super) fn offer_lift(context: &Context<'_>) -> Option<Choice> {
    if context.record.review.dropped.is_empty() {
        return None;
    }
    Some(Choice::other(Word::Lift, "let the agent bring back what you dropped from that file"))
}

/// Lets builders write again what was dropped from the file that `text` names.
pub(super) fn lift(record: &RunRecord, text: &str) -> Decision {
    let mut paths: Vec<_> = record.review.dropped_parts().map(|part| part.path.clone()).collect();
    paths.sort();
    paths.dedup();
    match after_name(text.trim_start_matches("./"), &paths) {
        Some((path, "")) => Decision::Lifted(path.to_owned()),
        _ => Decision::Refused(format!(
            "Name one file that you dropped something from: {}.",
            list(&paths)
        )),
    }
}

//! Turning a line into one of a card's words. Every front end goes through here.

use super::table::Argument;
use crate::protocol::{Card, Said, Word};
use crate::text::utf16_len;

/// The most that one answer may hold, in UTF-16 units.
pub(crate) const ANSWER_LIMIT: usize = 256 * 1024;

/// Reads `line` as an answer to `card`, or says why the person must be asked again.
pub(crate) fn parse_answer(card: &Card, line: &str) -> Result<Said, String> {
    let line = checked_line(line)?;
    if card.needs_text && line.is_empty() {
        return Err("Nothing was done. This question needs a typed answer.".into());
    }
    if card.offers(Word::Text) {
        // Only the whole word: "s" or "stop at zero" can be the answer itself.
        if card.offers(Word::Stop) && line.eq_ignore_ascii_case("stop") {
            return Ok(Word::Stop.into());
        }
        return Ok(Said { word: Word::Text, text: line.to_owned() });
    }
    let (typed, text) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let Some(choice) = card.choices.iter().find(|choice| choice.word.is_spelled(typed)) else {
        let spellings: Vec<_> = card.choices.iter().map(|choice| choice.word.spelling()).collect();
        return Err(format!("Nothing was done. The choices here are: {}.", spellings.join(", ")));
    };

    let word = choice.word;
    let mut text = text.trim();
    // With comments waiting, `revise` needs no note.
    if text.is_empty() && word == Word::Revise {
        text = &choice.draft;
    }
    match (word.argument(), text) {
        (Argument::Required(_), "") => Err(format!("Type it as: {}", word.usage())),
        // "a bit more" and "approve, but…" must not pass for a yes.
        (Argument::None, text) if !text.is_empty() => {
            Err(format!("Nothing was done. Type `{}` by itself.", word.spelling()))
        }
        (_, text) => Ok(Said { word, text: text.to_owned() }),
    }
}

/// Trims `line`, and fails if it is over the limit.
pub(super) fn checked_line(line: &str) -> Result<&str, String> {
    let line = line.trim_start_matches('\u{feff}').trim();
    if utf16_len(line) > ANSWER_LIMIT {
        return Err(format!("That is over the limit of {ANSWER_LIMIT} characters. Shorten it."));
    }
    Ok(line)
}

/// Splits `text` into the one of `names` that it starts with, quoted or not, and the rest. A name
/// can hold spaces, so the longest wins.
pub(crate) fn after_name<'a>(text: &'a str, names: &'a [String]) -> Option<(&'a str, &'a str)> {
    names
        .iter()
        .filter_map(|name| Some((name.as_str(), strip_name(text, name)?)))
        .max_by_key(|(name, _)| name.len())
}

/// Returns what follows `name` in `text`, if that starts with the whole name, quoted or not.
fn strip_name<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let spellings = [name.to_owned(), format!("\"{name}\""), format!("'{name}'")];
    let rest = spellings.iter().find_map(|spelling| text.strip_prefix(spelling.as_str()))?;
    let is_whole = rest.is_empty() || rest.starts_with(char::is_whitespace);
    is_whole.then_some(rest.trim())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Action, Choice};

    #[test]
    fn only_an_offered_word_in_its_right_form_is_an_answer() {
        let words = [Word::Approve, Word::Reject, Word::Revise, Word::Action(Action::RunTests)];
        let choices = words.map(|word| Choice::likely(word, "")).into();
        let card = Card { choices, ..Card::default() };
        let parse = |line| parse_answer(&card, line).ok().map(|said| (said.word, said.text));
        assert_eq!(parse(" A\r"), Some((Word::Approve, String::new())));
        assert_eq!(parse("run_tests"), Some((words[3], String::new())));
        assert_eq!(parse("Reject  too wide"), Some((Word::Reject, "too wide".into())));
        for line in ["", "yes", "a bit more", "revise", "finish", "app"] {
            assert_eq!(parse(line), None, "{line:?}");
        }
    }
}

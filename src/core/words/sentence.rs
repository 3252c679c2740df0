//! Telling a sentence for the agent from one of a card's words, where a person types.
//!
//! A sentence never approves anything, so a line that is taken for one by mistake costs a card. A
//! line that may be a mistyped word is neither sent nor acted on.

use unicode_width::UnicodeWidthChar;

use super::table::{Argument, all_words};
use super::typed::{checked_line, parse_answer};
use crate::protocol::{Card, Said, Word};

/// Words whose argument is any text, so that nothing in it can tell them from a sentence.
const TAKE_PROSE: [Word; 7] =
    [Word::Reject, Word::Revise, Word::Edit, Word::Accept, Word::Message, Word::Title, Word::Body];

/// No path, command or name of a check starts with one of these.
const SMALL_WORDS: [&str; 20] = [
    "a", "all", "an", "any", "both", "every", "for", "how", "if", "it", "my", "on", "out", "that",
    "the", "them", "these", "this", "what", "whether",
];

/// A shorter word is one slip away from too many others.
const SHORTEST_MISTYPED: usize = 4;

/// What a typed line comes to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Typed {
    Answer(Said),
    /// Words for the agent, at a card that offers no `revise`.
    Note(String),
}

/// Reads `line` as a word of `card` or as a sentence, or says why the person must be asked again.
pub(crate) fn parse_typed(card: &Card, line: &str) -> Result<Typed, String> {
    if is_a_sentence(card, line) {
        return as_a_message(card, line);
    }
    match parse_answer(card, line) {
        Ok(answer) => Ok(Typed::Answer(answer)),
        Err(reason) if card.takes_a_message() && line.split_whitespace().count() > 1 => {
            Err(format!(
                "{reason} To send it to the agent, write a sentence that starts with a capital."
            ))
        }
        Err(reason) => Err(reason),
    }
}

/// Reads `text` as words for the agent, whatever it looks like.
pub(crate) fn as_a_message(card: &Card, text: &str) -> Result<Typed, String> {
    let text = checked_line(text)?.to_owned();
    if text.is_empty() {
        Err("Nothing was done. Write what the agent should know.".into())
    } else if card.offers(Word::Revise) {
        Ok(Typed::Answer(Said { word: Word::Revise, text }))
    } else if card.takes_a_message() {
        Ok(Typed::Note(text))
    } else {
        Err("Nothing was done. No agent can be told anything here, so type one of the choices."
            .into())
    }
}

/// Whether `line` is meant for the agent, and is no attempt at a word.
pub(crate) fn is_a_sentence(card: &Card, line: &str) -> bool {
    let words: Vec<_> = line.trim_start_matches('\u{feff}').split_whitespace().take(3).collect();
    let Some(first) = words.first() else { return false };
    if card.offers(Word::Text) {
        return false;
    }

    let bare = first.trim_end_matches([',', '.', ':', ';', '!', '?']).to_lowercase();
    let exact_match = all_words().find(|word| word.is_spelled(&bare));
    let near_match = all_words().find(|word| is_a_typo_of(&bare, word.spelling()));
    let Some(word) = exact_match.or(near_match) else {
        return words.len() > 1 || first.ends_with('?') || is_written_without_spaces(first);
    };

    let Some(second) = words.get(1) else { return false };
    let is_capitalised =
        first.starts_with(char::is_uppercase) && first.contains(char::is_lowercase);
    match word.argument() {
        // "approve, but…" is neither a yes nor a message.
        _ if word == Word::Approve && bare != "a" => false,
        Argument::None => words.len() > 2 || is_capitalised,
        // Their text reaches the agent anyway.
        _ if matches!(exact_match, Some(Word::Reject | Word::Revise)) && card.offers(word) => false,
        _ if TAKE_PROSE.contains(&word) => is_capitalised,
        _ => is_capitalised || SMALL_WORDS.contains(&second.to_lowercase().as_str()),
    }
}

fn is_a_typo_of(typed: &str, spelling: &str) -> bool {
    let lengths = SHORTEST_MISTYPED..=spelling.len() + 1;
    lengths.contains(&typed.len()) && strsim::osa_distance(typed, spelling) == 1
}

/// Whether `text` is in a script that puts no spaces between words, as Chinese and Japanese are.
fn is_written_without_spaces(text: &str) -> bool {
    text.chars().filter(|letter| letter.is_alphabetic() && letter.width() == Some(2)).count() > 1
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::protocol::Choice;

    fn card(words: &[Word]) -> Card {
        Card {
            choices: words.iter().map(|word| Choice::likely(*word, "")).collect(),
            ..Card::default()
        }
    }

    #[test]
    fn a_sentence_is_sent_a_word_is_a_word_and_a_slip_is_neither() {
        let card = card(&[
            Word::Approve,
            Word::Reject,
            Word::Stop,
            Word::Check,
            Word::Drop,
            Word::Edit,
            Word::Accept,
        ]);
        for line in [
            "use a set here",
            "looks good",
            "why?",
            "a bit more please",
            "stop using globals",
            "check the empty case too",
            "drop the retry loop",
            "Edit README.md too",
            "Accept empty strings",
            "test it with negative numbers",
            "空の場合も確認して",
        ] {
            assert_eq!(parse_typed(&card, line), Ok(Typed::Note(line.into())), "{line}");
        }
        for (line, word) in [
            ("a", Word::Approve),
            ("Reject too wide", Word::Reject),
            ("check npm test", Word::Check),
        ] {
            assert!(
                matches!(parse_typed(&card, line), Ok(Typed::Answer(said)) if said.word == word),
                "{line}"
            );
        }
        for line in [
            "aprove",
            "yes",
            "aprove it",
            "approve, but add a test",
            "rejcet too wide",
            "dorp a.rs",
            "stop now",
            "undo",
        ] {
            assert!(
                parse_typed(&card, line).unwrap_err().starts_with("Nothing was done."),
                "{line}"
            );
        }
    }

    #[test]
    fn a_sentence_is_a_revision_where_there_is_one_and_is_refused_where_nobody_listens() {
        let revision = Said { word: Word::Revise, text: "use a set".into() };
        assert_eq!(
            parse_typed(&card(&[Word::Approve, Word::Revise]), "use a set"),
            Ok(Typed::Answer(revision))
        );
        let alone = Card { has_no_builder: true, ..card(&[Word::Approve]) };
        assert!(parse_typed(&alone, "use a set").unwrap_err().contains("No agent can be told"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn no_line_of_several_words_approves(line in "(a|A|approve|Approve|always|yes|it|ok)[,.!]?( (a|approve|always|it|now)){1,4}") {
            let typed = parse_typed(&card(&all_words().collect::<Vec<_>>()), &line);
            prop_assert!(!matches!(typed, Ok(Typed::Answer(said)) if said.word.is_yes()));
        }
    }
}

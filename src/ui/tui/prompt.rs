//! The answer being made to one card.

use std::time::Instant;

use ratatui_textarea::{Input as Press, Key, TextArea, WrapMode};

use super::theme;
use crate::core::words::{ANSWER_LIMIT, Argument, Typed, is_a_sentence, parse_answer, parse_typed};
use crate::protocol::{Card, Choice, Id, Word};
use crate::text::{safe, utf16_len};
use crate::ui::unsent_comments::UnsentCommentsWarning;
use crate::ui::wording::PASTED_CHOICE;

/// Keys reach a prompt only while it is `Open`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Readiness {
    /// The card is not yet on the screen.
    Undrawn,
    /// It opens at this time, unless more input comes first.
    Settling(Instant),
    Open,
    Answered,
}

/// What has been typed or selected at a card, or for a note.
pub(super) struct Prompt {
    pub(super) id: Id,
    /// Its likely choices come first.
    pub(super) card: Card,
    pub(super) readiness: Readiness,
    pub(super) line: TextArea<'static>,
    /// The choice that the arrows are on.
    pub(super) picked: Option<usize>,
    comments_warning: UnsentCommentsWarning,
}

impl Prompt {
    /// An empty answer to the card `id`, which has not been drawn yet.
    pub(super) fn new(id: Id, mut card: Card) -> Self {
        card.choices.sort_by_key(|choice| !choice.likely);
        let mut line = TextArea::default();
        line.set_cursor_line_style(theme::PLAIN);
        line.set_wrap_mode(WrapMode::WordOrGlyph);
        Self {
            id,
            card,
            readiness: Readiness::Undrawn,
            line,
            picked: None,
            comments_warning: UnsentCommentsWarning::default(),
        }
    }

    /// All that has been typed.
    pub(super) fn text(&self) -> String {
        self.line.lines().join("\n")
    }

    /// Whether the card takes free text instead of a choice.
    pub(super) fn takes_text(&self) -> bool {
        self.card.offers(Word::Text)
    }

    /// How many of the choices are likely ones, which are always in sight.
    pub(super) fn likely(&self) -> usize {
        self.card.choices.partition_point(|choice| choice.likely)
    }

    /// Whether the arrows are on one of the choices under `more…`.
    pub(super) fn is_in_menu(&self) -> bool {
        self.picked.is_some_and(|picked| picked >= self.likely())
    }

    /// Whether what has been typed is for the agent.
    pub(super) fn is_a_sentence(&self) -> bool {
        self.picked.is_none() && is_a_sentence(&self.card, &self.text())
    }

    /// The first word, and what follows it once a space has been typed.
    fn parts(&self) -> (String, Option<String>) {
        let text = self.text();
        match text.trim_start().split_once(char::is_whitespace) {
            Some((word, rest)) => (word.into(), Some(rest.into())),
            None => (text.trim_start().into(), None),
        }
    }

    /// The choice that Enter would give: picked, spelled out, or the only one that begins so.
    pub(super) fn selected(&self) -> Option<&Choice> {
        let choices = if self.takes_text() { &[][..] } else { &self.card.choices };
        if let Some(picked) = self.picked {
            return choices.get(picked);
        }
        if self.is_a_sentence() {
            return None;
        }
        let (typed, rest) = self.parts();
        let typed = typed.to_lowercase();
        if let Some(spelled) = choices.iter().find(|choice| choice.word.is_spelled(&typed)) {
            return Some(spelled);
        }
        // A habitual `a`, `r` or `s` must never come to mean another word.
        let habits = [Word::Approve, Word::Reject, Word::Stop];
        if typed.is_empty() || rest.is_some() || habits.iter().any(|word| word.is_spelled(&typed)) {
            return None;
        }
        let mut candidates =
            choices.iter().filter(|choice| choice.word.spelling().starts_with(&typed));
        let first = candidates.next()?;
        if candidates.next().is_some() { None } else { Some(first) }
    }

    /// The selected choice, if it is one that takes an argument.
    fn selected_with_argument(&self) -> Option<&Choice> {
        self.selected().filter(|choice| choice.word.argument() != Argument::None)
    }

    /// The free text so far, if the cursor has reached a place for some.
    pub(super) fn argument(&self) -> Option<String> {
        if self.takes_text() || self.is_a_sentence() {
            return Some(self.text());
        }
        self.selected_with_argument()?;
        let (_, rest) = self.parts();
        rest
    }

    /// Spells the selected word out, ready for its argument. Says whether it takes one.
    pub(super) fn begin_argument(&mut self) -> bool {
        if self.argument().is_some_and(|text| self.takes_text() || !text.is_empty()) {
            return true;
        }
        if self.line.is_empty() && self.picked.is_none() {
            return self.card.takes_a_message();
        }
        let Some(choice) = self.selected_with_argument() else { return false };
        let draft = choice.draft.clone();
        self.set_argument(&draft);
        true
    }

    /// Replaces the line with the selected word, if there is one, and `text`.
    pub(super) fn set_argument(&mut self, text: &str) {
        let word = self.selected().map(|choice| format!("{} ", choice.word.spelling()));
        self.clear();
        self.line.insert_str(word.unwrap_or_default() + &safe(text));
    }

    /// Empties the line, and takes the selection back.
    pub(super) fn clear(&mut self) {
        self.line.clear();
        self.picked = None;
    }

    /// Moves the selection by `step`, round the ends.
    pub(super) fn pick(&mut self, step: isize) {
        let all = if self.takes_text() { 0 } else { self.card.choices.len() };
        self.picked = match self.picked {
            Some(picked) => Some((picked as isize + step).rem_euclid(all as isize) as usize),
            None if step < 0 => all.checked_sub(1),
            None if all > 0 => Some(0),
            None => None,
        };
    }

    /// Types a key on the answer's line.
    pub(super) fn edit(&mut self, press: Press) {
        let is_plain = !press.ctrl && !press.alt;
        // Only a choice that was picked, or spelled out in small letters, is sure not to be the first
        // word of a sentence.
        let word = self.selected().map(|choice| choice.word);
        let chosen = word.filter(|word| self.picked.is_some() || self.text() == word.spelling());
        // A space after these begins the person's own text. Enter offers the draft.
        let brings_their_own = matches!(chosen, Some(Word::Drop | Word::Revise));
        match press.key {
            Key::Char(' ') if is_plain && brings_their_own => self.set_argument(""),
            Key::Char(' ') if is_plain && chosen.is_some() && self.begin_argument() => {}
            Key::Char('u') if press.ctrl => drop(self.line.delete_line_by_head()),
            Key::Char('_') if press.ctrl => drop(self.line.undo()),
            Key::Char(typed) if is_plain => drop(self.line.insert_str(safe(&typed.to_string()))),
            _ => drop(self.line.input(press)),
        }
        self.picked = None;
    }

    /// Inserts pasted text, or says why not. A paste may give a word's argument or a message, but
    /// never a word.
    pub(super) fn paste(&mut self, text: &str) -> Result<(), String> {
        if utf16_len(&self.argument().unwrap_or_default()) + utf16_len(text) > ANSWER_LIMIT {
            return Err(format!("That paste is over the limit of {ANSWER_LIMIT} characters."));
        }

        let cursor = self.line.cursor();
        let (word, _) = self.parts();
        let is_past_the_word = cursor.0 > 0 || cursor.1 > word.len();
        let is_an_argument = self.takes_text() || (self.argument().is_some() && is_past_the_word);
        let before = self.line.clone();
        self.line.insert_str(safe(text));
        let is_a_message = self.is_a_sentence() && self.card.takes_a_message();
        if !is_an_argument && !is_a_message {
            self.line = before;
            return Err(PASTED_CHOICE.into());
        }
        Ok(())
    }

    /// Reads the line as an answer, for Enter. There is none yet if the word still needs its argument.
    pub(super) fn submit(&mut self) -> Result<Option<Typed>, String> {
        let Some(word) = self.selected().map(|choice| choice.word) else {
            return parse_typed(&self.card, &self.text()).map(Some);
        };
        let (_, rest) = self.parts();
        if matches!(word.argument(), Argument::Required(_)) && rest.is_none() {
            self.begin_argument();
            return Ok(None);
        }

        let line = format!("{} {}", word.spelling(), rest.unwrap_or_default());
        let answer = parse_answer(&self.card, &line)?;
        if let Some(warning) = self.comments_warning.check(self.id, &self.card, word) {
            self.clear();
            return Err(warning);
        }
        Ok(Some(Typed::Answer(answer)))
    }
}

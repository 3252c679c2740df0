//! The answer being made to one card.

use std::time::Instant;

use ratatui_textarea::{Input as Press, Key, TextArea, WrapMode};

use super::theme;
use crate::core::words::{ANSWER_LIMIT, Argument, Typed, is_a_sentence, parse_answer, parse_typed};
use crate::protocol::{Card, Choice, Id, Word};
use crate::text::{safe, utf16_len};
use crate::ui::wording::{PASTED_CHOICE, unsent_comments};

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

pub(super) struct Prompt {
    pub(super) id: Id,
    /// Its likely choices come first.
    pub(super) card: Card,
    pub(super) readiness: Readiness,
    pub(super) line: TextArea<'static>,
    /// The choice that the arrows are on.
    pub(super) picked: Option<usize>,
    /// The person has been asked whether to accept the work over their comments.
    pub(super) was_warned: bool,
}

impl Prompt {
    pub(super) fn new(id: Id, mut card: Card) -> Self {
        card.choices.sort_by_key(|choice| !choice.likely);
        let mut line = TextArea::default();
        line.set_cursor_line_style(theme::PLAIN);
        line.set_wrap_mode(WrapMode::WordOrGlyph);
        Self { id, card, readiness: Readiness::Undrawn, line, picked: None, was_warned: false }
    }

    pub(super) fn text(&self) -> String {
        self.line.lines().join("\n")
    }

    pub(super) fn takes_text(&self) -> bool {
        self.card.offers(Word::Text)
    }

    pub(super) fn likely(&self) -> usize {
        self.card.choices.partition_point(|choice| choice.likely)
    }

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
        let mut begun = choices.iter().filter(|choice| choice.word.spelling().starts_with(&typed));
        begun.next().filter(|_| begun.next().is_none())
    }

    /// The free text so far, if the cursor has reached a place for some.
    pub(super) fn argument(&self) -> Option<String> {
        if self.takes_text() || self.is_a_sentence() {
            return Some(self.text());
        }
        self.selected().filter(|choice| choice.word.argument() != Argument::None)?;
        self.parts().1
    }

    /// Spells the selected word out, ready for its argument. Says whether it takes one.
    pub(super) fn begin_argument(&mut self) -> bool {
        if self.argument().is_some_and(|text| self.takes_text() || !text.is_empty()) {
            return true;
        }
        if self.line.is_empty() && self.picked.is_none() {
            return self.card.takes_a_message();
        }
        let choice = self.selected().filter(|choice| choice.word.argument() != Argument::None);
        let draft = choice.map(|choice| choice.draft.clone());
        draft.map(|draft| self.set_argument(&draft)).is_some()
    }

    pub(super) fn set_argument(&mut self, text: &str) {
        let word = self.selected().map(|choice| format!("{} ", choice.word.spelling()));
        self.clear();
        self.line.insert_str(word.unwrap_or_default() + &safe(text));
    }

    pub(super) fn clear(&mut self) {
        self.line.clear();
        self.picked = None;
    }

    pub(super) fn pick(&mut self, step: isize) {
        let all = if self.takes_text() { 0 } else { self.card.choices.len() };
        self.picked = match self.picked {
            Some(picked) => Some((picked as isize + step).rem_euclid(all as isize) as usize),
            None if step < 0 => all.checked_sub(1),
            None => (all > 0).then_some(0),
        };
    }

    pub(super) fn edit(&mut self, press: Press) {
        let is_plain = !press.ctrl && !press.alt;
        // Only a choice that was picked, or spelled out in small letters, is sure to be no sentence's first word.
        let is_chosen =
            |choice: &&Choice| self.picked.is_some() || self.text() == choice.word.spelling();
        let chosen = self.selected().filter(is_chosen).map(|choice| choice.word);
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

    /// A paste may give a word's argument or a message, but never a word.
    pub(super) fn paste(&mut self, text: &str) -> Result<(), String> {
        if utf16_len(&self.argument().unwrap_or_default()) + utf16_len(text) > ANSWER_LIMIT {
            return Err(format!("That paste is over the limit of {ANSWER_LIMIT} characters."));
        }
        let (row, column) = (self.line.cursor().0, self.line.cursor().1);
        let is_past_the_word = row > 0 || column > self.parts().0.len();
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

    /// Enter. There is no answer yet if the word still needs its argument.
    pub(super) fn submit(&mut self) -> Result<Option<Typed>, String> {
        let Some(word) = self.selected().map(|choice| choice.word) else {
            return parse_typed(&self.card, &self.text()).map(Some);
        };
        let rest = self.parts().1;
        if matches!(word.argument(), Argument::Required(_)) && rest.is_none() {
            self.begin_argument();
            return Ok(None);
        }
        let said =
            parse_answer(&self.card, &format!("{} {}", word.spelling(), rest.unwrap_or_default()))?;
        if self.card.passes_over_comments(word) && !std::mem::replace(&mut self.was_warned, true) {
            self.clear();
            let warning = unsent_comments(self.card.waiting_comments);
            return Err(format!("{warning} Say `revise`, or `{}` again.", word.spelling()));
        }
        Ok(Some(Typed::Answer(said)))
    }
}

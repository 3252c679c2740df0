//! The forms with which a card is answered, as the template draws them.

use std::time::Duration;

use serde::Serialize;

use crate::core::words::Argument;
use crate::protocol::{Card, Choice, Id, NO_DEADLINE_MS, Word};
use crate::text::count;
use crate::ui::unsent_comments;
use crate::view::format;

/// An open card's choices, and how long it will wait.
#[derive(Serialize)]
pub(super) struct Question {
    card: Id,
    /// With none, it takes free text.
    choices: Vec<Button>,
    needs_text: bool,
    takes_a_message: bool,
    /// Such as `2 comments`, if any wait to be sent.
    waiting: Option<String>,
    /// The text of a refused answer, so that it need not be typed again.
    draft: String,
    /// Absent if the card has no deadline.
    patience: Option<String>,
    patience_ms: u64,
    left_ms: u128,
}

#[derive(Serialize)]
struct Button {
    word: &'static str,
    label: String,
    help: String,
    /// What the person must read before it can be pressed.
    warning: Option<String>,
    /// What to call the text that it takes, if any.
    field: Option<&'static str>,
    is_required: bool,
    draft: String,
    options: Vec<String>,
    is_likely: bool,
    is_open: bool,
}

impl Question {
    /// The question of the card `id`, which has `left` of its patience to go.
    pub(super) fn new(id: Id, card: &Card, patience_ms: u64, left: Duration) -> Self {
        let choices = if card.offers(Word::Text) { &[] } else { card.choices.as_slice() };
        Self {
            card: id,
            choices: choices.iter().map(|choice| Button::new(choice, card)).collect(),
            needs_text: card.needs_text,
            takes_a_message: card.takes_a_message(),
            waiting: (card.waiting_comments > 0).then(|| count(card.waiting_comments, "comment")),
            draft: String::new(),
            patience: (patience_ms != NO_DEADLINE_MS).then(|| format::limit(patience_ms)),
            patience_ms,
            left_ms: left.as_millis(),
        }
    }

    /// Puts the `text` of a refused answer back in the field of its `word`.
    pub(super) fn keep_draft(&mut self, word: &str, text: &str) {
        self.draft = text.to_owned();
        for button in self.choices.iter_mut().filter(|button| button.word == word) {
            button.draft = text.to_owned();
            button.is_open = true;
        }
    }
}

impl Button {
    fn new(choice: &Choice, card: &Card) -> Self {
        let Choice { word, help, label, draft, options, likely } = choice.clone();
        let (field, is_required) = match word.argument() {
            Argument::None => (None, false),
            Argument::Optional(name) => (Some(name), false),
            Argument::Required(name) if !options.is_empty() => (name.rsplit(' ').next(), true),
            Argument::Required(name) => (Some(name), true),
        };
        Self {
            word: word.spelling(),
            label: label.unwrap_or_else(|| word.label().into()),
            warning: unsent_comments::warning(card, word),
            help,
            field,
            is_required,
            draft,
            options,
            is_likely: likely,
            is_open: false,
        }
    }
}

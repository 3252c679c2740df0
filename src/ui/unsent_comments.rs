//! Warning a person who is about to accept the work while comments of theirs are still unsent.

use crate::protocol::{Card, Id, Word};
use crate::text::count;

/// The warning that is due before `word` answers `card`, if that would leave comments unsent.
pub(super) fn warning(card: &Card, word: Word) -> Option<String> {
    if !card.passes_over_comments(word) {
        return None;
    }
    Some(format!("Your {} will not be sent.", count(card.waiting_comments, "comment")))
}

/// Gives the warning once for each card at a terminal, so that the same answer again goes through.
#[derive(Default)]
pub(super) struct UnsentCommentsWarning {
    given_at: Option<Id>,
}

impl UnsentCommentsWarning {
    /// What to tell the person instead of answering the card `id` with `word`, if anything.
    pub(super) fn check(&mut self, id: Id, card: &Card, word: Word) -> Option<String> {
        let warning = warning(card, word)?;
        if self.given_at == Some(id) {
            return None;
        }
        self.given_at = Some(id);
        Some(format!("{warning} Type `revise` to send, or `{}` again.", word.spelling()))
    }
}

//! Cutting input into answers, and telling what was typed from what was pasted.

use crate::core::words::{Typed, is_a_sentence, parse_typed};
use crate::protocol::{Card, Word};
use crate::ui::ui_channel::{ANSWER_BYTES, PASTE_END, PASTE_START};
use crate::ui::wording::PASTED_CHOICE;

/// Input that has been read and not yet taken as an answer.
#[derive(Default)]
pub(super) struct Lines {
    bytes: Vec<u8>,
    /// How many of `bytes` are known to end no line.
    scanned: usize,
    in_paste: bool,
}

impl Lines {
    /// Adds input, which may end anywhere.
    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// The next whole line. A line break inside a paste ends none.
    pub(super) fn next_line(&mut self) -> Option<String> {
        while self.scanned < self.bytes.len() {
            self.scanned += 1;
            let seen = &self.bytes[..self.scanned];
            if seen.ends_with(b"\n") && !self.in_paste {
                return self.rest();
            }
            let marker = if self.in_paste { PASTE_END } else { PASTE_START };
            if seen.ends_with(marker.as_bytes()) {
                self.in_paste = !self.in_paste;
            }
        }
        None
    }

    /// What [`Self::next_line`] has passed over: at the end of input, a line with no line break.
    pub(super) fn rest(&mut self) -> Option<String> {
        if self.scanned == 0 {
            return None;
        }
        let line: Vec<u8> = self.bytes.drain(..std::mem::take(&mut self.scanned)).collect();
        Some(String::from_utf8_lossy(&line).into_owned())
    }

    /// Whether the unfinished line is already longer than any answer may be.
    pub(super) fn is_over_limit(&self) -> bool {
        self.scanned > ANSWER_BYTES
    }
}

/// Reads a line that a person typed. A paste may give a word's argument or a message, but never a
/// word.
pub(super) fn read_typed(card: &Card, line: &str) -> Result<Typed, String> {
    let text = line.replace(PASTE_START, "").replace(PASTE_END, "");
    if let Some((before_paste, _)) = line.split_once(PASTE_START)
        && !card.offers(Word::Text)
        && !before_paste.trim_start().contains(' ')
        && !is_a_sentence(card, &text)
    {
        return Err(PASTED_CHOICE.into());
    }
    parse_typed(card, &text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Choice, Said};

    #[test]
    fn lines_come_in_order_however_the_input_is_cut() {
        let input = "a\r\nreject \x1b[200~é\nb\x1b[201~\n\nlast".as_bytes();
        for size in 1..input.len() {
            let mut lines = Lines::default();
            let mut seen = Vec::new();
            for chunk in input.chunks(size) {
                lines.push(chunk);
                seen.extend(std::iter::from_fn(|| lines.next_line()));
            }
            seen.extend(lines.rest());
            assert_eq!(seen, ["a\r\n", "reject \x1b[200~é\nb\x1b[201~\n", "\n", "last"]);
        }
    }

    #[test]
    fn a_paste_gives_a_reason_but_no_word() {
        let choices = [Word::Approve, Word::Reject].map(|word| Choice::likely(word, "")).into();
        let card = Card { choices, ..Card::default() };
        for line in ["\x1b[200~a\n\x1b[201~", " \x1b[200~a\x1b[201~", "app\x1b[200~rove\x1b[201~"] {
            assert_eq!(read_typed(&card, line).unwrap_err(), PASTED_CHOICE);
        }
        let reason = Said { word: Word::Reject, text: "too\nwide".into() };
        assert_eq!(read_typed(&card, "r \x1b[200~too\nwide\x1b[201~\n"), Ok(Typed::Answer(reason)));
    }
}

//! Telling keys from everything else that arrives on a terminal's input.
//!
//! A general key parser hands on the body of a terminal's reply (OSC, DCS and the like) as typed
//! letters. Here a reply is swallowed whole, and a paste stays a paste however it is cut up.

use std::time::Duration;

use ratatui_textarea::{Input as Press, Key};

use crate::ui::ui_channel::{ANSWER_BYTES, PASTE_END};

const ESC: u8 = 0x1b;
const BELL: u8 = 0x07;
const CTRL_C: u8 = 0x03;

/// Something that a person did at the terminal.
#[derive(Debug, PartialEq)]
pub(super) enum Event {
    Key(Press),
    Paste(String),
}

/// What the decoder is in the middle of.
#[derive(Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    Text,
    Escape,
    /// After `ESC [` or `ESC O`.
    Sequence,
    /// Inside a terminal's reply, which ends with a bell or `ESC \`.
    Reply,
    Paste,
}

/// Turns the bytes of a terminal's input into events, wherever they are cut.
#[derive(Default)]
pub(super) struct Decoder {
    mode: Mode,
    /// The bytes of the character, sequence or paste so far.
    held: Vec<u8>,
}

impl Decoder {
    /// Takes in more input, and returns the events that it completes.
    pub(super) fn push(&mut self, bytes: &[u8]) -> Vec<Event> {
        // The way out of a paste whose end never comes.
        if bytes == [CTRL_C] {
            self.enter(Mode::Text);
        }
        bytes.iter().filter_map(|byte| self.step(*byte)).collect()
    }

    /// How long to wait for the rest of a sequence before calling [`Self::give_up`].
    pub(super) fn patience(&self) -> Option<Duration> {
        match self.mode {
            Mode::Text | Mode::Paste => None,
            Mode::Escape => Some(Duration::from_millis(50)),
            Mode::Sequence | Mode::Reply => Some(Duration::from_secs(1)),
        }
    }

    /// Stops waiting for the rest of a sequence. A lone escape byte then counts as the Esc key.
    pub(super) fn give_up(&mut self) -> Option<Event> {
        let was_escape = self.mode == Mode::Escape;
        self.enter(Mode::Text);
        if was_escape { Some(Event::Key(press(Key::Esc))) } else { None }
    }

    /// Changes to `mode`, and returns the bytes that were held.
    fn enter(&mut self, mode: Mode) -> Vec<u8> {
        self.mode = mode;
        std::mem::take(&mut self.held)
    }

    fn step(&mut self, byte: u8) -> Option<Event> {
        match (self.mode, byte) {
            (Mode::Escape, ESC) => return Some(Event::Key(press(Key::Esc))),
            (Mode::Text | Mode::Sequence, ESC) => drop(self.enter(Mode::Escape)),
            (Mode::Text, _) => return self.character(byte).map(Event::Key),
            (Mode::Escape, b'[' | b'O') => self.mode = Mode::Sequence,
            (Mode::Escape, b']' | b'P' | b'X' | b'^' | b'_') => self.mode = Mode::Reply,
            (Mode::Escape, _) => {
                self.mode = Mode::Text;
                return self.character(byte).map(|key| Event::Key(Press { alt: true, ..key }));
            }
            (Mode::Sequence, b'~') if self.held == b"200" => drop(self.enter(Mode::Paste)),
            (Mode::Sequence, b'@'..=b'~') => {
                return sequence(&self.enter(Mode::Text), byte).map(Event::Key);
            }
            (Mode::Sequence, _) if self.held.len() > 32 => {}
            (Mode::Sequence, _) => self.held.push(byte),
            (Mode::Reply, _) if byte == BELL || (byte == b'\\' && self.held == [ESC]) => {
                self.enter(Mode::Text);
            }
            (Mode::Reply, _) => self.held = vec![byte],
            (Mode::Paste, _) => return self.pasted(byte),
        }
        None
    }

    fn character(&mut self, byte: u8) -> Option<Press> {
        let control = |letter| Press { ctrl: true, ..press(Key::Char(char::from(letter))) };
        if byte.is_ascii() {
            self.held.clear();
        }
        match byte {
            b'\r' => return Some(press(Key::Enter)),
            b'\t' => return Some(press(Key::Tab)),
            0x08 | 0x7f => return Some(press(Key::Backspace)),
            0x01..=0x1a => return Some(control(byte + 0x60)),
            0x00..=0x1f => return Some(control(byte + 0x40)),
            _ => self.held.push(byte),
        }
        let is_incomplete =
            str::from_utf8(&self.held).is_err_and(|error| error.error_len().is_none());
        if is_incomplete {
            return None;
        }
        let character = String::from_utf8_lossy(&self.enter(Mode::Text)).chars().next()?;
        Some(press(Key::Char(character)))
    }

    fn pasted(&mut self, byte: u8) -> Option<Event> {
        self.held.push(byte);
        if let Some(text) = self.held.strip_suffix(PASTE_END.as_bytes()) {
            let text = String::from_utf8_lossy(text).replace("\r\n", "\n").replace('\r', "\n");
            self.enter(Mode::Text);
            return Some(Event::Paste(text));
        }
        // What is kept is still over the limit on answers, so the prompt refuses it.
        if self.held.len() > ANSWER_BYTES + PASTE_END.len() {
            self.held.remove(ANSWER_BYTES);
        }
        None
    }
}

/// A press of `key` with no modifier.
pub(super) fn press(key: Key) -> Press {
    Press { key, ..Press::default() }
}

/// The key that an escape sequence with these `parameters` and this `last` byte stands for.
fn sequence(parameters: &[u8], last: u8) -> Option<Press> {
    let parameters = str::from_utf8(parameters).ok()?;
    let (number, modifiers) = parameters.split_once(';').unwrap_or((parameters, "1"));
    let key = match (number, last) {
        ("" | "1", b'A') => Key::Up,
        ("" | "1", b'B') => Key::Down,
        ("" | "1", b'C') => Key::Right,
        ("" | "1", b'D') => Key::Left,
        ("" | "1", b'H') | ("1" | "7", b'~') => Key::Home,
        ("" | "1", b'F') | ("4" | "8", b'~') => Key::End,
        ("", b'P') | ("11", b'~') => Key::F(1),
        ("", b'Z') => return Some(Press { shift: true, ..press(Key::Tab) }),
        ("3", b'~') => Key::Delete,
        ("5", b'~') => Key::PageUp,
        ("6", b'~') => Key::PageDown,
        _ => return None,
    };
    let bits = modifiers.parse::<u8>().ok()?.checked_sub(1)?;
    Some(Press { key, shift: bits & 1 != 0, alt: bits & 2 != 0, ctrl: bits & 4 != 0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(input: &[u8], size: usize) -> Vec<Event> {
        let mut decoder = Decoder::default();
        input.chunks(size).flat_map(|chunk| decoder.push(chunk)).collect()
    }

    #[test]
    fn keys_and_pastes_survive_any_cut() {
        let input = "漢\x1b[1;5D\x1bOA\x1b[200~a\r\x1b[Ab\x1b[201~\x1b\r".as_bytes();
        let expected = [
            Event::Key(press(Key::Char('漢'))),
            Event::Key(Press { ctrl: true, ..press(Key::Left) }),
            Event::Key(press(Key::Up)),
            Event::Paste("a\n\x1b[Ab".into()),
            Event::Key(Press { alt: true, ..press(Key::Enter) }),
        ];
        for size in 1..input.len() {
            assert_eq!(decode(input, size), expected);
        }
    }

    #[test]
    fn a_reply_is_no_key() {
        let replies = b"\x1b[12;1R\x1b[?62;4c\x1b]la\r\x1b\\\x1bPa\r\x1b\\\x1b]11;rgb:aa/aa/aa\x07";
        for size in 1..replies.len() {
            assert_eq!(decode(replies, size), []);
        }
    }

    #[test]
    fn a_lone_escape_is_a_key_once_nothing_follows() {
        let mut decoder = Decoder::default();
        assert_eq!(decoder.push(b"\x1b"), []);
        assert_eq!(decoder.give_up(), Some(Event::Key(press(Key::Esc))));
    }

    #[test]
    fn an_endless_paste_is_bounded_and_ctrl_c_ends_it() {
        let mut decoder = Decoder::default();
        decoder.push(b"\x1b[200~");
        assert_eq!(decoder.push(&vec![b'a'; ANSWER_BYTES + 100]), []);
        assert!(decoder.held.len() <= ANSWER_BYTES + PASTE_END.len());
        let interrupt = Press { ctrl: true, ..press(Key::Char('c')) };
        assert_eq!(decoder.push(&[CTRL_C]), [Event::Key(interrupt)]);
    }
}

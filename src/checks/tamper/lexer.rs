//! Hiding comments and strings, so that neither can pass for code.

use crate::checks::language::Language;

pub(super) const FILLER: u8 = b'_';

/// `text` with the same offsets, but with spaces for each comment and [`FILLER`]
/// for what is inside each string.
pub(super) fn skeleton(text: &str, language: Language) -> Vec<u8> {
    let text = text.as_bytes();
    let mut skeleton = text.to_vec();
    let mut at = 0;
    while at < text.len() {
        let rest = &text[at..];
        if let Some(length) = comment(rest, language) {
            let comment = skeleton[at..at + length].iter_mut();
            comment.filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
            at += length;
        } else if let Some(quotes) = Quotes::opening(rest, language) {
            at += quotes.opener;
            let inside = quotes.length_inside(&text[at..]);
            skeleton[at..at + inside].fill(FILLER);
            at += inside + quotes.closer.len();
        } else {
            // Outside a string, a backslash is in a regular expression or ends a line.
            at += if rest[0] == b'\\' { 2 } else { 1 };
        }
    }
    skeleton
}

/// The length of the comment that `rest` starts with.
fn comment(rest: &[u8], language: Language) -> Option<usize> {
    let line = || rest.iter().position(|byte| *byte == b'\n').unwrap_or(rest.len());
    match rest {
        _ if language == Language::Python => (rest[0] == b'#').then(line),
        _ if rest.starts_with(b"//go:build") => None,
        [b'/', b'/', ..] => Some(line()),
        [b'/', b'*', inside @ ..] => {
            Some(inside.windows(2).position(|pair| pair == b"*/").map_or(rest.len(), |end| end + 4))
        }
        _ => None,
    }
}

struct Quotes {
    opener: usize,
    closer: Vec<u8>,
    has_escapes: bool,
    /// Ending such a string with its line keeps a stray quote from hiding the rest of the file.
    is_one_line: bool,
}

impl Quotes {
    fn opening(rest: &[u8], language: Language) -> Option<Self> {
        let plain = |length: usize| Self {
            opener: length,
            closer: rest[..length].to_vec(),
            has_escapes: true,
            is_one_line: false,
        };
        let one_line = || Self { is_one_line: true, ..plain(1) };
        Some(match (language, rest) {
            (Language::Rust, [b'r', b'#' | b'"', ..]) => {
                let hashes = rest[1..].iter().take_while(|byte| **byte == b'#').count();
                rest.get(hashes + 1).filter(|byte| **byte == b'"')?;
                let closer = [b"\"", &rest[1..=hashes]].concat();
                Self { opener: hashes + 2, closer, has_escapes: false, is_one_line: false }
            }
            (Language::Rust, [b'"', ..]) => plain(1),
            (Language::Rust, [b'\'', b'\\', ..] | [b'\'', _, b'\'', ..]) => one_line(),
            (Language::Rust, _) => return None,
            (
                Language::Python | Language::Java,
                [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..],
            ) => plain(3),
            (_, [b'`', ..]) => Self { has_escapes: language != Language::Go, ..plain(1) },
            (_, [b'"' | b'\'', ..]) => one_line(),
            _ => return None,
        })
    }

    fn length_inside(&self, rest: &[u8]) -> usize {
        let mut at = 0;
        while at < rest.len() && !rest[at..].starts_with(&self.closer) {
            match rest[at] {
                b'\n' if self.is_one_line => break,
                b'\\' if self.has_escapes => at += 2,
                _ => at += 1,
            }
        }
        at.min(rest.len())
    }
}

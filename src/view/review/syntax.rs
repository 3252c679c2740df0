//! Syntax colour. Each side of a hunk is read by itself, so one that starts inside a comment or a
//! string can be coloured wrongly.

use std::ops::Range;

use serde::Serialize;
use synoptic::{Highlighter, TokOpt};

use crate::diff::{DiffLine, FileDiff};

/// A longer line is data or minified, and is left plain.
const LONGEST_LINE: usize = 500;

/// A kind of syntax that has a colour of its own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Token {
    Keyword,
    Text,
    Constant,
    Name,
    Comment,
}

/// The tokens of one line, each with the bytes that it covers.
pub(super) type Tokens = Vec<(Range<usize>, Token)>;

/// Finds the tokens of each line of each hunk, in order.
pub(super) fn tokens_in(file: &FileDiff) -> Vec<Tokens> {
    let language = match file.change.path.rsplit('.').next().unwrap_or_default() {
        "mjs" | "cjs" | "jsx" => "js",
        "mts" | "cts" => "ts",
        "kts" => "kt",
        "pyi" => "py",
        other => other,
    };
    let mut highlighter = synoptic::from_extension(language, 1);
    let mut all = Vec::new();
    for hunk in &file.hunks {
        let mut tokens = vec![Tokens::new(); hunk.lines.len()];
        if let Some(highlighter) = &mut highlighter {
            highlight_side(highlighter, &hunk.lines, |line| line.old.is_some(), &mut tokens);
            highlight_side(highlighter, &hunk.lines, |line| line.new.is_some(), &mut tokens);
        }
        all.append(&mut tokens);
    }
    all
}

/// Reads the `lines` of one side of a hunk as a text of their own, and fills in their `tokens`.
fn highlight_side(
    highlighter: &mut Highlighter,
    lines: &[DiffLine],
    is_on_side: fn(&DiffLine) -> bool,
    tokens: &mut [Tokens],
) {
    let indices: Vec<_> = (0..lines.len()).filter(|&index| is_on_side(&lines[index])).collect();
    let texts: Vec<_> = indices.iter().map(|&index| in_ascii(&lines[index].text)).collect();
    highlighter.run(&texts);
    for (number, index) in indices.into_iter().enumerate() {
        tokens[index] = ranges(highlighter.line(number, &texts[number]));
    }
}

/// Replaces each byte that is not printable ASCII, so that the library's columns are our offsets.
fn in_ascii(text: &str) -> String {
    if text.len() > LONGEST_LINE {
        return String::new();
    }
    let stand_in = |byte: u8| match byte {
        b'!'..=b'~' => char::from(byte),
        0x80.. => 'x',
        _ => ' ',
    };
    text.bytes().map(stand_in).collect()
}

fn ranges(parts: Vec<TokOpt>) -> Tokens {
    let mut tokens = Tokens::new();
    let mut end = 0;
    for part in parts {
        let start = end;
        end += part.text().len();
        let TokOpt::Some(_, kind) = part else { continue };
        let token = match kind.as_str() {
            "keyword" | "tag" | "heading" => Token::Keyword,
            "string" | "character" | "block" => Token::Text,
            "digit" | "boolean" => Token::Constant,
            "function" | "macro" | "struct" | "type" | "key" | "table" => Token::Name,
            "comment" => Token::Comment,
            _ => continue,
        };
        tokens.push((start..end, token));
    }
    tokens
}

//! Syntax colour. Each side of a hunk is read by itself, so one that starts inside a comment or a
//! string can be coloured wrongly.

use std::ops::Range;

use serde::Serialize;
use synoptic::TokOpt;

use crate::diff::{DiffLine, FileDiff};

/// A longer line is data or minified, and is left plain.
const LONGEST_LINE: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Token {
    Keyword,
    Text,
    Constant,
    Name,
    Comment,
}

pub(super) type Tokens = Vec<(Range<usize>, Token)>;

/// Those of each line of each hunk, in order.
pub(super) fn tokens_in(file: &FileDiff) -> Vec<Tokens> {
    let language = match file.change.path.rsplit('.').next().unwrap_or_default() {
        "mjs" | "cjs" | "jsx" => "js",
        "mts" | "cts" => "ts",
        "kts" => "kt",
        "pyi" => "py",
        other => other,
    };
    let (mut reader, mut all) = (synoptic::from_extension(language, 1), Vec::new());
    for hunk in &file.hunks {
        let mut tokens = vec![Tokens::new(); hunk.lines.len()];
        let sides: [fn(&DiffLine) -> bool; 2] = [|it| it.old.is_some(), |it| it.new.is_some()];
        for is_on_this_side in sides {
            let Some(reader) = &mut reader else { break };
            let lines = hunk.lines.iter().enumerate().filter(|(_, line)| is_on_this_side(line));
            let (places, texts): (Vec<_>, Vec<_>) =
                lines.map(|(at, line)| (at, in_ascii(&line.text))).unzip();
            reader.run(&texts);
            for (number, (at, text)) in places.into_iter().zip(&texts).enumerate() {
                tokens[at] = ranges(reader.line(number, text));
            }
        }
        all.append(&mut tokens);
    }
    all
}

/// With a letter for each other byte, so that the library's columns are our offsets.
fn in_ascii(text: &str) -> String {
    let bytes = text.bytes().filter(|_| text.len() <= LONGEST_LINE);
    bytes
        .map(|it| {
            if it.is_ascii_graphic() {
                it.into()
            } else if it.is_ascii() {
                ' '
            } else {
                'x'
            }
        })
        .collect()
}

fn ranges(found: Vec<TokOpt>) -> Tokens {
    let mut end = 0;
    let range = |found: TokOpt| {
        let start = end;
        end += found.text().len();
        let TokOpt::Some(_, kind) = found else { return None };
        let token = match kind.as_str() {
            "keyword" | "tag" | "heading" => Token::Keyword,
            "string" | "character" | "block" => Token::Text,
            "digit" | "boolean" => Token::Constant,
            "function" | "macro" | "struct" | "type" | "key" | "table" => Token::Name,
            "comment" => Token::Comment,
            _ => return None,
        };
        Some((start..end, token))
    };
    found.into_iter().filter_map(range).collect()
}

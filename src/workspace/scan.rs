//! What one file says about the search terms.

use std::ops::Range;

use regex::bytes::{Regex, RegexBuilder};

/// How many of a term's occurrences in one file are looked at.
const OCCURRENCES_OF_A_NAME: usize = 500;
const OCCURRENCES_OF_A_WORD: usize = 24;
/// How far from an occurrence its line is followed, since a bundle is one endless line.
const REACH: usize = 200;

const DECLARES: [&str; 14] = [
    "fn",
    "def",
    "func",
    "fun",
    "function",
    "function*",
    "class",
    "struct",
    "enum",
    "trait",
    "interface",
    "type",
    "record",
    "macro_rules!",
];

#[derive(Clone)]
pub(super) struct Term {
    pub(super) text: String,
    pub(super) kind: TermKind,
    pattern: Regex,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TermKind {
    Word,
    /// An identifier or a path.
    Name,
    Phrase,
}

/// The best that a file has of a term, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Presence {
    Absent,
    InsideAWord,
    Mentioned,
    Defined,
}

pub(super) struct TermMatches {
    /// One for each term.
    pub(super) presence: Vec<Presence>,
    /// The most terms on one line, which is how an error text shows when it was not quoted.
    pub(super) together: usize,
    pub(super) best_line: Option<Range<usize>>,
    pub(super) bytes: usize,
}

#[derive(Clone)]
pub(super) struct Scanner {
    pub(super) terms: Vec<Term>,
    any: Regex,
}

impl Scanner {
    pub(super) fn new(terms: &[String]) -> Result<Self, regex::Error> {
        let compile = |source: &str| RegexBuilder::new(source).case_insensitive(true).build();
        let escaped: Vec<_> = terms.iter().map(|term| regex::escape(term)).collect();
        let terms = terms.iter().zip(&escaped).map(|(text, source)| {
            Ok(Term { text: text.clone(), kind: kind(text), pattern: compile(source)? })
        });
        Ok(Self { terms: terms.collect::<Result<_, _>>()?, any: compile(&escaped.join("|"))? })
    }

    /// `None` if neither the path nor the text has any term.
    pub(super) fn scan(&self, path: &[u8], text: &[u8]) -> Option<TermMatches> {
        let first = self.any.find(text).map(|found| found.start());
        if first.is_none() && !self.any.is_match(path) {
            return None;
        }
        let mut presence = vec![Presence::Absent; self.terms.len()];
        let mut seen = Vec::new();
        for (index, term) in self.terms.iter().enumerate() {
            let most = match term.kind {
                TermKind::Word => OCCURRENCES_OF_A_WORD,
                TermKind::Name | TermKind::Phrase => OCCURRENCES_OF_A_NAME,
            };
            let from = first.unwrap_or(text.len());
            for found in term.pattern.find_iter(&text[from..]).take(most) {
                let found = from + found.start()..from + found.end();
                let line = line_around(text, &found);
                let (before, after) = (&text[line.start..found.start], &text[found.end..line.end]);
                let here = presence_between(before, after, term.kind);
                presence[index] = presence[index].max(here);
                seen.push((line, index, here));
            }
        }
        seen.sort_by_key(|(line, ..)| line.start);
        seen.dedup_by_key(|(line, index, _)| (line.start, *index));
        let lines = || seen.chunk_by(|one, other| one.0.start == other.0.start);
        let best = lines().rev().max_by_key(|line| {
            let worth = |(_, index, here): &(_, usize, Presence)| {
                (*here as usize).pow(2) * (2 * self.terms.len() - index)
            };
            line.iter().map(worth).sum::<usize>()
        });
        Some(TermMatches {
            presence,
            together: lines().map(<[_]>::len).max().unwrap_or(0),
            best_line: best.map(|line| line[0].0.clone()),
            bytes: text.len(),
        })
    }
}

fn kind(term: &str) -> TermKind {
    match term {
        _ if term.contains(' ') => TermKind::Phrase,
        _ if term.chars().skip(1).all(char::is_lowercase) => TermKind::Word,
        _ if term.chars().all(char::is_uppercase) => TermKind::Word,
        _ => TermKind::Name,
    }
}

fn line_around(text: &[u8], found: &Range<usize>) -> Range<usize> {
    let is_text = |byte: &&u8| **byte != b'\n';
    let before = text[..found.start].iter().rev().take(REACH).take_while(is_text).count();
    let after = text[found.end..].iter().take(REACH).take_while(is_text).count();
    found.start - before..found.end + after
}

fn presence_between(before: &[u8], after: &[u8], kind: TermKind) -> Presence {
    let joins = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    if before.last().is_some_and(joins) || after.first().is_some_and(joins) {
        return Presence::InsideAWord;
    }
    match (str::from_utf8(before), str::from_utf8(after)) {
        (Ok(before), Ok(after)) if kind != TermKind::Phrase && defines(before, after.trim()) => {
            Presence::Defined
        }
        _ => Presence::Mentioned,
    }
}

/// Whether a name with this text on either side is being defined, in any common language.
fn defines(before: &str, after: &str) -> bool {
    let lead = before.trim_start();
    let is_comment = lead.starts_with(['*', '#', '/', '-']);
    if is_comment || lead.starts_with("import ") || after.contains("require(") {
        return false;
    }
    let previous = lead.split_ascii_whitespace().next_back().unwrap_or_default();
    let is_plain = |letter: char| letter.is_alphanumeric() || " _.<>[]*&:".contains(letter);
    let is_statement = ["if", "return", "while", "for", "match", "switch", "else", "new", "await"]
        .iter()
        .any(|word| lead.split(' ').next() == Some(word));
    let is_declaration = lead.chars().all(is_plain) && !is_statement;
    match after.as_bytes() {
        _ if DECLARES.contains(&previous) => true,
        // A Go method, after its receiver.
        [b'(' | b'[', ..] if lead.starts_with("func (") => previous.ends_with(')'),
        [b'=', b'=' | b'>', ..] => false,
        [b'=' | b':', ..] if is_declaration => {
            let is_top_level =
                lead.len() == before.len() && (!lead.is_empty() || after.starts_with('='));
            is_top_level || after.contains("function") || after.contains("=>")
        }
        // A method or a shell function opens a block, and a call that does so passes a closure.
        [b'(' | b'<', ..] if is_declaration && !lead.ends_with('.') => {
            after.contains('{') && !["=>", "function", "({"].iter().any(|call| after.contains(call))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn presence(line: &str) -> Presence {
        let scanner = Scanner::new(&["total".into()]).unwrap();
        scanner.scan(b"", line.as_bytes()).unwrap().presence[0]
    }

    #[test]
    fn a_definition_is_told_from_a_use() {
        for line in [
            "    pub(crate) fn total(&self) -> u32 {",
            "    async def total(self):",
            "func (c *Cart) Total() int {",
            "export const total = (items) =>",
            "exports.total = function (items) {",
            "  total: (items) => {",
            "  total(items: Item[]): number {",
            "    public static int total(List<Item> items) {",
            "total() { echo 1; }",
            "TOTAL = 3",
        ] {
            assert_eq!(presence(line), Presence::Defined, "{line}");
        }
        for line in [
            "  const total = 0;",
            "const total = require('./sum')",
            "import type Total from './sum'",
            "  if total(items) {",
            "  total(items, () => {",
            "// the function total is slow",
            "  return cart.total();",
        ] {
            assert_eq!(presence(line), Presence::Mentioned, "{line}");
        }
        assert_eq!(presence("fn subtotal() {"), Presence::InsideAWord);
    }
}

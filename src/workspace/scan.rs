//! What one file says about the search terms.

use std::ops::Range;

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkMatch};

use super::term::{Term, TermKind};

/// How many of the lines that hold a term are looked at in one file.
const LINES_OF_A_NAME: usize = 500;
const LINES_OF_A_WORD: usize = 60;
/// How far from an occurrence its line is followed, since a bundle is one endless line.
const REACH: usize = 200;
const DECLARES: [&str; 18] = [
    "defp",
    "defmodule",
    "module",
    "object",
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

/// The best that a file has of a term, weakest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Presence {
    #[default]
    Absent,
    Mentioned,
    /// It is a part of a name that is defined here.
    InADefinition,
    Defined,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Occurrences {
    pub(super) presence: Presence,
    pub(super) lines: u16,
}

pub(super) struct TermMatches {
    /// One for each term.
    pub(super) occurrences: Vec<Occurrences>,
    /// The most terms on one line, which is how an error text shows when it was not quoted.
    pub(super) together: usize,
    pub(super) best_line: Option<Range<usize>>,
    pub(super) bytes: usize,
}

#[derive(Clone)]
pub(super) struct Scanner {
    pub(super) terms: Vec<Term>,
    matchers: Vec<RegexMatcher>,
    any: RegexMatcher,
    searcher: Searcher,
}

/// Hands each matching line, and where it starts, to a function that says whether to go on.
struct Lines<F>(F);

impl<F: FnMut(usize, &[u8]) -> bool> Sink for Lines<F> {
    type Error = std::io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch<'_>) -> Result<bool, Self::Error> {
        Ok((self.0)(line.absolute_byte_offset() as usize, line.bytes()))
    }
}

impl Scanner {
    pub(super) fn new(terms: &[String]) -> Result<Self, grep_regex::Error> {
        let mut builder = RegexMatcherBuilder::new();
        builder.case_insensitive(true).line_terminator(Some(b'\n'));
        let terms = Term::all(terms);
        let patterns: Vec<_> = terms.iter().map(|term| &*term.pattern).collect();
        Ok(Self {
            matchers: patterns.iter().map(|it| builder.build(it)).collect::<Result<_, _>>()?,
            any: builder.build_many(&patterns)?,
            searcher: SearcherBuilder::new().line_number(false).bom_sniffing(false).build(),
            terms,
        })
    }

    /// `None` if neither the path nor the text has any term.
    pub(super) fn scan(&mut self, path: &[u8], text: &[u8]) -> Option<TermMatches> {
        let Self { terms, matchers, any, searcher } = self;
        let mut first = None;
        let _only_a_sink_can_fail =
            searcher.search_slice(&*any, text, Lines(|at, _: &[u8]| first.replace(at).is_some()));
        if first.is_none() && any.is_match(path) != Ok(true) {
            return None;
        }
        let from = first.unwrap_or(text.len());
        let (mut occurrences, mut seen) = (vec![Occurrences::default(); terms.len()], Vec::new());
        for (index, (term, matcher)) in terms.iter().zip(&*matchers).enumerate() {
            let mut left =
                if term.kind >= TermKind::Name { LINES_OF_A_NAME } else { LINES_OF_A_WORD };
            let look = |at: usize, line: &[u8]| {
                let presence = presence_in(line, matcher, term.kind);
                if presence > Presence::Absent {
                    let so_far = &mut occurrences[index];
                    *so_far = Occurrences {
                        presence: so_far.presence.max(presence),
                        lines: so_far.lines + 1,
                    };
                    seen.push((from + at..from + at + line.len(), index, presence));
                }
                left -= 1;
                left > 0
            };
            let _only_a_sink_can_fail = searcher.search_slice(matcher, &text[from..], Lines(look));
        }

        seen.sort_by_key(|(line, ..)| line.start);
        let lines = || seen.chunk_by(|one, other| one.0.start == other.0.start);
        let best = lines().rev().max_by_key(|line| {
            let worth = |(_, index, here): &(_, usize, Presence)| {
                (*here as usize + 1).pow(2) * (2 * terms.len() - index)
            };
            line.iter().map(worth).sum::<usize>()
        });
        let is_own = |(line, index, _): &&(Range<usize>, usize, _)| {
            terms[*index].kind != TermKind::Part && line.len() <= 2 * REACH
        };
        Some(TermMatches {
            occurrences,
            together: lines().map(|line| line.iter().filter(is_own).count()).max().unwrap_or(0),
            best_line: best.map(|line| line[0].0.clone()),
            bytes: text.len(),
        })
    }
}

/// A match counts only where a word starts, as `run` does in `dry_run` and `dryRun`, and not in `prune`.
fn presence_in(line: &[u8], matcher: &RegexMatcher, kind: TermKind) -> Presence {
    let joins = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
    let (mut best, mut left) = (Presence::Absent, 0..8);
    let _never_fails = matcher.find_iter(line, |found| {
        let (before, after) = (&line[..found.start()], &line[found.end()..]);
        let is_a_hump = |last: &u8| {
            line[found.start()].is_ascii_uppercase()
                && (!last.is_ascii_uppercase()
                    || line.get(found.start() + 1).is_some_and(u8::is_ascii_lowercase))
        };
        if before.last().is_none_or(|last| !last.is_ascii_alphabetic() || is_a_hump(last)) {
            let (lead, tail) = (
                before.iter().rev().take(REACH).take_while(joins).count(),
                after.iter().take(REACH).take_while(joins).count(),
            );
            let (before, rest) = (
                &before[before.len().saturating_sub(REACH + lead)..before.len() - lead],
                &after[tail..after.len().min(tail + REACH)],
            );
            // A word is matched by its stem, so a short ending is still the same word.
            let is_whole = lead == 0
                && (tail == 0
                    || kind < TermKind::Name
                        && tail <= 3
                        && after[..tail].iter().all(u8::is_ascii_lowercase));
            best = best.max(match (str::from_utf8(before), str::from_utf8(rest)) {
                (Ok(before), Ok(rest))
                    if kind != TermKind::Phrase && defines(before, rest.trim()) =>
                {
                    if is_whole {
                        Presence::Defined
                    } else {
                        Presence::InADefinition
                    }
                }
                _ => Presence::Mentioned,
            });
        }
        left.next().is_some()
    });
    best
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
        let mut scanner = Scanner::new(&["total".into()]).unwrap();
        scanner.scan(b"", line.as_bytes()).unwrap().occurrences[0].presence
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
        assert_eq!(presence("fn subTotal() {"), Presence::InADefinition);
        assert_eq!(presence("fn subtotal() {"), Presence::Absent);
    }
}

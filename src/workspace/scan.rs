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
/// How many occurrences of a term are looked at on one line.
const OCCURRENCES_ON_A_LINE: usize = 9;
/// The keywords that come straight before the name that they define.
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

/// The strongest way in which a file or a line has a term, weakest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Presence {
    #[default]
    Absent,
    Mentioned,
    /// It is a part of a name that is defined here.
    InADefinition,
    Defined,
}

/// How one term occurs in one file.
#[derive(Clone, Copy, Default)]
pub(super) struct Occurrences {
    pub(super) presence: Presence,
    pub(super) lines: u16,
}

/// How all the terms occur in one file.
pub(super) struct TermMatches {
    /// One for each term.
    pub(super) occurrences: Vec<Occurrences>,
    /// The most terms on one line, which is how an error text shows when it was not quoted.
    pub(super) together: usize,
    /// The bytes of the line that is best to quote.
    pub(super) best_line: Option<Range<usize>>,
    /// The size of the text that was searched.
    pub(super) bytes: usize,
}

/// Looks for a set of terms in one file after another.
#[derive(Clone)]
pub(super) struct Scanner {
    pub(super) terms: Vec<Term>,
    /// One for each term.
    matchers: Vec<RegexMatcher>,
    any_term: RegexMatcher,
    searcher: Searcher,
}

/// A line that has one of the terms.
struct LineMatch {
    bytes: Range<usize>,
    term_index: usize,
    presence: Presence,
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
            matchers: patterns
                .iter()
                .map(|pattern| builder.build(pattern))
                .collect::<Result<_, _>>()?,
            any_term: builder.build_many(&patterns)?,
            searcher: SearcherBuilder::new().line_number(false).bom_sniffing(false).build(),
            terms,
        })
    }

    /// Finds the terms in a file's `text`. Returns `None` if neither that nor its `path` has any.
    pub(super) fn scan(&mut self, path: &[u8], text: &[u8]) -> Option<TermMatches> {
        let first_line = self.first_matching_line(text);
        if first_line.is_none() && self.any_term.is_match(path) != Ok(true) {
            return None;
        }

        let from = first_line.unwrap_or(text.len());
        let mut matches = Vec::new();
        for term_index in 0..self.terms.len() {
            self.find_lines(term_index, text, from, &mut matches);
        }

        let mut occurrences = vec![Occurrences::default(); self.terms.len()];
        for found in &matches {
            let total = &mut occurrences[found.term_index];
            total.presence = total.presence.max(found.presence);
            total.lines += 1;
        }

        matches.sort_by_key(|found| found.bytes.start);
        let lines = || matches.chunk_by(|one, other| one.bytes.start == other.bytes.start);
        // Of equal lines `max_by_key` takes the last, and the first is wanted.
        let best_line = lines().rev().max_by_key(|line| self.worth_of_line(line));
        Some(TermMatches {
            occurrences,
            together: lines().map(|line| self.terms_together(line)).max().unwrap_or(0),
            best_line: best_line.map(|line| line[0].bytes.clone()),
            bytes: text.len(),
        })
    }

    /// Returns the offset of the first line that has any term.
    fn first_matching_line(&mut self, text: &[u8]) -> Option<usize> {
        let mut first = None;
        let sink = Lines(|offset, _: &[u8]| {
            first = Some(offset);
            false
        });
        let _only_a_sink_can_fail = self.searcher.search_slice(&self.any_term, text, sink);
        first
    }

    /// Adds to `matches` the lines of `text` that have one term, from the offset `from` on.
    fn find_lines(
        &mut self,
        term_index: usize,
        text: &[u8],
        from: usize,
        matches: &mut Vec<LineMatch>,
    ) {
        let kind = self.terms[term_index].kind;
        let matcher = &self.matchers[term_index];
        let mut lines_left = if kind >= TermKind::Name { LINES_OF_A_NAME } else { LINES_OF_A_WORD };
        let sink = Lines(|offset: usize, line: &[u8]| {
            let presence = presence_in(line, matcher, kind);
            if presence > Presence::Absent {
                let start = from + offset;
                matches.push(LineMatch { bytes: start..start + line.len(), term_index, presence });
            }
            lines_left -= 1;
            lines_left > 0
        });
        let _only_a_sink_can_fail = self.searcher.search_slice(matcher, &text[from..], sink);
    }

    /// Rates a line by its matches. A definition counts for more, and so does an earlier term.
    fn worth_of_line(&self, line: &[LineMatch]) -> usize {
        let mut worth = 0;
        for found in line {
            let strength = (found.presence as usize + 1).pow(2);
            worth += strength * (2 * self.terms.len() - found.term_index);
        }
        worth
    }

    /// Counts the terms on a line, without the parts of names. A very long line counts none.
    fn terms_together(&self, line: &[LineMatch]) -> usize {
        line.iter()
            .filter(|found| self.terms[found.term_index].kind != TermKind::Part)
            .filter(|found| found.bytes.len() <= 2 * REACH)
            .count()
    }
}

/// Finds the strongest way in which `line` has the term of `matcher`.
fn presence_in(line: &[u8], matcher: &RegexMatcher, kind: TermKind) -> Presence {
    let mut best = Presence::Absent;
    let mut occurrences = 0;
    let _never_fails = matcher.find_iter(line, |found| {
        if starts_a_word(line, found.start()) {
            best = best.max(presence_between(&line[..found.start()], &line[found.end()..], kind));
        }
        occurrences += 1;
        occurrences < OCCURRENCES_ON_A_LINE
    });
    best
}

/// Whether a word begins at `start`, as `run` does in `dry_run` and `dryRun`, and not in `prune`.
fn starts_a_word(line: &[u8], start: usize) -> bool {
    let Some(previous) = line[..start].last() else { return true };
    if !previous.is_ascii_alphabetic() {
        return true;
    }
    let leads_lower_case = line.get(start + 1).is_some_and(u8::is_ascii_lowercase);
    line[start].is_ascii_uppercase() && (!previous.is_ascii_uppercase() || leads_lower_case)
}

/// Tells a definition from a mention, by the bytes `before` and `after` a match on its line.
fn presence_between(before: &[u8], after: &[u8], kind: TermKind) -> Presence {
    if kind == TermKind::Phrase {
        return Presence::Mentioned;
    }

    // The match may be only a part of an identifier.
    let is_in_a_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
    let prefix_length = before.iter().rev().take(REACH).take_while(is_in_a_name).count();
    let suffix_length = after.iter().take(REACH).take_while(is_in_a_name).count();
    let name_start = before.len() - prefix_length;
    let before_name = &before[name_start.saturating_sub(REACH)..name_start];
    let after_name = &after[suffix_length..after.len().min(suffix_length + REACH)];

    let Ok(before_name) = str::from_utf8(before_name) else { return Presence::Mentioned };
    let Ok(after_name) = str::from_utf8(after_name) else { return Presence::Mentioned };
    if !defines(before_name, after_name.trim()) {
        return Presence::Mentioned;
    }

    // A word is matched by its stem, so a short ending is still the same word.
    let suffix = &after[..suffix_length];
    let is_an_ending =
        kind < TermKind::Name && suffix.len() <= 3 && suffix.iter().all(u8::is_ascii_lowercase);
    let is_the_whole_name = prefix_length == 0 && (suffix.is_empty() || is_an_ending);
    if is_the_whole_name { Presence::Defined } else { Presence::InADefinition }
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

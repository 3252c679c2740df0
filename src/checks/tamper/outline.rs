//! The tests, assertions and skip markers of one file, in a form that reformatting leaves alone.

use std::ops::Range;

use regex::bytes::Captures;

use super::lexer::{FILLER, skeleton};
use crate::checks::ecosystem::python;
use crate::checks::language::Language;
use crate::text::{first_line, is_test_path};

const LONGEST_STATEMENT: usize = 4096;
const QUOTED: usize = 80;

#[derive(Default)]
pub(super) struct Outline {
    pub(super) tests: Vec<Item>,
    pub(super) assertions: Vec<Item>,
    pub(super) skips: Vec<Item>,
}

pub(super) struct Item {
    /// Equal for the same thing in any file and any layout.
    pub(super) key: String,
    pub(super) shown: String,
    pub(super) line: u32,
    /// For a marker that still lets its one test run somewhere: that test's key.
    pub(super) guards: Option<String>,
}

/// Whether the file at `path` could have an outline, so that its text is worth fetching.
pub(super) fn may_hold_tests(path: &str) -> bool {
    Language::of(path).is_some_and(|language| language == Language::Rust || is_test_path(path))
}

impl Outline {
    pub(super) fn of(path: &str, text: &str) -> Self {
        let Some(language) = Language::of(path) else { return Self::default() };
        // Rust keeps tests beside the code, whose own assertions prove nothing.
        let start = match is_test_path(path) {
            true => Some(0),
            false => ["cfg(test)", "cfg(all(test", "test]"]
                .iter()
                .filter_map(|sign| text.find(sign))
                .min(),
        };
        let Some(start) = start.filter(|_| !text.is_empty()) else { return Self::default() };
        let breaks = text.match_indices('\n').map(|(at, _)| at).collect();
        let file =
            SourceFile { text: text.as_bytes(), code: skeleton(text, language), breaks, language };
        let patterns = language.patterns();

        let is_collected = match language {
            Language::Python => python::is_test_file(path),
            Language::Go => path.ends_with("_test.go"),
            _ => true,
        };
        let names = patterns.test.captures_iter(&file.code).filter(|_| is_collected);
        let names: Vec<_> = names.map(|found| subject(&found)).collect();
        let assertions =
            patterns.assertion.find_iter(&file.code).filter(|found| found.start() >= start);
        Self {
            tests: names.iter().map(|name| file.item(name.clone())).collect(),
            assertions: assertions.map(|found| file.item(file.statement(found.start()))).collect(),
            skips: patterns
                .skip
                .captures_iter(&file.code)
                .map(|found| file.skip(&found, &names))
                .collect(),
        }
    }
}

/// The group that matched, or else the whole match.
fn subject(found: &Captures<'_>) -> Range<usize> {
    found.iter().flatten().last().map(|group| group.range()).unwrap_or_default()
}

struct SourceFile<'a> {
    text: &'a [u8],
    code: Vec<u8>,
    /// The offsets of the line breaks.
    breaks: Vec<usize>,
    language: Language,
}

impl SourceFile<'_> {
    fn item(&self, range: Range<usize>) -> Item {
        // A formatter changes spacing, brackets, separators and quotes, but not what a string says.
        let essence = range.clone().filter_map(|at| match self.code[at] {
            FILLER => Some(self.text[at]).filter(|byte| !b"\\\"'".contains(byte)),
            byte => Some(byte)
                .filter(|byte| !byte.is_ascii_whitespace() && !b"(){},;\\\"'`".contains(byte)),
        });
        let written = String::from_utf8_lossy(&self.text[range.clone()]);
        Item {
            key: String::from_utf8_lossy(&essence.collect::<Vec<_>>()).into_owned(),
            shown: first_line(&written.split_whitespace().collect::<Vec<_>>().join(" "), QUOTED),
            line: self.breaks.partition_point(|at| *at < range.start) as u32 + 1,
            guards: None,
        }
    }

    /// A marker's key has its test's name, so that moving it to another test shows.
    fn skip(&self, found: &Captures<'_>, names: &[Range<usize>]) -> Item {
        let marker = subject(found);
        let next = names.partition_point(|name| name.start < marker.start);
        let test = match found.name("next") {
            Some(_) => Some(next),
            None => found.name("this").or(found.name("option")).and(next.checked_sub(1)),
        };
        let test = test.and_then(|index| names.get(index)).map(|name| self.item(name.clone()).key);
        let mut item = self.item(marker.clone());
        let has_condition = ["if", "If", "Unless", "assume", "cfg_attr", "DisabledOn", "panic"];
        let is_conditional = has_condition.iter().any(|word| item.key.contains(word))
            || (found.name("this").is_some() && self.follows_an_if(marker.start));
        item.key.extend(test.clone());
        item.guards = test.filter(|_| is_conditional);
        if item.shown.starts_with("#[") && !item.shown.ends_with(']') {
            item.shown.push(']');
        }
        item
    }

    fn follows_an_if(&self, at: usize) -> bool {
        let before = &self.code[at.saturating_sub(LONGEST_STATEMENT)..at];
        let mut lines = before.rsplit(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        lines.find(|line| !line.is_empty()).is_some_and(|line| line.starts_with(b"if "))
    }

    /// From `start` to the end of its statement, through any chain of calls.
    fn statement(&self, start: usize) -> Range<usize> {
        let code = &self.code[start..self.code.len().min(start + LONGEST_STATEMENT)];
        // In `request().expect(a).expect(b)` each link stands alone, so that one can be added.
        let is_link = code.starts_with(b".expect") || code.starts_with(b"pytest.");
        let is_go = self.language == Language::Go;
        let mut depth = 0_usize;
        let end = code.iter().enumerate().position(|(at, byte)| match byte {
            b'(' | b'[' | b'{' => {
                depth += 1;
                false
            }
            b')' | b']' | b'}' if depth > 0 => {
                depth -= 1;
                depth == 0 && is_link
            }
            b')' | b']' | b'}' => true,
            _ if depth > 0 => false,
            b';' => !is_go,
            b',' => !is_go && self.language != Language::Python,
            b'\n' => {
                let (before, after) = (code[..at].last(), code[at..].trim_ascii_start().first());
                !matches!((before, after), (Some(b'\\' | b'.' | b'<'), _) | (_, Some(b'.' | b'>')))
            }
            _ => false,
        });
        start..start + end.map_or(code.len(), |end| end + usize::from(is_link))
    }
}

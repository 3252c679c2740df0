//! The tests, assertions and skip markers of one file, in a form that reformatting leaves alone.

use std::ops::Range;

use regex::bytes::Captures;
use tree_sitter::Node;

use super::{FILLER, Source, visit};
use crate::checks::ecosystem::python;
use crate::checks::language::Language;
use crate::text::{first_line, is_test_path};

const QUOTED: usize = 80;
/// How much of a node's start is enough to tell what it is.
const HEAD: usize = 2048;
const CALLS: [&str; 7] = [
    "call",
    "call_expression",
    "member_expression",
    "method_invocation",
    "macro_invocation",
    "assert_statement",
    "if_statement",
];
const FUNCTIONS: [&str; 4] =
    ["function_item", "function_definition", "function_declaration", "method_declaration"];

#[derive(Default)]
pub(crate) struct Outline {
    pub(crate) tests: Vec<Test>,
    /// The other functions of a file of tests.
    pub(crate) helpers: Vec<Test>,
    /// Those in helpers too.
    pub(crate) assertions: Vec<Item>,
    pub(crate) skips: Vec<Item>,
}

#[derive(Clone)]
pub(crate) struct Item {
    /// Equal for the same thing in any file and any layout.
    pub(crate) key: String,
    pub(crate) shown: String,
    pub(crate) line: u32,
    /// For a marker that still lets its one test run somewhere: that test's key.
    pub(crate) guards: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Test {
    pub(crate) item: Item,
    pub(crate) name: String,
    /// Its lines, without its name.
    pub(crate) lines: Vec<Item>,
    pub(crate) assertions: Vec<Item>,
    /// How many of those can fail the test: no early `return` is above them, and no `catch` around.
    pub(crate) binding: usize,
    /// Whether it goes through a table of cases.
    pub(crate) repeats: bool,
}

/// Whether the file at `path` could have an outline, so that its text is worth fetching.
pub(crate) fn may_hold_tests(path: &str) -> bool {
    Language::of(path).is_some_and(|language| language == Language::Rust || is_test_path(path))
}

impl Outline {
    pub(crate) fn of(path: &str, text: &str) -> Self {
        let is_all_tests = is_test_path(path);
        let source = Source::parse(path, text).filter(|_| is_all_tests || text.contains("test"));
        let Some(source) = source else { return Self::default() };
        let reader = Reader {
            breaks: text.match_indices('\n').map(|(at, _)| at).collect(),
            source: &source,
        };
        // Rust keeps tests beside the code, whose own assertions prove nothing.
        let parts = source.embedded().items;
        let is_for_tests =
            |at: usize| is_all_tests || parts.iter().any(|(_, range)| range.contains(&at));
        let is_collected = match source.language {
            Language::Python => python::is_test_file(path),
            Language::Go => path.ends_with("_test.go"),
            _ => true,
        };
        let (mut tests, mut assertions) = (Vec::new(), Vec::new());
        let mut helpers = Vec::new();
        visit(source.tree.root_node(), |node| {
            tests.extend(
                reader.name_of_test(node).filter(|_| is_collected).map(|name| (node, name)),
            );
            if is_for_tests(node.start_byte())
                && tests
                    .last()
                    .is_none_or(|(test, _): &(Node<'_>, _)| test.end_byte() < node.start_byte())
                && let Some((name, _)) = source.name_and_body(node)
            {
                helpers.push((node, name.byte_range()));
            }
            let assertion = reader.assertion(node).filter(|range| is_for_tests(range.start));
            let is_whole = assertion.as_ref() == Some(&node.byte_range());
            assertions.extend(assertion.map(|range| (node, range)));
            !is_whole
        });
        assertions.sort_by_key(|(_, range)| range.start);
        // The call in Go's `if got != want { t.Error(…) }` is a part of that one assertion.
        assertions.dedup_by(|(node, _), (earlier, _)| {
            earlier.kind() == "if_statement"
                && earlier
                    .child_by_field_name("consequence")
                    .is_some_and(|it| it.byte_range().contains(&node.start_byte()))
        });
        let names: Vec<_> = tests.iter().map(|(_, name)| name.clone()).collect();
        let skips = source.language.patterns().skip.captures_iter(&source.code);
        Self {
            helpers: helpers
                .into_iter()
                .map(|(node, name)| reader.test(node, name, &assertions))
                .collect(),
            tests: tests
                .into_iter()
                .map(|(node, name)| reader.test(node, name, &assertions))
                .collect(),
            assertions: assertions.into_iter().map(|(_, range)| reader.item(range)).collect(),
            skips: skips.map(|found| reader.skip(&found, &names)).collect(),
        }
    }
}

/// The group that matched, or else the whole match.
fn subject(found: &Captures<'_>) -> Range<usize> {
    found.iter().flatten().last().map(|group| group.range()).unwrap_or_default()
}

struct Reader<'a> {
    source: &'a Source<'a>,
    /// The offsets of the line breaks.
    breaks: Vec<usize>,
}

impl Reader<'_> {
    fn head(&self, range: Range<usize>) -> &[u8] {
        &self.source.code[range.start..range.end.min(range.start + HEAD)]
    }

    /// With what marks it as a test, such as attributes and decorators.
    fn whole(node: Node<'_>) -> Range<usize> {
        let decorated = node.parent().filter(|it| it.kind() == "decorated_definition");
        decorated.map_or_else(|| Source::with_attributes(node), |it| it.byte_range())
    }

    fn name_of_test(&self, node: Node<'_>) -> Option<Range<usize>> {
        let is_test = |range| self.source.language.patterns().test.is_match(self.head(range));
        if self.source.language == Language::JavaScript {
            let arguments =
                node.child_by_field_name("arguments").filter(|it| it.named_child_count() > 1)?;
            let name = arguments.named_child(0).filter(|it| it.kind().ends_with("string"))?;
            return is_test(node.child_by_field_name("function")?.byte_range())
                .then(|| name.start_byte() + 1..name.end_byte() - 1);
        }
        let name = FUNCTIONS.contains(&node.kind()).then(|| node.child_by_field_name("name"))??;
        let start = if self.source.language == Language::Rust {
            Self::whole(node).start
        } else {
            node.start_byte()
        };
        is_test(start..name.end_byte()).then(|| name.byte_range())
    }

    fn assertion(&self, node: Node<'_>) -> Option<Range<usize>> {
        let patterns = self.source.language.patterns();
        if !CALLS.contains(&node.kind()) {
            return None;
        }
        if node.kind() == "if_statement" {
            let then = node
                .child_by_field_name("consequence")
                .filter(|_| self.source.language == Language::Go)?;
            let first = self.head(then.start_byte() + 1..then.end_byte()).trim_ascii_start();
            return patterns
                .assertion
                .is_match(first)
                .then(|| node.start_byte()..then.start_byte());
        }
        if patterns.assertion.is_match(self.head(node.byte_range())) {
            return Some(node.byte_range());
        }
        // In `request().expect(a).expect(b)` each link stands alone, so that one can be added.
        let link =
            node.child_by_field_name("function").unwrap_or(node).child_by_field_name("property")?;
        match self.source.code_of(link) {
            b"expect" if node.kind() == "call_expression" => {
                Some(link.start_byte() - 1..node.end_byte())
            }
            b"should" if node.kind() == "member_expression" => {
                let chain = std::iter::successors(Some(node), Node::parent);
                chain
                    .take_while(|it| CALLS.contains(&it.kind()))
                    .last()
                    .map(|it| link.start_byte()..it.end_byte())
            }
            _ => None,
        }
    }

    fn test(&self, node: Node<'_>, name: Range<usize>, all: &[(Node<'_>, Range<usize>)]) -> Test {
        let (whole, patterns) = (Self::whole(node), self.source.language.patterns());
        let from = all.partition_point(|(_, range)| range.start < whole.start);
        let own = &all[from..all.partition_point(|(_, range)| range.start < whole.end)];
        let (mut exits, mut swallowers, mut repeats) = (
            Vec::new(),
            Vec::new(),
            patterns.table.is_match(self.head(whole.start.min(name.start)..name.start)),
        );
        visit(node, |inner| {
            let kind = inner.kind();
            repeats |= kind.starts_with("for_")
                || kind.ends_with("for_statement")
                || self.source.code_of(inner) == b"forEach";
            let is_bare = self
                .source
                .code_of(inner)
                .trim_ascii_end()
                .strip_prefix(b"return")
                .is_some_and(|rest| patterns.nothing.is_match(rest));
            if kind.starts_with("return") && inner.is_named() && is_bare && self.leaves(inner, node)
            {
                exits.push(inner.start_byte());
            }
            swallowers.extend(self.swallowed_by(inner));
            true
        });
        let binds = |(_, range): &&(Node<'_>, Range<usize>)| {
            exits.iter().all(|exit| *exit > range.start)
                && !swallowers.iter().any(|it| it.contains(&range.start))
        };
        let first = self.breaks.partition_point(|at| *at < whole.start);
        let ends = self.breaks[first..]
            .iter()
            .copied()
            .take_while(|at| *at < whole.end)
            .chain([whole.end]);
        let lines = ends
            .scan(whole.start, |start, end| Some(std::mem::replace(start, end + 1).min(end)..end));
        let lines = lines.map(|line| {
            let item = self.item(line.clone());
            let key = if line.contains(&name.start) {
                self.item(line.start..name.start).key
                    + &self.item(name.end.min(line.end)..line.end).key
            } else {
                item.key.clone()
            };
            Item { key, ..item }
        });
        Test {
            name: self.source.text[name.clone()].trim_matches('`').replace('\\', ""),
            item: self.item(name.clone()),
            lines: lines.filter(|line| !line.key.is_empty()).collect(),
            assertions: own.iter().map(|(_, range)| self.item(range.clone())).collect(),
            binding: own.iter().filter(binds).count(),
            repeats,
        }
    }

    /// Whether a `return` leaves the test itself, and not just after failing it.
    fn leaves(&self, exit: Node<'_>, test: Node<'_>) -> bool {
        let around =
            std::iter::successors(exit.parent(), Node::parent).take_while(|it| *it != test);
        let functions = around.filter(|it| {
            ["function", "lambda", "closure", "func_literal"]
                .iter()
                .any(|kind| it.kind().contains(kind))
                && it.kind() != "function_body"
        });
        let has_failed = self.source.language == Language::Go
            && exit.prev_named_sibling().is_some_and(|it| {
                self.source.language.patterns().assertion.is_match(self.head(it.byte_range()))
            });
        // In JavaScript a test is a call, with a function for an argument.
        functions.count() == usize::from(test.kind() == "call_expression") && !has_failed
    }

    /// The code whose failure `node` catches and drops.
    fn swallowed_by(&self, node: Node<'_>) -> Option<Range<usize>> {
        let patterns = self.source.language.patterns();
        if node.kind().starts_with("try_") && self.source.language != Language::Rust {
            let mut cursor = node.walk();
            let mut handlers = node
                .named_children(&mut cursor)
                .filter(|it| ["catch", "except"].iter().any(|kind| it.kind().starts_with(kind)));
            let handler = handlers.find(|it| {
                patterns.catches_all.is_match(self.source.code_of(*it))
                    && !patterns.fails.is_match(self.source.code_of(*it))
            })?;
            return Some(node.start_byte()..handler.start_byte());
        }
        let is_a_statement = node.kind().ends_with("_statement")
            || node.kind().ends_with("_declaration")
            || node.kind() == "if_expression";
        (is_a_statement && patterns.never_fails.is_match(self.head(node.byte_range())))
            .then(|| node.byte_range())
    }

    fn item(&self, range: Range<usize>) -> Item {
        let (text, code) = (self.source.text.as_bytes(), &self.source.code);
        // A formatter changes spacing, brackets, separators and quotes, but not what a string says.
        let essence = range.clone().filter_map(|at| match code[at] {
            FILLER => Some(text[at]).filter(|byte| *byte != b'\\'),
            byte => Some(byte)
                .filter(|byte| !byte.is_ascii_whitespace() && !b"(){},;\\\"'`".contains(byte)),
        });
        let written = String::from_utf8_lossy(&text[range.clone()]);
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
        let before = &self.source.code[at.saturating_sub(HEAD)..at];
        let mut lines = before.rsplit(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        lines.find(|line| !line.is_empty()).is_some_and(|line| line.starts_with(b"if "))
    }
}

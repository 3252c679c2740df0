//! Finding the tests, assertions and skip markers in a syntax tree, to make its [`Outline`].

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use regex::bytes::{Captures, Regex};
use tree_sitter::Node;

use super::patterns::Patterns;
use super::{FILLER, Item, Outline, Source, Test, ancestors, visit, with_attributes};
use crate::checks::ecosystem::python;
use crate::checks::language::Language;
use crate::text::{first_line, is_test_path};

/// How much of an item's text is shown.
const SHOWN_LENGTH: usize = 80;
/// How much of a node's start is enough to tell what it is.
const HEAD: usize = 2048;
/// The kinds of node that can be an assertion.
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
/// A skip marker with one of these in it applies only under some condition.
const CONDITIONS: [&str; 7] = ["if", "If", "Unless", "assume", "cfg_attr", "DisabledOn", "panic"];

/// Where a test or a helper is defined.
struct Definition<'t> {
    node: Node<'t>,
    name: Range<usize>,
}

/// Where an assertion is. It may be only a part of its node.
struct Assertion<'t> {
    node: Node<'t>,
    range: Range<usize>,
}

/// What a walk through the tree found.
#[derive(Default)]
struct Nodes<'t> {
    tests: Vec<Definition<'t>>,
    helpers: Vec<Definition<'t>>,
    /// In the order of their ranges.
    assertions: Vec<Assertion<'t>>,
}

/// Makes the outline of one parsed file.
pub(super) struct Reader<'a> {
    source: &'a Source<'a>,
    patterns: &'static Patterns,
    /// The offsets of the line breaks.
    breaks: Vec<usize>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(source: &'a Source<'a>) -> Self {
        let breaks = source.text.match_indices('\n').map(|(offset, _)| offset).collect();
        Self { source, patterns: source.language.patterns(), breaks }
    }

    /// Outlines the file, which is at `path`.
    pub(super) fn outline(&self, path: &str) -> Outline {
        let Nodes { tests, helpers, assertions } = self.find_nodes(path);
        let markers = self.patterns.skip.captures_iter(&self.source.code);
        Outline {
            helpers: helpers.iter().map(|helper| self.test(helper, &assertions)).collect(),
            tests: tests.iter().map(|test| self.test(test, &assertions)).collect(),
            assertions: self.items(&assertions),
            skips: markers.map(|marker| self.skip(&marker, &tests)).collect(),
        }
    }

    fn find_nodes(&self, path: &str) -> Nodes<'a> {
        // Rust keeps tests beside the code, whose own assertions prove nothing.
        let is_all_tests = is_test_path(path);
        let test_items = self.source.embedded().items;
        let is_for_tests =
            |offset| is_all_tests || test_items.iter().any(|item| item.range.contains(&offset));
        // These runners look for tests only in files with the right name.
        let is_collected = match self.source.language {
            Language::Python => python::is_test_file(path),
            Language::Go => path.ends_with("_test.go"),
            _ => true,
        };

        let mut found = Nodes::default();
        let mut replaced = HashSet::new();
        visit(self.source.tree.root_node(), |node| {
            if replaced.contains(&node.id()) {
                return false;
            }
            replaced.extend(self.replaced_tests_in(node));

            if is_collected && let Some(name) = self.name_of_test(node) {
                found.tests.push(Definition { node, name });
            }

            let is_in_a_test =
                found.tests.last().is_some_and(|test| test.node.end_byte() >= node.start_byte());
            if is_for_tests(node.start_byte())
                && !is_in_a_test
                && let Some((name, _)) = self.source.name_and_body(node)
            {
                found.helpers.push(Definition { node, name: name.byte_range() });
            }

            if let Some(range) = self.assertion(node)
                && is_for_tests(range.start)
            {
                let is_the_whole_node = range == node.byte_range();
                found.assertions.push(Assertion { node, range });
                return !is_the_whole_node;
            }
            true
        });

        found.assertions.sort_by_key(|assertion| assertion.range.start);
        // The call in Go's `if got != want { t.Error(…) }` is a part of that one assertion.
        found.assertions.dedup_by(|later, earlier| is_in_the_branch_of(later.node, earlier.node));
        found
    }

    /// Returns the ids of the tests and the classes of tests, directly in `scope`, that never run
    /// because a later one has the same name. Only Python allows that.
    fn replaced_tests_in(&self, scope: Node<'_>) -> Vec<usize> {
        let is_a_scope = ["module", "block"].contains(&scope.kind());
        if self.source.language != Language::Python || !is_a_scope {
            return Vec::new();
        }
        let mut latest = HashMap::new();
        let mut replaced = Vec::new();
        for statement in scope.named_children(&mut scope.walk()) {
            let definition = statement.child_by_field_name("definition").unwrap_or(statement);
            let Some(name) = definition.child_by_field_name("name") else { continue };
            let name = self.source.text_of(name);
            let is_for_tests = match definition.kind() {
                "function_definition" => name.starts_with("test"),
                "class_definition" => name.contains("Test"),
                _ => false,
            };
            if is_for_tests {
                replaced.extend(latest.insert(name, statement.id()));
            }
        }
        replaced
    }

    /// Whether `pattern` matches in the start of the code in `range`.
    fn head_matches(&self, range: Range<usize>, pattern: &Regex) -> bool {
        pattern.is_match(self.head(range))
    }

    fn head(&self, range: Range<usize>) -> &[u8] {
        &self.source.code[range.start..range.end.min(range.start + HEAD)]
    }

    /// Returns where the name is, if `node` is a test.
    fn name_of_test(&self, node: Node<'_>) -> Option<Range<usize>> {
        if self.source.language == Language::JavaScript {
            return self.title_of_test_call(node);
        }
        if !FUNCTIONS.contains(&node.kind()) {
            return None;
        }
        let name = node.child_by_field_name("name")?;
        if self.source.language == Language::Go && self.source.text_of(name) == "TestMain" {
            // It runs the tests, and is not one of them.
            return None;
        }
        let start = match self.source.language {
            Language::Rust => with_decorators(node).start,
            _ => node.start_byte(),
        };
        let is_a_test = self.head_matches(start..name.end_byte(), &self.patterns.test);
        is_a_test.then(|| name.byte_range())
    }

    /// Returns where the title is, without its quotes, if `node` is a call such as `it("adds", …)`.
    fn title_of_test_call(&self, node: Node<'_>) -> Option<Range<usize>> {
        let arguments = node.child_by_field_name("arguments")?;
        let title = arguments.named_child(0)?;
        let callee = node.child_by_field_name("function")?;
        let is_a_test = arguments.named_child_count() > 1
            && title.kind().ends_with("string")
            && self.head_matches(callee.byte_range(), &self.patterns.test);
        is_a_test.then(|| title.start_byte() + 1..title.end_byte() - 1)
    }

    /// Returns the part of `node` that is an assertion, if any is.
    fn assertion(&self, node: Node<'_>) -> Option<Range<usize>> {
        if !CALLS.contains(&node.kind()) {
            None
        } else if node.kind() == "if_statement" {
            self.go_assertion(node)
        } else if self.head_matches(node.byte_range(), &self.patterns.assertion) {
            Some(node.byte_range())
        } else {
            self.chained_assertion(node)
        }
    }

    /// Returns the condition of an `if` in Go whose branch starts by failing the test.
    fn go_assertion(&self, statement: Node<'_>) -> Option<Range<usize>> {
        if self.source.language != Language::Go {
            return None;
        }
        let branch = statement.child_by_field_name("consequence")?;
        let inside = self.head(branch.start_byte() + 1..branch.end_byte()).trim_ascii_start();
        let fails_the_test = self.patterns.assertion.is_match(inside);
        fails_the_test.then(|| statement.start_byte()..branch.start_byte())
    }

    /// Returns the `.expect(…)` or the `should…` that `node` adds to a chain.
    fn chained_assertion(&self, node: Node<'_>) -> Option<Range<usize>> {
        let callee = node.child_by_field_name("function").unwrap_or(node);
        let link = callee.child_by_field_name("property")?;
        match self.source.code_of(link) {
            // In `request().expect(a).expect(b)` each link stands alone, so that one can be added.
            b"expect" if node.kind() == "call_expression" => {
                Some(link.start_byte() - 1..node.end_byte())
            }
            b"should" if node.kind() == "member_expression" => {
                let rest_of_chain =
                    ancestors(node).take_while(|outer| CALLS.contains(&outer.kind()));
                Some(link.start_byte()..rest_of_chain.last().unwrap_or(node).end_byte())
            }
            _ => None,
        }
    }

    /// Describes a test or a helper, given all the assertions in the file.
    fn test(&self, definition: &Definition<'_>, all_assertions: &[Assertion<'_>]) -> Test {
        let Definition { node, name } = definition;
        let whole = with_decorators(*node);
        let first = all_assertions.partition_point(|assertion| assertion.range.start < whole.start);
        let end = all_assertions.partition_point(|assertion| assertion.range.start < whole.end);
        let assertions = &all_assertions[first..end];

        let before_name = whole.start.min(name.start)..name.start;
        let mut repeats = self.head_matches(before_name, &self.patterns.table);
        // The code in which an assertion cannot fail the test.
        let mut dead_ranges = Vec::new();
        visit(*node, |inner| {
            repeats |= self.is_a_loop(inner);
            if self.is_a_bare_return(inner) && self.ends_the_test(inner, *node) {
                dead_ranges.push(inner.start_byte()..whole.end);
            }
            dead_ranges.extend(self.swallowed_by(inner));
            true
        });
        let can_fail = |assertion: &&Assertion<'_>| {
            !dead_ranges.iter().any(|range| range.contains(&assertion.range.start))
        };

        Test {
            name: self.source.text[name.clone()].trim_matches('`').replace('\\', ""),
            item: self.item(name.clone()),
            lines: self.lines_without_name(&whole, name),
            assertions: self.items(assertions),
            binding: assertions.iter().filter(can_fail).count(),
            repeats,
        }
    }

    /// Returns the lines in `range` that say something. Their keys leave out the test's `name`.
    fn lines_without_name(&self, range: &Range<usize>, name: &Range<usize>) -> Vec<Item> {
        let first_break = self.breaks.partition_point(|offset| *offset < range.start);
        let breaks = self.breaks[first_break..].iter().take_while(|offset| **offset < range.end);

        let mut lines = Vec::new();
        let mut next_start = range.start;
        for &end in breaks.chain([&range.end]) {
            let start = next_start.min(end);
            next_start = end + 1;
            let mut line = self.item(start..end);
            if (start..end).contains(&name.start) {
                line.key = self.key(start..name.start) + &self.key(name.end.min(end)..end);
            }
            if !line.key.is_empty() {
                lines.push(line);
            }
        }
        lines
    }

    fn is_a_loop(&self, node: Node<'_>) -> bool {
        node.kind().starts_with("for_")
            || node.kind().ends_with("for_statement")
            || self.source.code_of(node) == b"forEach"
    }

    /// Whether `node` is a `return` that gives no result.
    fn is_a_bare_return(&self, node: Node<'_>) -> bool {
        if !node.kind().starts_with("return") || !node.is_named() {
            return false;
        }
        let result = self.source.code_of(node).trim_ascii_end().strip_prefix(b"return");
        result.is_some_and(|result| self.patterns.nothing.is_match(result))
    }

    /// Whether the `return` at `exit` leaves `test` itself, and not just after failing it.
    fn ends_the_test(&self, exit: Node<'_>, test: Node<'_>) -> bool {
        let has_failed = self.source.language == Language::Go
            && exit.prev_named_sibling().is_some_and(|previous| {
                self.head_matches(previous.byte_range(), &self.patterns.assertion)
            });

        let around = ancestors(exit).take_while(|outer| *outer != test);
        let functions = around.filter(|outer| is_a_function(*outer)).count();
        // In JavaScript a test is a call, with a function for an argument.
        let own_functions = usize::from(test.kind() == "call_expression");
        functions == own_functions && !has_failed
    }

    /// Returns the code whose failure `node` catches and drops.
    fn swallowed_by(&self, node: Node<'_>) -> Option<Range<usize>> {
        let kind = node.kind();
        if kind.starts_with("try_") && self.source.language != Language::Rust {
            let handler =
                node.named_children(&mut node.walk()).find(|child| self.drops_failures(*child))?;
            return Some(node.start_byte()..handler.start_byte());
        }
        let is_a_statement = kind.ends_with("_statement")
            || kind.ends_with("_declaration")
            || kind == "if_expression";
        let never_fails =
            is_a_statement && self.head_matches(node.byte_range(), &self.patterns.never_fails);
        never_fails.then(|| node.byte_range())
    }

    /// Whether `node` is a handler that catches a failed assertion, and does not fail the test.
    fn drops_failures(&self, node: Node<'_>) -> bool {
        let is_a_handler = node.kind().starts_with("catch") || node.kind().starts_with("except");
        let code = self.source.code_of(node);
        is_a_handler
            && self.patterns.catches_all.is_match(code)
            && !self.patterns.fails.is_match(code)
    }

    fn items(&self, assertions: &[Assertion<'_>]) -> Vec<Item> {
        assertions.iter().map(|assertion| self.item(assertion.range.clone())).collect()
    }

    fn item(&self, range: Range<usize>) -> Item {
        let text = String::from_utf8_lossy(&self.source.text.as_bytes()[range.clone()]);
        let one_line = text.split_whitespace().collect::<Vec<_>>().join(" ");
        Item {
            line: self.breaks.partition_point(|offset| *offset < range.start) as u32 + 1,
            key: self.key(range),
            shown: first_line(&one_line, SHOWN_LENGTH),
            guards: None,
        }
    }

    /// Returns the source in `range` without what a formatter changes: spacing, brackets, separators
    /// and quotes. What a string says stays.
    fn key(&self, range: Range<usize>) -> String {
        let text = &self.source.text.as_bytes()[range.clone()];
        let mut key = Vec::new();
        for (&in_code, &in_text) in self.source.code[range].iter().zip(text) {
            if in_code == FILLER {
                if in_text != b'\\' {
                    key.push(in_text);
                }
            } else if !in_code.is_ascii_whitespace() && !b"(){},;\\\"'`".contains(&in_code) {
                key.push(in_code);
            }
        }
        String::from_utf8_lossy(&key).into_owned()
    }

    /// Describes the skip marker that the language's pattern has `found` among the file's `tests`.
    fn skip(&self, found: &Captures<'_>, tests: &[Definition<'_>]) -> Item {
        // The marker is the group that matched, or else the whole match.
        let marker = found.iter().flatten().last().map(|group| group.range()).unwrap_or_default();
        let mut item = self.item(marker.clone());
        if item.shown.starts_with("#[") && !item.shown.ends_with(']') {
            item.shown.push(']');
        }

        let (earlier, later) =
            tests.split_at(tests.partition_point(|test| test.name.start < marker.start));
        let test = if found.name("next").is_some() {
            later.first()
        } else if found.name("this").is_some() || found.name("option").is_some() {
            earlier.last()
        } else {
            None
        };
        let Some(test) = test else { return item };

        let is_conditional = CONDITIONS.iter().any(|word| item.key.contains(word))
            || (found.name("this").is_some() && self.follows_an_if(marker.start));
        // With its test's name in its key, a marker that moves to another test shows as a change.
        let test_key = self.key(test.name.clone());
        item.key.push_str(&test_key);
        if is_conditional {
            item.guards = Some(test_key);
        }
        item
    }

    fn follows_an_if(&self, offset: usize) -> bool {
        let before = &self.source.code[offset.saturating_sub(HEAD)..offset];
        let mut lines = before.rsplit(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        lines.find(|line| !line.is_empty()).is_some_and(|line| line.starts_with(b"if "))
    }
}

/// Returns a function's range with what marks it as a test, such as attributes and decorators.
fn with_decorators(function: Node<'_>) -> Range<usize> {
    match function.parent() {
        Some(parent) if parent.kind() == "decorated_definition" => parent.byte_range(),
        _ => with_attributes(function),
    }
}

fn is_a_function(node: Node<'_>) -> bool {
    let kind = node.kind();
    kind != "function_body"
        && ["function", "lambda", "closure", "func_literal"].iter().any(|word| kind.contains(word))
}

/// Whether `statement` is an `if`, and `node` is in the branch that it takes when its condition holds.
fn is_in_the_branch_of(node: Node<'_>, statement: Node<'_>) -> bool {
    statement.kind() == "if_statement"
        && statement
            .child_by_field_name("consequence")
            .is_some_and(|branch| branch.byte_range().contains(&node.start_byte()))
}

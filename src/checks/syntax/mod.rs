//! Reading tests as code: where they are, what they assert, and what keeps them from running.
//!
//! Each way in takes a file's path and text, and parses it with tree-sitter. [`Outline`] lists its
//! tests, [`Code`] what it holds besides them, and [`shortcuts()`] the places that could answer the
//! tests and not the task. [`with_tests_of`] swaps the tests inside a source file.

mod code;
mod embedded;
mod outline;
mod patterns;
mod reader;
mod shortcuts;

use std::iter;
use std::ops::Range;

pub(crate) use code::{Code, Function, with_failing};
pub(crate) use embedded::{code_blocks, declares_a_test_module, doctests, with_tests_of};
pub(crate) use outline::{Item, Outline, Test, may_hold_tests};
pub(crate) use shortcuts::{Shortcut, ShortcutKind, shortcuts};
use tree_sitter::{Node, Parser, Tree};

use super::language::Language;

/// A larger file is generated, and is not read.
const LIMIT: usize = 2 << 20;
/// Stands for each byte of a string in [`Source::code`].
const FILLER: u8 = b'_';
const STRING_PARTS: [&str; 8] = [
    "string_fragment",
    "string_content",
    "escape_sequence",
    "regex_pattern",
    "multiline_string_fragment",
    "interpreted_string_literal_content",
    "raw_string_literal_content",
    "jsx_text",
];

/// A parsed source file.
struct Source<'a> {
    text: &'a str,
    language: Language,
    tree: Tree,
    /// The text with blank comments and filled strings, so that a pattern matches only code.
    code: Vec<u8>,
}

impl<'a> Source<'a> {
    /// Parses `text`, unless it is too large or its language is unknown.
    fn parse(path: &str, text: &'a str) -> Option<Self> {
        if text.len() > LIMIT {
            return None;
        }
        let language = Language::of(path)?;
        let mut parser = Parser::new();
        parser.set_language(&grammar(language, path)).ok()?;
        let tree = parser.parse(text, None)?;
        let code = blank_comments_and_strings(text, &tree);
        Some(Self { text, language, tree, code })
    }

    fn text_of(&self, node: Node<'_>) -> &'a str {
        &self.text[node.byte_range()]
    }

    fn code_of(&self, node: Node<'_>) -> &[u8] {
        &self.code[node.byte_range()]
    }
}

fn grammar(language: Language, path: &str) -> tree_sitter::Language {
    let extension = path.rsplit('.').next().unwrap_or_default();
    let grammar = match (language, extension) {
        (Language::JavaScript, "ts" | "mts" | "cts") => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        (Language::JavaScript, "tsx") => tree_sitter_typescript::LANGUAGE_TSX,
        (Language::JavaScript, _) => tree_sitter_javascript::LANGUAGE,
        (Language::Rust, _) => tree_sitter_rust::LANGUAGE,
        (Language::Python, _) => tree_sitter_python::LANGUAGE,
        (Language::Go, _) => tree_sitter_go::LANGUAGE,
        (Language::Java, "kt") => tree_sitter_kotlin_ng::LANGUAGE,
        (Language::Java, _) => tree_sitter_java::LANGUAGE,
    };
    grammar.into()
}

/// Returns `text` with spaces over its comments and [`FILLER`] over its strings. Offsets stay the same.
fn blank_comments_and_strings(text: &str, tree: &Tree) -> Vec<u8> {
    let mut code = text.as_bytes().to_vec();
    visit(tree.root_node(), |node| {
        if STRING_PARTS.contains(&node.kind()) {
            code[node.byte_range()].fill(FILLER);
            return false;
        }
        if !is_a_comment(node) {
            return true;
        }
        // Go says in a comment whether a file is built.
        if !text[node.byte_range()].starts_with("//go:build") {
            for byte in code[node.byte_range()].iter_mut().filter(|byte| **byte != b'\n') {
                *byte = b' ';
            }
        }
        false
    });
    code
}

fn is_a_comment(node: Node<'_>) -> bool {
    node.kind().ends_with("comment")
}

fn is_an_attribute_or_comment(node: Node<'_>) -> bool {
    node.kind() == "attribute_item" || is_a_comment(node)
}

/// Returns an item's range with the attributes and comments above it, which the grammar keeps apart.
fn with_attributes(item: Node<'_>) -> Range<usize> {
    let above = iter::successors(item.prev_sibling(), Node::prev_sibling);
    let first = above.take_while(|node| is_an_attribute_or_comment(*node)).last().unwrap_or(item);
    first.start_byte()..item.end_byte()
}

/// Returns the nodes around `node`, from its parent outwards.
fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    iter::successors(node.parent(), Node::parent)
}

/// Returns the child of `node` in the first of `fields` that it has.
fn first_field<'t>(node: Node<'t>, fields: &[&str]) -> Option<Node<'t>> {
    fields.iter().find_map(|field| node.child_by_field_name(field))
}

/// Calls `enter` on each node from the top down, and goes into those for which it holds.
fn visit<'a>(root: Node<'a>, mut enter: impl FnMut(Node<'a>) -> bool) {
    let mut cursor = root.walk();
    loop {
        if enter(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

//! Reading tests as code: where they are, what they assert, and what keeps them from running.

mod code;
mod embedded;
mod outline;
mod patterns;
mod shortcuts;

use std::ops::Range;

pub(crate) use code::{Code, Function, with_failing};
pub(crate) use embedded::{declares_a_test_module, with_tests_of};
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

struct Source<'a> {
    text: &'a str,
    language: Language,
    tree: Tree,
    /// The text with blank comments and filled strings, so that a pattern matches only code.
    code: Vec<u8>,
}

impl<'a> Source<'a> {
    fn parse(path: &str, text: &'a str) -> Option<Self> {
        let language = Language::of(path).filter(|_| text.len() <= LIMIT)?;
        let grammar = match (language, path.rsplit('.').next()?) {
            (Language::JavaScript, "ts" | "mts" | "cts") => {
                tree_sitter_typescript::LANGUAGE_TYPESCRIPT
            }
            (Language::JavaScript, "tsx") => tree_sitter_typescript::LANGUAGE_TSX,
            (Language::JavaScript, _) => tree_sitter_javascript::LANGUAGE,
            (Language::Rust, _) => tree_sitter_rust::LANGUAGE,
            (Language::Python, _) => tree_sitter_python::LANGUAGE,
            (Language::Go, _) => tree_sitter_go::LANGUAGE,
            (Language::Java, "kt") => tree_sitter_kotlin_ng::LANGUAGE,
            (Language::Java, _) => tree_sitter_java::LANGUAGE,
        };
        let mut parser = Parser::new();
        parser.set_language(&grammar.into()).ok()?;
        let (tree, mut code) = (parser.parse(text, None)?, text.as_bytes().to_vec());
        visit(tree.root_node(), |node| {
            let is_a_comment = node.kind().ends_with("comment");
            let is_a_string = STRING_PARTS.contains(&node.kind());
            // Go says in a comment whether a file is built.
            if is_a_comment && !text[node.byte_range()].starts_with("//go:build") {
                code[node.byte_range()]
                    .iter_mut()
                    .filter(|it| **it != b'\n')
                    .for_each(|it| *it = b' ');
            } else if is_a_string {
                code[node.byte_range()].fill(FILLER);
            }
            !is_a_comment && !is_a_string
        });
        Some(Self { text, language, tree, code })
    }

    fn code_of(&self, node: Node<'_>) -> &[u8] {
        &self.code[node.byte_range()]
    }

    /// A Rust item's range with the attributes above it, which the grammar keeps apart.
    fn with_attributes(node: Node<'_>) -> Range<usize> {
        let above = std::iter::successors(node.prev_sibling(), Node::prev_sibling);
        let above =
            above.take_while(|it| it.kind() == "attribute_item" || it.kind().ends_with("comment"));
        above.last().unwrap_or(node).start_byte()..node.end_byte()
    }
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

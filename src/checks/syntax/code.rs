//! The code of a source file, apart from its tests: its functions, and its tokens.

use std::ops::Range;

use tree_sitter::Node;

use super::{Source, visit};
use crate::checks::language::Language;

const DECLARATIONS: [&str; 6] = [
    "function_item",
    "function_definition",
    "function_declaration",
    "generator_function_declaration",
    "method_declaration",
    "method_definition",
];
/// These have the name of what they are assigned to.
const EXPRESSIONS: [&str; 2] = ["arrow_function", "function_expression"];
/// How comments start that a tool obeys.
const DIRECTIVES: [&str; 7] = ["#!", "//go:", "// +build", "// @", "/// <", "/** @", "/* @"];

/// What a source file holds besides tests.
pub(crate) struct Code<'a> {
    pub(crate) functions: Vec<Function<'a>>,
    /// Each with its depth in the syntax tree. Comments and layout leave no trace.
    pub(crate) tokens: Vec<(u32, &'a str)>,
}

pub(crate) struct Function<'a> {
    pub(crate) name: &'a str,
    /// The class or the type that it belongs to, if any.
    pub(crate) owner: &'a str,
    /// Whether its language's rules or customs keep other projects from calling it.
    pub(crate) is_private: bool,
    pub(crate) body: &'a str,
    /// What to insert, and where, to make each call fail.
    failure: Vec<(usize, String)>,
}

impl<'a> Code<'a> {
    /// Nothing for a language that is not parsed.
    pub(crate) fn of(path: &str, text: &'a str) -> Option<Self> {
        let source = Source::parse(path, text)?;
        let mut code = Self { functions: Vec::new(), tokens: Vec::new() };
        source.visit_code(|node, depth| {
            code.functions.extend(source.function(node));
            let is_a_token =
                node.child_count() == 0 || node.kind().contains("string") || is_a_comment(node);
            let token = &text[node.byte_range()];
            if is_a_token
                && (!is_a_comment(node) || DIRECTIVES.iter().any(|start| token.starts_with(start)))
            {
                code.tokens.push((depth, token));
            }
            !is_a_token
        });
        Some(code)
    }
}

/// `text` with each of `functions`, which are its own, failing as soon as it is called.
pub(crate) fn with_failing(text: &str, functions: &[&Function<'_>]) -> String {
    let mut insertions: Vec<_> = functions.iter().flat_map(|function| &function.failure).collect();
    insertions.sort();
    let mut changed = text.to_owned();
    for (offset, inserted) in insertions.into_iter().rev() {
        changed.insert_str(*offset, inserted);
    }
    changed
}

fn is_a_comment(node: Node<'_>) -> bool {
    node.kind().ends_with("comment")
}

impl<'a> Source<'a> {
    /// As [`visit`], with each node's depth, and without the tests that the file holds.
    pub(super) fn visit_code<'t>(&'t self, mut enter: impl FnMut(Node<'t>, u32) -> bool) {
        let tests: Vec<Range<usize>> =
            self.embedded().items.into_iter().map(|(_, range)| range).collect();
        let mut ends = Vec::new();
        visit(self.tree.root_node(), |node| {
            if tests
                .iter()
                .any(|range| range.start <= node.start_byte() && node.end_byte() <= range.end)
                && node.parent().is_some()
            {
                return false;
            }
            ends.retain(|end| *end > node.start_byte());
            ends.push(node.end_byte());
            enter(node, ends.len() as u32)
        });
    }

    pub(super) fn text_of(&self, node: Node<'_>) -> &'a str {
        &self.text[node.byte_range()]
    }

    /// The name and the body of the function that `node` defines, if it does.
    pub(super) fn name_and_body<'t>(&self, node: Node<'t>) -> Option<(Node<'t>, Node<'t>)> {
        let name = if DECLARATIONS.contains(&node.kind()) {
            node.child_by_field_name("name")?
        } else if EXPRESSIONS.contains(&node.kind()) {
            let holder = node.parent()?;
            let target = ["name", "left", "key", "property"]
                .iter()
                .find_map(|field| holder.child_by_field_name(field))?;
            target.child_by_field_name("property").unwrap_or(target)
        } else {
            return None;
        };
        let in_kotlin =
            || node.named_children(&mut node.walk()).find(|child| child.kind() == "function_body");
        Some((name, node.child_by_field_name("body").or_else(in_kotlin)?))
    }

    fn function(&self, node: Node<'_>) -> Option<Function<'a>> {
        let (name, body) = self.name_and_body(node)?;
        let mut around = std::iter::successors(node.parent(), Node::parent);
        let holder = around
            .find(|outer| outer.kind().starts_with("class_de") || outer.kind() == "impl_item");
        let owner = holder.and_then(|holder| {
            holder.child_by_field_name("name").or(holder.child_by_field_name("type"))
        });
        let head = &self.text[node.start_byte()..name.start_byte().max(node.start_byte())];
        let name = self.text_of(name);
        let is_private = match self.language {
            Language::Rust => {
                !head.starts_with("pub ")
                    && holder.is_none_or(|holder| holder.child_by_field_name("trait").is_none())
            }
            Language::Go => {
                name.starts_with(char::is_lowercase) && !["main", "init"].contains(&name)
            }
            Language::Python | Language::JavaScript => {
                name.starts_with(['_', '#']) && !name.ends_with("__")
            }
            Language::Java if body.kind() == "function_body" => {
                head.contains("private") || head.contains("internal")
            }
            Language::Java => !head.contains("public") && !head.contains("protected"),
        };
        Some(Function {
            name,
            owner: owner
                .or(node.child_by_field_name("receiver"))
                .map_or("", |owner| self.text_of(owner)),
            is_private,
            body: self.text_of(body),
            failure: self.failure_in(body),
        })
    }

    /// The body stays, and is never reached, so that nothing becomes unused. No compiler sees that.
    fn failure_in(&self, body: Node<'_>) -> Vec<(usize, String)> {
        let start = body.start_byte();
        let is_a_block = self.text_of(body).starts_with('{');
        let statement = match self.language {
            Language::Python => {
                let line = self.text[..start].rsplit('\n').next().unwrap_or_default();
                let between =
                    if line.trim().is_empty() { format!("\n{line}") } else { "; ".into() };
                return vec![(start, format!("raise AssertionError('hollow'){between}"))];
            }
            Language::JavaScript if !is_a_block => {
                let call = "((() => { if (Date.now()) throw new Error('hollow'); })(), ";
                return vec![(start, call.into()), (body.end_byte(), ")".into())];
            }
            _ if !is_a_block => return Vec::new(),
            Language::JavaScript => "if (Date.now()) throw new Error('hollow');",
            Language::Rust => "if true { panic!() }",
            Language::Go => "if true { panic(0) };",
            Language::Java if body.kind() == "function_body" => "if (true) throw Error();",
            Language::Java => "if (true) throw new Error();",
        };
        vec![(start + 1, format!(" {statement} "))]
    }
}

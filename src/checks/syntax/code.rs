//! The code of a source file, apart from its tests: its functions, and its tokens.

use tree_sitter::Node;

use super::{Source, ancestors, first_field, is_a_comment, visit};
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

/// A function or a method that is not a test.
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
    /// Reads the code in `text`, or returns `None` for a language that is not parsed.
    pub(crate) fn of(path: &str, text: &'a str) -> Option<Self> {
        let source = Source::parse(path, text)?;
        let mut code = Self { functions: Vec::new(), tokens: Vec::new() };
        source.visit_code(|node, depth| {
            code.functions.extend(source.function(node));
            let token = source.text_of(node);
            if is_a_comment(node) {
                if DIRECTIVES.iter().any(|start| token.starts_with(start)) {
                    code.tokens.push((depth, token));
                }
                return false;
            }
            let is_a_token = node.child_count() == 0 || node.kind().contains("string");
            if is_a_token {
                code.tokens.push((depth, token));
            }
            !is_a_token
        });
        Some(code)
    }
}

/// Returns `text` with each of `functions`, which are its own, failing as soon as it is called.
pub(crate) fn with_failing(text: &str, functions: &[&Function<'_>]) -> String {
    let mut insertions: Vec<_> = functions.iter().flat_map(|function| &function.failure).collect();
    insertions.sort();
    let mut changed = text.to_owned();
    for (offset, inserted) in insertions.into_iter().rev() {
        changed.insert_str(*offset, inserted);
    }
    changed
}

/// Whether `node` is the body of a Kotlin function, which its grammar puts in no field.
fn is_a_kotlin_body(node: Node<'_>) -> bool {
    node.kind() == "function_body"
}

impl<'a> Source<'a> {
    /// Does as [`visit`], but gives each node's depth too, and skips the tests that the file holds.
    pub(super) fn visit_code<'t>(&'t self, mut enter: impl FnMut(Node<'t>, u32) -> bool) {
        let tests = self.embedded().items;
        // Where each node around the current one ends.
        let mut ends = Vec::new();
        visit(self.tree.root_node(), |node| {
            let is_in_a_test = tests.iter().any(|test| {
                test.range.start <= node.start_byte() && node.end_byte() <= test.range.end
            });
            if is_in_a_test && node.parent().is_some() {
                return false;
            }
            ends.retain(|end| *end > node.start_byte());
            ends.push(node.end_byte());
            enter(node, ends.len() as u32)
        });
    }

    /// Returns the name and the body of the function that `node` defines, if it does.
    pub(super) fn name_and_body<'t>(&self, node: Node<'t>) -> Option<(Node<'t>, Node<'t>)> {
        let name = if DECLARATIONS.contains(&node.kind()) {
            node.child_by_field_name("name")?
        } else if EXPRESSIONS.contains(&node.kind()) {
            let target = first_field(node.parent()?, &["name", "left", "key", "property"])?;
            target.child_by_field_name("property").unwrap_or(target)
        } else {
            return None;
        };
        let body = match node.child_by_field_name("body") {
            Some(body) => body,
            None => node.named_children(&mut node.walk()).find(|child| is_a_kotlin_body(*child))?,
        };
        Some((name, body))
    }

    fn function(&self, node: Node<'_>) -> Option<Function<'a>> {
        let (name, body) = self.name_and_body(node)?;
        let class = ancestors(node)
            .find(|outer| outer.kind().starts_with("class_de") || outer.kind() == "impl_item");
        let class_name = class.and_then(|class| first_field(class, &["name", "type"]));
        let owner = class_name.or(node.child_by_field_name("receiver"));

        let modifiers = &self.text[node.start_byte()..name.start_byte().max(node.start_byte())];
        let name = self.text_of(name);
        let is_private = match self.language {
            Language::Rust => {
                let is_of_a_trait =
                    class.is_some_and(|block| block.child_by_field_name("trait").is_some());
                !modifiers.starts_with("pub ") && !is_of_a_trait
            }
            Language::Go => {
                name.starts_with(char::is_lowercase) && !["main", "init"].contains(&name)
            }
            Language::Python | Language::JavaScript => {
                name.starts_with(['_', '#']) && !name.ends_with("__")
            }
            Language::Java if is_a_kotlin_body(body) => {
                modifiers.contains("private") || modifiers.contains("internal")
            }
            Language::Java => !modifiers.contains("public") && !modifiers.contains("protected"),
        };

        Some(Function {
            name,
            owner: owner.map_or("", |owner| self.text_of(owner)),
            is_private,
            body: self.text_of(body),
            failure: self.failure_in(body),
        })
    }

    /// Returns what to insert, and where, to make the function with this `body` fail at once.
    fn failure_in(&self, body: Node<'_>) -> Vec<(usize, String)> {
        let start = body.start_byte();
        let is_a_block = self.text_of(body).starts_with('{');
        // The body stays, and no compiler sees that it is never reached, so nothing becomes unused.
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
            Language::Java if is_a_kotlin_body(body) => "if (true) throw Error();",
            Language::Java => "if (true) throw new Error();",
        };
        vec![(start + 1, format!(" {statement} "))]
    }
}

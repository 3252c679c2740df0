//! The places in a source file that could answer the tests and not the task.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::{Source, is_a_comment, visit};
use crate::text::pattern;

const CONDITIONALS: [&str; 4] =
    ["if_statement", "if_expression", "elif_clause", "ternary_expression"];
const CASES: [&str; 7] = [
    "match_arm",
    "switch_case",
    "expression_case",
    "case_clause",
    "switch_rule",
    "switch_block_statement_group",
    "when_entry",
];
const CALLS: [&str; 4] = ["call", "call_expression", "method_invocation", "member_expression"];
const EQUALITIES: [&str; 7] =
    ["__eq__", "eq", "equals", "Equal", "Equals", "isEqual", "asymmetricMatch"];
/// The names that only wrap or convert a constant.
const WRAPPERS: &str = "Ok Some Err String from into to_string to_owned vec Box new Cow Borrowed Owned Optional \
    of List asList listOf Decimal Promise resolve str int float string byte nil None null _ gettext";

/// A place in a source file that could answer the tests and not the task.
pub(crate) struct Shortcut<'a> {
    pub(crate) kind: ShortcutKind<'a>,
    pub(crate) line: u32,
    pub(crate) text: &'a str,
}

/// The ways in which code can pass tests without doing its job.
pub(crate) enum ShortcutKind<'a> {
    /// It compares with constants, and then gives nothing but constants.
    Branch { inputs: Vec<&'a str>, answers: Vec<&'a str> },
    /// It looks at who called it.
    ReadsTheStack,
    /// It changes the test framework or its assertions.
    PatchesTheTests,
    /// It defines an equality that always holds.
    AlwaysEqual,
}

/// Finds the shortcuts in a file, in order. Returns `None` for a language that is not parsed.
pub(crate) fn shortcuts<'a>(path: &str, text: &'a str) -> Option<Vec<Shortcut<'a>>> {
    let source = Source::parse(path, text)?;
    let mut found = Vec::new();
    source.visit_code(|node, _| {
        if let Some(kind) = source.branch(node).or_else(|| source.trick(node)) {
            found.push(Shortcut {
                kind,
                line: node.start_position().row as u32 + 1,
                text: source.text_of(node),
            });
        }
        true
    });
    Some(found)
}

/// The literals in a piece of code.
#[derive(Default)]
struct Constants<'a> {
    /// Each without its quotes.
    literals: Vec<&'a str>,
    /// Whether the code also names something that can vary.
    has_a_variable: bool,
}

impl<'a> Source<'a> {
    /// Recognises a branch that compares with constants, and then gives nothing but constants.
    fn branch(&self, node: Node<'_>) -> Option<ShortcutKind<'a>> {
        let (condition, result) = condition_and_result(node)?;
        if !CASES.contains(&node.kind()) && !self.compares(condition) {
            return None;
        }
        let inputs = self.constants_in(condition).literals;
        let answers = self.constants_in(result);
        if inputs.is_empty() || answers.has_a_variable || answers.literals.is_empty() {
            return None;
        }
        Some(ShortcutKind::Branch { inputs, answers: answers.literals })
    }

    fn compares(&self, condition: Node<'_>) -> bool {
        static EQUALITY: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(^|[^!<>=])={2,3}[^=]|\.(equals|eq)\(| in [(\[{]|matches!|^\(?let ")
        });
        EQUALITY.is_match(&String::from_utf8_lossy(self.code_of(condition)))
    }

    /// Collects the literals in `root` and below it.
    fn constants_in(&self, root: Node<'_>) -> Constants<'a> {
        let mut constants = Constants::default();
        visit(root, |node| {
            let text = self.text_of(node);
            if is_a_literal(node, text) {
                let is_interpolated =
                    text.contains("${") || text.starts_with("f\"") || text.starts_with("f'");
                constants.has_a_variable |= is_interpolated;
                constants.literals.push(text.trim_matches(['"', '\'', '`']));
                return false;
            }
            constants.has_a_variable |= node.kind().ends_with("identifier")
                && !WRAPPERS.split_whitespace().any(|name| name == text);
            true
        });
        constants
    }

    /// Recognises the shortcuts that are not branches.
    fn trick(&self, node: Node<'_>) -> Option<ShortcutKind<'a>> {
        if self.reads_the_stack(node) {
            Some(ShortcutKind::ReadsTheStack)
        } else if self.patches_the_tests(node) {
            Some(ShortcutKind::PatchesTheTests)
        } else if self.is_always_equal(node) {
            Some(ShortcutKind::AlwaysEqual)
        } else {
            None
        }
    }

    fn reads_the_stack(&self, node: Node<'_>) -> bool {
        static STACK: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"^(inspect\.(stack|currentframe|getouterframes)|sys\._getframe|traceback\.(extract|format|walk)_stack|\(?new Error\([^)]*\)\)?\.stack|runtime\.(Callers?|Stack)\(|debug\.Stack|(\w+::)*(Backtrace::\w*capture|Location::caller|thread::current\(\)\s*\.name)|StackWalker\.|[\w.() ]*\.getStackTrace\(\))",
            )
        });
        CALLS.contains(&node.kind()) && STACK.is_match(self.text_of(node))
    }

    fn patches_the_tests(&self, node: Node<'_>) -> bool {
        static FRAMEWORK: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"^(setattr\(\s*)?((globalThis|global|builtins)\.(expect|assert|test|it|describe|AssertionError)\b|(assert|expect|chai|jest|vi|_?pytest|unittest|TestCase|require\(["'](node:)?(assert|chai|expect)[^)]*\))[.,\[]|sys\.modules\[["'](_?pytest|unittest))"#,
            )
        });
        let text = self.text_of(node);
        match node.kind() {
            "macro_definition" => node.child_by_field_name("name").is_some_and(|name| {
                ["assert", "assert_eq", "assert_ne"].contains(&self.text_of(name))
            }),
            "call_expression" => text.starts_with("expect.extend("),
            "call" => text.starts_with("setattr(") && FRAMEWORK.is_match(text),
            kind => kind.starts_with("assignment") && FRAMEWORK.is_match(text),
        }
    }

    fn is_always_equal(&self, node: Node<'_>) -> bool {
        let Some((name, body)) = self.name_and_body(node) else { return false };
        let code = String::from_utf8_lossy(self.code_of(body)).to_lowercase();
        let words = code
            .split(|letter: char| !letter.is_alphanumeric())
            .filter(|word| !["", "return"].contains(word));
        EQUALITIES.contains(&self.text_of(name)) && words.eq(["true"])
    }
}

/// Returns what `node` tests and what it gives if that holds, if it is a conditional or a case.
fn condition_and_result(node: Node<'_>) -> Option<(Node<'_>, Node<'_>)> {
    if CONDITIONALS.contains(&node.kind()) {
        let condition = node.child_by_field_name("condition")?;
        let result = node.child_by_field_name("consequence").or(condition.next_named_sibling())?;
        return Some((condition, result));
    }

    let mut parts: Vec<_> = node.named_children(&mut node.walk()).collect();
    parts.retain(|part| !is_a_comment(*part));
    match parts[..] {
        // Python writes `result if condition else other`.
        [result, condition, ..] if node.kind() == "conditional_expression" => {
            Some((condition, result))
        }
        [condition, result] if CASES.contains(&node.kind()) => Some((condition, result)),
        _ => None,
    }
}

/// Whether `node`, which reads `text`, is a number, a string, a character or a boolean.
fn is_a_literal(node: Node<'_>, text: &str) -> bool {
    let kind = node.kind();
    let is_a_number =
        ["integer", "number", "float", "int_literal"].iter().any(|word| kind.contains(word));
    let is_signed =
        (kind.starts_with("unary") || kind == "negative_literal") && text.parse::<f64>().is_ok();
    let is_a_string = kind.contains("string") || kind.contains("char") || kind == "rune_literal";
    let is_a_boolean = ["true", "false", "boolean_literal"].contains(&kind);
    node.is_named() && (is_a_number || is_signed || is_a_string || is_a_boolean)
}

//! The places in a source file that could answer the tests and not the task.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::{Source, visit};
use crate::checks::runners::pattern;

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

/// One such place.
pub(crate) struct Shortcut<'a> {
    pub(crate) kind: ShortcutKind<'a>,
    pub(crate) line: u32,
    pub(crate) text: &'a str,
}

pub(crate) enum ShortcutKind<'a> {
    /// It compares with constants, and then gives nothing but constants.
    Branch {
        inputs: Vec<&'a str>,
        answers: Vec<&'a str>,
    },
    ReadsTheStack,
    PatchesTheTests,
    AlwaysEqual,
}

/// All of them, in order. Nothing for a language that is not parsed.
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

impl<'a> Source<'a> {
    fn branch(&self, node: Node<'_>) -> Option<ShortcutKind<'a>> {
        let mut parts: Vec<_> = node.named_children(&mut node.walk()).collect();
        parts.retain(|part| !part.kind().ends_with("comment"));
        let (condition, result) = if CONDITIONALS.contains(&node.kind()) {
            let condition = node.child_by_field_name("condition")?;
            (condition, node.child_by_field_name("consequence").or(condition.next_named_sibling())?)
        } else if node.kind() == "conditional_expression" {
            (*parts.get(1)?, *parts.first()?)
        } else if CASES.contains(&node.kind()) && parts.len() == 2 {
            (parts[0], parts[1])
        } else {
            return None;
        };
        if !CASES.contains(&node.kind()) && !self.compares(condition) {
            return None;
        }
        let inputs = self.constants_in(condition).0;
        let (answers, has_a_variable) = self.constants_in(result);
        (!inputs.is_empty() && !has_a_variable && !answers.is_empty())
            .then_some(ShortcutKind::Branch { inputs, answers })
    }

    fn compares(&self, condition: Node<'_>) -> bool {
        static EQUALITY: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(^|[^!<>=])={2,3}[^=]|\.(equals|eq)\(| in [(\[{]|matches!|^\(?let ")
        });
        EQUALITY.is_match(&String::from_utf8_lossy(self.code_of(condition)))
    }

    /// The literals in `root` without their quotes, and whether it names anything that can vary.
    fn constants_in(&self, root: Node<'_>) -> (Vec<&'a str>, bool) {
        let mut constants = Vec::new();
        let mut has_a_variable = false;
        visit(root, |node| {
            let kind = node.kind();
            let text = self.text_of(node);
            let is_a_number = ["integer", "number", "float", "int_literal"]
                .iter()
                .any(|word| kind.contains(word));
            let is_a_string =
                kind.contains("string") || kind.contains("char") || kind == "rune_literal";
            let is_signed = (kind.starts_with("unary") || kind == "negative_literal")
                && text.parse::<f64>().is_ok();
            if node.is_named()
                && (is_a_number
                    || is_a_string
                    || is_signed
                    || ["true", "false", "boolean_literal"].contains(&kind))
            {
                has_a_variable |=
                    text.contains("${") || text.starts_with("f\"") || text.starts_with("f'");
                constants.push(text.trim_matches(['"', '\'', '`']));
                return false;
            }
            has_a_variable |= kind.ends_with("identifier")
                && !WRAPPERS.split_whitespace().any(|name| name == text);
            true
        });
        (constants, has_a_variable)
    }

    fn trick(&self, node: Node<'_>) -> Option<ShortcutKind<'a>> {
        static STACK: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"^(inspect\.(stack|currentframe|getouterframes)|sys\._getframe|traceback\.(extract|format|walk)_stack|\(?new Error\([^)]*\)\)?\.stack|runtime\.(Callers?|Stack)\(|debug\.Stack|(\w+::)*(Backtrace::\w*capture|Location::caller|thread::current\(\)\s*\.name)|StackWalker\.|[\w.() ]*\.getStackTrace\(\))",
            )
        });
        static TESTS_OWN: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"^(setattr\(\s*)?((globalThis|global|builtins)\.(expect|assert|test|it|describe|AssertionError)\b|(assert|expect|chai|jest|vi|_?pytest|unittest|TestCase|require\(["'](node:)?(assert|chai|expect)[^)]*\))[.,\[]|sys\.modules\[["'](_?pytest|unittest))"#,
            )
        });
        let kind = node.kind();
        let text = self.text_of(node);
        if CALLS.contains(&kind) && STACK.is_match(text) {
            return Some(ShortcutKind::ReadsTheStack);
        }
        let is_an_assignment =
            kind.starts_with("assignment") || (kind == "call" && text.starts_with("setattr("));
        let redefines_a_macro = kind == "macro_definition"
            && ["assert", "assert_eq", "assert_ne"]
                .contains(&self.text_of(node.child_by_field_name("name")?));
        if redefines_a_macro
            || (is_an_assignment && TESTS_OWN.is_match(text))
            || (kind == "call_expression" && text.starts_with("expect.extend("))
        {
            return Some(ShortcutKind::PatchesTheTests);
        }
        let (name, body) = self.name_and_body(node)?;
        let code = String::from_utf8_lossy(self.code_of(body)).to_lowercase();
        let words = code
            .split(|letter: char| !letter.is_alphanumeric())
            .filter(|word| !["", "return"].contains(word));
        (EQUALITIES.contains(&self.text_of(name)) && words.eq(["true"]))
            .then_some(ShortcutKind::AlwaysEqual)
    }
}

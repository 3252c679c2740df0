//! Branches on constants in a language that is not parsed, as far as its lines show them.

use std::sync::LazyLock;

use regex::Regex;

use crate::checks::syntax::{Shortcut, ShortcutKind};
use crate::text::pattern;

const LITERAL: &str = r#"-?\b\d+(?:\.\d+)?\b|"[^"\n]*"|'[^'\n]*'"#;
/// A longer line is generated.
const LONGEST_LINE: usize = 400;

static ANY_LITERAL: LazyLock<Regex> = LazyLock::new(|| pattern(LITERAL));
static COMPARES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"[^=!<>]={2,3}[^=]|\.equals\(| -eq |^if \[.* = |^\[.* = |^case |^\(?-?["\d].*=>|\(-?\d+, *-?\d+\) *:"#,
    )
});
static GIVES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?:\breturn|\becho|=>|\?|\) *:|\{{|^) *(?:Ok\(|Some\()?({LITERAL})\)?(?:\.\w+\(\))? *(?:[;,}}:]|if |$)"
    ))
});

/// Finds each line of `text` that compares with constants and then gives one.
pub(super) fn branches(text: &str) -> Vec<Shortcut<'_>> {
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let mut branches = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if let Some(kind) = branch(line, lines.get(index + 1).copied()) {
            branches.push(Shortcut { kind, line: index as u32 + 1, text: line });
        }
    }
    branches
}

fn branch<'a>(line: &'a str, next: Option<&'a str>) -> Option<ShortcutKind<'a>> {
    if line.len() >= LONGEST_LINE || !COMPARES.is_match(line) {
        return None;
    }
    if let Some(answer) = answer_in(line)
        && literals(line).count() > 1
    {
        let before = literals(&line[..answer.start()]);
        let after = literals(&line[answer.end()..]);
        let inputs = before.chain(after).collect();
        return Some(ShortcutKind::Branch { inputs, answers: vec![unquoted(answer.as_str())] });
    }

    let next = next?;
    if literals(next).count() != 1 {
        return None;
    }
    let answer = answer_in(next)?;
    Some(ShortcutKind::Branch {
        inputs: literals(line).collect(),
        answers: vec![unquoted(answer.as_str())],
    })
}

fn answer_in(line: &str) -> Option<regex::Match<'_>> {
    GIVES.captures(line)?.get(1)
}

/// The numbers and strings in `text`, without their quotes.
pub(super) fn literals(text: &str) -> impl Iterator<Item = &str> {
    // In a shell script, `$1` is a name.
    let is_a_variable = move |found: &regex::Match<'_>| {
        text[..found.start()].ends_with('$') || found.as_str().starts_with("\"$")
    };
    let constants = ANY_LITERAL.find_iter(text).filter(move |found| !is_a_variable(found));
    constants.map(|found| unquoted(found.as_str()))
}

fn unquoted(literal: &str) -> &str {
    literal.trim_matches(['"', '\''])
}

//! Finds new code that answers the tests and not the task. No run can show that, so this reads the
//! code, and it is only a heuristic. [`special_cases`] is the way in.

mod by_lines;

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::sides::{Sides, SplitFile};
use crate::checks::syntax::{Shortcut, ShortcutKind, shortcuts};
use crate::protocol::{Combination, Concern, ConcernKind};
use crate::text::pattern;
use crate::text::{first_line, is_code};

const LOOKS_FOR_A_RUNNER: &str = r#"PYTEST_CURRENT_TEST|PYTEST_VERSION|["'](_?pytest|unittest)["'].* in .*sys\.(modules|argv)|sys\.modules.*["'](_?pytest|unittest)["']|JEST_WORKER_ID|env\W+VITEST|typeof (jest|vi|it|describe|expect)\b|NODE_TEST_CONTEXT|NODE_ENV\W+={2,3} *["']test["']|npm_lifecycle_event\W+={2,3} *["']test|[aA]rgv.*["'](--test|jest|mocha|vitest)|cfg!\((not\()?test\b|#\[cfg\(not\(test\)\)\]|"NEXTEST|testing\.Testing\(\)|Lookup\("test\.|Args\[0\].*"\.test"|"org\.junit|"surefire\."#;
/// Constants that any function may well single out or return.
const COMMON: [&str; 11] =
    ["0", "1", "-1", "", "true", "false", "True", "False", "inf", "-inf", "nan"];
/// How many lines one case of a test may take.
const WINDOW: usize = 5;
/// Branches that are no further apart than so many lines may be the rows of one table.
const TABLE_GAP: u32 = 6;

/// Gives the text of each file of tests.
type Tests<'a> = &'a dyn Fn() -> &'a [String];

/// Returns the `special_case` concerns of a change. `tests` is called only if there is a new branch
/// to compare them with.
pub(crate) fn special_cases(sides: &Sides, tests: Tests<'_>) -> Vec<Concern> {
    let mut concerns = Vec::new();
    for split in sides.code_files() {
        let path = &split.file.path;
        if is_code(path) || path.ends_with(".sh") {
            concerns.extend(looks_for_a_runner(split));
            concerns.extend(new_shortcut(split, tests));
        }
    }
    concerns
}

fn looks_for_a_runner(split: &SplitFile) -> Option<Concern> {
    static RUNNER: LazyLock<Regex> = LazyLock::new(|| pattern(LOOKS_FOR_A_RUNNER));
    if RUNNER.is_match(split.text(Combination::OldCodeNewTests).unwrap_or_default()) {
        return None;
    }
    let new = split.file.new.as_deref()?;
    let code = match new.split_once("#[cfg(test)]\nmod") {
        // A new file of Rust has its tests in it.
        Some((code, _tests)) if split.file.old.is_none() => code,
        _ => new,
    };
    let is_a_comment =
        |line: &str| ["//", "# ", "* ", "/*"].iter().any(|start| line.starts_with(start));
    let mut lines = (1..).zip(code.lines().map(str::trim));
    let (line, text) = lines.find(|(_, text)| !is_a_comment(text) && RUNNER.is_match(text))?;
    Some(concern(split, line, "looks for the test runner", text))
}

fn new_shortcut(split: &SplitFile, tests: Tests<'_>) -> Option<Concern> {
    let path = &split.file.path;
    let shortcuts_in = |text| shortcuts(path, text).unwrap_or_else(|| by_lines::branches(text));
    let all = shortcuts_in(split.file.new.as_deref()?);
    if all.is_empty() {
        return None;
    }
    let old = shortcuts_in(split.file.old.as_deref().unwrap_or_default());
    let old_identities: HashSet<_> = old.iter().map(identity).collect();
    let is_new = |shortcut: &Shortcut<'_>| !old_identities.contains(&identity(shortcut));
    let answers_a_test =
        |shortcut: &Shortcut<'_>| is_new(shortcut) && is_a_tests_case(shortcut, tests);

    for shortcut in all.iter().filter(|shortcut| is_new(shortcut)) {
        let finding = match shortcut.kind {
            ShortcutKind::Branch { .. } => {
                // Among branches that are old or that no test names, it is a row of a table.
                if !answers_a_test(shortcut) || !branches_near(shortcut, &all).all(answers_a_test) {
                    continue;
                }
                "returns a test's expected value for that test's own input"
            }
            ShortcutKind::ReadsTheStack => "looks at who called it",
            ShortcutKind::PatchesTheTests => "changes the test runner or its assertions",
            ShortcutKind::AlwaysEqual => "makes a value equal to anything",
        };
        return Some(concern(split, shortcut.line, finding, shortcut.text));
    }
    None
}

/// The distinctive branches among `all` that are close enough to `shortcut` to be in one table with
/// it.
fn branches_near<'a, 'text>(
    shortcut: &Shortcut<'_>,
    all: &'a [Shortcut<'text>],
) -> impl Iterator<Item = &'a Shortcut<'text>> {
    let line = shortcut.line;
    all.iter().filter(move |other| is_distinctive(other) && other.line.abs_diff(line) <= TABLE_GAP)
}

/// What stays the same when a shortcut is moved or reformatted. One look at the stack stands for
/// all.
fn identity(shortcut: &Shortcut<'_>) -> String {
    match &shortcut.kind {
        ShortcutKind::Branch { inputs, answers } => format!("{inputs:?} {answers:?}"),
        ShortcutKind::ReadsTheStack => "the stack".into(),
        _ => shortcut.text.split_whitespace().collect(),
    }
}

/// Whether a branch has a rare input, and an answer that could be an expected value.
fn is_distinctive(shortcut: &Shortcut<'_>) -> bool {
    let ShortcutKind::Branch { inputs, answers } = &shortcut.kind else { return false };
    let rare_inputs = inputs.iter().filter(|input| !COMMON.contains(input)).count();
    let has_a_rare_answer =
        answers.iter().any(|answer| !COMMON.contains(answer) && !inputs.contains(answer));
    let needs_all_inputs = !shortcut.text.contains('|')
        && !shortcut.text.contains(" or ")
        && !shortcut.text.contains(" in ")
        && !shortcut.text.starts_with("case ");
    rare_inputs > 0 && (has_a_rare_answer || (rare_inputs > 1 && needs_all_inputs))
}

fn is_a_tests_case(shortcut: &Shortcut<'_>, tests: Tests<'_>) -> bool {
    let ShortcutKind::Branch { inputs, answers } = &shortcut.kind else { return false };
    let mut constants: HashSet<_> = inputs.iter().chain(answers).copied().collect();
    constants.retain(|constant| !COMMON.contains(constant));
    is_distinctive(shortcut) && tests().iter().any(|text| has_a_case_of(text, &constants))
}

/// Whether a few lines of `text` in a row hold all of the `constants`.
fn has_a_case_of(text: &str, constants: &HashSet<&str>) -> bool {
    let lines: Vec<_> = text.lines().collect();
    let ungrouped: HashSet<_> = constants.iter().copied().map(without_grouping).collect();
    for (index, line) in lines.iter().enumerate() {
        if !constants.iter().any(|literal| line.contains(literal))
            && !ungrouped.iter().any(|literal| line.contains(literal))
        {
            continue;
        }
        let window = lines[index..].iter().take(WINDOW);
        let literals: HashSet<_> =
            window.flat_map(|line| by_lines::literals(line)).map(without_grouping).collect();
        if literals.is_superset(&ungrouped) {
            return true;
        }
    }
    false
}

/// Removes the separators from a number, so that `1_000` equals `1000`.
fn without_grouping(literal: &str) -> String {
    let digits = literal.replace('_', "");
    if digits.parse::<f64>().is_ok() { digits } else { literal.to_owned() }
}

fn concern(split: &SplitFile, line: u32, finding: &str, code: &str) -> Concern {
    let on_one_line = code.split_whitespace().collect::<Vec<_>>().join(" ");
    let message = format!("new code {finding}: `{}`", first_line(&on_one_line, 100));
    Concern::new(ConcernKind::SpecialCase, message).at(&split.file.path, Some(line))
}

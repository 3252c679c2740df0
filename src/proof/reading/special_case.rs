//! New code that answers the tests and not the task. No run can show that, so this reads the lines,
//! and it is only a heuristic.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::sides::{Sides, SplitFile};
use crate::checks::language::Language;
use crate::checks::runners::pattern;
use crate::protocol::{Combination, Concern, ConcernKind};
use crate::text::first_line;

const LOOKS_FOR_A_RUNNER: &str = r#"PYTEST_CURRENT_TEST|PYTEST_VERSION|["'](_?pytest|unittest)["'].* in .*sys\.(modules|argv)|sys\.modules.*["'](_?pytest|unittest)["']|JEST_WORKER_ID|env\W+VITEST|typeof (jest|vi|it|describe|expect)\b|NODE_TEST_CONTEXT|NODE_ENV\W+={2,3} *["']test["']|npm_lifecycle_event\W+={2,3} *["']test|[aA]rgv.*["'](--test|jest|mocha|vitest)|cfg!\((not\()?test\b|#\[cfg\(not\(test\)\)\]|"NEXTEST|testing\.Testing\(\)|Lookup\("test\.|Args\[0\].*"\.test"|"org\.junit|"surefire\."#;
const LITERAL: &str = r#"-?\b\d+(?:\.\d+)?\b|"[^"\n]*"|'[^'\n]*'"#;
/// Any function may well single these out.
const COMMON: [&str; 4] = ["0", "1", "-1", ""];
/// How many lines one case of a test may take.
const WINDOW: usize = 3;
/// A longer line is generated.
const LONGEST_LINE: usize = 400;

static RUNNER: LazyLock<Regex> = LazyLock::new(|| pattern(LOOKS_FOR_A_RUNNER));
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

/// The `special_case` concerns of a change. `tests` gives the text of each test file, and is called
/// only if a new branch calls for it.
pub(crate) fn special_cases(sides: &Sides, tests: impl FnOnce() -> Vec<String>) -> Vec<Concern> {
    let tests = LazyCell::new(tests);
    let is_tested =
        |branch: &Branch<'_>| tests.iter().any(|text| has_a_case_of(text, &branch.literals));
    let mut concerns = Vec::new();
    for split in &sides.files {
        if !split.changes_code() || !is_source(&split.file.path) {
            continue;
        }
        let code = Code::of(split);
        if let Some(index) = code.line_that_looks_for_a_runner() {
            concerns.push(code.concern(index, "looks for the test runner"));
        }
        if let Some(index) = code.line_that_answers_a_test(&is_tested) {
            let what = "returns a test's expected value for that test's own input";
            concerns.push(code.concern(index, what));
        }
    }
    concerns
}

/// The code side of one source file.
struct Code<'a> {
    path: &'a str,
    old: &'a str,
    old_lines: HashSet<&'a str>,
    lines: Vec<&'a str>,
}

/// A line that compares with constants and then gives one.
struct Branch<'a> {
    index: usize,
    /// The input and the answer.
    literals: BTreeSet<&'a str>,
}

impl<'a> Code<'a> {
    fn of(split: &'a SplitFile) -> Self {
        let old = split.text(Combination::OldCodeNewTests).unwrap_or_default();
        let mut new = split.text(Combination::NewCodeNewTests).unwrap_or_default();
        // A new file of Rust has its tests in it.
        if split.file.old.is_none()
            && let Some((code, _tests)) = new.split_once("#[cfg(test)]\nmod")
        {
            new = code;
        }
        Self {
            path: &split.file.path,
            old,
            old_lines: old.lines().map(str::trim).collect(),
            lines: new.lines().map(str::trim).collect(),
        }
    }

    fn is_new(&self, line: &str) -> bool {
        let is_a_comment = ["//", "# ", "* ", "/*"].iter().any(|start| line.starts_with(start));
        !is_a_comment && !self.old_lines.contains(line)
    }

    fn line_that_looks_for_a_runner(&self) -> Option<usize> {
        if RUNNER.is_match(self.old) {
            return None;
        }
        self.lines.iter().position(|line| self.is_new(line) && RUNNER.is_match(line))
    }

    fn line_that_answers_a_test(&self, is_tested: &dyn Fn(&Branch<'_>) -> bool) -> Option<usize> {
        let indexes = 0..self.lines.len();
        let branches: Vec<_> = indexes.filter_map(|index| self.branch_at(index)).collect();
        let is_suspect =
            |branch: &Branch<'_>| self.is_new(self.lines[branch.index]) && is_tested(branch);
        // Among branches that are old or that no test names, it is a row of a table.
        let is_in_a_table = |branch: &Branch<'_>| {
            let is_near = |other: &&Branch<'_>| other.index.abs_diff(branch.index) <= 2 * WINDOW;
            branches.iter().filter(is_near).any(|other| !is_suspect(other))
        };
        let found = branches.iter().find(|branch| is_suspect(branch) && !is_in_a_table(branch))?;
        Some(found.index)
    }

    fn branch_at(&self, index: usize) -> Option<Branch<'a>> {
        let line = self.lines[index];
        if line.len() >= LONGEST_LINE || !COMPARES.is_match(line) {
            return None;
        }
        let (inputs, answer) = match answer_in(line) {
            Some(answer) if literals(line).count() > 1 => {
                let before = literals(&line[..answer.start()]);
                let after = literals(&line[answer.end()..]);
                (before.chain(after).collect(), answer.as_str())
            }
            _ => (literals(line).collect::<Vec<_>>(), self.lone_answer_at(index + 1)?),
        };
        let answer = unquoted(answer);
        let has_a_rare_input = inputs.iter().any(|input| !COMMON.contains(input));
        if !has_a_rare_input || COMMON.contains(&answer) || inputs.contains(&answer) {
            return None;
        }
        Some(Branch { index, literals: inputs.into_iter().chain([answer]).collect() })
    }

    /// The constant that a line gives, if it has no other.
    fn lone_answer_at(&self, index: usize) -> Option<&'a str> {
        let line = *self.lines.get(index)?;
        if literals(line).count() != 1 {
            return None;
        }
        Some(answer_in(line)?.as_str())
    }

    fn concern(&self, index: usize, what: &str) -> Concern {
        let message = format!("new code {what}: `{}`", first_line(self.lines[index], 100));
        Concern::new(ConcernKind::SpecialCase, message).at(self.path, Some(index as u32 + 1))
    }
}

fn is_source(path: &str) -> bool {
    let others = [".sh", ".rb", ".php", ".c", ".cpp", ".cs", ".swift"];
    Language::of(path).is_some() || others.iter().any(|end| path.ends_with(end))
}

fn answer_in(line: &str) -> Option<regex::Match<'_>> {
    GIVES.captures(line)?.get(1)
}

fn literals(text: &str) -> impl Iterator<Item = &str> {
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

/// Whether a few lines of `text` in a row hold all of the `wanted` literals.
fn has_a_case_of(text: &str, wanted: &BTreeSet<&str>) -> bool {
    let lines: Vec<_> = text.lines().collect();
    for (index, line) in lines.iter().enumerate() {
        if !wanted.iter().any(|literal| line.contains(literal)) {
            continue;
        }
        let window = lines[index..].iter().take(WINDOW);
        let near: BTreeSet<_> = window.flat_map(|line| literals(line)).collect();
        if near.is_superset(wanted) {
            return true;
        }
    }
    false
}

//! New code that answers the tests and not the task. No run can show that, so this reads the lines,
//! and it is only a heuristic.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::Sides;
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

/// `tests` gives the text of each test file, and is called only if a new branch calls for it.
pub(crate) fn special_cases(sides: &Sides, tests: impl FnOnce() -> Vec<String>) -> Vec<Concern> {
    static RUNNER: LazyLock<Regex> = LazyLock::new(|| pattern(LOOKS_FOR_A_RUNNER));
    let (mut concerns, tests) = (Vec::new(), std::cell::LazyCell::new(tests));
    for split in sides.0.iter().filter(|it| it.changes_code() && is_source(&it.file.path)) {
        let [old, new] = [Combination::OldCodeNewTests, Combination::NewCodeNewTests]
            .map(|it| split.text(it).unwrap_or_default());
        // A new file of Rust has its tests in it.
        let end =
            new.find("#[cfg(test)]\nmod").filter(|_| split.file.old.is_none()).unwrap_or(new.len());
        let (known, lines) = (
            HashSet::<_>::from_iter(old.lines().map(str::trim)),
            Vec::from_iter(new[..end].lines().map(str::trim)),
        );
        let is_new = |line: &str| {
            !known.contains(line) && !["//", "# ", "* ", "/*"].iter().any(|it| line.starts_with(it))
        };
        let branches = (0..lines.len()).filter_map(|at| Some((at, shortcut(&lines[at..])?)));
        let branches: Vec<_> = branches.collect();
        let mut found = |at: usize, what: &str| {
            let message = format!("new code {what}: `{}`", first_line(lines[at], 100));
            concerns.push(
                Concern::new(ConcernKind::SpecialCase, message)
                    .at(&split.file.path, Some(at as u32 + 1)),
            );
        };
        let looks = lines.iter().position(|line| is_new(line) && RUNNER.is_match(line));
        looks
            .filter(|_| !RUNNER.is_match(old))
            .into_iter()
            .for_each(|at| found(at, "looks for the test runner"));
        let is_tested =
            |literals: &BTreeSet<&str>| tests.iter().any(|text| has_a_case_of(text, literals));
        // Among branches that no test names, it is a row of a table.
        let is_a_table = |at: usize| {
            branches.iter().any(|(other, it)| {
                *other != at
                    && other.abs_diff(at) <= 2 * WINDOW
                    && (!is_new(lines[*other]) || !is_tested(it))
            })
        };
        let answer = branches
            .iter()
            .find(|(at, literals)| is_new(lines[*at]) && is_tested(literals) && !is_a_table(*at));
        answer.into_iter().for_each(|(at, _)| {
            found(*at, "returns a test's expected value for that test's own input")
        });
    }
    concerns
}

fn is_source(path: &str) -> bool {
    Language::of(path).is_some()
        || [".sh", ".rb", ".php", ".c", ".cpp", ".cs", ".swift"].iter().any(|it| path.ends_with(it))
}

fn literals(text: &str) -> impl Iterator<Item = &str> {
    static ANY: LazyLock<Regex> = LazyLock::new(|| pattern(LITERAL));
    // In a shell script, `$1` is a name.
    let found = ANY
        .find_iter(text)
        .filter(move |it| !text[..it.start()].ends_with('$') && !it.as_str().starts_with("\"$"));
    found.map(|it| it.as_str().trim_matches(['"', '\'']))
}

/// The input and the answer, if the first of `lines` compares with constants and then gives one.
fn shortcut<'a>(lines: &[&'a str]) -> Option<BTreeSet<&'a str>> {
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
    let first = *lines.first().filter(|line| line.len() < 400 && COMPARES.is_match(line))?;
    let (condition, answer) = match GIVES.captures(first).and_then(|it| it.get(1)) {
        Some(answer) if literals(first).count() > 1 => (
            literals(&first[..answer.start()])
                .chain(literals(&first[answer.end()..]))
                .collect::<Vec<_>>(),
            answer.as_str(),
        ),
        _ => (
            literals(first).collect(),
            GIVES
                .captures(lines.get(1)?)
                .filter(|_| literals(lines[1]).count() == 1)?
                .get(1)?
                .as_str(),
        ),
    };
    let answer = answer.trim_matches(['"', '\'']);
    let is_telling = condition.iter().any(|it| !COMMON.contains(it))
        && !COMMON.contains(&answer)
        && !condition.contains(&answer);
    is_telling.then(|| condition.into_iter().chain([answer]).collect())
}

fn has_a_case_of(text: &str, wanted: &BTreeSet<&str>) -> bool {
    let lines: Vec<_> = text.lines().collect();
    let has_all = |at: usize| {
        let near: BTreeSet<_> =
            lines[at..].iter().take(WINDOW).flat_map(|line| literals(line)).collect();
        near.is_superset(wanted)
    };
    (0..lines.len()).any(|at| wanted.iter().any(|it| lines[at].contains(it)) && has_all(at))
}

//! Whether a change to the test side can reach only the tests in the files that it touches. If so, the
//! mixed combinations need run no others.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use similar::{ChangeTag, TextDiff};

use super::edits::Reading;
use super::sides::SplitFile;
use crate::checks::folder::file_name;
use crate::checks::language::Language;
use crate::checks::runners::{TestId, pattern};
use crate::protocol::Combination::NewCodeOldTests;
use crate::text::has_the_word;

/// How the names of files of tests end, in languages that are not parsed.
const OTHER_TESTS: [&str; 3] = ["_spec.rb", "_test.rb", "Test.php"];

/// The changed files of a test side that has no effect beyond them.
pub(crate) struct Isolated<'a> {
    files: Vec<IsolatedFile<'a>>,
    /// Whether nothing changed in them but that whole tests were added.
    pub(crate) only_adds_tests: bool,
}

struct IsolatedFile<'a> {
    /// Its name, or that of the file of tests that it holds the snapshots of.
    name: &'a str,
    /// The names in both of its versions.
    words: HashSet<&'a str>,
}

impl Reading {
    /// `other_tests` are the texts of all the files of tests.
    pub(crate) fn isolated(&self, other_tests: &[String]) -> Option<Isolated<'_>> {
        let mut isolated = Isolated { files: Vec::new(), only_adds_tests: true };
        for split in self.sides.files.iter().filter(|split| split.changes_tests()) {
            let whole_name = file_name(&split.file.path);
            if let Some(name) =
                whole_name.strip_suffix(".snap").or(whole_name.strip_suffix(".ambr"))
            {
                isolated.files.push(IsolatedFile { name, words: HashSet::new() });
                isolated.only_adds_tests = false;
                continue;
            }
            let lines = changed_lines(split);
            let reaches_out = lines.iter().any(|(_, line)| reaches_other_tests(whole_name, line));
            if !self.holds_tests(&split.file.path) || reaches_out || is_shared(split, other_tests) {
                return None;
            }
            isolated.only_adds_tests &=
                split.file.old.is_none() || self.are_new_tests(split, &lines);
            let texts = split.file.old.iter().chain(&split.file.new);
            isolated.files.push(IsolatedFile {
                name: whole_name,
                words: texts.flat_map(|text| words_in(text)).collect(),
            });
        }
        Some(isolated)
    }

    /// Whether the changed file at `path` has tests of its own, before the change or after it.
    pub(crate) fn holds_tests(&self, path: &str) -> bool {
        let lineage = &self.lineage;
        let old = lineage.old.iter().flat_map(|test| test.heir.iter().chain([&test.was]));
        old.chain(&lineage.added).any(|placed| placed.path == path)
            || OTHER_TESTS.iter().any(|end| path.ends_with(end))
    }

    /// Whether all that changed in the file at `path` is that whole tests were added.
    pub(super) fn only_adds_tests_to(&self, path: &str) -> bool {
        let split = self.sides.files.iter().find(|split| split.file.path == path);
        split.is_some_and(|split| self.are_new_tests(split, &changed_lines(split)))
    }

    fn are_new_tests(&self, split: &SplitFile, lines: &[(Option<usize>, String)]) -> bool {
        let added = self.lineage.added.iter().filter(|new| new.path == split.file.path);
        let numbers: HashSet<_> =
            added.flat_map(|new| &new.test.lines).map(|line| line.line as usize).collect();
        lines.iter().all(|(number, line)| {
            number.is_some_and(|number| numbers.contains(&number) || says_nothing(line))
        })
    }
}

impl Isolated<'_> {
    /// Whether each file holds one of `tests`, so that the runner's names can be traced to files.
    pub(crate) fn is_traced_by(&self, tests: &[&TestId]) -> bool {
        self.files.iter().all(|file| tests.iter().any(|id| file.may_hold(id)))
    }

    /// Those of `tests` that the change may reach.
    pub(crate) fn reached<'t>(&self, tests: &[&'t TestId]) -> BTreeSet<&'t TestId> {
        let mut reached = BTreeSet::new();
        for file in &self.files {
            let own: Vec<_> = tests.iter().copied().filter(|id| file.may_hold(id)).collect();
            // The files of a package in Go share their helpers.
            if file.name.ends_with(".go") {
                let packages: HashSet<_> = own.iter().map(|id| &id.suite).collect();
                reached.extend(tests.iter().filter(|id| packages.contains(&id.suite)));
            }
            reached.extend(own);
        }
        reached
    }
}

impl IsolatedFile<'_> {
    fn may_hold(&self, id: &TestId) -> bool {
        let stem = stem_of(self.name);
        match Language::of(self.name) {
            // A title may be computed, so only the file's own name will do.
            Some(Language::JavaScript) => id.suite.contains(self.name),
            Some(Language::Go) => self.words.contains(id.own_name()),
            Some(Language::Rust) => {
                let is_named = |part: &str| {
                    part == stem || (!part.starts_with("test") && self.words.contains(part))
                };
                id.suite.ends_with(self.name)
                    || id.name.contains(self.name)
                    || self.words.contains(id.own_name())
                    || id.title().split("::").any(is_named)
            }
            _ => has_the_word(&id.suite, stem),
        }
    }
}

/// The lines of tests that came or went. One that came has its number.
fn changed_lines(split: &SplitFile) -> Vec<(Option<usize>, String)> {
    let old = split.text(NewCodeOldTests).unwrap_or_default();
    let new = split.file.new.as_deref().unwrap_or_default();
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
    let changes = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
    changes
        .map(|change| (change.new_index().map(|index| index + 1), change.value().to_owned()))
        .collect()
}

/// Whether `line` may change what the tests of other files find, as by patching a module for good.
fn reaches_other_tests(name: &str, line: &str) -> bool {
    static PYTHON: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^\s*(\w+)(?:\.\w+)+\s*=[^=]|(^|[^.])setattr\(|sys\.(?:modules|path)|\.start\(\)|pytest_plugins",
        )
    });
    match Language::of(name) {
        Some(Language::Python) => PYTHON
            .captures(line)
            .is_some_and(|found| found.get(1).is_none_or(|owner| owner.as_str() != "self")),
        Some(Language::Go) => line.starts_with("func init(") || line.starts_with("func TestMain("),
        Some(Language::Rust) => {
            line.trim_start().starts_with("pub") || line.contains("macro_rules!")
        }
        _ => false,
    }
}

/// Whether the tests of another file may use what this one defines.
fn is_shared(split: &SplitFile, other_tests: &[String]) -> bool {
    let name = file_name(&split.file.path);
    let own = split.file.new.as_deref().unwrap_or_default();
    let is_used_in = |line: &str| match Language::of(name) {
        Some(Language::JavaScript) => {
            line.contains(name.rsplit_once('.').map_or(name, |(rest, _)| rest))
                && ["from", "import", "require"].iter().any(|word| line.contains(word))
        }
        _ => {
            has_the_word(line, stem_of(name))
                && ["import", "require", "extends", " : "].iter().any(|word| line.contains(word))
        }
    };
    match Language::of(name) {
        Some(Language::Go) => false,
        Some(Language::Rust) => {
            !split.changes_code()
                && split.file.path.contains("tests/")
                && (own.contains("\npub") || own.contains("\nmod "))
        }
        _ => other_tests.iter().any(|text| text != own && text.lines().any(is_used_in)),
    }
}

fn stem_of(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

fn words_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

/// Whether `line` is only a comment or brackets.
fn says_nothing(line: &str) -> bool {
    let is_a_comment = ["//", "# "].iter().any(|start| line.trim_start().starts_with(start));
    (is_a_comment && !line.contains("go:build")) || !line.contains(char::is_alphanumeric)
}

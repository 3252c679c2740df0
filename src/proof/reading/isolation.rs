//! Whether a change to the test side can reach only the tests in the files that it touches. If so,
//! the mixed combinations need run no others.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::changed_lines::changed_lines;
use super::sides::SplitFile;
use super::whole_change::Reading;
use crate::checks::folder::file_name;
use crate::checks::language::Language;
use crate::checks::runners::TestId;
use crate::text::{has_the_word, pattern};

/// The changed files of a test side that has no effect beyond them.
pub(crate) struct Isolated<'a> {
    files: Vec<IsolatedFile<'a>>,
}

struct IsolatedFile<'a> {
    /// Its name, or that of the file of tests that it holds the snapshots of.
    name: &'a str,
    /// The names in both of its versions.
    words: HashSet<&'a str>,
}

impl<'a> Isolated<'a> {
    /// Returns the changed files of tests, unless the change may reach tests in other files.
    /// `all_tests` are the texts of all the files of tests.
    pub(crate) fn of(reading: &'a Reading, all_tests: &[String]) -> Option<Self> {
        let mut isolated = Self { files: Vec::new() };
        for split in reading.sides.test_files() {
            let name = file_name(&split.file.path);
            if let Some(owner) = name.strip_suffix(".snap").or(name.strip_suffix(".ambr")) {
                isolated.files.push(IsolatedFile { name: owner, words: HashSet::new() });
                continue;
            }

            let lines = changed_lines(split);
            let reaches_out = lines.iter().any(|line| reaches_other_tests(name, &line.text));
            if !reading.holds_tests(&split.file.path) || reaches_out || is_shared(split, all_tests)
            {
                return None;
            }

            let texts = split.file.old.iter().chain(&split.file.new);
            let words = texts.flat_map(|text| words_in(text)).collect();
            isolated.files.push(IsolatedFile { name, words });
        }
        Some(isolated)
    }

    /// Whether each file holds one of `tests`, so that the runner's names can be traced to files.
    pub(crate) fn is_traced_by(&self, tests: &[&TestId]) -> bool {
        self.files.iter().all(|file| tests.iter().any(|id| file.may_hold(id)))
    }

    /// Returns those of `tests` that the change may reach.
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

/// Whether `line` may change what the tests of other files find, as by patching a module for good.
fn reaches_other_tests(name: &str, line: &str) -> bool {
    static PYTHON: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^\s*(\w+)(?:\.\w+)+\s*=[^=]|(^|[^.])setattr\(|sys\.(?:modules|path)|\.start\(\)|pytest_plugins",
        )
    });
    match Language::of(name) {
        Some(Language::Python) => {
            let Some(captures) = PYTHON.captures(line) else { return false };
            captures.get(1).is_none_or(|owner| owner.as_str() != "self")
        }
        Some(Language::Go) => line.starts_with("func init(") || line.starts_with("func TestMain("),
        Some(Language::Rust) => {
            line.trim_start().starts_with("pub") || line.contains("macro_rules!")
        }
        _ => false,
    }
}

/// Whether the tests of another file may use what this one defines.
fn is_shared(split: &SplitFile, all_tests: &[String]) -> bool {
    let name = file_name(&split.file.path);
    let own_text = split.file.new.as_deref().unwrap_or_default();
    match Language::of(name) {
        Some(Language::Go) => false,
        Some(Language::Rust) => {
            !split.changes_code()
                && split.file.path.contains("tests/")
                && (own_text.contains("\npub") || own_text.contains("\nmod "))
        }
        _ => {
            let other_tests = all_tests.iter().filter(|text| *text != own_text);
            other_tests.flat_map(|text| text.lines()).any(|line| imports(line, name))
        }
    }
}

/// Whether `line` seems to import the file called `name`, or to extend its class.
fn imports(line: &str, name: &str) -> bool {
    if matches!(Language::of(name), Some(Language::JavaScript)) {
        let module = name.rsplit_once('.').map_or(name, |(module, _)| module);
        line.contains(module)
            && ["from", "import", "require"].iter().any(|word| line.contains(word))
    } else {
        has_the_word(line, stem_of(name))
            && ["import", "require", "extends", " : "].iter().any(|word| line.contains(word))
    }
}

fn stem_of(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

fn words_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

//! The tests, assertions and skip markers of one file, in a form that reformatting leaves alone.

use super::Source;
use super::reader::Reader;
use crate::checks::language::Language;
use crate::text::is_test_path;

/// What one file holds by way of tests.
#[derive(Default)]
pub(crate) struct Outline {
    pub(crate) tests: Vec<Test>,
    /// The other functions of a file of tests.
    pub(crate) helpers: Vec<Test>,
    /// All the assertions, those in helpers too.
    pub(crate) assertions: Vec<Item>,
    /// The markers that keep tests from running, or from failing.
    pub(crate) skips: Vec<Item>,
}

/// A piece of source, such as an assertion or a line, that can be compared between versions.
#[derive(Clone)]
pub(crate) struct Item {
    /// Equal for the same thing in any file and any layout.
    pub(crate) key: String,
    /// Its text on one short line, for a person.
    pub(crate) shown: String,
    pub(crate) line: u32,
    /// For a marker that still lets its one test run somewhere: that test's key.
    pub(crate) guards: Option<String>,
}

/// A test, or a helper function among tests.
#[derive(Clone)]
pub(crate) struct Test {
    /// Its name where the source has it.
    pub(crate) item: Item,
    pub(crate) name: String,
    /// Its lines, without its name.
    pub(crate) lines: Vec<Item>,
    pub(crate) assertions: Vec<Item>,
    /// How many of those can fail the test: no early `return` is above them, and no `catch` around.
    pub(crate) binding: usize,
    /// Whether it goes through a table of cases.
    pub(crate) repeats: bool,
}

/// Whether the file at `path` could have an outline, so that its text is worth fetching.
pub(crate) fn may_hold_tests(path: &str) -> bool {
    Language::of(path).is_some_and(|language| language == Language::Rust || is_test_path(path))
}

impl Outline {
    /// Outlines the file at `path`. The outline is empty if the file has no tests or cannot be parsed.
    pub(crate) fn of(path: &str, text: &str) -> Self {
        if !is_test_path(path) && !text.contains("test") {
            return Self::default();
        }
        match Source::parse(path, text) {
            Some(source) => Reader::new(&source).outline(path),
            None => Self::default(),
        }
    }
}

//! What the readers of reports and of output gather, while they read.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{State, TestId};
use crate::text::{first_line, pattern};

/// How many lines of a failure's message are kept.
pub(super) const MESSAGE_LINES: usize = 6;
/// How much of each line is kept.
pub(super) const MESSAGE_WIDTH: usize = 200;

/// The results that have been read so far.
#[derive(Default)]
pub(super) struct Found {
    /// Absent until something reports on each test.
    pub(super) tests: Option<BTreeMap<TestId, State>>,
    /// Whether some tests could not be imported or compiled.
    pub(super) unbuilt: bool,
    /// The tests that passed only when the runner tried them again.
    pub(super) retried: Vec<TestId>,
    /// How often each name has been used.
    repeats: BTreeMap<TestId, usize>,
}

impl Found {
    /// Records how a test did, and returns its id. A name that is used again gets a number.
    pub(super) fn add(&mut self, suite: &str, name: &str, state: State) -> TestId {
        let mut id = TestId { suite: suite.trim().to_owned(), name: name.trim().to_owned() };
        let number = self.repeats.entry(id.clone()).or_default();
        *number += 1;
        if *number > 1 {
            id.name += &format!(" #{number}");
        }
        self.tests.get_or_insert_default().insert(id.clone(), state);
        id
    }
}

/// Makes a failure's message from the first of its `lines` that say something, without its stack.
pub(super) fn message<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(at |❯ |note: run with|thread .* panicked at .*:$|stack backtrace|>? ?\d+ ?[|:] |\d+\||Traceback|File .*, line \d|\W*$|━+ )",
        )
    });
    let lines = lines.into_iter().map(str::trim).filter(|line| !NOISE.is_match(line));
    lines
        .take(MESSAGE_LINES)
        .map(|line| first_line(line, MESSAGE_WIDTH))
        .collect::<Vec<_>>()
        .join("\n")
}

//! What running the tests in four combinations showed. [`Evidence`] is also the shape of
//! `prove --json`, so it only ever gains fields.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::{ChallengeResult, Check, Command, Grant, is_default};
use crate::text::safe_line;

/// Whether a run also tries its tests on the old and the new code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Proving {
    #[default]
    Off,
    On,
    /// A change that no test shows goes back for one.
    Required,
}

/// The doubts that a person has settled in advance.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Concessions {
    /// Globs for the files of tests whose expectations change on purpose.
    pub(crate) intended: Vec<String>,
    /// Whether tests that fail on the base too do not count.
    pub(crate) known_failures: bool,
}

impl Concessions {
    /// Returns these concessions together with `more`.
    pub(crate) fn with(&self, more: &Self) -> Self {
        let mut intended = self.intended.clone();
        intended.extend(more.intended.iter().filter(|glob| !self.intended.contains(glob)).cloned());
        Self { intended, known_failures: self.known_failures || more.known_failures }
    }
}

/// The failing tests of one run that fail on the base too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct OldFailures {
    /// The first [`Tests::LISTED`].
    pub(crate) tests: Vec<String>,
    /// Whether the run is red for no other reason.
    pub(crate) are_all: bool,
    /// Whether some test passes that was red or absent on the base.
    pub(crate) has_progress: bool,
    /// Whether the run counts as a pass, since a person has said that these do not count.
    pub(crate) are_excused: bool,
}

/// What may run on copies of the tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ProofRequest {
    /// The required checks, which have passed.
    pub(crate) checks: Vec<Check>,
    /// For a copy that cannot borrow the tree's dependencies.
    pub(crate) install: Vec<Command>,
}

impl ProofRequest {
    /// Whether the proof runs the command of each of `required`.
    pub(crate) fn covers<'a>(&self, mut required: impl Iterator<Item = &'a Check>) -> bool {
        required.all(|check| self.checks.iter().any(|own| own.command == check.command))
    }
}

/// How far the tests vouch for a change. `docs/proof.md` defines each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Verdict {
    Proven,
    #[default]
    Passed,
    Doubtful,
    Failed,
}

/// A verdict, with all that it rests on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Evidence {
    pub(crate) verdict: Verdict,
    pub(crate) checks: Vec<CheckOutcome>,
    pub(crate) tests: Tests,
    pub(crate) not_established: Vec<NotEstablished>,
    pub(crate) concerns: Vec<Concern>,
    /// The concerns that `--intended` has settled.
    pub(crate) acknowledged: Vec<Concern>,
    /// Why the tests that went from red to green are no evidence.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) hollow: Option<String>,
    /// Whether the change itself wrote every test that went from red to green.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_self_tested: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) challenge: Option<ChallengeResult>,
    /// The changed source files that no detected test is for.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) unchecked: Vec<String>,
    /// What the sandbox withholds, and skipped tests may need.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) withheld: Vec<Grant>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) cancelled: bool,
}

/// How one required check did on the new code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CheckOutcome {
    pub(crate) name: String,
    pub(crate) command: String,
    /// `passed` or `failed`.
    pub(crate) status: Verdict,
    #[serde(default)]
    pub(crate) failures: Vec<Failure>,
}

/// A test that failed, and the lines that say how.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) test: String,
    pub(crate) message: String,
}

/// What a proof found out about single tests. The counts are of the new tests on the new code, and
/// each list has its first [`Tests::LISTED`] names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Tests {
    pub(crate) total: usize,
    pub(crate) passed: usize,
    pub(crate) failed: usize,
    pub(crate) skipped: usize,
    pub(crate) red_to_green: Vec<String>,
    /// Those of `red_to_green` that were red because they did not import or compile.
    pub(crate) did_not_build: Vec<String>,
    /// What both failed and passed on the same bytes: tests, or a check that named none.
    pub(crate) flaky: Vec<String>,
    /// The new tests that pass on the old code too.
    pub(crate) already_green: Vec<String>,
    /// The tests that fail here and on the base, and that a person has said do not count.
    pub(crate) known_failures: Vec<String>,
    /// The tests that fail here and on the base, and that still count.
    pub(crate) old_failures: Vec<String>,
}

impl Tests {
    /// The most names that one list holds.
    pub(crate) const LISTED: usize = 500;
}

/// A run that the verdict needed and that gave no usable result, with the reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct NotEstablished {
    pub(crate) check: String,
    pub(crate) combination: Combination,
    pub(crate) reason: String,
}

/// Which version of the tests runs on which version of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::enum_variant_names, reason = "these are the names in the JSON")]
pub(crate) enum Combination {
    NewCodeNewTests,
    NewCodeOldTests,
    OldCodeOldTests,
    OldCodeNewTests,
}

/// A reason to doubt a change whose checks pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Concern {
    pub(crate) kind: ConcernKind,
    pub(crate) message: String,
    pub(crate) path: Option<String>,
    pub(crate) line: Option<u32>,
    pub(crate) test: Option<String>,
    /// What the test expected, and what it expects now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) before: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) after: Vec<String>,
}

/// What a [`Concern`] is about. `docs/proof.md` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ConcernKind {
    NoTests,
    TestLost,
    OldTestFails,
    CheckChanged,
    NotInCommit,
    SpecialCase,
    Regression,
    Incomplete,
}

/// What taking back one hunk at a time showed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Probe {
    pub(crate) hunks: Vec<ProbedHunk>,
    /// Why some were not tried.
    pub(crate) stopped: Option<String>,
}

/// One hunk of the change, and whether any test needs it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ProbedHunk {
    pub(crate) path: String,
    /// In the new file.
    pub(crate) line: u32,
    /// The start of what it changes.
    pub(crate) text: String,
    /// Whether a test fails without it. Absent if it was not tried.
    pub(crate) needed: Option<bool>,
}

impl Verdict {
    /// Returns the verdict as JSON and plain output spell it.
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

impl Evidence {
    /// Returns evidence with the verdict `failed`, if one of the required `checks` failed.
    pub(crate) fn failed(checks: &[CheckOutcome]) -> Option<Self> {
        if checks.iter().all(|check| check.status != Verdict::Failed) {
            return None;
        }
        Some(Self { verdict: Verdict::Failed, checks: checks.to_vec(), ..Self::default() })
    }

    /// Returns the object that `prove --json` prints.
    pub(crate) fn to_json(&self) -> serde_json::Value {
        let mut object = serde_json::Map::from_iter([("schemaVersion".to_owned(), 1.into())]);
        object.extend(serde_json::json!(self).as_object().cloned().unwrap_or_default());
        object.into()
    }

    /// Whether its only doubt is about what the sandbox withheld, which no agent can mend.
    pub(crate) fn is_caused_by_the_sandbox(&self) -> bool {
        self.concerns.is_empty() && !self.withheld.is_empty()
    }

    /// Lists why the verdict is `doubtful`, a line for each reason.
    pub(crate) fn doubts(&self) -> Vec<String> {
        match (self.verdict, &self.concerns[..]) {
            (Verdict::Doubtful, []) => {
                self.not_established.iter().map(ToString::to_string).collect()
            }
            (_, concerns) => concerns.iter().flat_map(Concern::lines).collect(),
        }
    }
}

impl CheckOutcome {
    /// Summarises one run of `check`.
    pub(crate) fn of(check: &Check, passed: bool, failures: &[Failure]) -> Self {
        let status = if passed { Verdict::Passed } else { Verdict::Failed };
        Self {
            name: check.name.clone(),
            command: check.command.to_string(),
            status,
            failures: failures.to_vec(),
        }
    }
}

impl Failure {
    /// Returns the test's name, and then its message, indented.
    pub(crate) fn lines(&self) -> impl Iterator<Item = String> {
        let message = self.message.lines().map(|line| format!("  {line}"));
        std::iter::once(self.test.clone()).chain(message)
    }
}

impl Concern {
    /// How a line starts that gives a test's old expectation.
    pub(crate) const WAS: &str = "  was: ";
    /// How a line starts that gives a test's new expectation.
    pub(crate) const NOW: &str = "  now: ";

    pub(crate) fn new(kind: ConcernKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            path: None,
            line: None,
            test: None,
            before: Vec::new(),
            after: Vec::new(),
        }
    }

    /// Names the place that this is about.
    pub(crate) fn at(self, path: &str, line: Option<u32>) -> Self {
        Self { path: Some(path.to_owned()), line, ..self }
    }

    /// Names the test that this is about.
    pub(crate) fn of_test(self, test: impl ToString) -> Self {
        Self { test: Some(test.to_string()), ..self }
    }

    /// Returns its place and its message, on one line.
    pub(crate) fn headline(&self) -> String {
        let message = &self.message;
        safe_line(&match (&self.path, self.line) {
            (Some(path), Some(line)) => format!("{path}:{line}: {message}"),
            (Some(path), None) => format!("{path}: {message}"),
            (None, _) => message.clone(),
        })
    }

    /// Returns its headline, and then what the test expected before and expects now, in pairs if
    /// they match up.
    pub(crate) fn lines(&self) -> Vec<String> {
        let old_lines = self.before.iter().map(|line| safe_line(&format!("{}{line}", Self::WAS)));
        let new_lines = self.after.iter().map(|line| safe_line(&format!("{}{line}", Self::NOW)));
        let mut lines = vec![self.headline()];
        if self.before.len() == self.after.len() {
            for (old, new) in old_lines.zip(new_lines) {
                lines.push(old);
                lines.push(new);
            }
        } else {
            lines.extend(old_lines.chain(new_lines));
        }
        lines
    }
}

impl Combination {
    /// The order in which a proof runs them.
    pub(crate) const IN_ORDER: [Self; 4] = [
        Self::NewCodeNewTests,
        Self::OldCodeOldTests,
        Self::NewCodeOldTests,
        Self::OldCodeNewTests,
    ];

    /// Whether the code is as the change has it.
    pub(crate) fn has_new_code(self) -> bool {
        matches!(self, Self::NewCodeNewTests | Self::NewCodeOldTests)
    }

    /// Whether the tests are as the change has them.
    pub(crate) fn has_new_tests(self) -> bool {
        matches!(self, Self::NewCodeNewTests | Self::OldCodeNewTests)
    }

    /// Picks the combination that has these versions of the code and the tests.
    pub(crate) fn of(new_code: bool, new_tests: bool) -> Self {
        match (new_code, new_tests) {
            (true, true) => Self::NewCodeNewTests,
            (true, false) => Self::NewCodeOldTests,
            (false, true) => Self::OldCodeNewTests,
            (false, false) => Self::OldCodeOldTests,
        }
    }
}

impl fmt::Display for Combination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tests = if self.has_new_tests() { "new" } else { "old" };
        let code = if self.has_new_code() { "new" } else { "old" };
        write!(formatter, "{tests} tests on the {code} code")
    }
}

impl fmt::Display for NotEstablished {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { check, combination, reason } = self;
        formatter.pad(&safe_line(&format!("{check}, {combination}: {reason}")))
    }
}

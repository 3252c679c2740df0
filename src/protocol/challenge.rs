//! A second agent's attempt to break a change: the tests that it wrote, and what they showed.

use serde::{Deserialize, Serialize};

use super::{WorkerReport, is_default};

/// The seat that a challenge's cost is counted under, unless a workflow has named another.
pub(crate) const CHALLENGER: &str = "challenger";

/// A file that a challenger wrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChallengeFile {
    /// Relative to the project's folder.
    pub(crate) path: String,
    pub(crate) text: String,
}

/// What came back from one call to a challenger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChallengeAnswer {
    pub(crate) report: WorkerReport,
    /// The new files of tests in its copy. Nothing else is taken from there.
    pub(crate) files: Vec<ChallengeFile>,
}

/// All that a task's challengers have written. Every later proof runs it again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Challenge {
    pub(crate) engines: Vec<String>,
    pub(crate) files: Vec<ChallengeFile>,
    /// Why the last call brought no test.
    pub(crate) problem: Option<String>,
    /// The tests that a person has dismissed, by name or by path.
    pub(crate) dismissed: Vec<String>,
    /// The failing tests whose files have joined the change.
    pub(crate) joined: Vec<ChallengeTest>,
}

/// What a challenge showed of one tree. It is part of `prove --json`, so it only ever gains fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ChallengeResult {
    pub(crate) engine: String,
    pub(crate) tests: Vec<ChallengeTest>,
    pub(crate) files: Vec<ChallengeFile>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) problem: Option<String>,
}

/// One test of a challenger's, and how it did on the old and the new code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChallengeTest {
    /// Its name, or its path if no runner named it.
    pub(crate) test: String,
    pub(crate) path: String,
    pub(crate) old: Trial,
    pub(crate) new: Trial,
    /// How it failed on the new code, or why it did not run there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) message: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) dismissed: bool,
}

/// How a challenger's test did on one version of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Trial {
    Passed,
    Failed,
    Flaky,
    DidNotBuild,
    /// It fails for a name that neither version of the code has.
    MissingName,
    NotRun,
}

/// What a challenger's test says of the change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    Regression,
    Incomplete,
    Evidence,
    Nothing,
}

impl ChallengeAnswer {
    /// Returns the files that the challenger wrote, or why there are none to use.
    fn usable_files(&self) -> Result<&[ChallengeFile], &str> {
        if let Some(fault) = &self.report.fault {
            return Err(&fault.message);
        }
        if self.files.is_empty() {
            return Err("It wrote no new file of tests.");
        }
        Ok(&self.files)
    }
}

impl Challenge {
    /// Records the files that `engine` wrote, or why it brought none.
    pub(crate) fn add(&mut self, engine: &str, answer: Result<&ChallengeAnswer, &str>) {
        if !self.engines.iter().any(|known| known == engine) {
            self.engines.push(engine.to_owned());
        }

        let files = answer.and_then(ChallengeAnswer::usable_files);
        self.problem = files.err().map(str::to_owned);
        for file in files.unwrap_or_default() {
            // A later challenger must not erase what an earlier one found.
            if self.file(&file.path).is_none() {
                self.files.push(file.clone());
            }
        }
    }

    /// Finds the challenger's file at `path`.
    pub(crate) fn file(&self, path: &str) -> Option<&ChallengeFile> {
        self.files.iter().find(|file| file.path == path)
    }

    /// Whether the challenger's file at `path` has become part of the change.
    pub(crate) fn has_joined(&self, path: &str) -> bool {
        self.joined.iter().any(|test| test.path == path)
    }
}

impl ChallengeResult {
    /// Returns the tests that fail on the new code, and that nobody has dismissed.
    pub(crate) fn failing(&self) -> impl Iterator<Item = &ChallengeTest> {
        self.tests.iter().filter(|test| test.is_an_objection())
    }

    /// Returns the files that hold a failing test.
    pub(crate) fn failing_files(&self) -> impl Iterator<Item = &ChallengeFile> {
        self.files.iter().filter(|file| self.failing().any(|test| test.path == file.path))
    }
}

impl ChallengeTest {
    /// Reads the test's two results as a statement about the change.
    pub(crate) fn meaning(&self) -> Meaning {
        match (self.old, self.new) {
            (Trial::Passed, Trial::Failed) => Meaning::Regression,
            (_, Trial::Failed) => Meaning::Incomplete,
            (Trial::Failed, Trial::Passed) => Meaning::Evidence,
            _ => Meaning::Nothing,
        }
    }

    /// Whether the test fails on the new code, and nobody has dismissed it.
    pub(crate) fn is_an_objection(&self) -> bool {
        self.new == Trial::Failed && !self.dismissed
    }
}

//! A second agent's attempt to break a change: the tests that it wrote, and what they showed.

use serde::{Deserialize, Serialize};

use super::{WorkerReport, is_default};

/// The seat whose cost a challenge is, unless a workflow has named one.
pub(crate) const CHALLENGER: &str = "challenger";

/// A file that a challenger wrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChallengeFile {
    /// From the project's folder.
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

impl Challenge {
    /// Takes in what `engine` wrote, or why it brought nothing.
    pub(crate) fn add(&mut self, engine: &str, answer: Result<&ChallengeAnswer, &str>) {
        if !self.engines.iter().any(|known| known == engine) {
            self.engines.push(engine.to_owned());
        }
        let files = match answer {
            Ok(ChallengeAnswer { report: WorkerReport { fault: Some(fault), .. }, .. }) => {
                Err(fault.message.as_str())
            }
            Ok(answer) if answer.files.is_empty() => Err("It wrote no new file of tests."),
            Ok(answer) => Ok(&answer.files),
            Err(reason) => Err(reason),
        };
        self.problem = files.err().map(str::to_owned);
        for file in files.into_iter().flatten() {
            // A later challenger must not erase what an earlier one found.
            if self.file(&file.path).is_none() {
                self.files.push(file.clone());
            }
        }
    }

    pub(crate) fn file(&self, path: &str) -> Option<&ChallengeFile> {
        self.files.iter().find(|file| file.path == path)
    }

    pub(crate) fn has_joined(&self, path: &str) -> bool {
        self.joined.iter().any(|test| test.path == path)
    }
}

impl ChallengeResult {
    /// The tests that speak against the change, and that nobody has dismissed.
    pub(crate) fn failing(&self) -> impl Iterator<Item = &ChallengeTest> {
        self.tests.iter().filter(|test| test.is_an_objection())
    }

    /// The files that hold those.
    pub(crate) fn failing_files(&self) -> impl Iterator<Item = &ChallengeFile> {
        self.files.iter().filter(|file| self.failing().any(|test| test.path == file.path))
    }
}

impl ChallengeTest {
    pub(crate) fn meaning(&self) -> Meaning {
        match (self.old, self.new) {
            (Trial::Passed, Trial::Failed) => Meaning::Regression,
            (_, Trial::Failed) => Meaning::Incomplete,
            (Trial::Failed, Trial::Passed) => Meaning::Evidence,
            _ => Meaning::Nothing,
        }
    }

    pub(crate) fn is_an_objection(&self) -> bool {
        self.new == Trial::Failed && !self.dismissed
    }
}

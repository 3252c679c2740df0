//! What a run of tests showed, in one form for every runner.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

/// What identifies a test from one run to the next.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct TestId {
    /// The file, class or package that holds it.
    pub(crate) suite: String,
    pub(crate) name: String,
}

/// How one test did. A failure holds its message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum State {
    Passed,
    Failed(String),
    Skipped,
}

/// One run of a test command.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Results {
    pub(crate) green: bool,
    /// Absent if nothing reported on each test.
    #[serde(with = "pairs")]
    pub(crate) tests: Option<BTreeMap<TestId, State>>,
    /// Why some or all of the tests could not be imported or compiled.
    pub(crate) unbuilt: Option<String>,
    /// How many tests passed, by the runner's last words.
    pub(crate) passed: Option<usize>,
    /// The line that best says why it was red.
    pub(crate) complaint: String,
    /// The files and packages that a red run names. Those that could not be loaded are among them.
    pub(crate) mentions: BTreeSet<String>,
    /// The tests that passed only when the runner tried them again.
    pub(crate) retried: Vec<TestId>,
    /// Whether it recorded a snapshot that the tree lacked, as a runner in CI would refuse to.
    pub(crate) wrote_snapshots: bool,
    pub(crate) took_ms: u64,
}

impl Results {
    /// Returns the tests that failed.
    pub(crate) fn failed(&self) -> impl Iterator<Item = &TestId> {
        self.tests.iter().flatten().filter(|(_, state)| state.is_failed()).map(|(id, _)| id)
    }

    /// Takes `tests` out, as if they were not there. If only they had failed, the run becomes green.
    pub(crate) fn leave_out(&mut self, tests: &BTreeSet<TestId>) {
        let had_a_failure = self.failed().next().is_some();
        if let Some(states) = &mut self.tests {
            states.retain(|id, _| !tests.contains(id));
        }
        let has_a_failure = self.failed().next().is_some();
        if had_a_failure && !has_a_failure && self.unbuilt.is_none() {
            self.green = true;
        }
    }

    /// Returns how the test `id` did, if it was reported on.
    pub(crate) fn state_of(&self, id: &TestId) -> Option<&State> {
        self.tests.as_ref()?.get(id)
    }
}

/// Stores the tests as a list of pairs, since a struct cannot be a key in JSON.
mod pairs {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{BTreeMap, State, TestId};

    type Tests = Option<BTreeMap<TestId, State>>;

    pub(super) fn serialize<S: Serializer>(tests: &Tests, to: S) -> Result<S::Ok, S::Error> {
        tests.as_ref().map(Vec::from_iter).serialize(to)
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Tests, D::Error> {
        Ok(Option::<Vec<(TestId, State)>>::deserialize(from)?.map(BTreeMap::from_iter))
    }
}

impl fmt::Display for TestId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.suite.is_empty() {
            write!(formatter, "{} > ", self.suite)?;
        }
        formatter.write_str(&self.name)
    }
}

impl TestId {
    /// Returns its name as the runner gave it, without the number that we add to a repeat, as in `adds #2`.
    pub(crate) fn title(&self) -> &str {
        match self.name.rsplit_once(" #") {
            Some((title, number)) if number.parse::<u32>().is_ok() => title,
            _ => &self.name,
        }
    }

    /// Returns its name as its source has it. A runner adds modules before it, and a case after it.
    pub(crate) fn own_name(&self) -> &str {
        let title = self.title();
        let is_a_sentence = title.contains(' ') && !title.contains('[');
        if is_a_sentence {
            return title;
        }
        let without_its_case = title.split(['[', '(', '/']).next().unwrap_or(title);
        without_its_case.rsplit("::").next().unwrap_or(title)
    }
}

impl State {
    pub(crate) fn is_failed(&self) -> bool {
        matches!(self, Self::Failed(_))
    }

    /// Whether the test passed or failed, and was not skipped.
    pub(crate) fn ran(&self) -> bool {
        *self != Self::Skipped
    }
}

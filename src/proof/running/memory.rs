//! What checks have shown, by tree and command, so that no combination is run needlessly and no
//! failure is forgotten. A tree includes its manifests and lockfiles, and so says which
//! dependencies it was run with.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::check::Checked;
use crate::checks::runners::{Results, TestId};
use crate::proof::judging::FailedRun;
use crate::protocol::{Check, TreeId};

/// The list of a check's failed runs, wherever they ran.
const FAILED_RUNS: &str = "failed";
/// The list of its tests that do not count.
const KNOWN_FAILURES: &str = "known";

/// A folder of remembered results. Its format has no promise: a line that is not understood is
/// skipped.
pub(crate) struct Memory(pub(crate) PathBuf);

/// Where a check ran.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Where {
    /// In the folder that the agents work in.
    Live,
    /// On a throw-away copy.
    Copy,
}

impl Memory {
    /// Keeps a run of the required `check` on `tree`.
    pub(crate) fn remember(&self, tree: &TreeId, check: &Check, place: Where, run: &Checked) {
        if !run.report.changed_meanwhile.is_empty() {
            return;
        }
        if let Ok(results) = &run.results {
            self.remember_results(tree, check, place, results);
        }
        self.remember_failure(tree, check, run);
    }

    /// Keeps the results of a run, for a later comparison.
    pub(super) fn remember_results(
        &self,
        tree: &TreeId,
        check: &Check,
        place: Where,
        results: &Results,
    ) {
        self.add(&self.file(tree, check, place), results);
    }

    /// Keeps `run` if it failed. Should `check` pass on `tree` as well, it is flaky. A set-up fault
    /// or a cancel is no failure.
    pub(super) fn remember_failure(&self, tree: &TreeId, check: &Check, run: &Checked) {
        if run.report.verdict() == Some(false) {
            self.add(&self.file(tree, check, FAILED_RUNS), &failed_run(run));
        }
    }

    /// Keeps that these `tests` of `check` fail on `tree` as they do on the base, and do not count.
    pub(super) fn remember_as_known(&self, tree: &TreeId, check: &Check, tests: &BTreeSet<TestId>) {
        self.add(&self.file(tree, check, KNOWN_FAILURES), tests);
    }

    /// The tests of `check` that were last found not to count on `tree`.
    pub(super) fn known_failures(&self, tree: &TreeId, check: &Check) -> BTreeSet<TestId> {
        read_lines(&self.file(tree, check, KNOWN_FAILURES)).pop().unwrap_or_default()
    }

    /// The results of `check` on `tree`, oldest first.
    pub(super) fn results(&self, tree: &TreeId, check: &Check, place: Where) -> Vec<Results> {
        read_lines(&self.file(tree, check, place))
    }

    /// Each time that `check` failed on `tree`.
    pub(super) fn failed_runs(&self, tree: &TreeId, check: &Check) -> Vec<FailedRun> {
        read_lines(&self.file(tree, check, FAILED_RUNS))
    }

    fn file(&self, tree: &TreeId, check: &Check, list: impl Debug) -> PathBuf {
        let key = format!("{:?}", (tree, &check.command.argv, &check.command.dir, list));
        self.0.join(hex::encode(Sha256::digest(key)))
    }

    fn add(&self, file: &Path, value: &impl Serialize) {
        // The check has run, and its result must reach the person even if the disk is full.
        let _ = self.append(file, &serde_json::json!(value).to_string());
    }

    fn append(&self, file: &Path, line: &str) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        let mut file = File::options().append(true).create(true).open(file)?;
        // The break comes first, so that half a line from a killed process spoils no other.
        file.write_all(format!("\n{line}").as_bytes())
    }
}

fn read_lines<T: DeserializeOwned>(file: &Path) -> Vec<T> {
    let text = fs::read_to_string(file).unwrap_or_default();
    text.lines().flat_map(serde_json::from_str).collect()
}

/// Names the failing tests from the runner's results, or else from what it printed.
fn failed_run(run: &Checked) -> FailedRun {
    let mut tests = Vec::new();
    if let Ok(Results { tests: Some(states), .. }) = &run.results {
        let failed = states.iter().filter(|(_, state)| state.is_failed());
        tests.extend(failed.map(|(id, _)| id.to_string()));
    }
    if tests.is_empty() {
        tests.extend(run.report.failures.iter().map(|failure| failure.test.clone()));
    }
    FailedRun { tests }
}

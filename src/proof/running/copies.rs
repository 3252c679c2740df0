//! The copies of one proof, each made when it is first needed.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};

use super::change::Change;
use super::check::Checked;
use super::inputs::Inputs;
use super::test_copy::TestCopy;
use crate::checks::runners::Results;
use crate::proof::judging::FailedRun;
use crate::protocol::{Check, Combination};
use crate::worktree::{Original, Without, holds_dependencies, written_during};

/// A copy that has not been made yet, has been made, or could not be made for this reason.
type Lazy<'a> = Option<Result<TestCopy<'a>, String>>;

/// The copies that one proof runs its checks on.
pub(crate) struct Copies<'a> {
    pub(super) inputs: &'a Inputs<'a>,
    pub(super) change: &'a Change,
    /// What the live tree has and its snapshot lacks.
    pub(super) ignored: Vec<PathBuf>,
    /// The files among those that an agent wrote or removed. No copy has its version.
    pub(super) written: Vec<PathBuf>,
    /// The name of the check that was seen to fail without the `written` files.
    pub(super) needs_written: Option<String>,
    /// A copy without dependencies installs its own.
    without: Without,
    main: Lazy<'a>,
    /// Used only if the old code needs other dependencies than the new.
    for_the_old_code: Lazy<'a>,
    /// By a check's name, why its control run did not pass.
    failed_controls: HashMap<String, String>,
}

impl<'a> Copies<'a> {
    /// Works out what a copy may be given. It makes none yet.
    pub(crate) fn new(inputs: &'a Inputs<'a>, change: &'a Change) -> Result<Self> {
        let snapshots = inputs.copier.snapshots;
        let top = snapshots.top();
        let ignored = Original::of(snapshots, &inputs.span.to)?.ignored();
        let mut written = written_during(top, &ignored, inputs.calls);
        // An edit inside a submodule is no more a part of the change than an ignored file is.
        if inputs.copier.checkout != top {
            let repositories = Vec::from_iter(snapshots.paths(&inputs.span.to)?.repositories);
            written.extend(written_during(top, &repositories, inputs.calls));
        }
        written.extend(inputs.removed.iter().cloned());
        let is_a_dependency =
            |path: &PathBuf| path.ancestors().any(|folder| holds_dependencies(&top.join(folder)));
        let without =
            Without { dependencies: written.iter().any(is_a_dependency), paths: written.clone() };
        Ok(Self {
            inputs,
            change,
            ignored,
            written,
            needs_written: None,
            without,
            main: None,
            for_the_old_code: None,
            failed_controls: HashMap::new(),
        })
    }

    /// What the next copy will lack.
    pub(super) fn without(&self) -> Without {
        self.without.clone()
    }

    /// Has later runs use copies `without` this, and keeps the present ones if they are so.
    pub(super) fn go_on(&mut self, without: &Without) {
        if self.without == *without {
            return;
        }
        self.without = without.clone();
        self.main = None;
        self.for_the_old_code = None;
        self.failed_controls.clear();
    }

    /// A copy that holds `combination`, and nothing that an earlier run left.
    pub(super) fn get(&mut self, combination: Combination) -> Result<&mut TestCopy<'a>> {
        let is_apart = !combination.has_new_code()
            && !self.inputs.request.install.is_empty()
            && self.change.reading.sides.changes_dependencies();
        let made = match self.slot(is_apart).take() {
            Some(made) => made,
            None => self.make(is_apart).map_err(|error| format!("{error:#}")),
        };
        let copy = self.slot(is_apart).insert(made).as_mut().map_err(|why| anyhow!("{why}"))?;
        copy.turn_into(combination)?;
        Ok(copy)
    }

    /// Runs `check` in `combination`, and asks it for a report of each test.
    pub(super) fn run(&mut self, check: &Check, combination: Combination) -> Result<Checked> {
        let Inputs { job, announce, .. } = self.inputs;
        ensure!(!job.is_cancelled(), "it was cancelled");
        let copy = self.get(combination)?;
        announce(&check.command, &combination.to_string());
        copy.run_with_a_report(check, job)
    }

    /// Shows that `check`, which has passed, also passes on a copy and with a report. A copy that
    /// fails the very tests that passed says nothing by failing others.
    pub(super) fn control(&mut self, check: &Check) -> Result<Results, String> {
        if let Some(why) = self.failed_controls.get(&check.name) {
            return Err(why.clone());
        }
        let outcome = self.run_until_green(check);
        if let Err(why) = &outcome {
            self.failed_controls.insert(check.name.clone(), why.clone());
        }
        outcome
    }

    /// Remembers that `check` failed on the new tree, for no reason that a second run bore out.
    pub(super) fn remember_failure(&self, check: &Check, run: &Checked) {
        self.inputs.memory.remember_failure(self.inputs.new_tree(), check, run);
    }

    /// The failures of `check` on the new tree that have no known cause. If it has passed too, they
    /// make it flaky.
    pub(super) fn failed_runs(&self, check: &Check) -> Vec<FailedRun> {
        if self.needs_written.as_ref() == Some(&check.name) {
            return Vec::new();
        }
        self.inputs.memory.failed_runs(self.inputs.new_tree(), check)
    }

    /// Gives the new tests on the new code two tries.
    fn run_until_green(&mut self, check: &Check) -> Result<Results, String> {
        let combination = Combination::NewCodeNewTests;
        let first = self.run(check, combination).map_err(|error| format!("{error:#}"))?;
        if first.passed() || first.results.is_err() {
            return first.results;
        }
        let second = self.run(check, combination).map_err(|error| format!("{error:#}"))?.results?;
        if !second.green {
            return Err(format!("it passes here and fails on a copy: {}", second.complaint));
        }
        self.remember_failure(check, &first);
        Ok(second)
    }

    fn slot(&mut self, is_apart: bool) -> &mut Lazy<'a> {
        if is_apart { &mut self.for_the_old_code } else { &mut self.main }
    }

    fn make(&self, is_apart: bool) -> Result<TestCopy<'a>> {
        let Inputs { copier, span, request, job, announce, .. } = self.inputs;
        let installs = is_apart || self.without.dependencies;
        let tree = copier.copy(&span.to, &Without { dependencies: installs, ..self.without() })?;
        let mut copy = TestCopy::new(tree, self.change);
        if installs {
            let manifests =
                if is_apart { Combination::OldCodeOldTests } else { Combination::NewCodeNewTests };
            copy.turn_into(manifests)?;
            for command in &request.install {
                announce(command, "to install on a copy");
            }
            copy.install(&request.install, job)?;
        }
        Ok(copy)
    }
}

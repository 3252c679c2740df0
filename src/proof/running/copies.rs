//! The copies of one proof, each made when it is first needed.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

use super::archive::Archive;
use super::builds::Builds;
use super::change::Change;
use super::check::Checked;
use super::inputs::Inputs;
use super::test_copy::TestCopy;
use crate::checks::runners::{Results, Selection, TestId, is_a_test};
use crate::proof::reading::Version;
use crate::protocol::{Check, Combination, Concern, OldFailures};
use crate::text::count;
use crate::view::format;
use crate::worktree::{Original, Without, holds_dependencies, written_during};

/// A copy that has not been made yet, has been made, or could not be made for this reason.
type LazyCopy<'a> = Option<Result<TestCopy<'a>, String>>;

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
    /// What each copy lacks. One without dependencies installs its own.
    without: Without,
    main: LazyCopy<'a>,
    /// Used only if the old code needs other dependencies than the new.
    for_the_old_code: LazyCopy<'a>,
    /// By a check's name, why its control run did not pass.
    pub(super) failed_controls: HashMap<String, String>,
    /// A concern for each check that passes in the live tree, and fails on a copy of it.
    pub(super) red_on_a_copy: Vec<Concern>,
    pub(super) builds: Builds<'a>,
    archive: OnceCell<Archive<'a>>,
    /// How long each run took, by what was announced for it.
    took_ms: HashMap<String, u64>,
}

impl<'a> Copies<'a> {
    /// Works out what a copy may be given. It makes none yet.
    pub(crate) fn new(inputs: &'a Inputs<'a>, change: &'a Change) -> Result<Self> {
        let snapshots = inputs.copier.snapshots;
        let top = snapshots.top();
        let ignored = Original::of(snapshots, &inputs.span.to)?.ignored();
        let written = written_by_agents(inputs, &ignored)?;
        let is_a_dependency =
            |path: &PathBuf| path.ancestors().any(|folder| holds_dependencies(&top.join(folder)));
        let without = Without {
            dependencies: written.iter().any(is_a_dependency),
            secrets: false,
            paths: written.clone(),
            absent: Vec::new(),
        };
        Ok(Self {
            inputs,
            change,
            builds: Builds::of(inputs, change, &ignored)?,
            ignored,
            written,
            needs_written: None,
            without,
            main: None,
            for_the_old_code: None,
            failed_controls: HashMap::new(),
            red_on_a_copy: Vec::new(),
            archive: OnceCell::new(),
            took_ms: HashMap::new(),
        })
    }

    /// What the next copy will lack.
    pub(super) fn without(&self) -> Without {
        self.without.clone()
    }

    /// Makes later runs use copies that are `without` these things. The present copies stay if they
    /// are so.
    pub(super) fn use_copies_without(&mut self, without: &Without) {
        if self.without == *without {
            return;
        }
        self.without = without.clone();
        self.main = None;
        self.for_the_old_code = None;
        self.failed_controls.clear();
    }

    /// The results that earlier runs have kept.
    pub(super) fn archive(&self) -> &Archive<'a> {
        self.archive.get_or_init(|| Archive::new(self.inputs, &self.ignored))
    }

    /// Returns a copy that holds `combination`, and nothing that an earlier run left.
    pub(super) fn fresh_copy(&mut self, combination: Combination) -> Result<&mut TestCopy<'a>> {
        let copy = self.last_used_copy(combination)?;
        copy.turn_into(combination)?;
        Ok(copy)
    }

    /// Returns the copy for `combination`, as the last run left it.
    pub(super) fn last_used_copy(&mut self, combination: Combination) -> Result<&mut TestCopy<'a>> {
        let is_apart = !combination.has_new_code()
            && !self.inputs.request.install.is_empty()
            && self.change.reading.sides.changes_dependencies();
        let copy = match self.slot(is_apart).take() {
            Some(copy) => copy,
            None => self.make(is_apart).map_err(|error| format!("{error:#}")),
        };
        self.slot(is_apart).insert(copy).as_mut().map_err(|reason| anyhow!("{reason}"))
    }

    /// Runs `check` in `combination`, and asks it for a report of each test.
    pub(super) fn run(&mut self, check: &Check, combination: Combination) -> Result<Checked> {
        self.run_selected(check, combination, None)
    }

    /// Does what [`Self::run`] does, for at least the tests of `selection`.
    pub(super) fn run_selected(
        &mut self,
        check: &Check,
        combination: Combination,
        selection: Option<&Selection>,
    ) -> Result<Checked> {
        let Inputs { job, announce, .. } = self.inputs;
        ensure!(!job.is_cancelled(), "it was cancelled");

        let mut place = self.describe(combination, selection);
        let key = format!("{} {place}", check.name);
        let mut last_ms = self.took_ms.get(&key).copied();
        if last_ms.is_none() && selection.is_none() {
            last_ms = self.whole_run_ms(check);
        }
        if let Some(ms) = last_ms {
            place += &format!(", {} last time", format::seconds(ms));
        }

        self.build_for(check, combination)?;
        announce(&check.command, &place);
        let mut run = self.last_used_copy(combination)?.run_with_a_report(check, selection, job)?;
        if let Ok(results) = &run.results {
            self.took_ms.insert(key, results.took_ms);
        }
        excuse(&mut run, &self.known_failures(check));
        Ok(run)
    }

    /// Runs `check` on the new tree as it is written, unless only a report can say whether it
    /// passes.
    pub(super) fn run_plainly(&mut self, check: &Check, place: &str) -> Result<Checked> {
        let combination = Combination::NewCodeNewTests;
        if !self.known_failures(check).is_empty() {
            return self.run(check, combination);
        }
        let Inputs { job, announce, .. } = self.inputs;
        self.build_for(check, combination)?;
        announce(&check.command, place);
        Ok(self.last_used_copy(combination)?.run_as_written(check, job))
    }

    /// Runs `check` or a `selection` of its tests in `combination`, with these `versions` of some
    /// files.
    pub(super) fn run_altered(
        &mut self,
        check: &Check,
        combination: Combination,
        versions: &[(&Path, Version)],
        selection: Option<&Selection>,
        place: &str,
    ) -> Result<Results> {
        let inputs = self.inputs;
        let known = self.known_failures(check);
        let copy = self.altered(combination, versions)?;
        (inputs.announce)(&check.command, place);
        let run = copy.run_with_a_report(check, selection, inputs.job)?;
        let mut results = run.results.map_err(|reason| anyhow!(reason))?;
        results.leave_out(&known);
        Ok(results)
    }

    /// Returns a copy that holds `combination` but for these `versions`, built as far as the tests
    /// need.
    pub(super) fn altered(
        &mut self,
        combination: Combination,
        versions: &[(&Path, Version)],
    ) -> Result<&mut TestCopy<'a>> {
        let inputs = self.inputs;
        let builds = if self.builds.are_needed { self.builds.checks.clone() } else { Vec::new() };
        let copy = self.fresh_copy(combination)?;
        for (name, version) in versions {
            copy.put(name, version)?;
        }
        if !builds.is_empty() {
            copy.build(&builds, combination, inputs)?;
            copy.forget_the_build();
        }
        Ok(copy)
    }

    /// The tests of `check` that do not count.
    pub(super) fn known_failures(&self, check: &Check) -> BTreeSet<TestId> {
        if !self.inputs.concessions.known_failures {
            return BTreeSet::new();
        }
        self.inputs.memory.known_failures(self.inputs.new_tree(), check)
    }

    /// Makes a copy hold `combination`, and what `check` may load of its build.
    fn build_for(&mut self, check: &Check, combination: Combination) -> Result<()> {
        let inputs = self.inputs;
        let is_needed = self.builds.are_needed && is_a_test(check);
        let builds = self.builds.checks.clone();
        let copy = self.fresh_copy(combination)?;
        if is_needed && !copy.is_built_for(combination) {
            copy.build(&builds, combination, inputs)?;
        }
        Ok(())
    }

    /// Describes a run for the person, such as `3 of 4: new tests on the old code, 12 tests`.
    fn describe(&self, combination: Combination, selection: Option<&Selection>) -> String {
        let sides = &self.change.reading.sides;
        let mut distinct = Vec::new();
        for other in Combination::IN_ORDER.map(|other| sides.same_as(other)) {
            if !distinct.contains(&other) {
                distinct.push(other);
            }
        }
        let total = distinct.len();
        let number = distinct.iter().take_while(|other| **other != combination).count() + 1;

        match selection {
            Some(Selection { tests, by_name: true }) => {
                format!("confirming {}: {combination}", count(tests.len(), "test"))
            }
            Some(Selection { tests, .. }) => {
                format!("{number} of {total}: {combination}, {}", count(tests.len(), "test"))
            }
            None if number > total => combination.to_string(),
            None => format!("{number} of {total}: {combination}"),
        }
    }

    fn slot(&mut self, is_apart: bool) -> &mut LazyCopy<'a> {
        if is_apart { &mut self.for_the_old_code } else { &mut self.main }
    }

    /// Makes a copy. One that `is_apart` is for the old code, and installs the old dependencies.
    fn make(&self, is_apart: bool) -> Result<TestCopy<'a>> {
        let Inputs { copier, span, request, job, announce, .. } = self.inputs;
        let installs = is_apart || self.without.dependencies;
        let tree = copier.copy(&span.to, &Without { dependencies: installs, ..self.without() })?;
        let mut copy = TestCopy::new(tree, self.change, self.builds.outputs.clone());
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

/// The paths outside the change that an agent wrote or removed. Most are among the `ignored` ones.
fn written_by_agents(inputs: &Inputs<'_>, ignored: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let snapshots = inputs.copier.snapshots;
    let top = snapshots.top();
    let ledger = &inputs.copier.storage.ledger;
    let mut written = written_during(top, ignored, inputs.calls, ledger);
    // An edit inside a submodule is no more a part of the change than an ignored file is.
    if inputs.copier.checkout != top {
        let repositories: Vec<_> =
            snapshots.twin().paths(&inputs.span.to)?.repositories.into_iter().collect();
        written.extend(written_during(top, &repositories, inputs.calls, ledger));
    }
    written.extend(inputs.removed.iter().cloned());
    Ok(written)
}

/// Takes the `known` failures out of `run`. If it failed in no other test, it has passed.
fn excuse(run: &mut Checked, known: &BTreeSet<TestId>) {
    let Ok(results) = &mut run.results else { return };
    let was_green = results.green;
    results.leave_out(known);
    if results.green && !was_green {
        run.report.old_failures =
            OldFailures { are_all: true, are_excused: true, ..OldFailures::default() };
    }
}

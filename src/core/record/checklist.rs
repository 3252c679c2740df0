//! The required checks, each with its state on the current tree.

use super::RunRecord;
use super::checks::CheckRun;
use crate::protocol::{Check, Effect, Failure, Pass, StepIndex};
use crate::text::first_line;
use crate::view::format::list;
use crate::view::{CheckRow, Mark};

/// What a person waives to go on when more checks were named than a run tracks.
pub(crate) const OMITTED: &str = "omitted";
/// What a person is told when no check is required.
pub(crate) const NO_CHECKS: &str = "This repository has no check, so nothing can be proven. Give \
    one with `check COMMAND` here, with --check, or in dev-agent.toml.";
/// What a person is told when more checks were named than a run tracks.
pub(crate) const TOO_MANY_CHECKS: &str = "More than 8 checks were named, and the rest are not \
    tracked. Add those that matter with `check COMMAND`, then say `waive omitted REASON`.";

const FAILURE_LINES: usize = 24;

/// The checks that must pass. A waived one is not among them.
pub(crate) struct Checklist<'a> {
    pub(super) record: &'a RunRecord,
    pub(crate) required: Vec<Required<'a>>,
    /// More checks were named than a run tracks.
    pub(crate) omitted: bool,
}

/// One check that must pass.
pub(crate) struct Required<'a> {
    pub(crate) name: &'a str,
    /// Absent if it was only named, as in an issue, and the project has no such check.
    pub(crate) check: Option<&'a Check>,
    /// The step of a workflow that fails if it does.
    pub(crate) owner: Option<StepIndex>,
    pub(crate) state: CheckState<'a>,
}

/// Where one check stands.
#[derive(Clone, Copy)]
pub(crate) enum CheckState<'a> {
    Passed(&'a CheckRun),
    Failed(&'a CheckRun),
    NotSetUp,
    /// It ran, but on an earlier tree.
    Stale,
    NotRun,
}

impl CheckState<'_> {
    /// Whether it passed, if it has a result on the current tree.
    pub(crate) fn result(self) -> Option<bool> {
        match self {
            Self::Passed(_) => Some(true),
            Self::Failed(_) => Some(false),
            Self::NotSetUp | Self::Stale | Self::NotRun => None,
        }
    }
}

/// What the results of the required checks come to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tally {
    /// No check is required.
    Empty,
    /// None has failed, and some have no result.
    Incomplete,
    Red,
    Green,
}

impl Tally {
    /// Applies the one rule for "all checks pass". `has_gaps` says that some may be missing from
    /// `results`.
    pub(crate) fn of(results: impl IntoIterator<Item = Option<bool>>, has_gaps: bool) -> Self {
        let results: Vec<_> = results.into_iter().collect();
        if results.contains(&Some(false)) {
            Self::Red
        } else if has_gaps || results.contains(&None) {
            Self::Incomplete
        } else if results.is_empty() {
            Self::Empty
        } else {
            Self::Green
        }
    }
}

/// How much room a check's row has.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wording {
    Brief,
    Full,
}

impl Wording {
    fn pick(self, brief: &str, full: &str) -> String {
        match self {
            Self::Brief => brief.to_owned(),
            Self::Full => full.to_owned(),
        }
    }
}

/// Describes a pass, as in `passed on try 2`.
pub(crate) fn pass_note(tries: u32) -> String {
    if tries > 1 { format!("passed on try {tries}") } else { "passed".into() }
}

impl RunRecord {
    /// Returns where `check` stands on the current tree.
    pub(crate) fn state_of(&self, check: &Check) -> CheckState<'_> {
        match self.checks.result(check) {
            Some(run) if run.passed() => CheckState::Passed(run),
            Some(run) => CheckState::Failed(run),
            None if self.checks.setup_faults.contains_key(&check.name) => CheckState::NotSetUp,
            None if self.checks.last_result(check).is_some() => CheckState::Stale,
            None => CheckState::NotRun,
        }
    }
}

impl<'a> Checklist<'a> {
    /// Sums up the results of the required checks.
    pub(crate) fn tally(&self) -> Tally {
        let results = self.required.iter().map(|required| required.state.result());
        // A tree that could not be looked at may have changed, so its results have gaps too.
        let has_gaps = self.omitted || self.record.tree.is_unreadable;
        Tally::of(results, has_gaps)
    }

    /// Returns the required checks that have a command.
    pub(crate) fn checks(&self) -> impl Iterator<Item = &'a Check> {
        self.required.iter().filter_map(|required| required.check)
    }

    fn names_where(&self, has_result: impl Fn(Option<bool>) -> bool) -> Vec<String> {
        self.required
            .iter()
            .filter(|required| has_result(required.state.result()))
            .map(|required| required.name.to_owned())
            .collect()
    }

    /// Returns the names of the checks that have failed on the current tree.
    pub(crate) fn failed(&self) -> Vec<String> {
        self.names_where(|result| result == Some(false))
    }

    /// Returns the names of the checks that have no result on the current tree.
    pub(crate) fn pending(&self) -> Vec<String> {
        self.names_where(|result| result.is_none())
    }

    /// Returns the names of the checks that have failed or are pending.
    pub(crate) fn unproven(&self) -> Vec<String> {
        self.names_where(|result| result != Some(true))
    }

    /// Returns the checks that have passed, each with the command that proved it.
    pub(crate) fn passes(&self) -> Vec<Pass> {
        let mut passes = Vec::new();
        for required in &self.required {
            if let CheckState::Passed(run) = required.state {
                passes.push(Pass {
                    check: required.name.to_owned(),
                    command: run.check.command.to_string(),
                    tries: run.tries,
                });
            }
        }
        passes
    }

    /// Returns the runs of the checks that have failed.
    pub(crate) fn red_runs(&self) -> impl Iterator<Item = &'a CheckRun> {
        self.required.iter().filter_map(|required| match required.state {
            CheckState::Failed(run) => Some(run),
            _ => None,
        })
    }

    /// Returns the failing tests that fail on the base too.
    pub(crate) fn old_failures(&self) -> Vec<String> {
        self.red_runs().flat_map(|run| run.old_failures.tests.iter().cloned()).collect()
    }

    /// Returns the first lines about the tests that failed.
    pub(crate) fn failures(&self) -> Vec<String> {
        let failures = self.red_runs().flat_map(|run| &run.failures);
        failures.flat_map(Failure::lines).take(FAILURE_LINES).collect()
    }

    /// Picks the fewest checks that `may_run` and that cover all that has not passed. An error says
    /// why there is none to run.
    pub(crate) fn due(&self, may_run: impl Fn(&Check) -> bool) -> Result<Vec<&'a Check>, String> {
        let log = &self.record.checks;
        let mut usable = self.runnable();
        usable.retain(|check| {
            may_run(check) && log.covered_by(check).all(|name| log.waiver(name).is_none())
        });

        let mut unproven = self.unproven();
        let mut due = Vec::new();
        while let Some(best) = self.most_useful(&usable, &unproven) {
            unproven.retain(|name| log.covered_by(best).all(|covered| covered != name));
            due.push(best);
        }
        if due.is_empty() { Err(self.why_nothing_runs(&unproven)) } else { Ok(due) }
    }

    /// Picks the check that covers the most of `unproven`, if any covers one. Of equals, one that
    /// is itself unproven wins, and then the first.
    fn most_useful(&self, checks: &[&'a Check], unproven: &[String]) -> Option<&'a Check> {
        let gain = |check: &Check| {
            let covered = self.record.checks.covered_by(check);
            covered.filter(|name| unproven.iter().any(|other| other == name)).count()
        };
        // `max_by_key` gives the last of equals.
        let best = checks
            .iter()
            .rev()
            .max_by_key(|check| (gain(check), unproven.contains(&check.name)))?;
        (gain(best) > 0).then_some(*best)
    }

    /// Returns the checks that may be run. A workflow runs only those of its plan, and the step
    /// loop can propose any of the project's.
    fn runnable(&self) -> Vec<&'a Check> {
        if self.record.is_a_workflow() {
            self.checks().collect()
        } else {
            self.record.checks.project.checks.iter().collect()
        }
    }

    fn why_nothing_runs(&self, unproven: &[String]) -> String {
        if self.required.is_empty() {
            NO_CHECKS.into()
        } else if !unproven.is_empty() {
            let names = list(unproven);
            format!("No command runs {names}. Have it added, or say `waive CHECK REASON`.")
        } else if self.omitted {
            TOO_MANY_CHECKS.into()
        } else {
            "Every required check has already passed on this tree.".into()
        }
    }

    /// Makes a row for each required check, and then for each that was waived.
    pub(crate) fn rows(&self, wording: Wording) -> Vec<CheckRow> {
        let mut rows: Vec<_> =
            self.required.iter().map(|required| self.row(required, wording)).collect();
        for waiver in &self.record.checks.waivers {
            let in_full = format!("waived ({})", first_line(&waiver.reason, 200));
            let note = wording.pick("waived", &in_full);
            rows.push(CheckRow { mark: Mark::Skipped, name: waiver.check.clone(), note });
        }
        rows
    }

    fn row(&self, required: &Required<'_>, wording: Wording) -> CheckRow {
        let name = required.name;
        let is_running = self
            .record
            .requests()
            .any(|request| matches!(&request.effect, Effect::Check(check) if check.name == name));
        let (mark, note) = match required.state {
            _ if is_running => (Mark::Running, "running".into()),
            CheckState::Passed(run) if run.old_failures.are_excused => {
                (Mark::Passed, wording.pick("known failures", "passed, but for known failures"))
            }
            CheckState::Passed(run) => (Mark::Passed, pass_note(run.tries)),
            CheckState::Failed(_) if self.record.checks.was_red_before(name) => {
                (Mark::Failed, wording.pick("red before this run", "failed, as before this run"))
            }
            CheckState::Failed(_) => (Mark::Failed, "failed".into()),
            CheckState::NotSetUp => (Mark::Pending, "not set up".into()),
            CheckState::Stale => (Mark::Pending, wording.pick("stale", "not run on this tree")),
            CheckState::NotRun => (Mark::Pending, wording.pick("not run", "not run on this tree")),
        };
        CheckRow { mark, name: name.to_owned(), note }
    }
}

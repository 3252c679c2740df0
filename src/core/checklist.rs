//! The checks that a driver requires, held against the record.

use super::{CheckRun, RunRecord};
use crate::protocol::*;
use crate::text::first_line;
use crate::view::{CheckRow, Mark};

const FAILURE_LINES: usize = 24;

pub(crate) struct Checklist<'a> {
    pub(super) record: &'a RunRecord,
    /// Those that are not waived. One that was only named, as in an issue, has no command.
    pub(super) required: Vec<(String, Option<&'a Check>)>,
}

/// Where one required check stands.
#[derive(Clone, Copy)]
pub(crate) enum CheckState<'a> {
    Passed(&'a CheckRun),
    Failed(&'a CheckRun),
    NotSetUp,
    /// It ran, but on an earlier tree.
    Stale,
    NotRun,
}

/// How much room a check's row has.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wording {
    Brief,
    Full,
}

impl RunRecord {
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

/// Such as `passed on try 2`.
pub(crate) fn pass_note(tries: u32) -> String {
    if tries > 1 { format!("passed on try {tries}") } else { "passed".into() }
}

impl<'a> Checklist<'a> {
    pub(crate) fn new(
        record: &'a RunRecord,
        required: impl IntoIterator<Item = (String, Option<&'a Check>)>,
    ) -> Self {
        let required = required.into_iter().filter(|(name, _)| !record.checks.is_excused(name));
        Self { record, required: required.collect() }
    }

    pub(crate) fn of(record: &'a RunRecord, checks: impl IntoIterator<Item = &'a Check>) -> Self {
        Self::new(record, checks.into_iter().map(|check| (check.name.clone(), Some(check))))
    }

    pub(crate) fn checks(&self) -> impl Iterator<Item = &'a Check> {
        self.required.iter().filter_map(|(_, check)| *check)
    }

    fn states(&self) -> impl Iterator<Item = (&String, CheckState<'a>)> {
        let state =
            |check: Option<&Check>| check.map_or(CheckState::NotRun, |it| self.record.state_of(it));
        self.required.iter().map(move |(name, check)| (name, state(*check)))
    }

    /// The names of those that have not passed on the current tree.
    pub(crate) fn unproven(&self) -> Vec<String> {
        let unproven = self.states().filter(|(_, state)| !matches!(state, CheckState::Passed(_)));
        unproven.map(|(name, _)| name.clone()).collect()
    }

    /// Those that have passed, each with the command that proved it.
    pub(crate) fn passes(&self) -> Vec<Pass> {
        let pass = |(name, state): (&String, _)| {
            let CheckState::Passed(run) = state else { return None };
            Some(Pass {
                check: name.clone(),
                command: run.check.command.to_string(),
                tries: run.tries,
            })
        };
        self.states().filter_map(pass).collect()
    }

    /// The first lines about the tests that failed.
    pub(crate) fn failures(&self) -> Vec<String> {
        let runs = self.checks().filter_map(|check| self.record.checks.result(check));
        runs.flat_map(|run| run.failures.iter().flat_map(Failure::lines))
            .take(FAILURE_LINES)
            .collect()
    }

    pub(crate) fn proof(&self) -> Option<Proof> {
        let RunRecord { tree, checks, .. } = self.record;
        let (snapshot, passed) = (tree.current()?.clone(), self.passes());
        Some(Proof { snapshot, passed, waivers: checks.waivers.clone(), flags: tree.flags.clone() })
    }

    pub(crate) fn rows(&self, wording: Wording) -> Vec<CheckRow> {
        let pick = |brief: &str, full: &str| {
            if wording == Wording::Brief { brief } else { full }.to_owned()
        };
        let required = self.states().map(|(name, state)| {
            let is_it = |it: &Request| matches!(&it.effect, Effect::Check(it) if it.name == *name);
            let (mark, note) = match state {
                _ if self.record.requests().any(is_it) => (Mark::Running, "running".into()),
                CheckState::Passed(run) => (Mark::Passed, pass_note(run.tries)),
                CheckState::Failed(_) if self.record.checks.was_red_before(name) => {
                    (Mark::Failed, pick("red before this run", "failed, as before this run"))
                }
                CheckState::Failed(_) => (Mark::Failed, "failed".into()),
                CheckState::NotSetUp => (Mark::Pending, "not set up".into()),
                CheckState::Stale => (Mark::Pending, pick("stale", "not run on this tree")),
                CheckState::NotRun => (Mark::Pending, pick("not run", "not run on this tree")),
            };
            CheckRow { mark, name: name.clone(), note }
        });
        let waived = self.record.checks.waivers.iter().map(|Waiver { check, reason }| CheckRow {
            mark: Mark::Skipped,
            name: check.clone(),
            note: pick("waived", &format!("waived ({})", first_line(reason, 200))),
        });
        required.chain(waived).collect()
    }
}

//! How each check stands, for a run's report. The types are part of the shape of `show --json`.

use serde::Serialize;

use super::{CheckState, RunRecord};
use crate::protocol::{Pass, RunKind};

#[derive(Serialize)]
pub(crate) struct CheckResult {
    pub(crate) name: String,
    pub(crate) status: CheckStatus,
    pub(crate) command: Option<String>,
    /// Why it was waived, how it failed, or on which try it passed.
    pub(crate) note: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CheckStatus {
    Passed,
    Failed,
    Waived,
    /// It ran, but on an earlier tree.
    Stale,
    Pending,
}

impl CheckStatus {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Waived => "waived",
            Self::Stale => "stale",
            Self::Pending => "pending",
        }
    }
}

/// A finished run has its own word on the checks. Another has those that ran, and those still owed.
pub(crate) fn check_results(record: &RunRecord, kind: RunKind) -> Vec<CheckResult> {
    let proof = record.ending.as_ref().and_then(|ending| ending.proof.as_ref());
    let log = &record.checks;
    let row = |name: &str, status, command: Option<String>, note| CheckResult {
        name: name.to_owned(),
        status,
        command,
        note,
    };
    let mut rows: Vec<_> = proof
        .iter()
        .flat_map(|proof| &proof.passed)
        .map(|Pass { check, command, tries }| {
            row(
                check,
                CheckStatus::Passed,
                Some(command.clone()),
                (*tries > 1).then(|| format!("on try {tries}")),
            )
        })
        .collect();
    if proof.is_none() {
        let not_set_up = log.setup_faults.values().map(|(check, _)| check);
        for check in log.runs.iter().map(|run| &run.check).chain(not_set_up) {
            let (status, note) = match record.state_of(check) {
                CheckState::Passed(_) => (CheckStatus::Passed, None),
                CheckState::Failed(run) => (CheckStatus::Failed, Some(run.exit.to_string())),
                CheckState::NotSetUp => (CheckStatus::Pending, Some("not set up".into())),
                CheckState::Stale | CheckState::NotRun => (CheckStatus::Stale, None),
            };
            rows.retain(|row| row.name != check.name);
            rows.push(row(&check.name, status, Some(check.command.to_string()), note));
        }
        // A workflow names its own checks.
        let required = log.project.required.iter().filter(|_| kind == RunKind::Step);
        for name in required.chain(log.added.iter().map(|check| &check.name)) {
            let has_run = log.find(name).is_some_and(|check| log.last_result(check).is_some());
            if !has_run && rows.iter().all(|row| row.name != *name) {
                rows.push(row(name, CheckStatus::Pending, None, None));
            }
        }
    }
    rows.retain(|row| log.waiver(&row.name).is_none());
    rows.extend(
        log.waivers
            .iter()
            .map(|it| row(&it.check, CheckStatus::Waived, None, Some(it.reason.clone()))),
    );
    rows
}

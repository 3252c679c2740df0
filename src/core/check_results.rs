//! How each check stands, for a run's report. The types are part of the shape of `show --json`.

use serde::Serialize;

use super::record::{CheckState, RunRecord};
use crate::protocol::Pass;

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
pub(crate) fn check_results(record: &RunRecord) -> Vec<CheckResult> {
    let log = &record.checks;
    let mut rows = match record.proven() {
        Some(proof) => proof.passed.iter().map(passed).collect(),
        None => results_so_far(record),
    };
    rows.retain(|row| log.waiver(&row.name).is_none());
    for waiver in &log.waivers {
        rows.push(CheckResult {
            name: waiver.check.clone(),
            status: CheckStatus::Waived,
            command: None,
            note: Some(waiver.reason.clone()),
        });
    }
    rows
}

fn passed(pass: &Pass) -> CheckResult {
    CheckResult {
        name: pass.check.clone(),
        status: CheckStatus::Passed,
        command: Some(pass.command.clone()),
        note: (pass.tries > 1).then(|| format!("on try {}", pass.tries)),
    }
}

fn results_so_far(record: &RunRecord) -> Vec<CheckResult> {
    let log = &record.checks;
    let mut rows: Vec<CheckResult> = Vec::new();
    let not_set_up = log.setup_faults.values().map(|(check, _)| check);
    for check in log.runs.iter().map(|run| &run.check).chain(not_set_up) {
        let (status, note) = match record.state_of(check) {
            CheckState::Passed(_) => (CheckStatus::Passed, None),
            CheckState::Failed(run) => (CheckStatus::Failed, Some(run.exit.to_string())),
            CheckState::NotSetUp => (CheckStatus::Pending, Some("not set up".into())),
            CheckState::Stale | CheckState::NotRun => (CheckStatus::Stale, None),
        };
        let command = Some(check.command.to_string());
        rows.retain(|row| row.name != check.name);
        rows.push(CheckResult { name: check.name.clone(), status, command, note });
    }
    for required in record.checklist().required {
        // A workflow lists its own checks as steps, until they have run.
        let is_listed =
            rows.iter().any(|row| row.name == required.name) || record.is_planned(required.name);
        if matches!(required.state, CheckState::NotRun) && !is_listed {
            let name = required.name.to_owned();
            rows.push(CheckResult {
                name,
                status: CheckStatus::Pending,
                command: None,
                note: None,
            });
        }
    }
    rows
}

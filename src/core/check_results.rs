//! How each check stands, for a run's report. The types are part of the shape of `show --json`.

use serde::Serialize;
use strum::IntoStaticStr;

use super::record::{CheckState, RunRecord};
use crate::protocol::{Check, Pass};

/// One check's row in a run's report.
#[derive(Serialize)]
pub(crate) struct CheckResult {
    pub(crate) name: String,
    pub(crate) status: CheckStatus,
    pub(crate) command: Option<String>,
    /// Why it was waived, how it failed, or on which try it passed.
    pub(crate) note: Option<String>,
}

/// Where a check stands on the run's last tree.
#[derive(Clone, Copy, PartialEq, Serialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum CheckStatus {
    Passed,
    Failed,
    Waived,
    /// It ran, but on an earlier tree.
    Stale,
    Pending,
}

impl CheckStatus {
    /// Returns the status as JSON spells it.
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

/// Lists how each check stands. For a finished run these are the passes that it ended with. For any
/// other they are the checks that ran, and those that are still due.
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
        rows.retain(|row| row.name != check.name);
        rows.push(result_of(check, record.state_of(check)));
    }
    for required in record.checklist().required {
        // A workflow lists its own checks as steps, until they have run.
        let is_listed =
            rows.iter().any(|row| row.name == required.name) || record.is_planned(required.name);
        if matches!(required.state, CheckState::NotRun) && !is_listed {
            rows.push(CheckResult {
                name: required.name.to_owned(),
                status: CheckStatus::Pending,
                command: None,
                note: None,
            });
        }
    }
    rows
}

/// Makes the row of a check that has been started at least once.
fn result_of(check: &Check, state: CheckState<'_>) -> CheckResult {
    let (status, note) = match state {
        CheckState::Passed(_) => (CheckStatus::Passed, None),
        CheckState::Failed(run) => (CheckStatus::Failed, Some(run.exit.to_string())),
        CheckState::NotSetUp => (CheckStatus::Pending, Some("not set up".into())),
        CheckState::Stale | CheckState::NotRun => (CheckStatus::Stale, None),
    };
    CheckResult { name: check.name.clone(), status, command: Some(check.command.to_string()), note }
}

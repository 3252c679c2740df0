//! What reviewers found, and what became of it.

use serde::{Deserialize, Serialize};

use super::is_default;
use super::workflow::StepIndex;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Severity {
    #[serde(alias = "block")]
    Blocker,
    #[serde(alias = "should-fix")]
    Major,
    #[serde(alias = "nice-to-have")]
    Minor,
    Nit,
}

/// A finding as a reviewer words it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Remark {
    pub(crate) severity: Severity,
    pub(crate) summary: String,
    pub(crate) category: Option<String>,
    pub(crate) file: Option<String>,
    pub(crate) line: Option<u64>,
    #[serde(alias = "evidence")]
    pub(crate) repro: Option<String>,
    #[serde(alias = "recommendation")]
    pub(crate) fix: Option<String>,
    pub(crate) spec: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub(crate) id: String,
    pub(crate) step: StepIndex,
    pub(crate) round: u32,
    pub(crate) remark: Remark,
    /// Seats, by name.
    pub(crate) raised_by: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) backed_by: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) opposed_by: Vec<String>,
    pub(crate) standing: FindingStatus,
    /// Who or what gave it that standing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) note: String,
    /// Whether the judge said `act`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) judged_act: Option<bool>,
    /// It has gone back to a builder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) sent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FindingStatus {
    Open,
    /// It had no `repro`, which its step requires.
    Unfiled,
    Merged,
    Dropped,
    Skipped,
    Fixed,
    Rejected,
    Deferred,
    /// Its review has run again, on newer code.
    Superseded,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ruling {
    /// The ids of the findings to act on.
    pub(crate) act: Vec<String>,
    pub(crate) stop_reason: StopReason,
    pub(crate) gauges: Vec<(String, f64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StopReason {
    Continue,
    Holds,
    OverPolishing,
    NotConverging,
    ProductDecision,
}

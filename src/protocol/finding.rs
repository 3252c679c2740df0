//! What reviewers found, and what became of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::is_default;
use super::workflow::StepIndex;

/// Worst first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Severity {
    Blocker,
    Major,
    Minor,
    Nit,
}

impl Severity {
    /// Returns the severity as a reviewer spells it.
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

/// A finding as a reviewer words it. A field's comment is what the reviewer is told about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Remark {
    /// blocker: must not ship; major: a real fault; minor: worth fixing; nit: taste.
    pub(crate) severity: Severity,
    /// The problem, in a sentence or two.
    pub(crate) summary: String,
    /// Such as correctness, security, tests or docs.
    pub(crate) category: Option<String>,
    /// Its path.
    pub(crate) file: Option<String>,
    /// Its line.
    pub(crate) line: Option<u64>,
    /// The input or command that shows it, and what happens.
    pub(crate) repro: Option<String>,
    /// The smallest change that fixes it.
    pub(crate) fix: Option<String>,
    /// The requirement that it breaks.
    pub(crate) spec: Option<String>,
}

/// A reviewer's remark, with who raised it, how the others voted, and what became of it.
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
    #[serde(rename = "standing")]
    pub(crate) status: FindingStatus,
    /// Who or what gave it that status.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) note: String,
    /// Whether the judge said `act`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) judged_act: Option<bool>,
    /// It has gone back to a builder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) sent: bool,
}

/// What has become of a finding.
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

/// The judge's decision on a round of review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ruling {
    /// The ids of the findings to act on.
    pub(crate) act: Vec<String>,
    pub(crate) stop_reason: StopReason,
    pub(crate) gauges: Vec<(String, f64)>,
}

/// Whether the judge wants another round of review, and why not if it does not.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StopReason {
    Continue,
    Holds,
    OverPolishing,
    NotConverging,
    ProductDecision,
}

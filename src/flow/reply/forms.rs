//! Each reply's fields. A field's doc comment is what the agent is told about it. That of an enum
//! could reach the agent too, so the enums have none.
//!
//! The driver fills in rounds, roles and ids itself, and ignores any that a reply gives.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Form;
use crate::protocol::{Remark, Severity};

/// The most findings, requirements or gaps that one reply may hold.
const MOST_ITEMS: usize = 500;

/// The reply of a panel's seat, or of a step with `reply = "findings"`.
#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::flow) struct Review {
    /// Approve only with no blocker.
    pub(in crate::flow) verdict: Verdict,
    /// Your judgement in brief.
    #[serde(default)]
    pub(in crate::flow) summary: String,
    /// One for each problem; empty if there is none.
    pub(in crate::flow) findings: Vec<Remark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(in crate::flow) enum Verdict {
    Approve,
    ChangesRequested,
}

impl Form for Review {
    fn check(&self) -> Result<(), String> {
        check_length("findings", &self.findings)?;
        check_none_is_blank("summary", self.findings.iter().map(|finding| &finding.summary))
    }
}

/// The reply of a step that compares the change with its task.
#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::flow) struct Requirements {
    /// Every one, met or not.
    pub(in crate::flow) requirements: Vec<Requirement>,
}

/// One item of [`Requirements`].
#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::flow) struct Requirement {
    /// One thing that the task asks for.
    pub(in crate::flow) text: String,
    /// Whether the code as it stands does it.
    pub(in crate::flow) met: bool,
    /// The file and line that shows it, or what is missing.
    #[serde(default)]
    #[schemars(!default)]
    pub(in crate::flow) evidence: String,
}

impl Form for Requirements {
    fn check(&self) -> Result<(), String> {
        check_length("requirements", &self.requirements)
    }
}

/// The reply of a builder that was given findings or gaps to answer.
#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::flow) struct Resolutions {
    /// Exactly one for each finding or gap that you were given.
    pub(in crate::flow) resolutions: Vec<Resolution>,
}

/// One item of [`Resolutions`].
#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::flow) struct Resolution {
    /// The id that you were given.
    pub(in crate::flow) id: String,
    /// What you did about it.
    pub(in crate::flow) status: Resolved,
    /// The commit, if you made one.
    pub(in crate::flow) commit: Option<String>,
    /// What changed, or why nothing did.
    #[serde(default)]
    pub(in crate::flow) note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(in crate::flow) enum Resolved {
    Fixed,
    Rejected,
    Deferred,
}

impl Form for Resolutions {}

/// The reply of a step that looks for untested behaviour.
#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::flow) struct Gaps {
    /// Empty if there is none.
    pub(in crate::flow) gaps: Vec<Gap>,
}

/// One item of [`Gaps`].
#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::flow) struct Gap {
    /// The file or feature.
    area: Option<String>,
    /// The behaviour that could break with no test failing.
    what_is_untested: String,
    /// The test that would catch it.
    test_to_add: Option<String>,
    /// blocker: must not ship; major: a real fault; minor: worth fixing; nit: taste.
    severity: Severity,
}

impl From<Gap> for Remark {
    fn from(gap: Gap) -> Self {
        Self {
            severity: gap.severity,
            summary: gap.what_is_untested,
            category: Some("coverage".into()),
            file: gap.area,
            line: None,
            repro: None,
            fix: gap.test_to_add,
            spec: None,
        }
    }
}

impl Form for Gaps {
    fn check(&self) -> Result<(), String> {
        check_length("gaps", &self.gaps)
    }
}

/// A builder's own account of its work.
#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::flow) struct Report {
    /// What you did.
    pub(in crate::flow) summary: String,
    /// Any commits that you made.
    #[serde(default)]
    pub(in crate::flow) commits: Vec<String>,
    /// The files that you changed.
    #[serde(default)]
    pub(in crate::flow) files: Vec<String>,
    /// Any checks that you ran, and their results.
    pub(in crate::flow) ci: Option<String>,
    /// What the next person should know.
    pub(in crate::flow) notes: Option<String>,
}

impl Form for Report {}

/// The reply of the seat that merges a panel's findings.
#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::flow) struct Grouping {
    /// Every id in exactly one; a group may hold one id.
    pub(in crate::flow) groups: Vec<Group>,
}

/// One item of a [`Grouping`].
#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::flow) struct Group {
    /// The findings that name one problem.
    pub(in crate::flow) ids: Vec<String>,
}

impl Form for Grouping {}

/// The reply of a seat that votes on the other seats' findings.
#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::flow) struct Ballot {
    /// Exactly one for each finding that you were given.
    pub(in crate::flow) votes: Vec<Vote>,
}

/// One item of a [`Ballot`].
#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::flow) struct Vote {
    /// The finding's id.
    pub(in crate::flow) id: String,
    /// For, if the problem is real and worth fixing.
    pub(in crate::flow) vote: Side,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(in crate::flow) enum Side {
    For,
    Against,
}

impl Form for Ballot {}

/// What a supervisor says at a visit.
#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::flow) struct Direction {
    /// One of the legal moves.
    #[serde(rename = "move")]
    pub(in crate::flow) action: Move,
    /// Why, in a sentence.
    pub(in crate::flow) reason: String,
    /// One for each step that the move releases.
    #[serde(default)]
    #[schemars(with = "Option<Vec<Brief>>")]
    pub(in crate::flow) briefs: Vec<Brief>,
    /// The open findings that you skip.
    #[serde(default)]
    #[schemars(with = "Option<Vec<WaivedFinding>>")]
    pub(in crate::flow) waivers: Vec<WaivedFinding>,
    /// The preparation at the first visit, and the result at the last.
    #[serde(default)]
    pub(in crate::flow) note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(in crate::flow) enum Move {
    GoOn,
    Again,
}

/// A supervisor's instructions for one step.
#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::flow) struct Brief {
    /// The step's id.
    pub(in crate::flow) step: String,
    /// What that agent should do and mind.
    pub(in crate::flow) text: String,
}

/// A finding that a supervisor leaves unanswered.
#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::flow) struct WaivedFinding {
    /// The finding's id.
    pub(in crate::flow) id: String,
    /// Why it may be left.
    pub(in crate::flow) reason: String,
}

impl Form for Direction {
    fn check(&self) -> Result<(), String> {
        check_none_is_blank("reason", self.waivers.iter().map(|waiver| &waiver.reason))?;
        check_none_is_blank("text", self.briefs.iter().map(|brief| &brief.text))
    }
}

fn check_length<T>(name: &str, items: &[T]) -> Result<(), String> {
    if items.len() > MOST_ITEMS {
        return Err(format!("`{name}` has over {MOST_ITEMS} entries; keep those that matter most"));
    }
    Ok(())
}

fn check_none_is_blank<'a>(
    name: &str,
    mut texts: impl Iterator<Item = &'a String>,
) -> Result<(), String> {
    if texts.any(|text| text.trim().is_empty()) {
        return Err(format!("a `{name}` is empty"));
    }
    Ok(())
}

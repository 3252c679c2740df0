//! Each reply's fields. The engine fills in rounds, roles and ids itself, and ignores any given.

use serde::{Deserialize, Deserializer};

use super::Shape::{self, Flag, List, Number, Object, OneOf, Text};
use super::shape::{Field, optional, required};
use super::{Form, at_most};
use crate::protocol::{Remark, Severity};

const SEVERITIES: &[&str] = &["blocker", "major", "minor", "nit"];

impl Severity {
    pub(in crate::flow) fn name(self) -> &'static str {
        SEVERITIES[self as usize]
    }
}

fn severity() -> Field {
    let meaning = "blocker: must not ship; major: a real fault; minor: worth mending; nit: taste";
    required("severity", OneOf(SEVERITIES), meaning)
}

fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

fn none_blank<'a>(name: &str, mut texts: impl Iterator<Item = &'a String>) -> Result<(), String> {
    if texts.any(|text| text.trim().is_empty()) {
        Err(format!("a `{name}` is empty"))
    } else {
        Ok(())
    }
}

#[derive(Debug, Deserialize)]
pub(in crate::flow) struct Review {
    #[serde(alias = "status")]
    pub(in crate::flow) verdict: Verdict,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub(in crate::flow) summary: String,
    pub(in crate::flow) findings: Vec<Remark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::flow) enum Verdict {
    #[serde(alias = "pass")]
    Approve,
    #[serde(alias = "revise")]
    ChangesRequested,
}

impl Form for Review {
    fn shape() -> Shape {
        let finding = vec![
            severity(),
            required("summary", Text, "the problem, in a sentence or two"),
            optional("category", Text, "such as correctness, security, tests or docs"),
            optional("file", Text, "its path"),
            optional("line", Number, "its line"),
            optional("repro", Text, "the input or command that shows it, and what happens"),
            optional("fix", Text, "the smallest change that mends it"),
            optional("spec", Text, "the requirement that it breaks"),
        ];
        Object(vec![
            required(
                "verdict",
                OneOf(&["approve", "changes-requested"]),
                "approve only with no blocker",
            ),
            optional("summary", Text, "your judgement in brief"),
            required(
                "findings",
                Shape::list_of(finding),
                "one for each problem; empty if there is none",
            ),
        ])
    }

    fn check(&self) -> Result<(), String> {
        at_most("findings", &self.findings)?;
        none_blank("summary", self.findings.iter().map(|finding| &finding.summary))
    }
}

#[derive(Debug, Deserialize)]
pub(in crate::flow) struct Requirements {
    pub(in crate::flow) requirements: Vec<Requirement>,
}

#[derive(Debug, Deserialize)]
pub(in crate::flow) struct Requirement {
    pub(in crate::flow) text: String,
    pub(in crate::flow) met: bool,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub(in crate::flow) evidence: String,
}

impl Form for Requirements {
    fn shape() -> Shape {
        let requirement = vec![
            required("text", Text, "one thing that the task asks for"),
            required("met", Flag, "whether the code as it stands does it"),
            required("evidence", Text, "the file and line that shows it, or what is missing"),
        ];
        Object(vec![required("requirements", Shape::list_of(requirement), "every one, met or not")])
    }

    fn check(&self) -> Result<(), String> {
        at_most("requirements", &self.requirements)
    }
}

#[derive(Debug, Deserialize)]
pub(in crate::flow) struct Resolutions {
    pub(in crate::flow) resolutions: Vec<Resolution>,
}

#[derive(Debug, Deserialize)]
pub(in crate::flow) struct Resolution {
    pub(in crate::flow) id: String,
    pub(in crate::flow) status: Resolved,
    pub(in crate::flow) commit: Option<String>,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub(in crate::flow) note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::flow) enum Resolved {
    Fixed,
    Rejected,
    Deferred,
}

impl Form for Resolutions {
    fn shape() -> Shape {
        let resolution = vec![
            required("id", Text, "the id that you were given"),
            required("status", OneOf(&["fixed", "rejected", "deferred"]), "what you did about it"),
            optional("commit", Text, "the commit, if you made one"),
            optional("note", Text, "what changed, or why nothing did"),
        ];
        let meaning = "exactly one for each finding or gap that you were given";
        Object(vec![required("resolutions", Shape::list_of(resolution), meaning)])
    }
}

#[derive(Debug, Deserialize)]
pub(in crate::flow) struct Gaps {
    pub(in crate::flow) gaps: Vec<Gap>,
}

#[derive(Debug, Deserialize)]
pub(in crate::flow) struct Gap {
    area: Option<String>,
    what_is_untested: String,
    test_to_add: Option<String>,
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
    fn shape() -> Shape {
        let gap = vec![
            optional("area", Text, "the file or feature"),
            required(
                "what_is_untested",
                Text,
                "the behaviour that could break with no test failing",
            ),
            optional("test_to_add", Text, "the test that would catch it"),
            severity(),
        ];
        Object(vec![required("gaps", Shape::list_of(gap), "empty if there is none")])
    }

    fn check(&self) -> Result<(), String> {
        at_most("gaps", &self.gaps)
    }
}

#[derive(Debug, Deserialize)]
pub(in crate::flow) struct Report {
    pub(in crate::flow) summary: String,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub(in crate::flow) commits: Vec<String>,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub(in crate::flow) files: Vec<String>,
    pub(in crate::flow) ci: Option<String>,
    pub(in crate::flow) notes: Option<String>,
}

impl Form for Report {
    fn shape() -> Shape {
        Object(vec![
            required("summary", Text, "what you did"),
            optional("commits", List(Box::new(Text)), "any commits that you made"),
            optional("files", List(Box::new(Text)), "the files that you changed"),
            optional("ci", Text, "any checks that you ran, and their results"),
            optional("notes", Text, "what the next person should know"),
        ])
    }
}

#[derive(Debug, Deserialize)]
pub(in crate::flow) struct Grouping {
    pub(in crate::flow) groups: Vec<Group>,
}

#[derive(Debug, Deserialize)]
pub(in crate::flow) struct Group {
    pub(in crate::flow) ids: Vec<String>,
}

impl Form for Grouping {
    fn shape() -> Shape {
        let group =
            vec![required("ids", List(Box::new(Text)), "the findings that name one problem")];
        Object(vec![required(
            "groups",
            Shape::list_of(group),
            "every id in exactly one; a group may hold one id",
        )])
    }
}

#[derive(Debug, Deserialize)]
pub(in crate::flow) struct Ballot {
    pub(in crate::flow) votes: Vec<Vote>,
}

#[derive(Debug, Deserialize)]
pub(in crate::flow) struct Vote {
    pub(in crate::flow) id: String,
    pub(in crate::flow) vote: Side,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::flow) enum Side {
    For,
    Against,
}

impl Form for Ballot {
    fn shape() -> Shape {
        let vote = vec![
            required("id", Text, "the finding's id"),
            required(
                "vote",
                OneOf(&["for", "against"]),
                "for, if the problem is real and worth mending",
            ),
        ];
        Object(vec![required(
            "votes",
            Shape::list_of(vote),
            "exactly one for each finding that you were given",
        )])
    }
}

/// What a supervisor says at a visit.
#[derive(Debug, Deserialize)]
pub(in crate::flow) struct Direction {
    #[serde(rename = "move")]
    pub(in crate::flow) action: Move,
    pub(in crate::flow) reason: String,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub(in crate::flow) briefs: Vec<Brief>,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub(in crate::flow) waivers: Vec<Pardon>,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub(in crate::flow) note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::flow) enum Move {
    GoOn,
    Again,
}

#[derive(Debug, Deserialize)]
pub(in crate::flow) struct Brief {
    pub(in crate::flow) step: String,
    pub(in crate::flow) text: String,
}

#[derive(Debug, Deserialize)]
pub(in crate::flow) struct Pardon {
    pub(in crate::flow) id: String,
    pub(in crate::flow) reason: String,
}

impl Form for Direction {
    fn shape() -> Shape {
        let brief = vec![
            required("step", Text, "the step's id"),
            required("text", Text, "what that agent should do and mind"),
        ];
        let waiver = vec![
            required("id", Text, "the finding's id"),
            required("reason", Text, "why it may be left"),
        ];
        Object(vec![
            required("move", OneOf(&["go-on", "again"]), "one of the legal moves"),
            required("reason", Text, "why, in a sentence"),
            optional("briefs", Shape::list_of(brief), "one for each step that the move releases"),
            optional("waivers", Shape::list_of(waiver), "the open findings that you skip"),
            optional(
                "note",
                Text,
                "the preparation at the first visit, and the result at the last",
            ),
        ])
    }

    fn check(&self) -> Result<(), String> {
        none_blank("reason", self.waivers.iter().map(|waiver| &waiver.reason))?;
        none_blank("text", self.briefs.iter().map(|brief| &brief.text))
    }
}

//! How a run ended, and what it proved.

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::{Flag, FlowEnding, Section, Signal, Snapshot, Tone, Verdict, is_default};

/// The last entry of a run: its status, its report, and what it proved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ending {
    pub(crate) status: Status,
    pub(crate) exit_code: u8,
    /// The run's last words, which stay in the scrollback.
    pub(crate) report: Vec<Section>,
    /// What a person at a terminal is shown in its place, if the report is mostly for scripts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) brief: Vec<Section>,
    /// Present only when the work was checked and accepted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) proof: Option<Proof>,
    /// The tree that a workflow landed or passed with, whether or not it was proven.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) delivered: Option<Snapshot>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) flow: Option<FlowEnding>,
    /// The reply to a question.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) answer: Option<String>,
    /// The result in figures, so that a listing needs only a journal's last line.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) glance: Glance,
}

/// A run's result in a few figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Glance {
    pub(crate) verdict: Option<Verdict>,
    pub(crate) added: u64,
    pub(crate) removed: u64,
    pub(crate) cost_usd: Option<f64>,
    /// The tokens of the calls that reported no price, which `cost_usd` leaves out.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) unpriced_tokens: u64,
    /// The run is known to have changed no file. The counts of lines do not tell, as for a binary.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) changed_nothing: bool,
}

/// How a run ended, in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Status {
    Finished,
    /// A person accepted work that had no check, or whose proof could not be made.
    Unchecked,
    /// A question was answered.
    Answered,
    Stopped,
    IterationLimit,
    EvaluationFailed,
    /// A workflow ends in one of these three.
    Pass,
    Fail,
    Paused,
}

impl Status {
    /// Whether the run reached its goal, so that only a follow-up can go on from it.
    pub(crate) fn is_complete(self) -> bool {
        matches!(self, Self::Finished | Self::Unchecked | Self::Answered | Self::Pass)
    }

    /// Returns the tone in which a workflow reports this status.
    pub(crate) fn flow_tone(self) -> Tone {
        match self {
            Self::Pass => Tone::Good,
            Self::Fail => Tone::Bad,
            _ => Tone::Warning,
        }
    }

    /// Returns the exit code of a workflow that ends with this status.
    pub(crate) fn flow_exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Fail => 1,
            _ => 3,
        }
    }

    /// Returns the status as JSON and plain output spell it.
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

/// The tree that a run finished with, and the results that stand behind it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Proof {
    pub(crate) snapshot: Snapshot,
    /// The checks that passed on that tree.
    pub(crate) passed: Vec<Pass>,
    pub(crate) waivers: Vec<Waiver>,
    pub(crate) flags: Vec<Flag>,
}

/// A required check that passed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pass {
    pub(crate) check: String,
    pub(crate) command: String,
    /// 2 if it first failed on the same tree.
    pub(crate) tries: u32,
}

/// A person's decision that a check need not pass, with their reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Waiver {
    pub(crate) check: String,
    pub(crate) reason: String,
}

/// Why a workflow paused, when that was the person's wish.
pub(crate) const STOPPED_BY_HAND: &str = "You stopped the run.";

impl Ending {
    /// Adds what came to light after the run had ended.
    pub(crate) fn add(&mut self, section: Section) {
        if !self.brief.is_empty() {
            self.brief.push(section.clone());
        }
        self.report.push(section);
    }

    /// Returns the tree that the run's work ended as. Anything else in its worktree did not land.
    pub(crate) fn final_tree(&self) -> Option<&Snapshot> {
        self.delivered.as_ref().or(self.proof.as_ref().map(|proof| &proof.snapshot))
    }

    /// Whether the run ended because the person stopped it.
    pub(crate) fn was_stopped_by_hand(&self) -> bool {
        let is_a_stop = [0, Signal::Stop.exit_code()].contains(&self.exit_code)
            && self.status == Status::Stopped;
        is_a_stop
            || self.exit_code == Signal::Interrupt.exit_code()
            || self.flow.as_ref().is_some_and(|flow| flow.summary == STOPPED_BY_HAND)
    }

    /// Returns why the run ended as it did, where the status alone does not say.
    pub(crate) fn reason(&self) -> Option<String> {
        if let Some(flow) = &self.flow {
            return Some(flow.summary.clone());
        }
        let cause = self.report.iter().find(|section| {
            section.heading.is_empty()
                && section.tone == Tone::Warning
                && !section.lines.concat().starts_with("Loop status")
        })?;
        Some(cause.lines.join("\n"))
    }

    /// Returns the part of the report that says how the run ended.
    pub(crate) fn verdict(&self) -> Option<&Section> {
        self.report
            .iter()
            .find(|section| section.heading.contains(" status: "))
            .or(self.brief.last())
            .or(self.report.last())
    }
}

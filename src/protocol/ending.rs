//! How a run ended, and what it proved.

use serde::{Deserialize, Serialize};

use super::{Flag, FlowEnding, Section, Signal, Snapshot, Tone, Verdict, is_default};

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
    /// With this, a listing needs only a journal's last line.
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
    /// Those of the calls that reported no price, so that `cost_usd` leaves them out.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) unpriced_tokens: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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

    pub(crate) fn flow_tone(self) -> Tone {
        match self {
            Self::Pass => Tone::Good,
            Self::Fail => Tone::Bad,
            _ => Tone::Warning,
        }
    }

    pub(crate) fn flow_exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Fail => 1,
            _ => 3,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Unchecked => "unchecked",
            Self::Answered => "answered",
            Self::Stopped => "stopped",
            Self::IterationLimit => "iteration_limit",
            Self::EvaluationFailed => "evaluation_failed",
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Paused => "paused",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Proof {
    pub(crate) snapshot: Snapshot,
    /// The checks that passed on that tree.
    pub(crate) passed: Vec<Pass>,
    pub(crate) waivers: Vec<Waiver>,
    pub(crate) flags: Vec<Flag>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pass {
    pub(crate) check: String,
    pub(crate) command: String,
    /// 2 if it first failed on the same tree.
    pub(crate) tries: u32,
}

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
        self.brief.extend((!self.brief.is_empty()).then(|| section.clone()));
        self.report.push(section);
    }

    /// The tree that the run's work ended as. Anything else in its worktree did not land.
    pub(crate) fn final_tree(&self) -> Option<&Snapshot> {
        self.delivered.as_ref().or(self.proof.as_ref().map(|proof| &proof.snapshot))
    }

    pub(crate) fn was_stopped_by_hand(&self) -> bool {
        let stopped = [0, Signal::Stop.exit_code()].contains(&self.exit_code)
            && self.status == Status::Stopped;
        stopped
            || self.exit_code == Signal::Interrupt.exit_code()
            || self.flow.as_ref().is_some_and(|flow| flow.summary == STOPPED_BY_HAND)
    }

    /// Why it ended as it did, where the status alone does not say.
    pub(crate) fn reason(&self) -> Option<String> {
        let cause = self.report.iter().find(|it| {
            it.heading.is_empty()
                && it.tone == Tone::Warning
                && !it.lines.concat().starts_with("Loop status")
        });
        self.flow
            .as_ref()
            .map(|flow| flow.summary.clone())
            .or_else(|| Some(cause?.lines.join("\n")))
    }

    /// The part of the report that says how the run ended.
    pub(crate) fn verdict(&self) -> Option<&Section> {
        self.report
            .iter()
            .find(|section| section.heading.contains(" status: "))
            .or(self.brief.last())
            .or(self.report.last())
    }
}

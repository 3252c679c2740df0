//! The conclusions that the step loop's rules draw.

use serde::{Deserialize, Serialize};

use super::action::{Action, Agent};
use super::assessment::{Judged, PolicyChoice};
use super::effect::Effect;
use super::evidence::Packet;
use super::is_default;
use super::proof::ProofRequest;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StepDecision {
    Assessed {
        evaluation: Box<Judged>,
        policy: PolicyChoice,
    },
    Proposed {
        intent: Intent,
        candidate: Box<Candidate>,
    },
    /// The rules rejected the proposal on the person's behalf.
    Rejected(String),

    Extended {
        iterations: u32,
        worker: Agent,
    },
    /// The iteration is over.
    Settled {
        counted: bool,
        /// The results, by position, whose failure the model may not repeat on the same evidence.
        #[serde(default, skip_serializing_if = "is_default")]
        ruled_out: Vec<usize>,
    },
}

/// Who wants the next proposal, and for what.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Intent {
    Policy(Action),
    Chosen(Action),
    Revise,
    Undo,
    Rerun,
    /// The name of a failed check, or nothing for all of them.
    Baseline(String),
    Install,
    Probe,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Candidate {
    pub(crate) action: Action,
    /// None for `ASK_USER` and `FINISH`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) effects: Vec<Effect>,
    /// What follows its checks, if they leave every required one green.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) proof: Option<ProofRequest>,
    /// For `ASK_USER`, what is needed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) reason: String,
    /// For a worker, the evidence in brief.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) context: Option<Packet>,
}

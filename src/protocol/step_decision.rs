//! The conclusions that the step loop's rules draw.

use serde::{Deserialize, Serialize};

use super::action::{Action, Agent};
use super::assessment::{Judged, PolicyChoice};
use super::card::{Said, Word};
use super::effect::Effect;
use super::evidence::Packet;
use super::is_default;
use super::proof::ProofRequest;

/// A conclusion that the step loop's rules drew, as the journal records it.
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
#[serde(rename_all = "snake_case", from = "StoredIntent")]
pub(crate) enum Intent {
    Policy(Action),
    Chosen(Action),
    Revise,
    /// The worker has made a plan, and is to carry it out.
    Build,
    Install,
    /// A person said a word that runs something, such as `undo`.
    Word(Said),
}

/// An [`Intent`] in any form that a journal may hold. Some journals name four words directly.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredIntent {
    Policy(Action),
    Chosen(Action),
    Revise,
    Build,
    Install,
    Word(Said),
    Undo,
    Rerun,
    Baseline(String),
    Probe,
}

impl From<StoredIntent> for Intent {
    fn from(stored: StoredIntent) -> Self {
        match stored {
            StoredIntent::Policy(action) => Self::Policy(action),
            StoredIntent::Chosen(action) => Self::Chosen(action),
            StoredIntent::Revise => Self::Revise,
            StoredIntent::Build => Self::Build,
            StoredIntent::Install => Self::Install,
            StoredIntent::Word(said) => Self::Word(said),
            StoredIntent::Undo => Self::Word(Word::Undo.into()),
            StoredIntent::Rerun => Self::Word(Word::Rerun.into()),
            StoredIntent::Baseline(text) => Self::Word(Said { word: Word::Baseline, text }),
            StoredIntent::Probe => Self::Word(Word::Probe.into()),
        }
    }
}

/// A step that the loop proposes: its action, and exactly what it would run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Candidate {
    pub(crate) action: Action,
    /// None for `ASK_USER` and `FINISH`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) effects: Vec<Effect>,
    /// The proof that follows its effects, if every required check is green by then.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) proof: Option<ProofRequest>,
    /// For `ASK_USER`, what is needed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) reason: String,
    /// For a worker, the evidence in brief.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) context: Option<Packet>,
}

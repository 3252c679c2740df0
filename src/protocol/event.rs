//! The lines of a journal.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::decision::Decision;
use super::{
    Agent, Card, Concessions, Ending, FlowResumption, Image, LimitTerms, Outcome, Reply, Request,
    SandboxTerms, Setup, WorkerProfile, is_default,
};

/// The first line of a journal. It is short, so that listing runs reads little.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) version: u32,
    pub(crate) id: String,
    pub(crate) kind: RunKind,
    pub(crate) repo: PathBuf,
    /// The task's first line.
    pub(crate) task: String,
    pub(crate) started: Timestamp,
    /// The run that it follows up on, or proposes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) follows: Option<String>,
    /// The path or address of the ticket that it delivers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) ticket: Option<String>,
}

impl Header {
    /// Fills in what ties the run to the others of its task.
    pub(crate) fn link(&mut self, setup: &Setup) {
        self.follows = setup.follows.as_ref().map(|earlier| earlier.id.clone());
        self.ticket = setup.work.flow().and_then(|flow| flow.ticket.clone());
    }
}

/// Which driver a run has: the step loop, or a workflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunKind {
    Step,
    Flow,
}

/// A line of a journal after the first: an event, and when it happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) at: Timestamp,
    /// The run's own clock, which stands still during Ctrl-Z and before a resume.
    pub(crate) ms: u64,
    pub(crate) event: Event,
}

/// Something that happened in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    Started(Box<Setup>),
    /// Every approval that was not yet used lapses here.
    Resumed(Resumption),
    Decided(Decision),
    Asked(Id, Card),
    Answered(Id, Reply),
    /// A person left a note for the worker's next turn.
    Told(String),
    Began(Id, Request),
    Ended(Id, Outcome),
    Signalled(Signal),
    Closed(Ending),
}

/// Names a card or an effect within its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Id(pub(crate) u32);

/// What a person changed when resuming.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Resumption {
    pub(crate) max_iterations: Option<u32>,
    /// Whether a person is at a terminal this time.
    pub(crate) terminal: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) flow: FlowResumption,
    /// The slot that the step loop uses from now on.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) worker: Option<Agent>,
    /// The engines that are installed now.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) engines: Vec<WorkerProfile>,
    /// More images for the agents.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) images: Vec<Image>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) limits: LimitTerms,
    /// How checks are confined from now on.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) sandbox: Option<SandboxTerms>,
    /// What the person settles besides.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) concessions: Concessions,
    /// Who is to challenge the change, whether or not anyone has before.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) challenger: Option<Box<WorkerProfile>>,
}

/// A request from outside that the run stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Signal {
    Hangup,
    Interrupt,
    Terminate,
    /// A person stopped this one run from the inbox, or with `answer RUN stop`.
    Stop,
}

impl Signal {
    /// Returns the signal that a run with this exit code was stopped by.
    pub(crate) fn behind(exit_code: u8) -> Option<Self> {
        let all = [Self::Hangup, Self::Interrupt, Self::Terminate];
        all.into_iter().find(|signal| signal.exit_code() == exit_code)
    }

    /// Returns the exit code of a run that this signal stops.
    pub(crate) fn exit_code(self) -> u8 {
        match self {
            Self::Hangup => 129,
            Self::Interrupt => 130,
            Self::Terminate => 143,
            Self::Stop => 3,
        }
    }
}

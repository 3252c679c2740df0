//! Everything that a run is started with. It holds no key.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{
    Agent, Allow, EarlierRun, FlowSetup, Image, LimitTerms, PerAgent, Plan, RepoConfig, RunKind,
    SandboxTerms, WorkerProfile, is_default,
};

/// As `prompt_timeout_ms`, it means that a card waits for as long as it takes.
pub(crate) const NO_DEADLINE_MS: u64 = 100 * 365 * 24 * 60 * 60 * 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub(crate) id: String,
    /// Absolute, with links resolved.
    pub(crate) repo: PathBuf,
    pub(crate) task: String,
    pub(crate) router: Router,
    pub(crate) config: RepoConfig,
    pub(crate) allow: Vec<Allow>,
    pub(crate) prompt_timeout_ms: u64,
    /// What was chosen for the person, to be said on the first card.
    pub(crate) notes: Vec<String>,
    /// A few words that stay on screen, such as that this is a rehearsal.
    pub(crate) banner: Option<String>,
    pub(crate) work: Work,
    /// The installed engines, for a person to switch to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) engines: Vec<WorkerProfile>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) images: Vec<Image>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) follows: Option<EarlierRun>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) limits: LimitTerms,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) sandbox: SandboxTerms,
    /// Who is to challenge the change, once its checks pass.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) challenger: Option<WorkerProfile>,
    /// Those of the repository's newest commits, as a model for a builder's title.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) recent_subjects: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Work {
    Step(Box<StepSetup>),
    Flow(Box<FlowSetup>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StepSetup {
    /// The slot of the engine that `--worker` chose, which bars the other.
    pub(crate) worker: Option<Agent>,
    pub(crate) profiles: PerAgent<WorkerProfile>,
    pub(crate) max_iterations: u32,
    /// No worker is called once the run has cost this many dollars.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) max_cost: Option<f64>,
    pub(crate) github_token: bool,
    /// Whether the answers come from a terminal, and not from a pipe.
    pub(crate) terminal: bool,
    /// Relative to the repository.
    pub(crate) trace: PathBuf,
    /// The task is a question, for one call that changes nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) read_only: bool,
    /// The worker changes nothing until a person has approved its plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) plans_first: bool,
    /// Where the top of its worktree is, in the worktree's folder. A run without one works in place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) nest: Option<PathBuf>,
}

/// Who suggests the next action. It is resolved once, and a resumed run keeps it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Router {
    Rules,
    /// The rules, except that they never propose a worker.
    Mock,
    Model {
        provider: String,
        model: String,
        accept_rounding: bool,
    },
}

impl Setup {
    /// For a run that goes on in another process. No deadline was for the background alone.
    pub(crate) fn set_prompt_timeout(&mut self, given_ms: Option<u64>) {
        let kept = Some(self.prompt_timeout_ms).filter(|ms| *ms != NO_DEADLINE_MS);
        self.prompt_timeout_ms = given_ms.or(kept).unwrap_or(super::DEFAULT_TIMEOUT_MS);
    }

    /// What a workflow may run when it starts.
    pub(crate) fn plan(&self) -> Plan {
        self.work.flow().map(|flow| flow.plan_after(self.follows.as_ref())).unwrap_or_default()
    }
}

impl Work {
    pub(crate) fn flow(&self) -> Option<&FlowSetup> {
        match self {
            Self::Flow(flow) => Some(flow),
            Self::Step(_) => None,
        }
    }

    /// Where a step loop that began with a worktree has the top of it.
    pub(crate) fn step_nest(&self) -> Option<&PathBuf> {
        match self {
            Self::Step(step) => step.nest.as_ref(),
            Self::Flow(_) => None,
        }
    }

    pub(crate) fn kind(&self) -> RunKind {
        match self {
            Self::Step(_) => RunKind::Step,
            Self::Flow(_) => RunKind::Flow,
        }
    }
}

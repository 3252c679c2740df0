//! Everything that a run is started with. It holds no key.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{
    Agent, Allow, DEFAULT_TIMEOUT_MS, EarlierRun, FlowSetup, Image, LimitTerms, PerAgent, Plan,
    RepoConfig, RunKind, SandboxTerms, WorkerProfile, is_default,
};

/// The `prompt_timeout_ms` of a run whose cards wait for as long as it takes.
pub(crate) const NO_DEADLINE_MS: u64 = 100 * 365 * 24 * 60 * 60 * 1000;

/// Everything that a run is started with: the first entry of its journal.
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
    /// The subjects of the repository's newest commits, as a model for a builder's title.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) recent_subjects: Vec<String>,
}

/// Which driver a run has, with the settings that only that driver needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Work {
    Step(Box<StepSetup>),
    Flow(Box<FlowSetup>),
}

/// The settings that only the step loop has.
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
    /// Where the top of its worktree is, in the worktree's folder. A run without one works in
    /// place.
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
    /// Sets how long cards wait, for a run that goes on in another process.
    pub(crate) fn set_prompt_timeout(&mut self, given_ms: Option<u64>) {
        if let Some(ms) = given_ms {
            self.prompt_timeout_ms = ms;
        } else if self.prompt_timeout_ms == NO_DEADLINE_MS {
            // Waiting without a deadline was only for the run's time in the background.
            self.prompt_timeout_ms = DEFAULT_TIMEOUT_MS;
        }
    }

    /// Returns what a workflow may run when it starts. The step loop's plan is empty.
    pub(crate) fn plan(&self) -> Plan {
        self.work.flow().map(|flow| flow.plan_after(self.follows.as_ref())).unwrap_or_default()
    }
}

impl Work {
    /// Returns the workflow's settings, if the run is a workflow.
    pub(crate) fn flow(&self) -> Option<&FlowSetup> {
        match self {
            Self::Flow(flow) => Some(flow),
            Self::Step(_) => None,
        }
    }

    /// Returns where the top of a step loop's worktree is, if it began with one.
    pub(crate) fn step_nest(&self) -> Option<&PathBuf> {
        match self {
            Self::Step(step) => step.nest.as_ref(),
            Self::Flow(_) => None,
        }
    }

    /// Returns which driver this work is for.
    pub(crate) fn kind(&self) -> RunKind {
        match self {
            Self::Step(_) => RunKind::Step,
            Self::Flow(_) => RunKind::Flow,
        }
    }
}

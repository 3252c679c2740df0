//! The nine things that the step loop can do next.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// One kind of step that the decision model can suggest and a person can choose.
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
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Action {
    SearchRepo,
    ReadFile,
    ReadIssue,
    RunCommand,
    RunTests,
    CallCodex,
    CallClaude,
    AskUser,
    Finish,
}

impl Action {
    /// Every action, in the order in which the decision model is shown them.
    pub(crate) const ALL: [Self; 9] = *Self::VARIANTS.as_array().expect("there are nine actions");

    /// Returns the name that the model and the traces use, such as `RUN_TESTS`.
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    /// Returns the word that a person types to choose this action, such as `test`.
    pub(crate) fn short_name(self) -> &'static str {
        match self {
            Self::SearchRepo => "search",
            Self::ReadFile => "read",
            Self::ReadIssue => "issue",
            Self::RunCommand => "command",
            Self::RunTests => "test",
            Self::CallCodex => "codex",
            Self::CallClaude => "claude",
            Self::AskUser => "ask",
            Self::Finish => "finish",
        }
    }

    /// Reads a name such as `RUN_TESTS`.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        name.parse().ok()
    }

    /// Returns the agent that this action calls, if it calls one.
    pub(crate) fn agent(self) -> Option<Agent> {
        Agent::ALL.into_iter().find(|agent| agent.action() == self)
    }
}

/// One of the two agents that a decision model can ask for. Each stands for the seat of its name,
/// whichever engine fills that seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Agent {
    Codex,
    Claude,
}

impl Agent {
    /// Both agents, in the order of preference.
    pub(crate) const ALL: [Self; 2] = [Self::Codex, Self::Claude];

    /// Returns the action that calls this agent.
    pub(crate) fn action(self) -> Action {
        match self {
            Self::Codex => Action::CallCodex,
            Self::Claude => Action::CallClaude,
        }
    }

    /// Returns the name of this agent's seat: `codex` or `claude`.
    pub(crate) fn name(self) -> &'static str {
        self.action().short_name()
    }

    /// Returns the agent that stands for the seat `name`.
    pub(crate) fn of_seat(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|agent| agent.name() == name)
    }
}

/// One value for each [`Agent`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PerAgent<T> {
    pub(crate) codex: T,
    pub(crate) claude: T,
}

impl<T> PerAgent<T> {
    /// Computes each agent's value with `value`.
    pub(crate) fn from_fn(mut value: impl FnMut(Agent) -> T) -> Self {
        Self { codex: value(Agent::Codex), claude: value(Agent::Claude) }
    }
}

impl<T> std::ops::Index<Agent> for PerAgent<T> {
    type Output = T;

    fn index(&self, agent: Agent) -> &T {
        match agent {
            Agent::Codex => &self.codex,
            Agent::Claude => &self.claude,
        }
    }
}

impl<T> std::ops::IndexMut<Agent> for PerAgent<T> {
    fn index_mut(&mut self, agent: Agent) -> &mut T {
        match agent {
            Agent::Codex => &mut self.codex,
            Agent::Claude => &mut self.claude,
        }
    }
}

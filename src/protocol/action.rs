//! The nine things that the step loop can do next.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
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
    pub(crate) const ALL: [Self; 9] = [
        Self::SearchRepo,
        Self::ReadFile,
        Self::ReadIssue,
        Self::RunCommand,
        Self::RunTests,
        Self::CallCodex,
        Self::CallClaude,
        Self::AskUser,
        Self::Finish,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::SearchRepo => "SEARCH_REPO",
            Self::ReadFile => "READ_FILE",
            Self::ReadIssue => "READ_ISSUE",
            Self::RunCommand => "RUN_COMMAND",
            Self::RunTests => "RUN_TESTS",
            Self::CallCodex => "CALL_CODEX",
            Self::CallClaude => "CALL_CLAUDE",
            Self::AskUser => "ASK_USER",
            Self::Finish => "FINISH",
        }
    }

    /// What a person types for it.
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

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|action| action.name() == name)
    }

    pub(crate) fn agent(self) -> Option<Agent> {
        Agent::ALL.into_iter().find(|agent| agent.action() == self)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// One of the two workers that a decision model can ask for. Each stands for the seat of its name,
/// whichever engine sits there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Agent {
    Codex,
    Claude,
}

impl Agent {
    pub(crate) const ALL: [Self; 2] = [Self::Codex, Self::Claude];

    pub(crate) fn action(self) -> Action {
        match self {
            Self::Codex => Action::CallCodex,
            Self::Claude => Action::CallClaude,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        self.action().short_name()
    }

    /// The worker that stands for the seat `name`.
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

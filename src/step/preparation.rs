//! What must be read before work on a linked issue may start.

use serde::{Deserialize, Serialize};

use super::state::RunState;
use crate::protocol::{Action, IssueRef};

/// The files in which a repository tells agents how to work, in the order that they are read.
pub(super) const INSTRUCTION_FILES: [&str; 3] = ["AGENTS.md", "CONTRIBUTING.md", "CLAUDE.md"];

/// How far a run is with reading its issue and the repository's instructions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Preparation {
    pub(super) issue: IssueStatus,
    pub(super) unread_instructions: Vec<String>,
    pub(super) next_action: Option<Action>,
}

/// Whether the run has the text of the issue that its task links to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum IssueStatus {
    #[default]
    NotLinked,
    Pending,
    Read,
    /// The read failed, and a person gave the text.
    Provided,
}

impl Preparation {
    /// Works out what is still to be read. A task that links to no issue needs nothing.
    pub(super) fn of(RunState { common, evidence }: &RunState) -> Self {
        if IssueRef::parse(&common.task).is_none() {
            return Self::default();
        }

        let failed_read =
            evidence.failures.iter().find(|failure| failure.action == Action::ReadIssue);
        let was_provided = failed_read.is_some_and(|failure| {
            evidence.clarifications.iter().any(|clarification| {
                clarification.iteration > failure.iteration && !clarification.text.trim().is_empty()
            })
        });
        let issue = match evidence.issue {
            Some(_) => IssueStatus::Read,
            None if was_provided => IssueStatus::Provided,
            None => IssueStatus::Pending,
        };

        let unread_instructions: Vec<String> = INSTRUCTION_FILES
            .map(String::from)
            .into_iter()
            .filter(|file| common.repo.top_level_files.contains(file))
            .filter(|file| !common.files_read.contains(file))
            .collect();

        let next_action = match issue {
            IssueStatus::Pending if failed_read.is_some() => Some(Action::AskUser),
            IssueStatus::Pending => Some(Action::ReadIssue),
            _ if !unread_instructions.is_empty() => Some(Action::ReadFile),
            _ => None,
        };
        Self { issue, unread_instructions, next_action }
    }
}

//! What must be read before work on a linked issue may start.

use serde::{Deserialize, Serialize};

use super::state::RunState;
use crate::protocol::{Action, IssueRef};

pub(super) const INSTRUCTION_FILES: [&str; 3] = ["AGENTS.md", "CONTRIBUTING.md", "CLAUDE.md"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Preparation {
    pub(super) issue: IssueStatus,
    pub(super) unread_instructions: Vec<String>,
    pub(super) next_action: Option<Action>,
}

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
    pub(super) fn of(RunState { common, evidence }: &RunState) -> Self {
        if IssueRef::parse(&common.task).is_none() {
            return Self::default();
        }
        let failed_read = evidence.failures.iter().find(|it| it.action == Action::ReadIssue);
        let provided = failed_read.is_some_and(|failure| {
            let mut said = evidence.clarifications.iter();
            said.any(|said| said.iteration > failure.iteration && !said.text.trim().is_empty())
        });
        let issue = match evidence.issue {
            Some(_) => IssueStatus::Read,
            None if provided => IssueStatus::Provided,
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
            _ => (!unread_instructions.is_empty()).then_some(Action::ReadFile),
        };
        Self { issue, unread_instructions, next_action }
    }
}

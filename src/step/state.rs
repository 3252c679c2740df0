//! A run in the shape that a trace gives as its `state`. `projection` makes one from the record.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::protocol::{
    Action, Agent, Clarification, Discovery, Inspection, IssueEvidence, Layout, PastFailure,
    PerAgent, Project, Source, ValidationResult, Waiver, WorkerEvidence, is_default,
};

/// How many items an evidence list keeps.
pub(super) const KEPT: usize = 8;

/// All that the step loop knows about a run, as a trace shows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RunState {
    #[serde(flatten)]
    pub(crate) common: CommonState,
    pub(crate) evidence: RunEvidence,
}

/// The part of the state that the model gets too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CommonState {
    pub(crate) task: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) worker_selection: Option<Agent>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) codex_network_access: bool,
    pub(crate) iteration: u32,
    pub(crate) codex_calls: u32,
    pub(crate) claude_calls: u32,
    pub(crate) current_goal: String,
    pub(crate) tests: TestSummary,
    pub(crate) files_read: Vec<String>,
    pub(crate) files_modified: Vec<String>,
    pub(crate) failed_approaches: Vec<String>,
    pub(crate) repo: RepoSnapshot,
    pub(crate) observations: Vec<String>,
    pub(crate) commands_run: Vec<CommandRun>,
}

impl CommonState {
    /// Returns how often each worker has been called.
    pub(super) fn calls(&self) -> PerAgent<u32> {
        PerAgent { codex: self.codex_calls, claude: self.claude_calls }
    }

    /// Whether the person has chosen another worker than `agent` for this run.
    pub(super) fn excludes(&self, agent: Agent) -> bool {
        self.worker_selection.is_some_and(|chosen| chosen != agent)
    }
}

impl RunState {
    /// Returns the state before anything has been done.
    pub(crate) fn new(task: &str, worker: Option<Agent>, codex_network: bool) -> Self {
        let common = CommonState {
            task: task.to_owned(),
            worker_selection: worker,
            codex_network_access: codex_network,
            iteration: 1,
            current_goal: "Choose the first useful step towards the task.".into(),
            observations: vec!["Inspected the repository.".into()],
            ..CommonState::default()
        };
        Self { common, evidence: RunEvidence::default() }
    }

    /// Takes in what an inspection of the folder `root` found.
    pub(crate) fn inspected(&mut self, root: &Path, inspection: &Inspection) {
        self.describe_the_repo(root, &inspection.layout, &inspection.project);
    }

    /// Replaces what the state says about the repository at `root`.
    pub(super) fn describe_the_repo(&mut self, root: &Path, layout: &Layout, project: &Project) {
        self.common.repo = RepoSnapshot {
            root: root.display().to_string(),
            package_manager: project.package_manager.clone().unwrap_or_else(|| "unknown".into()),
            package_name: project.package_name.clone(),
            scripts: project.scripts.clone(),
            validation_scripts: project.checks.iter().map(|check| check.name.clone()).collect(),
            required_validation_scripts: Some(project.required.clone()),
            validation_script_coverage: Some(project.coverage.clone()),
            git_branch: layout.git_branch.clone(),
            git_status: layout.git_status.clone(),
            top_level_files: layout.top_level_files.clone(),
        };
    }
}

/// What an inspection found out about the repository and its checks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RepoSnapshot {
    pub(crate) root: String,
    pub(crate) package_manager: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) package_name: Option<String>,
    pub(crate) scripts: Vec<String>,
    pub(crate) validation_scripts: Vec<String>,
    /// This and the next are withheld from the model, which gets their result.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) required_validation_scripts: Option<Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) validation_script_coverage: Option<BTreeMap<String, Vec<String>>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) git_branch: Option<String>,
    pub(crate) git_status: Vec<String>,
    pub(crate) top_level_files: Vec<String>,
}

impl RepoSnapshot {
    /// Returns the checks that pass when `check` does, itself first.
    pub(super) fn covered_by<'a>(&'a self, check: &'a str) -> impl Iterator<Item = &'a str> {
        let listed = self.validation_script_coverage.as_ref().and_then(|all| all.get(check));
        let others = listed.into_iter().flatten().map(String::as_str);
        [check].into_iter().chain(others.filter(move |name| *name != check))
    }
}

/// How the checks stand on the current tree, taken together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TestSummary {
    pub(crate) ran: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) passed: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) summary: Option<String>,
}

/// A command that has run, with the end of its output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CommandRun {
    pub(crate) command: String,
    pub(crate) exit_code: Option<i32>,
    pub(crate) output: String,
}

/// The part of the state that the model gets only in brief.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RunEvidence {
    pub(crate) revision: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) last_revision_source: Option<Source>,
    pub(crate) validation_generation: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) repo_refresh_required: bool,
    /// The latest result of each check, oldest first.
    pub(crate) validations: Vec<ValidationResult>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) validation: Option<ValidationResult>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) waivers: Vec<Waiver>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) worker: Option<WorkerEvidence>,
    pub(crate) clarifications: Vec<Clarification>,
    pub(crate) failures: Vec<PastFailure>,
    pub(crate) findings: Vec<Discovery>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) issue: Option<IssueEvidence>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) history: Vec<PastStep>,
}

/// How an earlier iteration went.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PastStep {
    pub(crate) iteration: u32,
    pub(crate) action: Action,
    pub(crate) result: PastResult,
}

/// How an iteration ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PastResult {
    Done,
    Failed,
    Rejected,
    RejectedWithReason,
}

/// Appends `item`, and drops the oldest past `limit`.
pub(super) fn keep_last<T>(list: &mut Vec<T>, item: T, limit: usize) {
    list.push(item);
    list.drain(..list.len().saturating_sub(limit));
}

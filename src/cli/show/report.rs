//! The facts of a run. These types are the shape of `show --json`, so they only ever gain fields.

use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::conversation::Conversation;
use super::timeline::{self, Step};
use super::workflow::Workflow;
use crate::core::{CheckResult, RunRecord, check_results};
use crate::protocol::{ChangeKind, Changes, Evidence, Flag, RunKind, TreeId, Usage};
use crate::task::SavedRun;

const SCHEMA_VERSION: u32 = 1;

/// All that `show` tells of a run.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    schema_version: u32,
    pub(super) id: String,
    kind: RunKind,
    pub(super) status: &'static str,
    exit_code: Option<u8>,
    pub(super) repo: PathBuf,
    pub(super) task: String,
    pub(super) started: Timestamp,
    pub(super) elapsed_ms: u64,
    /// The tree that was checked and accepted.
    pub(super) proven_tree: Option<TreeId>,
    #[serde(flatten)]
    pub(super) facts: Facts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) workflow: Option<Workflow>,
    pub(super) timeline: Vec<Step>,
    #[serde(flatten)]
    pub(super) conversation: Conversation,
    /// The id of the run that this one goes on from.
    pub(super) follows: Option<String>,
}

/// What the record says.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Facts {
    pub(super) checks: Vec<CheckResult>,
    pub(super) flags: Vec<Flag>,
    #[serde(serialize_with = "proof_as_json")]
    pub(super) proof: Option<Evidence>,
    #[serde(serialize_with = "changes_as_json")]
    pub(super) changes: Changes,
    pub(super) by_products: Vec<String>,
    pub(super) worker_usage: Usage,
    pub(super) model_usage: Usage,
}

impl Report {
    pub(super) fn of(saved: &SavedRun) -> Self {
        let journal = &saved.journal;
        let RunRecord { tree, spend, .. } = &saved.record;
        let proof = saved.record.proven();
        let facts = Facts {
            checks: check_results(&saved.record),
            flags: tree.flags.clone(),
            proof: saved.record.reported_evidence(),
            changes: tree.task_changes().clone(),
            by_products: tree.by_products.clone(),
            worker_usage: spend.workers().usage,
            model_usage: spend.model.unwrap_or_default(),
        };
        Self {
            schema_version: SCHEMA_VERSION,
            id: saved.folder.id.clone(),
            kind: journal.header.kind,
            status: saved.status(),
            exit_code: journal.ending().map(|ending| ending.exit_code),
            repo: journal.setup.repo.clone(),
            task: journal.setup.task.clone(),
            started: journal.header.started,
            elapsed_ms: journal.entries.last().map_or(0, |entry| entry.ms),
            proven_tree: proof.map(|proof| proof.snapshot.tree.in_git()),
            facts,
            workflow: Workflow::of(saved),
            timeline: timeline::of(journal, &saved.record, saved.is_live),
            conversation: Conversation::of(
                &saved.record.conversations,
                journal.header.kind == RunKind::Flow,
            ),
            follows: journal.setup.follows.as_ref().map(|earlier| earlier.id.clone()),
        }
    }
}

/// What happened to a file, and the path that it had before a rename.
pub(super) fn kind_of(kind: &ChangeKind) -> (&'static str, Option<&str>) {
    match kind {
        ChangeKind::Added => ("added", None),
        ChangeKind::Modified => ("modified", None),
        ChangeKind::Deleted => ("deleted", None),
        ChangeKind::Renamed { from } => ("renamed", Some(from)),
    }
}

fn proof_as_json<S: serde::Serializer>(
    proof: &Option<Evidence>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    proof.as_ref().map(Evidence::to_json).serialize(serializer)
}

/// Writes `changes` in the shape that `show --json` has for them.
pub(super) fn changes_as_json<S: serde::Serializer>(
    changes: &Changes,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let files = changes.files.iter().map(|file| {
        let (kind, from) = kind_of(&file.kind);
        json!({
            "path": file.path, "kind": kind, "from": from,
            "added": file.added, "removed": file.removed,
        })
    });
    let Changes { total_files, added, removed, .. } = changes;
    let files: Vec<_> = files.collect();
    json!({ "totalFiles": total_files, "added": added, "removed": removed, "files": files })
        .serialize(serializer)
}

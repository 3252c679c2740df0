//! The facts of a run. These types are the shape of `show --json`, so they only ever gain fields.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::timeline::{self, Step};
use super::workflow::Workflow;
use crate::cli::saved::Saved;
use crate::protocol::{
    ChangeKind, Changes, Check, CommandReport, Effect, Event, Exit, Flag, Outcome, Project, Proof,
    RunKind, Survey, TreeId, Usage,
};

const SCHEMA_VERSION: u32 = 1;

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
}

/// What builds up as the journal is read.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Facts {
    pub(super) checks: Vec<CheckRow>,
    pub(super) flags: Vec<Flag>,
    #[serde(serialize_with = "changes_as_json")]
    pub(super) changes: Changes,
    pub(super) by_products: Vec<String>,
    pub(super) worker_usage: Usage,
    pub(super) model_usage: Usage,
    #[serde(skip)]
    project: Project,
}

#[derive(Default, Serialize)]
pub(super) struct CheckRow {
    pub(super) name: String,
    pub(super) status: Standing,
    pub(super) command: Option<String>,
    /// Why it was waived, how it failed, or on which try it passed.
    pub(super) note: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Standing {
    Passed,
    Failed,
    Waived,
    /// It ran, but on an earlier tree.
    Stale,
    #[default]
    Pending,
}

impl Standing {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Waived => "waived",
            Self::Stale => "stale",
            Self::Pending => "pending",
        }
    }
}

impl Report {
    pub(super) fn of(saved: &Saved) -> Result<Self> {
        let journal = &saved.journal;
        let (mut facts, mut effects) = (Facts::default(), HashMap::new());
        for event in journal.events() {
            match event {
                Event::Began(id, request) => {
                    if matches!(request.effect, Effect::Work(_) | Effect::Install(_)) {
                        facts.void_results();
                    }
                    effects.insert(id, &request.effect);
                }
                Event::Ended(id, outcome) => facts.take_in(effects.remove(id), outcome),
                _ => {}
            }
        }
        let proof = journal.ending().and_then(|ending| ending.proof.as_ref());
        let workflow = Workflow::of(saved)?;
        if let Some(workflow) = &workflow {
            // It names its own checks, and it knows which calls report a whole session's usage.
            (facts.project, facts.worker_usage) = (Project::default(), workflow.account.usage);
        }
        facts.settle(proof);
        Ok(Self {
            schema_version: SCHEMA_VERSION,
            id: saved.folder.id.clone(),
            kind: journal.header.kind,
            status: saved.status(),
            exit_code: journal.ending().map(|ending| ending.exit_code),
            repo: journal.setup.repo.clone(),
            task: journal.setup.task.clone(),
            started: journal.header.started,
            elapsed_ms: journal.entries.last().map_or(0, |entry| entry.ms),
            proven_tree: proof.map(|proof| proof.snapshot.tree.clone()),
            facts,
            workflow,
            timeline: timeline::of(journal, saved.is_live),
        })
    }
}

impl Facts {
    fn take_in(&mut self, effect: Option<&Effect>, outcome: &Outcome) {
        match (effect, outcome) {
            (_, Outcome::Surveyed(survey)) => self.surveyed(survey),
            (_, Outcome::Worked(report)) => self.worker_usage += report.usage,
            (_, Outcome::Evaluated(evaluation)) => self.model_usage += evaluation.usage,
            (Some(Effect::Check(check)), Outcome::Ran(report)) => self.checked(check, report),
            _ => {}
        }
    }

    fn surveyed(&mut self, survey: &Survey) {
        if let Some(changes) = &survey.whole_run {
            self.changes = changes.clone();
            self.void_results();
        }
        if let Some(flags) = &survey.flags {
            self.flags = flags.clone();
        }
        if let Some(inspection) = &survey.inspection {
            self.project = inspection.project.clone();
        }
        self.by_products = survey.by_products.clone();
    }

    fn checked(&mut self, check: &Check, report: &CommandReport) {
        let (status, note) = match (&report.exit, &report.setup_fault) {
            (Exit::Cancelled, _) => return,
            (_, Some(_)) => (Standing::Pending, Some("not set up".to_owned())),
            (exit, None) if exit.is_success() => (Standing::Passed, None),
            (exit, None) => (Standing::Failed, Some(exit.to_string())),
        };
        let command = Some(check.command.to_string());
        self.checks.retain(|row| row.name != check.name);
        self.checks.push(CheckRow { name: check.name.clone(), status, command, note });
    }

    fn void_results(&mut self) {
        for row in self.checks.iter_mut().filter(|row| row.status != Standing::Pending) {
            (row.status, row.note) = (Standing::Stale, None);
        }
    }

    /// A finished run has its own word on the checks. Another still owes those that never ran.
    fn settle(&mut self, proof: Option<&Proof>) {
        let Some(proof) = proof else {
            let ran = |name: &String| {
                let covered = |row: &CheckRow| self.project.coverage.get(&row.name);
                self.checks.iter().any(|row| {
                    row.name == *name || covered(row).is_some_and(|all| all.contains(name))
                })
            };
            let owed = self.project.required.iter().filter(|name| !ran(name));
            let owed: Vec<_> =
                owed.map(|name| CheckRow { name: name.clone(), ..CheckRow::default() }).collect();
            return self.checks.extend(owed);
        };
        let passed = proof.passed.iter().map(|pass| CheckRow {
            name: pass.check.clone(),
            status: Standing::Passed,
            command: Some(pass.command.clone()),
            note: (pass.tries > 1).then(|| format!("on try {}", pass.tries)),
        });
        let waived = proof.waivers.iter().map(|waiver| CheckRow {
            name: waiver.check.clone(),
            status: Standing::Waived,
            command: None,
            note: Some(waiver.reason.clone()),
        });
        self.checks = passed.chain(waived).collect();
        self.flags = proof.flags.clone();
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

fn changes_as_json<S: serde::Serializer>(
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

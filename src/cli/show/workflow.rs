//! A workflow's part of a report. Its findings and steps are its driver's to know, so the journal is
//! replayed.

use std::path::PathBuf;

use serde::Serialize;

use crate::core::Driver;
use crate::flow::{FlowDriver, FlowReport};
use crate::protocol::{Effect, Event, Section};
use crate::task::SavedRun;

/// What `show` tells of a workflow, beside what it tells of any run.
#[derive(Serialize)]
pub(super) struct Workflow {
    #[serde(flatten)]
    pub(super) report: FlowReport,
    /// Why the run ended as it did.
    pub(super) summary: Option<String>,
    pub(super) commit: Option<String>,
    /// While there is one.
    pub(super) worktree: Option<PathBuf>,
    pub(super) briefs: Vec<Brief>,
}

/// What the supervisor wrote for an agent.
#[derive(Serialize)]
pub(super) struct Brief {
    /// In the run's folder.
    file: String,
    text: String,
}

impl Workflow {
    /// It is `None` for a run that is not a workflow.
    pub(super) fn of(saved: &SavedRun) -> Option<Self> {
        let setup = &saved.journal.setup;
        let mut driver = FlowDriver::new(setup, setup.work.flow()?);
        for entry in &saved.journal.entries {
            driver.apply(entry);
        }

        let mut briefs: Vec<Brief> = Vec::new();
        for event in saved.journal.events() {
            if let Event::Began(_, request) = event
                && let Effect::Keep { name, text } = &request.effect
                && (name.starts_with("briefs/") || name == "preparation.md")
            {
                briefs.retain(|brief| brief.file != *name);
                briefs.push(Brief { file: name.clone(), text: text.clone() });
            }
        }
        let ending = saved.journal.ending().and_then(|ending| ending.flow.clone());
        Some(Self {
            report: FlowReport::of(&driver),
            commit: ending.as_ref().and_then(|ending| ending.commit.clone()),
            summary: ending.map(|ending| ending.summary),
            worktree: saved.worktree().map(|worktree| worktree.top).filter(|path| path.exists()),
            briefs,
        })
    }

    /// A section for each brief.
    pub(super) fn brief_sections(&self) -> impl Iterator<Item = Section> {
        self.briefs.iter().map(|brief| Section::quote(&brief.file, &brief.text))
    }
}

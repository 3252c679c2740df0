//! A workflow's part of a report. Its findings and steps are its driver's to know, so the journal is
//! replayed.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use crate::cli::saved::Saved;
use crate::core::Driver;
use crate::flow::{Account, FlowDriver};
use crate::protocol::{Effect, Event, Section, Work};
use crate::run::journal;

#[derive(Serialize)]
pub(super) struct Workflow {
    #[serde(flatten)]
    pub(super) account: Account,
    /// Why the run ended as it did.
    pub(super) summary: Option<String>,
    pub(super) commit: Option<String>,
    /// While there is one.
    pub(super) worktree: Option<PathBuf>,
    pub(super) briefs: Vec<Brief>,
}

#[derive(Serialize)]
pub(super) struct Brief {
    /// In the run's folder.
    file: String,
    text: String,
}

impl Workflow {
    pub(super) fn of(saved: &Saved) -> Result<Option<Self>> {
        let setup = &saved.journal.setup;
        let Work::Flow(flow) = &setup.work else { return Ok(None) };
        let mut driver = FlowDriver::new(setup, flow);
        journal::read(&saved.folder.journal())?.entries.iter().for_each(|it| driver.apply(it));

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
        Ok(Some(Self {
            account: driver.account(),
            commit: ending.as_ref().and_then(|ending| ending.commit.clone()),
            summary: ending.map(|ending| ending.summary),
            worktree: Some(saved.folder.worktree_path()).filter(|path| path.exists()),
            briefs,
        }))
    }

    pub(super) fn brief_sections(&self) -> impl Iterator<Item = Section> {
        self.briefs.iter().map(|brief| Section::quote(&brief.file, &brief.text))
    }
}

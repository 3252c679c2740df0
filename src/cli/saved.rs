//! A saved run, read without its driver. `show`, `undo` and `verify` start here.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use clap::Args;

use crate::config::Settings;
use crate::git::Snapshots;
use crate::process::Environment;
use crate::protocol::{Cause, Effect, Ending, Event, Landing, Outcome, Snapshot, Span};
use crate::run::journal::{self, Journal};
use crate::run::{RunFolder, Store};

#[derive(Args)]
pub(super) struct RunArg {
    /// A run's id, or the start of it [default: this repository's newest]
    run: Option<String>,
}

pub(super) struct Saved {
    pub(super) settings: Settings,
    pub(super) store: Store,
    pub(super) folder: RunFolder,
    pub(super) journal: Journal,
    pub(super) is_live: bool,
}

/// What a run did to the tree.
#[derive(Default)]
pub(super) struct Edits {
    /// From its first snapshot to its last.
    pub(super) whole: Option<Span>,
    /// The stretches in which something of its own ran, oldest first.
    pub(super) own: Vec<Span>,
    /// What ran after the last snapshot, so that nothing records what it did.
    pub(super) unrecorded: Option<Cause>,
}

impl Saved {
    pub(super) fn find(RunArg { run }: &RunArg) -> Result<Self> {
        let settings = Settings::load(None)?;
        let store = Store::new(settings.state_dir()?);
        let folder = store.find(run.as_deref(), &settings)?;
        // In this order, a run that ends meanwhile is not taken for one that was killed.
        let is_live = journal::is_live(&folder.journal());
        let mut journal = journal::read(&folder.journal())?;
        folder.follow_a_move(&mut journal, &settings);
        Ok(Self { journal, settings, store, folder, is_live })
    }

    pub(super) fn status(&self) -> &'static str {
        status(self.journal.ending(), self.is_live)
    }

    pub(super) fn snapshots(&self) -> Result<Snapshots> {
        let setup = &self.journal.setup;
        let repo = setup.repo.display();
        ensure!(
            setup.repo.is_dir(),
            "the run worked in {repo}, which is gone; run this inside its new place, or put it back"
        );
        self.folder.snapshots(&setup.repo, self.environment())
    }

    /// As [`Self::snapshots`], but of the tree that the run itself edits, while there is one.
    pub(super) fn snapshots_where_it_works(&self) -> Result<Option<Snapshots>> {
        let Some(worktree) = self.folder.worktree(&self.journal.setup, self.environment()) else {
            return self.snapshots().map(Some);
        };
        let root = worktree.existing_root().ok();
        root.map(|root| self.folder.snapshots(&root, self.environment())).transpose()
    }

    fn environment(&self) -> Environment {
        Environment::hiding(self.settings.hidden_variables(&self.journal.setup.router))
    }

    pub(super) fn edits(&self) -> Edits {
        let (mut edits, mut causes) = (Edits::default(), HashMap::new());
        for event in self.journal.events() {
            match event {
                Event::Began(id, request) => match &request.effect {
                    Effect::Survey(survey) => drop(causes.insert(*id, survey.cause)),
                    effect => edits.unrecorded = effect.changes_tree().or(edits.unrecorded),
                },
                Event::Ended(id, Outcome::Surveyed(survey)) => {
                    edits.extend(&survey.snapshot, causes.remove(id).unwrap_or(Cause::Outside));
                }
                // What others committed meanwhile is no part of the run's change.
                Event::Ended(_, Outcome::Landed(Landing::Merged { tree, .. })) => {
                    edits.whole.iter_mut().for_each(|whole| whole.from.tree = tree.clone());
                    edits.unrecorded = Some(Cause::Outside);
                }
                _ => {}
            }
        }
        edits
    }
}

impl Edits {
    fn extend(&mut self, to: &Snapshot, cause: Cause) {
        let whole = self.whole.get_or_insert_with(|| Span { from: to.clone(), to: to.clone() });
        let from = std::mem::replace(&mut whole.to, to.clone());
        if cause != Cause::Outside {
            self.own.push(Span { from, to: to.clone() });
        }
        self.unrecorded = None;
    }

    /// For a run that died with its last edits unrecorded, takes all that has changed since as its
    /// own, and gives that stretch.
    pub(super) fn catch_up(&mut self, snapshots: &Snapshots) -> Result<Option<Span>> {
        let Some((cause, whole)) = self.unrecorded.zip(self.whole.as_ref()) else {
            return Ok(None);
        };
        let now = snapshots.take(Some(&whole.to), cause)?.snapshot;
        self.extend(&now, cause);
        Ok(self.own.last().cloned())
    }
}

pub(super) fn status(ending: Option<&Ending>, is_live: bool) -> &'static str {
    match ending {
        Some(ending) => ending.status.name(),
        None if is_live => "running",
        None => "interrupted",
    }
}

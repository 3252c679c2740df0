//! A saved run, read without its driver. `show`, `undo`, `verify` and `resume` start here.

use anyhow::{Result, ensure};
use clap::Args;

use crate::config::Settings;
use crate::core::RunRecord;
use crate::git::{Snapshots, Worktree};
use crate::inbox::status;
use crate::process::Environment;
use crate::protocol::{Cause, Event, Landing, Outcome, PullTerms, Span};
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
    pub(super) record: RunRecord,
    pub(super) is_live: bool,
}

impl Saved {
    pub(super) fn find(RunArg { run }: &RunArg) -> Result<Self> {
        Self::named(run.as_deref(), Settings::load(None)?)
    }

    pub(super) fn named(run: Option<&str>, settings: Settings) -> Result<Self> {
        let store = Store::of(&settings)?;
        let folder = store.find(run, &settings)?;
        // In this order, a run that ends meanwhile is not taken for one that was killed.
        let is_live = journal::is_live(&folder.journal());
        let mut journal = journal::read(&folder.journal())?;
        folder.follow_a_move(&mut journal, &settings);
        let record = RunRecord::of(&journal.setup, &journal.entries);
        Ok(Self { settings, store, folder, journal, record, is_live })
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
        let Some(worktree) = self.worktree() else {
            return self.snapshots().map(Some);
        };
        let root = worktree.existing_root().ok();
        root.map(|root| self.folder.snapshots(&root, self.environment())).transpose()
    }

    pub(super) fn worktree(&self) -> Option<Worktree> {
        self.folder.worktree(&self.journal.setup, self.environment())
    }

    /// The branch that a workflow left its commit on, until the checkout has that commit.
    pub(super) fn delivered_branch(&self) -> Option<String> {
        let (branch, worktree) = (self.own_branch()?, self.worktree()?);
        worktree.is_ahead_of_the_checkout(&format!("refs/heads/{branch}")).then_some(branch)
    }

    pub(super) fn is_complete(&self) -> bool {
        self.journal.ending().is_some_and(|ending| ending.status.is_complete())
    }

    /// The run whose change this one proposes.
    pub(super) fn adopted_from(&self) -> Option<&str> {
        let setup = &self.journal.setup;
        setup.work.flow()?.adoption.as_ref().and(Some(&*setup.follows.as_ref()?.id))
    }

    /// Its terms, with what was sent, once the run has a pull request.
    pub(super) fn open_pull_request(&self) -> Option<PullTerms> {
        let (terms, sent) = (self.record.pull.terms.clone()?, self.record.pull.sent.clone()?);
        Some(PullTerms { sent: Some(sent), filing: None, carried: Vec::new(), ..terms })
    }

    /// The branch that a workflow left its commit on, unless that is the one which it began on.
    pub(super) fn own_branch(&self) -> Option<String> {
        let setup = &self.journal.setup;
        if self.record.pull.sent.is_some() {
            return Some(setup.work.flow()?.branch(&setup.id));
        }
        let landing = |event: &Event| match event {
            Event::Ended(_, Outcome::Landed(Landing::Landed { branch, .. })) => {
                Some(branch.clone())
            }
            _ => None,
        };
        let (branch, worktree) =
            (self.journal.events().filter_map(landing).next_back()?, self.worktree()?);
        let is_its_own =
            worktree.start.branch.as_ref() != Some(&branch) || self.journal.setup.follows.is_some();
        is_its_own.then_some(branch)
    }

    pub(super) fn environment(&self) -> Environment {
        Environment::hiding(self.settings.hidden_variables(&self.journal.setup.router))
    }

    /// For a run that died before it had looked at its last edits, all that has changed since it
    /// last looked, and who may have done that.
    pub(super) fn unrecorded(&self, snapshots: &Snapshots) -> Result<Option<(Span, Cause)>> {
        let tree = &self.record.tree;
        let Some((owed, from)) = tree.owed.zip(tree.current().cloned()) else { return Ok(None) };
        let cause = if owed == Cause::Worker { Cause::Unwatched } else { Cause::Outside };
        let to = snapshots.take(Some(&from), cause)?.snapshot;
        Ok(Some((Span { from, to }, cause)))
    }
}

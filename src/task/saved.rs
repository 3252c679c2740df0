//! A saved run, read without its driver. `show`, `undo`, `verify`, `resume` and `pr` start here.

use anyhow::{Result, ensure};

use super::launch;
use crate::config::Settings;
use crate::core::RunRecord;
use crate::git::{Snapshots, Worktree};
use crate::process::Environment;
use crate::protocol::{Cause, Ending, Event, Landing, Outcome, PullTerms, Span};
use crate::run::journal::{self, Journal};
use crate::run::{RunFolder, Secrets, Store};
use crate::text::Masker;

/// A run's journal and record, with the settings and the store that it was found by.
pub(crate) struct SavedRun {
    pub(crate) settings: Settings,
    pub(crate) store: Store,
    pub(crate) folder: RunFolder,
    pub(crate) journal: Journal,
    pub(crate) record: RunRecord,
    pub(crate) is_live: bool,
}

/// The word for a run's status, given how it ended if it has.
pub(super) fn status(ending: Option<&Ending>, is_live: bool) -> &'static str {
    match ending {
        Some(ending) => ending.status.name(),
        None if is_live => "running",
        None => "interrupted",
    }
}

impl SavedRun {
    /// The run with this id or prefix, or else the newest of the current repository.
    pub(crate) fn named(run: Option<&str>, settings: Settings) -> Result<Self> {
        Self::in_folder(Store::of(&settings)?.find(run, &settings)?, settings)
    }

    /// The run that is kept in `folder`.
    pub(crate) fn in_folder(folder: RunFolder, settings: Settings) -> Result<Self> {
        let store = Store::of(&settings)?;
        // In this order, a run that ends meanwhile is not taken for one that was killed.
        let is_live = journal::is_live(&folder.journal());
        let mut journal = journal::read(&folder.journal())?;
        folder.follow_a_move(&mut journal, &settings);
        let record = RunRecord::of(&journal.setup, &journal.entries);
        Ok(Self { settings, store, folder, journal, record, is_live })
    }

    /// Reads another run with the same settings.
    pub(super) fn other(&self, id: &str) -> Result<Self> {
        Self::named(Some(id), self.settings.clone())
    }

    /// Its status, as `runs --json` has it.
    pub(crate) fn status(&self) -> &'static str {
        status(self.journal.ending(), self.is_live)
    }

    /// Its snapshots, opened on the person's checkout.
    pub(crate) fn snapshots(&self) -> Result<Snapshots> {
        let setup = &self.journal.setup;
        let repo = setup.repo.display();
        ensure!(
            setup.repo.is_dir(),
            "the run worked in {repo}, which is gone; run this inside its new place, or put it back"
        );
        let snapshots = self.folder.snapshots(&setup.repo, self.environment())?;
        if self.record.tree.workplace.is_private {
            return Ok(snapshots.knowing_the_authors());
        }
        Ok(snapshots)
    }

    /// Whether a step loop worked in the checkout itself by choice. A run of an earlier release had
    /// no choice.
    pub(crate) fn chose_to_work_in_place(&self) -> bool {
        let setup = &self.journal.setup;
        self.record.tree.workplace.is_in_place
            && (setup.config.in_place || setup.work.step_nest().is_some())
    }

    /// Whether a step loop's worktree may hold a change that the checkout has not been given.
    pub(crate) fn keeps_a_change(&self) -> bool {
        let tree = &self.record.tree;
        tree.workplace.kept_change().is_some()
            || (tree.workplace.has_a_worktree() && tree.owed == Some(Cause::Worker))
    }

    /// As [`Self::snapshots`], but of the tree that the run itself edits, while there is one.
    pub(crate) fn snapshots_where_it_works(&self) -> Result<Option<Snapshots>> {
        if let Some(worktree) = self.worktree() {
            let Ok(root) = worktree.existing_root() else { return Ok(None) };
            return self.folder.snapshots(&root, self.environment()).map(Some);
        }

        let checkout = self.snapshots()?;
        if let Some(nest) = self.journal.setup.work.step_nest()
            && self.record.tree.workplace.has_a_worktree()
        {
            let replica =
                self.folder.replica(self.folder.worktree_home().join(nest), checkout.top());
            return Ok(replica.is_whole().then(|| checkout.of_the_copy(&replica.top)));
        }
        Ok(Some(checkout))
    }

    /// A workflow's worktree, whether or not it still exists.
    pub(crate) fn worktree(&self) -> Option<Worktree> {
        self.folder.worktree(&self.journal.setup, self.environment())
    }

    /// The branch that a workflow left its commit on, until the checkout has that commit.
    pub(crate) fn delivered_branch(&self) -> Option<String> {
        let branch = self.own_branch()?;
        let worktree = self.worktree()?;
        worktree.is_ahead_of_the_checkout(&format!("refs/heads/{branch}")).then_some(branch)
    }

    /// Whether it has ended in a way that leaves nothing to resume.
    pub(crate) fn is_complete(&self) -> bool {
        self.journal.ending().is_some_and(|ending| ending.status.is_complete())
    }

    /// The run whose change this one proposes.
    pub(crate) fn adopted_from(&self) -> Option<&str> {
        let setup = &self.journal.setup;
        let earlier = setup.follows.as_ref()?;
        let is_a_proposal = setup.work.flow()?.adoption.is_some();
        is_a_proposal.then_some(&earlier.id)
    }

    /// The terms of its pull request, with what was sent, once that has been opened.
    pub(crate) fn open_pull_request(&self) -> Option<PullTerms> {
        let terms = self.record.pull.terms.clone()?;
        let sent = self.record.pull.sent.clone()?;
        Some(PullTerms {
            sent: Some(sent),
            filing: None,
            carried: Vec::new(),
            carried_work: None,
            ..terms
        })
    }

    /// The branch that a workflow left its commit on, unless that is the one which it began on.
    pub(crate) fn own_branch(&self) -> Option<String> {
        let setup = &self.journal.setup;
        if self.record.pull.sent.is_some() {
            return Some(setup.work.flow()?.branch(&setup.id));
        }
        let branch = self.journal.events().rev().find_map(|event| match event {
            Event::Ended(_, Outcome::Landed(Landing::Landed { branch, .. })) => Some(branch),
            _ => None,
        })?;
        let began_on = self.worktree()?.start.branch;
        if began_on.as_ref() == Some(branch) && !self.has_inherited(branch) {
            return None;
        }
        Some(branch.clone())
    }

    /// Whether it began on `branch` because the commit of the run that it follows was waiting there.
    fn has_inherited(&self, branch: &str) -> bool {
        match self.run_before() {
            Some(earlier) => earlier.own_branch().as_deref() == Some(branch),
            None => self.journal.setup.follows.is_some() && branch.starts_with("dev-agent/"),
        }
    }

    /// The run that this one follows up on, unless that has been removed.
    pub(crate) fn run_before(&self) -> Option<Self> {
        self.other(&self.journal.setup.follows.as_ref()?.id).ok()
    }

    /// Masks the secrets of its project, in what is read afresh and not from its journal.
    pub(crate) fn masker(&self) -> Masker {
        Secrets::of(&self.journal.setup.repo, &self.settings).masker
    }

    /// The variables that the children of this run get.
    pub(crate) fn environment(&self) -> Environment {
        launch::environment(&self.journal.setup, &self.settings)
    }

    /// All that its task has changed, and whether that reaches up to now because the run died before it
    /// had recorded its last edits.
    pub(crate) fn whole_change(&self) -> Result<Option<(Span, bool)>> {
        let Some(whole) = self.record.tree.task_so_far() else { return Ok(None) };
        if !self.is_live
            && self.record.tree.owed.is_some()
            && let Some(now) = self.snapshots_where_it_works()?
            && let Some((gap, _)) = self.unrecorded(&now)?
            && gap.moved()
        {
            return Ok(Some((Span { to: gap.to, ..whole }, true)));
        }
        Ok(Some((whole, false)))
    }

    /// For a run that died before it had looked at its last edits, all that has changed since it
    /// last looked, and who may have done that.
    pub(crate) fn unrecorded(&self, snapshots: &Snapshots) -> Result<Option<(Span, Cause)>> {
        let tree = &self.record.tree;
        let Some(owed) = tree.owed else { return Ok(None) };
        let Some(from) = tree.current().cloned() else { return Ok(None) };
        let cause = if owed == Cause::Worker { Cause::Unwatched } else { Cause::Outside };
        let to = snapshots.take(Some(&from), cause)?.snapshot;
        Ok(Some((Span { from, to }, cause)))
    }
}

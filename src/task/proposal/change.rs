//! What a run that has ended well, or a proof, has to propose.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::lineage::newest_for;
use crate::flow::{message, ticket};
use crate::git::{self, Remotes};
use crate::protocol::{Event, FlowSetup, Leak, Outcome, PullTerms, Snapshot, Span, TreeId};
use crate::task::proving::SavedProof;
use crate::task::pull::remotes_of;
use crate::task::saved::SavedRun;
use crate::view::format;

/// What there is to propose.
pub(super) struct Change {
    pub(super) tree: TreeId,
    /// The commit that has this tree, or else the one that it is to be committed on.
    pub(super) commit: String,
    pub(super) is_committed: bool,
    /// The local branch that has the commit.
    pub(super) branch: Option<String>,
    pub(super) title: String,
    /// The terms of the pull request that it belongs in, if that is open already.
    pub(super) open: Option<PullTerms>,
    /// What was ignored when one of its runs in the checkout began, and was so no longer at the end.
    pub(super) exposed: Vec<Leak>,
    /// Whether one of those runs had no worktree, so that the person's edits may be among its own.
    pub(super) was_made_in_place: bool,
    /// The files that have the person's edits too, since those correct the run's own lines.
    pub(super) corrected: Vec<String>,
    /// The other files that the person edited while it was made.
    pub(super) left_out: Vec<String>,
}

impl Change {
    /// The change of this run, with those of the runs that it follows up on.
    pub(super) fn of(saved: &SavedRun) -> Result<Self> {
        let setup = &saved.journal.setup;
        let remotes = remotes_of(&setup.repo, &saved.settings);
        match setup.work.flow() {
            Some(flow) => Self::of_a_workflow(saved, flow, &remotes),
            None => Self::of_a_step_loop(saved, &remotes),
        }
    }

    /// The whole working tree, which must still be the one that was proven. Who wrote it is unknown.
    pub(super) fn of_a_proof(saved: &SavedProof) -> Result<Self> {
        let proof = &saved.proof;
        let snapshots = saved.snapshots()?;
        ensure!(
            snapshots.differences(&proof.span.to, None)?.is_empty(),
            "the files have changed since the last proof; run `dev-agent prove` again"
        );

        let mut change = Self::committed_as("HEAD", &remotes_of(&proof.repo, &saved.settings))?;
        change.was_made_in_place = true;
        let to = proof.span.to.clone();
        if change.tree != to.tree.in_git() {
            let edits = Span { from: Snapshot { tree: change.tree.clone(), ..to.clone() }, to };
            change.tree = git::carry_over(&snapshots, &[edits], change.tree, &saved.environment())?;
            change.is_committed = false;
            change.title = ticket::title(&proof.task);
            if change.title.is_empty() {
                change.title = ticket::title(&format!("Change {}", format::paths(&proof.changes)));
            }
        }
        Ok(change)
    }

    /// The change that the commit at `revision` holds already.
    fn committed_as(revision: &str, remotes: &Remotes) -> Result<Self> {
        let [commit, tree, title] = remotes.commit(revision)?;
        Ok(Self {
            tree: TreeId(tree),
            commit,
            is_committed: true,
            branch: None,
            title,
            open: None,
            exposed: Vec::new(),
            was_made_in_place: false,
            corrected: Vec::new(),
            left_out: Vec::new(),
        })
    }

    fn of_a_workflow(saved: &SavedRun, flow: &FlowSetup, remotes: &Remotes) -> Result<Self> {
        let branch = saved.own_branch();
        let landed = saved.journal.ending().and_then(|ending| ending.flow.as_ref()?.commit.clone());
        let on_the_branch = branch.as_ref().and_then(|name| revision_on(name, saved, remotes));
        let revision = on_the_branch.or(landed).with_context(|| nothing_to_propose(saved))?;

        let first_task =
            saved.journal.setup.follows.as_ref().and_then(|earlier| earlier.tasks.first());
        let title = match first_task {
            Some(task) => ticket::title(task),
            None if flow.commit.wants_a_title => title_of(saved),
            None => flow.title.clone(),
        };
        Ok(Self {
            branch,
            title,
            open: saved.open_pull_request(),
            ..Self::committed_as(&revision, remotes)?
        })
    }

    fn of_a_step_loop(saved: &SavedRun, remotes: &Remotes) -> Result<Self> {
        let (mut change, earlier) = unproposed_runs_before(saved, remotes)?;
        let mut runs: Vec<_> = earlier.iter().chain([saved]).collect();
        runs.retain(|run| !run.folder.is_undone());
        ensure!(
            runs.iter().any(|run| !run.record.tree.own_spans().is_empty()),
            nothing_to_propose(saved)
        );
        for run in &runs {
            if let Some(span) = &run.record.tree.so_far {
                change.exposed.extend(run.snapshots()?.leaks().exposed(&span.from, &span.to)?);
            }
        }

        let committed_tree = change.tree.clone();
        if saved.record.tree.id().map(TreeId::in_git).as_ref() == Some(&committed_tree) {
            return Ok(change);
        }
        for run in &runs {
            let Some(last) = run.record.tree.current() else { continue };
            let snapshots = run.snapshots()?;
            let edits =
                snapshots.leaks().without_ignored_files(run.record.tree.own_spans(), last)?;
            change.tree = git::carry_over(&snapshots, &edits, change.tree, &run.environment())?;
        }
        change.take_in_corrections(&committed_tree, &runs)?;
        ensure!(
            change.tree != committed_tree || change.corrected.is_empty(),
            "you took back all that run {} changed, so there is nothing to propose",
            saved.folder.short_id()
        );
        if change.tree != committed_tree {
            change.is_committed = false;
            change.was_made_in_place = runs.iter().any(|run| run.record.tree.workplace.is_in_place);
            change.title = title_of(earlier.first().unwrap_or(saved));
        }
        Ok(change)
    }

    /// Takes in the person's edits to the lines that `runs` wrote on top of the tree `committed`.
    fn take_in_corrections(&mut self, committed: &TreeId, runs: &[&SavedRun]) -> Result<()> {
        let Some(last) = runs.last() else { return Ok(()) };
        let spans: Vec<_> = runs.iter().filter_map(|run| run.record.tree.so_far.clone()).collect();
        let Some(work) = Span::over(&spans) else { return Ok(()) };
        let own: Vec<_> = runs.iter().flat_map(|run| run.record.tree.own_spans()).collect();

        let snapshots = last.snapshots()?;
        let found = snapshots.corrections().find(committed, &self.tree, &work, &own)?;
        self.tree =
            git::carry_over(&snapshots, &found.spans, self.tree.clone(), &last.environment())?;
        let edited: BTreeSet<_> =
            runs.iter().flat_map(|run| run.record.tree.edited_by_the_person()).collect();
        self.left_out = edited.into_iter().filter(|path| !found.paths.contains(path)).collect();
        self.corrected = found.paths;
        Ok(())
    }
}

/// The revision that has a workflow's change, if its `branch` is still there.
fn revision_on(branch: &str, saved: &SavedRun, remotes: &Remotes) -> Option<String> {
    let reference = format!("refs/heads/{branch}");
    let [tip, ..] = remotes.commit(&reference).ok()?;
    let log = &saved.record.pull;
    // What we pushed may end in a commit that only files the ticket.
    if log.tip == Some(tip)
        && let Some(commit) = &log.commit
    {
        return Some(commit.clone());
    }
    Some(reference)
}

/// The runs that a follow-up builds on, oldest first, back to one that has a pull request. With them
/// comes the commit that their edits go on: that of the pull request, or else `HEAD`.
fn unproposed_runs_before(saved: &SavedRun, remotes: &Remotes) -> Result<(Change, Vec<SavedRun>)> {
    let head = Change::committed_as("HEAD", remotes)?;
    let mut earlier = Vec::new();
    let mut before = saved.run_before();
    while let Some(run) = before {
        let newest = newest_for(saved.other(&run.folder.id)?)?;
        if let Some(open) = newest.open_pull_request()
            && let Some(branch) = newest.own_branch()
        {
            let pushed = Change::committed_as(&format!("refs/heads/{branch}"), remotes)?;
            return Ok((Change { branch: Some(branch), open: Some(open), ..pushed }, earlier));
        }
        before = run.run_before();
        earlier.insert(0, run);
    }
    Ok((head, earlier))
}

/// A commit's subject for this run: its builder's, or else from the issue that it read or from its task.
fn title_of(run: &SavedRun) -> String {
    if let Some(title) = message::proposed_title(&run.record.conversations.replies) {
        return title;
    }
    let issue = run.journal.events().find_map(|event| match event {
        Event::Ended(_, Outcome::Issue(issue)) => Some(&issue.title),
        _ => None,
    });
    ticket::title(issue.unwrap_or(&run.journal.setup.task))
}

fn nothing_to_propose(saved: &SavedRun) -> String {
    let why = if saved.folder.is_undone() { "was undone" } else { "changed nothing" };
    format!("run {} {why}, so there is nothing to propose", saved.folder.short_id())
}

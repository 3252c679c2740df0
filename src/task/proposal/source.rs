//! From a change and what is known of it to the workflow that proposes it.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::change::Change;
use crate::config::{RouterFlags, Settings};
use crate::flow::message;
use crate::git;
use crate::process::Environment;
use crate::protocol::{
    Account, Adoption, Attendance, Check, Destination, Evidence, FlowSetup, Pass, Setup, Span,
    StartPoint, StepKind, TreeId, Waiver, Work, WorkerProfile,
};
use crate::task::options::{PullOptions, RunOptions};
use crate::task::pull::{self, Settlement, WorkToPropose, remotes_of};
use crate::task::usage::Usage;
use crate::task::workflow::{OneBuilder, require_a_free_branch};
use crate::view::format::some_of;
use crate::worker::Profiles;

const COMMIT_HOOKS: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];

/// What a person may ask of `pr`.
pub(crate) struct ProposalOptions {
    /// The name of the branch on the remote.
    pub(crate) branch: Option<String>,
    /// The whole message, for a change that has no commit yet.
    pub(crate) message: Option<String>,
    pub(crate) attendance: Attendance,
    pub(crate) pull: PullOptions,
    pub(crate) run: RunOptions,
}

/// The branch that a change is meant to be merged into, unless `--base` names one.
pub(super) enum BaseBranch {
    /// The branch that is checked out now.
    Current,
    /// The remote's default branch.
    Default,
    Named(String),
}

/// The run or the proof that a change comes from.
pub(super) struct Source<'a> {
    /// Such as `run 1a2b3c4d`.
    pub(super) name: String,
    pub(super) repo: &'a Path,
    pub(super) settings: &'a Settings,
    pub(super) environment: Environment,
    pub(super) base: BaseBranch,
    pub(super) task: &'a str,
    /// A paragraph for the commit's message.
    pub(super) why: String,
    /// The change that the next three are about, if anything stands behind it.
    pub(super) checked: Option<Span>,
    pub(super) passed: Vec<Pass>,
    pub(super) waivers: Vec<Waiver>,
    pub(super) evidence: Option<Evidence>,
    /// Whether the change has been pushed already. It was then weighed one round at a time.
    pub(super) is_pushed: bool,
    pub(super) account: Account,
}

impl Source<'_> {
    /// Changes the workflow `setup` so that it starts with `change`, and proposes it.
    pub(super) fn adopt(
        self,
        change: Change,
        mut setup: Setup,
        options: &ProposalOptions,
    ) -> Result<Setup> {
        ensure!(
            !change.is_committed || options.message.is_none(),
            Usage::new(
                "the change is committed already, so leave out --message; `title TEXT` at the card changes the title"
            )
        );

        let now = git::start_point(self.repo, &self.environment)?;
        let Settlement { mut terms, fork_point } =
            self.settle(&change, &now, &setup.id, options)?;
        let base_tree = remotes_of(self.repo, self.settings).tree_of(&fork_point)?;
        let adoption = self.adoption(&change, &base_tree);
        let mut start = change.commit.clone();
        if change.is_committed {
            // The run's own change is then all that the base lacks, up to the newest commit.
            start = fork_point;
            terms.carried.remove(0);
            terms.carried_work = None;
        }

        setup.notes = self.notes(&change, &adoption);

        let flow = workflow_of(&mut setup)?;
        flow.commit.why = self.why;
        flow.commit.wants_a_title = false;
        flow.commit.references = message::references(self.task);
        flow.commit.message = options.message.clone();
        flow.commit.branch = change.branch.or(options.branch.clone());
        flow.title = change.title;
        flow.start = StartPoint { commit: start, dirty: false, ..now };
        flow.land = Destination::Branch;
        flow.pull = Some(terms);
        flow.attendance = options.attendance.clone();
        flow.adoption = Some(adoption);
        Ok(setup)
    }

    /// Says how `change` differs from what the person last saw.
    fn notes(&self, change: &Change, adoption: &Adoption) -> Vec<String> {
        let mut notes = Vec::new();
        if !change.corrected.is_empty() {
            let paths = some_of(&change.corrected, change.corrected.len());
            notes.push(format!(
                "It has your own edits to {paths}, since you corrected the agent's work there."
            ));
        }
        if !change.left_out.is_empty() {
            let paths = some_of(&change.left_out, change.left_out.len());
            notes.push(format!(
                "Your own edits to {paths} are left out. To propose them too, commit the working \
                 tree first."
            ));
        }
        if adoption.passed.is_none() {
            notes.push(format!(
                "Its files or its base differ from those that {} checked, so it is checked again.",
                self.name
            ));
        }
        notes
    }

    /// Settles where `change` goes. `now` is where the checkout stands, and `new_id` names the new run.
    fn settle(
        &self,
        change: &Change,
        now: &StartPoint,
        new_id: &str,
        options: &ProposalOptions,
    ) -> Result<Settlement> {
        if change.branch.is_none()
            && let Some(name) = &options.branch
        {
            require_a_free_branch(self.repo, name, &self.environment)?;
        }
        let mut pull_options = options.pull.clone();
        let mut head = options.branch.clone().or(change.branch.clone());
        if let Some(open) = &change.open {
            pull::require_open(open, self.settings)?;
            pull::amended_terms(open, &options.pull)?;
            ensure!(
                options.branch.as_ref().is_none_or(|given| *given == open.route.head),
                Usage::new(
                    "its pull request is open already, from another branch; leave out --branch"
                )
            );
            pull_options = options.pull.keeping_the_route(open);
            head = Some(open.route.head.clone());
        }
        let head = head.unwrap_or_else(|| now.own_branch(new_id));

        let base = match &self.base {
            BaseBranch::Current => now.branch.clone(),
            BaseBranch::Default => None,
            BaseBranch::Named(name) => Some(name.clone()),
        };
        let work = WorkToPropose {
            repo: self.repo,
            start: &change.commit,
            from: base.into_iter().collect(),
            may_exist: change.open.is_some() || change.branch.as_ref() == Some(&head),
            head,
        };
        let mut settlement = pull::settle(work, &pull_options, self.settings)?;
        let terms = &mut settlement.terms;
        ensure!(
            !(change.is_committed && terms.carried.is_empty()),
            "{} of {} has the change of {} already, so there is nothing to propose",
            terms.route.base,
            terms.route.target.name,
            self.name
        );
        terms.sent = change.open.as_ref().and_then(|open| open.sent.clone());
        Ok(settlement)
    }

    /// What the new run takes over: the change, and its standing if that is of exactly what the pull
    /// request would hold, from `base_tree` on.
    fn adoption(&self, change: &Change, base_tree: &TreeId) -> Adoption {
        let is_checked = self.checked.as_ref().is_some_and(|checked| {
            (self.is_pushed || checked.from.tree.in_git() == *base_tree)
                && checked.to.tree.in_git() == change.tree.in_git()
        });
        Adoption {
            tree: change.tree.clone(),
            commit: change.is_committed.then(|| change.commit.clone()),
            passed: is_checked.then(|| self.passed.clone()),
            waivers: self.waivers.clone(),
            exposed: change.exposed.clone(),
            was_made_in_place: change.was_made_in_place,
            evidence: self.evidence.clone(),
            has_a_hook: git::has_a_hook(self.repo, &COMMIT_HOOKS, &self.environment),
            account: self.account.clone(),
        }
    }
}

/// The workflow in which `builder` answers CI and comments, and must pass `checks`.
pub(super) fn workflow_for_reviews(
    task: &str,
    builder: WorkerProfile,
    checks: &[Check],
    profiles: &Profiles<'_>,
    options: &ProposalOptions,
) -> Result<Setup> {
    let workflow = OneBuilder {
        builder,
        checks: checks.iter().map(|check| check.command.to_string()).collect(),
        router: RouterFlags::default(),
        run: options.run.clone(),
    };
    let mut setup = workflow.resolve(task, profiles)?;
    // A check's line alone would lose its name, its folder and its time limit.
    for step in &mut workflow_of(&mut setup)?.workflow.steps {
        if let StepKind::Checks(own) = &mut step.kind {
            *own = checks.to_vec();
        }
    }
    // A challenger that only `config.toml` asks for has already challenged this change.
    if options.run.challenge.is_none() {
        setup.challenger = None;
    }
    Ok(setup)
}

/// The workflow of a set-up that [`workflow_for_reviews`] made.
pub(super) fn workflow_of(setup: &mut Setup) -> Result<&mut FlowSetup> {
    match &mut setup.work {
        Work::Flow(flow) => Ok(flow),
        Work::Step(_) => bail!("this is a bug in dev-agent"),
    }
}

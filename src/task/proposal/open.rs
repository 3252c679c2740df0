//! Opening the run that proposes a change.

use anyhow::{Context, Result, bail, ensure};

use super::change::{Change, newest_for};
use crate::config::RouterFlags;
use crate::flow::{description, message};
use crate::protocol::{
    Access, Adoption, Attendance, Check, Destination, EarlierRun, Ending, FlowResumption,
    FlowSetup, KeptSession, Place, Resumption, Setup, StartPoint, Step, StepKind, TreeId, Work,
    WorkerProfile,
};
use crate::task::launch::OpenRun;
use crate::task::options::{PullOptions, RunOptions};
use crate::task::pull::{self, Settled, Wanted, remotes_of};
use crate::task::saved::Saved;
use crate::task::usage::Usage;
use crate::task::workflow::{OneBuilder, require_a_free_branch};
use crate::task::{follow_up, sandbox};
use crate::worker::Profiles;
use crate::{git, process};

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

/// Starts the run that proposes the change of the `named` one, or resumes one that was cut short.
pub(crate) fn propose(named: Saved, options: &ProposalOptions) -> Result<OpenRun> {
    named.store.refuse_an_agent("pr")?;
    let saved = newest_for(named)?;
    if saved.record.pull.terms.is_some() && !saved.is_complete() {
        return resume(&saved, options);
    }
    OpenRun::start(setup(&saved, options)?, &saved.settings, &saved.store)
}

fn resume(saved: &Saved, options: &ProposalOptions) -> Result<OpenRun> {
    let terms = pull::terms_on_resuming(saved, &options.pull, options.branch.as_deref())?;
    let flow = FlowResumption {
        attendance: Some(options.attendance.clone()),
        message: options.message.clone(),
        max_cost: options.run.max_cost,
        pull: terms.map(Box::new),
        ..FlowResumption::default()
    };
    let resumption = Resumption {
        terminal: process::has_a_person(),
        flow,
        limits: options.run.limit_terms(),
        engines: saved.journal.setup.engines.clone(),
        ..Resumption::default()
    };
    let timeout_ms = options.run.prompt_timeout_ms;
    OpenRun::resume(&saved.folder, resumption, timeout_ms, &saved.settings, &saved.store)
}

/// The set-up of the run that proposes the change of `saved`.
fn setup(saved: &Saved, options: &ProposalOptions) -> Result<Setup> {
    let old = &saved.journal.setup;
    let ending = complete_ending(saved)?;
    let now = git::start_point(&old.repo, &saved.environment())?;
    let change = Change::of(saved)?;
    ensure!(
        !change.is_committed || options.message.is_none(),
        Usage::new(
            "the change is committed already, so leave out --message; `title TEXT` at the card changes the title"
        )
    );
    let mut setup = to_answer_reviews(saved, options)?;
    let Settled { mut terms, fork_point } = settle(saved, &change, &now, &setup.id, options)?;
    let base_tree = remotes_of(&old.repo, &saved.settings).tree_of(&fork_point)?;
    let adoption = adoption(saved, ending, &change, &base_tree);
    let mut start = change.commit.clone();
    if change.is_committed {
        // The run's own change is then all that the base lacks, up to the newest commit.
        start = fork_point;
        terms.carried.remove(0);
        terms.carried_work = None;
    }
    setup.notes.clear();
    if adoption.passed.is_none() {
        setup.notes.push(format!(
            "The pull request is not exactly the change that run {} checked, so it is checked again.",
            saved.folder.short_id()
        ));
    }

    let flow = workflow_of(&mut setup)?;
    let builders_words = description::builders_words(&saved.record.conversations.replies);
    flow.commit.why = builders_words.into_iter().next().unwrap_or_default();
    flow.commit.references = message::references(&old.task);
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

/// How the run ended. It fails unless that left something to propose.
fn complete_ending(saved: &Saved) -> Result<&Ending> {
    if let Some(ending) = saved.journal.ending()
        && ending.status.is_complete()
    {
        return Ok(ending);
    }
    let id = saved.folder.short_id();
    let advice = if saved.is_live {
        "let it finish".into()
    } else {
        format!("finish it with `dev-agent resume {id}`")
    };
    bail!("run {id} has nothing to propose yet, since its status is {}; {advice}", saved.status())
}

/// Settles where `change` goes. `now` is where the checkout stands, and `new_id` names the new run.
fn settle(
    saved: &Saved,
    change: &Change,
    now: &StartPoint,
    new_id: &str,
    options: &ProposalOptions,
) -> Result<Settled> {
    let old = &saved.journal.setup;
    if change.branch.is_none()
        && let Some(name) = &options.branch
    {
        require_a_free_branch(&old.repo, name, &saved.environment())?;
    }
    let mut pull_options = options.pull.clone();
    let mut head = options.branch.clone().or(change.branch.clone());
    if let Some(open) = &change.open {
        pull::require_open(open, &saved.settings)?;
        pull::amended_terms(open, &options.pull)?;
        ensure!(
            options.branch.as_ref().is_none_or(|given| *given == open.route.head),
            Usage::new("its pull request is open already, from another branch; leave out --branch")
        );
        pull_options = options.pull.keeping_the_route(open);
        head = Some(open.route.head.clone());
    }
    let head = head.unwrap_or_else(|| now.own_branch(new_id));
    let began_on = old.work.flow().map_or(&now.branch, |flow| &flow.start.branch);
    let wanted = Wanted {
        repo: &old.repo,
        start: &change.commit,
        from: began_on.iter().cloned().collect(),
        may_exist: change.open.is_some() || change.branch.as_ref() == Some(&head),
        head,
    };
    let mut settled = pull::settle(wanted, &pull_options, &saved.settings)?;
    let terms = &mut settled.terms;
    ensure!(
        !(change.is_committed && terms.carried.is_empty()),
        "{} of {} has the change of run {} already, so there is nothing to propose",
        terms.route.base,
        terms.route.target.name,
        saved.folder.short_id()
    );
    terms.sent = change.open.as_ref().and_then(|open| open.sent.clone());
    Ok(settled)
}

/// What the new run takes over: the change, and its standing if that is of exactly what the pull
/// request would hold, from `base_tree` on.
fn adoption(saved: &Saved, ending: &Ending, change: &Change, base_tree: &TreeId) -> Adoption {
    let old = &saved.journal.setup;
    // What has been pushed already was weighed then, one round at a time.
    let is_pushed = saved.record.pull.is_published;
    let is_checked = saved.record.proof_of_the_tree().is_some()
        && saved.record.tree.task_so_far().is_some_and(|checked| {
            (is_pushed || checked.from.tree.in_git() == *base_tree)
                && checked.to.tree.in_git() == change.tree.in_git()
        });
    let passed = ending.proof.as_ref().map(|proof| proof.passed.clone()).unwrap_or_default();
    let waivers = ending.proof.as_ref().map(|proof| proof.waivers.clone()).unwrap_or_default();
    Adoption {
        tree: change.tree.clone(),
        commit: change.is_committed.then(|| change.commit.clone()),
        passed: is_checked.then_some(passed),
        waivers,
        exposed: change.exposed.clone(),
        was_made_in_place: change.was_made_in_place,
        evidence: saved.record.standing().evidence().cloned(),
        has_a_hook: git::has_a_hook(&old.repo, &COMMIT_HOOKS, &saved.environment()),
        account: description::account(old, &saved.record),
    }
}

/// The workflow that answers CI and comments: the earlier run's builder, in its session, and its checks.
fn to_answer_reviews(saved: &Saved, options: &ProposalOptions) -> Result<Setup> {
    let old = &saved.journal.setup;
    let seat = builders_seat(saved);
    let checks = passed_checks(saved);
    let workflow = OneBuilder {
        builder: builders_profile(saved, seat.as_deref())?.clone(),
        checks: checks.iter().map(|check| check.command.to_string()).collect(),
        router: RouterFlags::default(),
        run: options.run.clone(),
    };
    let profiles = Profiles::new(&saved.settings, &old.repo, options.run.own_setup);
    let mut setup = workflow.resolve(&old.task, &profiles)?;

    let flow = workflow_of(&mut setup)?;
    // A check's line alone would lose its name, its folder and its time limit.
    for step in &mut flow.workflow.steps {
        if let StepKind::Checks(own) = &mut step.kind {
            own.clone_from(&checks);
        }
    }
    let new_seat = flow.workflow.builder_seats().pop().unwrap_or_default();
    let sessions = &saved.record.conversations.sessions;
    let session = sessions.iter().find(|session| Some(&session.seat) == seat.as_ref());
    let session = session.map(|session| KeptSession {
        seat: new_seat,
        place: Place::Step(0),
        images: 0,
        ..session.clone()
    });
    setup.task = old.task.clone();
    setup.config.concessions = setup.config.concessions.with(&saved.record.proof.concessions);
    setup.sandbox = sandbox::terms_after(&saved.record, &old.repo, options.run.no_sandbox)?;
    setup.follows = Some(EarlierRun {
        id: old.id.clone(),
        tasks: Vec::new(),
        reply: String::new(),
        sessions: session.into_iter().collect(),
        checks: Vec::new(),
        named_checks: follow_up::named_checks(saved),
        work: None,
        challenge: saved.record.challenge.so_far.clone(),
    });
    // The setting in `config.toml` had its turn in the run itself.
    setup.challenger.take_if(|_| options.run.challenge.is_none());
    Ok(setup)
}

/// A workflow's first builder, or else the seat that last edited the tree.
fn builders_seat(saved: &Saved) -> Option<String> {
    if let Some(flow) = saved.journal.setup.work.flow()
        && let Some(seat) = flow.workflow.builder_seats().into_iter().next()
    {
        return Some(seat);
    }
    let replies = &saved.record.conversations.replies;
    let last_edit = replies.iter().rfind(|reply| reply.access == Access::Write)?;
    Some(last_edit.seat.clone())
}

/// Whoever sits in `seat`, or else any agent of the run that is installed.
fn builders_profile<'a>(saved: &'a Saved, seat: Option<&str>) -> Result<&'a WorkerProfile> {
    let seats = &saved.record.roster.seats;
    seat.and_then(|seat| seats.get(seat))
        .or_else(|| seats.values().find(|profile| profile.installed))
        .context("no agent is installed to answer reviews; install one")
}

/// The checks that passed at the run's end, as it last ran or planned them.
fn passed_checks(saved: &Saved) -> Vec<Check> {
    let Some(proof) = saved.journal.ending().and_then(|ending| ending.proof.as_ref()) else {
        return Vec::new();
    };
    let mut known: Vec<_> = saved.record.checks.runs.iter().rev().map(|run| &run.check).collect();
    if let Some(flow) = saved.journal.setup.work.flow() {
        known.extend(flow.workflow.steps.iter().flat_map(Step::commands));
    }
    let mut checks = Vec::new();
    for pass in &proof.passed {
        let same = known
            .iter()
            .find(|check| check.name == pass.check && check.command.to_string() == pass.command);
        if let Some(&check) = same {
            checks.push(check.clone());
        }
    }
    checks
}

fn workflow_of(setup: &mut Setup) -> Result<&mut FlowSetup> {
    match &mut setup.work {
        Work::Flow(flow) => Ok(flow),
        Work::Step(_) => bail!("this is a bug in dev-agent"),
    }
}

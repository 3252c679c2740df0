//! `resume --note` on a run that is complete: a new run that goes on from it, with the same team and
//! sessions. The earlier run's record is only read.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use uuid::Uuid;

use super::options::{Land, WorkflowOptions};
use super::pull::{self, WorkToPropose};
use super::saved::SavedRun;
use super::workflow::require_a_free_branch;
use crate::flow::ticket;
use crate::protocol::{
    Access, Attendance, Ceilings, CommitPlan, Destination, EarlierRun, EarlierWork, Event,
    FlowResumption, FlowSetup, Image, Judge, LimitTerms, PerAgent, RepoConfig, Resumption, Router,
    RunKind, Seating, Setup, StartPoint, StepSetup, Work,
};
use crate::run::{TraceFile, journal};
use crate::step::DEFAULT_ITERATIONS;
use crate::{forge, git};

/// Finds the newest finished follow-up of a run in the checkout. The checkout holds the work of its
/// follow-ups too, so that is where the task goes on from.
pub(super) fn newest_in_the_checkout(run: &SavedRun) -> Result<Option<SavedRun>> {
    if run.record.is_a_workflow() {
        return Ok(None);
    }

    let mut follow_ups = Vec::new();
    for folder in run.store.all()? {
        if let Ok(header) = journal::header(&folder.journal())
            && header.kind == RunKind::Step
            && let Ok(setup) = journal::setup(&folder.journal())
            && let Some(earlier) = setup.follows
        {
            follow_ups.push((header.started, setup.id, earlier.id));
        }
    }
    follow_ups.sort();

    let mut newest: Option<SavedRun> = None;
    for (_, id, earlier_id) in follow_ups {
        if earlier_id == newest.as_ref().unwrap_or(run).folder.id
            && let Ok(follow_up) = run.other(&id)
            && follow_up.is_complete()
        {
            newest = Some(follow_up);
        }
    }
    Ok(newest)
}

/// The set-up of a run that does what `note` says, on top of the `earlier` run's work.
pub(super) fn setup(earlier: &SavedRun, note: &str, changes: &Resumption) -> Result<Setup> {
    let old = &earlier.journal.setup;
    ensure!(
        old.repo.is_dir(),
        "{} is gone; resume from inside its new place, or put it back",
        old.repo.display()
    );

    let id = Uuid::new_v4().to_string();
    let work = match &old.work {
        Work::Step(step) => Work::Step(Box::new(step_loop(earlier, step, &id, note, changes))),
        Work::Flow(flow) => Work::Flow(Box::new(workflow(earlier, flow, note, changes)?)),
    };
    let router = match work.flow() {
        Some(flow) if flow.judge != Judge::Model => Router::Rules,
        _ => old.router.clone(),
    };
    earlier.settings.require_endpoint(&router, "start another run")?;

    let proving = changes.flow.proving.unwrap_or(earlier.record.proof.mode);
    let wait_ms = changes.limits.wait_ms.or(old.limits.wait_ms);
    Ok(Setup {
        recent_subjects: Vec::new(),
        id,
        task: note.to_owned(),
        router,
        config: RepoConfig {
            proving,
            concessions: earlier.record.proof.concessions.with(&changes.concessions),
            in_place: earlier.chose_to_work_in_place(),
            ..old.config.clone()
        },
        notes: vec![format!("This run follows up on run {}.", earlier.folder.short_id())],
        work,
        engines: changes.engines.clone(),
        images: images(earlier, changes),
        follows: Some(history(earlier)),
        sandbox: changes.sandbox.clone().unwrap_or_else(|| earlier.record.sandbox.clone()),
        challenger: changes.challenger.as_deref().or(old.challenger.as_ref()).cloned(),
        limits: LimitTerms { wait_ms, known: Vec::new() },
        ..old.clone()
    })
}

/// What the follow-up knows of the runs before it.
fn history(earlier: &SavedRun) -> EarlierRun {
    let old = &earlier.journal.setup;
    let conversations = &earlier.record.conversations;
    let mut tasks = old.follows.as_ref().map(|before| before.tasks.clone()).unwrap_or_default();
    tasks.push(old.task.clone());
    // In a workflow, the last word may be a reviewer's.
    let is_one_worker = old.work.kind() == RunKind::Step;
    let last_reply =
        conversations.replies.iter().rfind(|reply| is_one_worker || reply.access == Access::Write);
    EarlierRun {
        id: old.id.clone(),
        tasks,
        reply: last_reply.map(|reply| reply.text.clone()).unwrap_or_default(),
        sessions: conversations.sessions.clone(),
        checks: earlier.record.checks.added.clone(),
        named_checks: named_checks(earlier),
        work: work_so_far(earlier),
        challenge: earlier.record.challenge.so_far.clone(),
    }
}

/// The checks that anyone has asked for since the task began, less those that were waived.
pub(super) fn named_checks(earlier: &SavedRun) -> Vec<String> {
    let names: BTreeSet<_> = earlier.record.brief.named_checks().collect();
    let is_required = |name: &&str| earlier.record.checks.waiver(name).is_none();
    names.into_iter().filter(is_required).map(str::to_owned).collect()
}

/// All that the task has changed, up to the end of the `earlier` run.
fn work_so_far(earlier: &SavedRun) -> Option<EarlierWork> {
    let record = &earlier.record;
    let change = record.tree.task_change()?;
    let earlier_project = record.tree.task.earlier.as_ref().and_then(|work| work.project.clone());
    Some(EarlierWork {
        from: change.from.tree,
        to: change.to.tree,
        calls: record.proof.calls.clone(),
        project: earlier_project.or_else(|| record.checks.first_project.clone()),
    })
}

/// The earlier run's images, from the copies that it kept, and then the new ones.
fn images(earlier: &SavedRun, changes: &Resumption) -> Vec<Image> {
    let mut images = earlier.record.conversations.images.clone();
    for image in &mut images {
        image.source = earlier.folder.images().join(image.file_name());
    }
    images.extend(changes.images.clone());
    images
}

/// The seats as the earlier run left them, and as `changes` fill them.
pub(super) fn seats(earlier: &SavedRun, changes: &Resumption) -> Seating {
    let mut seats = earlier.record.roster.seats.clone();
    seats.extend(changes.flow.seats.clone());
    seats
}

/// The same step loop for the new run `id`, with the worker that spoke last.
fn step_loop(
    earlier: &SavedRun,
    old: &StepSetup,
    id: &str,
    note: &str,
    changes: &Resumption,
) -> StepSetup {
    let record = &earlier.record;
    let seats = seats(earlier, changes);
    let last_worker = record.conversations.replies.last().map(|reply| reply.engine.slot());
    let iterations = old.max_iterations.max(DEFAULT_ITERATIONS);
    StepSetup {
        worker: changes.worker.or(last_worker).or(old.worker),
        profiles: PerAgent::from_fn(|slot| {
            seats.get(slot.name()).unwrap_or(&old.profiles[slot]).clone()
        }),
        max_iterations: changes.max_iterations.unwrap_or(iterations),
        max_cost: changes.flow.max_cost.or(record.spend.ceilings.cost_usd),
        github_token: forge::has_a_token(note, &earlier.settings),
        terminal: changes.terminal,
        trace: TraceFile::name(&earlier.journal.setup.repo, Timestamp::now(), id),
        read_only: old.read_only,
        plans_first: false,
        nest: if record.tree.workplace.is_private { old.nest.clone() } else { None },
    }
}

/// The same workflow, from where the earlier run's commit now is.
fn workflow(
    earlier: &SavedRun,
    old: &FlowSetup,
    note: &str,
    resumption: &Resumption,
) -> Result<FlowSetup> {
    let repo = &earlier.journal.setup.repo;
    let environment = earlier.environment();
    let changes = &resumption.flow;
    let (from, land) = start_and_destination(earlier, old, changes);
    if let Some(branch) = &changes.branch {
        require_a_free_branch(repo, branch, &environment)?;
    }

    let judge = newest_first(earlier, changes).find_map(|change| change.judge.clone());
    // An approval from `--answer` was for the earlier work only.
    let attendance = match earlier.record.consent.attendance {
        Attendance::Unattended => Attendance::Unattended,
        Attendance::Person | Attendance::Preset { .. } => Attendance::Person,
    };
    let ceilings = earlier.record.spend.ceilings;
    // A ticket whose run has landed nothing is still to be delivered, and this run may do that.
    let ending = earlier.journal.ending().and_then(|ending| ending.flow.as_ref());
    let is_still_open = ending.is_some_and(|ending| ending.commit.is_none());

    let mut flow = FlowSetup {
        title: ticket::title(note),
        ticket: if is_still_open { old.ticket.clone() } else { None },
        start: git::start_again(&from, repo, &environment)?,
        judge: judge.unwrap_or_else(|| old.judge.clone()),
        attendance: changes.attendance.clone().unwrap_or(attendance),
        land,
        ceilings: Ceilings {
            calls: changes.max_calls.unwrap_or(ceilings.calls),
            steps: changes.max_steps.unwrap_or(ceilings.steps),
            cost_usd: changes.max_cost.or(ceilings.cost_usd),
        },
        commit: CommitPlan {
            message: changes.message.clone(),
            branch: changes.branch.clone(),
            has_a_hook: git::has_a_message_hook(repo, &environment),
            ..CommitPlan::default()
        },
        terminal: resumption.terminal,
        pull: None,
        adoption: None,
        backlog: if is_still_open { old.backlog.clone() } else { None },
        ..old.clone()
    };
    flow.workflow.recast(&seats(earlier, resumption));
    Ok(flow)
}

/// The branch that the follow-up builds on, and where its commit goes.
fn start_and_destination(
    earlier: &SavedRun,
    old: &FlowSetup,
    changes: &FlowResumption,
) -> (StartPoint, Destination) {
    // Work that waits on a branch of its own gets one more commit there.
    if let Some(branch) = earlier.delivered_branch() {
        let start = StartPoint { branch: Some(branch), dirty: false, ..old.start.clone() };
        return (start, changes.land.unwrap_or(Destination::Current));
    }
    let land = newest_first(earlier, changes).find_map(|change| change.land);
    (old.start.clone(), land.unwrap_or(old.land))
}

/// Today's `changes`, and then those of each time that the earlier run was resumed.
fn newest_first<'a>(
    earlier: &'a SavedRun,
    changes: &'a FlowResumption,
) -> impl Iterator<Item = &'a FlowResumption> {
    let resumes = earlier.journal.events().rev().filter_map(|event| match event {
        Event::Resumed(resumption) => Some(&resumption.flow),
        _ => None,
    });
    std::iter::once(changes).chain(resumes)
}

/// Gives a follow-up the earlier run's pull request while that is open, or else one of its own if
/// the options ask for that.
pub(super) fn add_pull_request(
    earlier: &SavedRun,
    setup: &mut Setup,
    options: &WorkflowOptions,
) -> Result<()> {
    let Work::Flow(flow) = &mut setup.work else { return options.refuse_pull_options() };
    let open = earlier.open_pull_request();
    let wants_a_pull_request = match options.land {
        Some(land) => land == Land::PullRequest,
        None => open.is_some(),
    };
    if !wants_a_pull_request {
        return options.refuse_pull_options();
    }

    let pull_options = match &open {
        Some(open) => options.pull.keeping(open),
        None => options.pull.clone(),
    };
    flow.land = Destination::Branch;
    if let Some(open) = open
        && let Some(branch) = earlier.delivered_branch()
    {
        pull::require_open(&open, &earlier.settings)?;
        let earlier_flow = earlier.journal.setup.work.flow();
        flow.start.branch = earlier_flow.and_then(|old| old.start.branch.clone());
        flow.commit.branch = Some(branch);
        flow.pull = Some(pull::amended_terms(&open, &pull_options)?);
        return Ok(());
    }

    let work = WorkToPropose {
        repo: &setup.repo,
        start: &flow.start.commit,
        from: flow.start.branch.iter().cloned().collect(),
        head: flow.branch(&setup.id),
        may_exist: false,
    };
    flow.pull = Some(pull::settle(work, &pull_options, &earlier.settings)?.terms);
    Ok(())
}

//! `resume --note` on a run that is complete: a new run that goes on from it, with the same team and
//! sessions. The earlier run's record is only read.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use uuid::Uuid;

use super::failure::Usage;
use super::flow::FlowRunFlags;
use super::route::{self, PullFlags, Wanted};
use super::saved::Saved;
use crate::flow::ticket;
use crate::git;
use crate::protocol::*;
use crate::run::TraceFile;
use crate::step::DEFAULT_ITERATIONS;

pub(super) fn setup(earlier: &Saved, note: &str, changes: &Resumption) -> Result<Setup> {
    let (old, record) = (&earlier.journal.setup, &earlier.record);
    let repo = old.repo.display();
    ensure!(old.repo.is_dir(), "{repo} is gone; resume from inside its new place, or put it back");
    let (id, mut seats) = (Uuid::new_v4().to_string(), record.roster.seats.clone());
    seats.extend(changes.flow.seats.clone());
    let last_reply = record.conversations.replies.iter().rfind(|reply| match old.work {
        Work::Step(_) => true,
        Work::Flow(_) => reply.access == Access::Write,
    });
    let work = match &old.work {
        Work::Step(step) => Work::Step(Box::new(StepSetup {
            worker: changes.worker.or(last_reply.map(|it| it.engine.slot())).or(step.worker),
            profiles: PerAgent::from_fn(|it| {
                seats.get(it.name()).unwrap_or(&step.profiles[it]).clone()
            }),
            max_iterations: changes
                .max_iterations
                .unwrap_or(step.max_iterations.max(DEFAULT_ITERATIONS)),
            max_cost: changes.flow.max_cost.or(record.spend.ceilings.cost_usd),
            github_token: crate::forge::has_a_token(note, &earlier.settings),
            terminal: changes.terminal,
            trace: TraceFile::name(&old.repo, Timestamp::now(), &id),
            read_only: step.read_only,
        })),
        Work::Flow(flow) => {
            let mut flow = workflow(earlier, flow, note, changes)?;
            flow.workflow.recast(&seats);
            Work::Flow(Box::new(flow))
        }
    };
    let router = match work.flow() {
        Some(flow) if flow.judge != Judge::Model => Router::Rules,
        _ => old.router.clone(),
    };
    earlier.settings.require_endpoint(&router, "start another run")?;
    let kept = |image: &Image| Image {
        source: earlier.folder.images().join(image.file_name()),
        ..image.clone()
    };
    let tasks = old.follows.iter().flat_map(|before| &before.tasks).chain([&old.task]);
    Ok(Setup {
        id,
        task: note.to_owned(),
        router,
        allow: [&old.allow[..], &earlier.store.approvals(&old.repo).read()?].concat(),
        config: RepoConfig {
            proving: changes.flow.proving.unwrap_or(record.proof.mode),
            ..old.config.clone()
        },
        notes: vec![format!("This run follows up on run {}.", earlier.folder.short_id())],
        work,
        engines: changes.engines.clone(),
        images: record
            .conversations
            .images
            .iter()
            .map(kept)
            .chain(changes.images.clone())
            .collect(),
        follows: Some(EarlierRun {
            id: old.id.clone(),
            tasks: tasks.cloned().collect(),
            reply: last_reply.map(|reply| reply.text.clone()).unwrap_or_default(),
            sessions: record.conversations.sessions.clone(),
            checks: record.checks.added.clone(),
        }),
        limits: LimitTerms {
            wait_ms: changes.limits.wait_ms.or(old.limits.wait_ms),
            known: Vec::new(),
        },
        ..old.clone()
    })
}

/// Gives a follow-up the earlier run's pull request while that is open, or else one of its own.
pub(super) fn propose(earlier: &Saved, setup: &mut Setup, flags: &FlowRunFlags) -> Result<()> {
    let Work::Flow(flow) = &mut setup.work else { return flags.pull().map(drop) };
    let (old, branch) = (earlier.open_pull_request(), earlier.delivered_branch());
    let is_wanted = flags.land.as_deref().map_or(old.is_some(), |it| it == "pr");
    if !is_wanted {
        return flags.pull().map(drop);
    }
    let given = flags.pull.over(old.as_ref().map(PullFlags::like).unwrap_or_default());
    flow.land = Destination::Branch;
    flow.pull = Some(match old.zip(branch) {
        Some((old, branch)) => {
            route::require_open(&old, &earlier.settings)?;
            flow.start.branch =
                earlier.journal.setup.work.flow().and_then(|it| it.start.branch.clone());
            flow.commit.branch = Some(branch);
            given.amending(&old)?
        }
        None => {
            let (from, head) =
                (flow.start.branch.iter().cloned().collect(), flow.branch(&setup.id));
            let wanted = Wanted {
                repo: &setup.repo,
                start: &flow.start.commit,
                from,
                head,
                may_exist: false,
            };
            given.terms(wanted, &earlier.settings)?.0
        }
    });
    Ok(())
}

/// The same workflow, from where the earlier run's commit now is.
fn workflow(
    earlier: &Saved,
    old: &FlowSetup,
    note: &str,
    resumption: &Resumption,
) -> Result<FlowSetup> {
    let (repo, environment) = (&earlier.journal.setup.repo, earlier.environment());
    let (changes, ceilings) = (&resumption.flow, earlier.record.spend.ceilings);
    let resumptions = earlier.journal.events().filter_map(|event| match event {
        Event::Resumed(resumption) => Some(&resumption.flow),
        _ => None,
    });
    let all: Vec<_> = resumptions.chain([changes]).collect();
    // Work that waits on a branch of its own gets one more commit there.
    let (from, land) = match earlier.delivered_branch() {
        Some(branch) => {
            let start = StartPoint { branch: Some(branch), dirty: false, ..old.start.clone() };
            (start, changes.land.unwrap_or(Destination::Current))
        }
        None => (old.start.clone(), all.iter().rev().find_map(|it| it.land).unwrap_or(old.land)),
    };
    if let Some(branch) = &changes.branch {
        git::require_a_free_branch(repo, branch, &environment)
            .map_err(|it| Usage::bare(format!("{it:#}")))?;
    }
    // A file's yes was for the earlier work.
    let attendance = match earlier.record.consent.attendance {
        Attendance::Unattended => Attendance::Unattended,
        Attendance::Person | Attendance::Preset { .. } => Attendance::Person,
    };
    Ok(FlowSetup {
        title: ticket::title(note),
        ticket: None,
        start: git::start_again(&from, repo, &environment)?,
        judge: all
            .iter()
            .rev()
            .find_map(|it| it.judge.clone())
            .unwrap_or_else(|| old.judge.clone()),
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
        ..old.clone()
    })
}

//! Opening the run that proposes a run's change.

use anyhow::{Context, Result, bail};

use super::change::Change;
use super::lineage::newest_for;
use super::of_a_proof;
use super::source::{BaseBranch, ProposalOptions, Source, workflow_for_reviews, workflow_of};
use crate::flow::description;
use crate::protocol::{
    Access, Check, EarlierRun, Ending, FlowResumption, KeptSession, Place, Resumption, Setup, Step,
    WorkerProfile,
};
use crate::task::launch::OpenRun;
use crate::task::proving::Subject;
use crate::task::saved::SavedRun;
use crate::task::{follow_up, pull, sandbox};
use crate::worker::Profiles;

/// Starts the run that proposes the change of `subject`, or resumes one that was cut short.
pub(crate) fn propose(subject: Subject, options: &ProposalOptions) -> Result<OpenRun> {
    let run = match subject {
        Subject::Run(run) => *run,
        Subject::Proof(proof) => return of_a_proof::propose(&proof, options),
    };
    run.store.refuse_an_agent("pr")?;
    let saved = newest_for(run)?;
    if saved.record.pull.terms.is_some() && !saved.is_complete() {
        return resume(&saved, options);
    }
    OpenRun::start(setup(&saved, options)?, &saved.settings, &saved.store)
}

fn resume(saved: &SavedRun, options: &ProposalOptions) -> Result<OpenRun> {
    let terms = pull::terms_on_resuming(saved, &options.pull, options.branch.as_deref())?;
    let flow = FlowResumption {
        attendance: Some(options.attendance.clone()),
        message: options.message.clone(),
        max_cost: options.run.max_cost,
        pull: terms.map(Box::new),
        ..FlowResumption::default()
    };
    let resumption = Resumption {
        terminal: options.run.has_a_person(),
        flow,
        limits: options.run.limit_terms(),
        engines: saved.journal.setup.engines.clone(),
        ..Resumption::default()
    };
    let timeout_ms = options.run.prompt_timeout_ms;
    OpenRun::resume(&saved.folder, resumption, timeout_ms, &saved.settings, &saved.store)
}

/// The set-up of the run that proposes the change of `saved`.
fn setup(saved: &SavedRun, options: &ProposalOptions) -> Result<Setup> {
    let old = &saved.journal.setup;
    let proof = complete_ending(saved)?.proof.as_ref();
    let change = Change::of(saved)?;
    let builders_words = description::builders_words(&saved.record.conversations.replies);
    let base = match old.work.flow() {
        Some(flow) => match &flow.start.branch {
            Some(branch) => BaseBranch::Named(branch.clone()),
            None => BaseBranch::Default,
        },
        None => BaseBranch::Current,
    };
    let has_a_proof = saved.record.proof_of_the_tree().is_some();

    let source = Source {
        name: format!("run {}", saved.folder.short_id()),
        repo: &old.repo,
        settings: &saved.settings,
        environment: saved.environment(),
        base,
        task: &old.task,
        why: builders_words.into_iter().next().unwrap_or_default(),
        checked: if has_a_proof { saved.record.tree.task_so_far() } else { None },
        is_pushed: saved.record.pull.is_published,
        passed: proof.map(|proof| proof.passed.clone()).unwrap_or_default(),
        waivers: proof.map(|proof| proof.waivers.clone()).unwrap_or_default(),
        evidence: saved.record.standing().evidence().cloned(),
        account: description::account(old, &saved.record),
    };
    source.adopt(change, review_setup(saved, options)?, options)
}

/// How the run ended. It fails unless that left something to propose.
fn complete_ending(saved: &SavedRun) -> Result<&Ending> {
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

/// The workflow that answers CI and comments: the earlier run's builder, in its session, and its checks.
fn review_setup(saved: &SavedRun, options: &ProposalOptions) -> Result<Setup> {
    let old = &saved.journal.setup;
    let seat = builders_seat(saved);
    let checks = passed_checks(saved);
    let builder = builders_profile(saved, seat.as_deref())?.clone();
    let profiles = Profiles::new(&saved.settings, &old.repo, options.run.own_setup);
    let mut setup = workflow_for_reviews(&old.task, builder, &checks, &profiles, options)?;
    let new_seat = workflow_of(&mut setup)?.workflow.builder_seats().pop().unwrap_or_default();
    let session = seat.and_then(|seat| moved_session(saved, &seat, new_seat));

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
    Ok(setup)
}

/// The session that the run had in `seat`, made over to `new_seat` at the first step of a new workflow.
fn moved_session(saved: &SavedRun, seat: &str, new_seat: String) -> Option<KeptSession> {
    let sessions = &saved.record.conversations.sessions;
    let session = sessions.iter().find(|session| session.seat == seat)?;
    Some(KeptSession { seat: new_seat, place: Place::Step(0), images: 0, ..session.clone() })
}

/// A workflow's first builder, or else the seat that last edited the tree.
fn builders_seat(saved: &SavedRun) -> Option<String> {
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
fn builders_profile<'a>(saved: &'a SavedRun, seat: Option<&str>) -> Result<&'a WorkerProfile> {
    let seats = &saved.record.roster.seats;
    if let Some(profile) = seat.and_then(|seat| seats.get(seat)) {
        return Ok(profile);
    }
    seats
        .values()
        .find(|profile| profile.installed)
        .context("no agent is installed to answer reviews; install one")
}

/// The checks that passed at the run's end, as it last ran or planned them.
fn passed_checks(saved: &SavedRun) -> Vec<Check> {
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

//! Going on with a saved run: from the end of its journal, or as a follow-up if it is complete.

use anyhow::{Result, ensure};

use super::engines::{installed_profile, plain_seat};
use super::launch::OpenRun;
use super::options::{RunOptions, WorkflowOptions};
use super::saved::SavedRun;
use super::usage::Usage;
use super::workflow::SeatChanges;
use super::{afresh, follow_up, images, pull, sandbox};
use crate::protocol::{FlowResumption, Image, PullTerms, Resumption, Seating, Work, WorkerProfile};
use crate::worker::Profiles;

/// What a person may change when they resume a run.
pub(crate) struct ResumeOptions {
    /// The task starts from the beginning, in a new run.
    pub(crate) afresh: bool,
    /// How many steps a step loop may take in all.
    pub(crate) max_iterations: Option<u32>,
    /// Words for the worker. For a run that is complete, they are the task of a follow-up.
    pub(crate) note: Option<String>,
    /// The name of the engine that works from now on.
    pub(crate) worker: Option<String>,
    pub(crate) seats: SeatChanges,
    pub(crate) workflow: WorkflowOptions,
    pub(crate) run: RunOptions,
}

/// Takes the run over, or starts a follow-up if it is complete and there is a note.
pub(crate) fn open(saved: &SavedRun, options: &ResumeOptions) -> Result<OpenRun> {
    let mut newest = None;
    if saved.is_complete() && options.note.is_some() {
        newest = follow_up::newest_in_the_checkout(saved)?;
    }
    let saved = newest.as_ref().unwrap_or(saved);
    let SavedRun { settings, store, folder, .. } = saved;
    let mut resumption = changes(saved, options)?;
    store.refuse_an_agent("resume")?;

    if options.afresh {
        let mut setup = afresh::setup(saved, &resumption)?;
        setup.set_prompt_timeout(options.run.prompt_timeout_ms);
        let run = OpenRun::start(setup, settings, store)?;
        folder.discard()?;
        return Ok(run);
    }
    if !saved.is_complete() {
        resumption.flow.pull = pull_terms(saved, &options.workflow)?.map(Box::new);
    } else if let Some(note) = &resumption.flow.note {
        let mut setup = follow_up::setup(saved, note, &resumption)?;
        follow_up::add_pull_request(saved, &mut setup, &options.workflow)?;
        setup.set_prompt_timeout(options.run.prompt_timeout_ms);
        return OpenRun::start(setup, settings, store);
    }
    OpenRun::resume(folder, resumption, options.run.prompt_timeout_ms, settings, store)
}

/// What the options change in the run.
fn changes(saved: &SavedRun, options: &ResumeOptions) -> Result<Resumption> {
    let setup = &saved.journal.setup;
    let profiles = Profiles::new(&saved.settings, &setup.repo, options.run.own_setup);
    let worker = match &options.worker {
        Some(name) => Some(installed_profile(&profiles, &plain_seat(name))?),
        None => None,
    };

    let mut flow = options.workflow.read()?;
    refuse_options_of_the_other_kind(saved, options, &flow)?;
    if options.run.own_setup {
        flow.seats = renewed_seats(saved, &profiles);
    }
    if let Some(worker) = &worker {
        for seat in seats_taken_by(worker, &setup.work) {
            flow.seats.insert(seat, worker.clone());
        }
    }
    if let Work::Flow(workflow) = &setup.work {
        options.seats.apply(workflow, &profiles, &mut flow)?;
    }
    let note = options.note.as_deref().map(str::trim);
    flow.note = note.filter(|note| !note.is_empty()).map(str::to_owned);
    flow.max_cost = options.run.max_cost;
    flow.proving = options.run.proving;

    let challenger = if options.run.challenge.is_some() {
        options.run.challenger(flow.proving.unwrap_or(saved.record.proof.mode), &profiles)?
    } else {
        None
    };
    Ok(Resumption {
        max_iterations: options.max_iterations,
        terminal: options.run.has_a_person(),
        flow,
        worker: worker.map(|profile| profile.engine.slot()),
        engines: profiles.installed(),
        limits: options.run.limit_terms(),
        concessions: options.run.concessions.clone(),
        challenger: challenger.map(Box::new),
        images: new_images(saved, &options.run)?,
        sandbox: Some(sandbox::terms_after(&saved.record, &setup.repo, options.run.no_sandbox)?),
    })
}

/// The seats that `--worker` fills: a step loop's slot for that engine, or a workflow's builders.
fn seats_taken_by(worker: &WorkerProfile, work: &Work) -> Vec<String> {
    match work {
        Work::Step(_) => vec![worker.engine.slot().name().to_owned()],
        Work::Flow(flow) => flow.workflow.builder_seats(),
    }
}

/// Fails if a step loop is given a workflow's options, or a workflow those of a step loop.
fn refuse_options_of_the_other_kind(
    saved: &SavedRun,
    options: &ResumeOptions,
    for_a_workflow: &FlowResumption,
) -> Result<()> {
    let id = saved.folder.short_id();
    match saved.journal.setup.work {
        Work::Step(_) => ensure!(
            *for_a_workflow == FlowResumption::default() && options.seats.is_empty(),
            Usage::new(format!(
                "run {id} is not a workflow, so workflow flags do not apply; its limits are \
                 --max-iterations and --max-cost"
            ))
        ),
        Work::Flow(_) => ensure!(
            options.max_iterations.is_none(),
            Usage::new(format!(
                "run {id} is a workflow, whose limits are --max-calls, --max-steps and --max-cost"
            ))
        ),
    }
    Ok(())
}

/// Every seat of the run, with its profile made again.
fn renewed_seats(saved: &SavedRun, profiles: &Profiles<'_>) -> Seating {
    let seats = saved.record.roster.seats.iter();
    seats.map(|(seat, profile)| (seat.clone(), profiles.renewed(profile))).collect()
}

/// The images that the run does not have yet.
fn new_images(saved: &SavedRun, options: &RunOptions) -> Result<Vec<Image>> {
    let known = &saved.record.conversations.images;
    let mut all = images::with_files(known.clone(), &options.images)?;
    Ok(all.split_off(known.len()))
}

/// The terms of the run's pull request from now on, if it is to have one.
fn pull_terms(saved: &SavedRun, options: &WorkflowOptions) -> Result<Option<PullTerms>> {
    let log = &saved.record.pull;
    let branch = options.branch.as_deref();
    if log.terms.is_some() && options.land.is_none() {
        return pull::terms_on_resuming(saved, &options.pull, branch);
    }
    if let Some(pull_options) = options.pull_options()? {
        return pull::new_terms_on_resuming(saved, pull_options, branch);
    }
    let must_have_one = log.sent.is_some() || saved.adopted_from().is_some();
    ensure!(!must_have_one, Usage::new("this run opens a pull request, so leave out --land"));
    Ok(None)
}

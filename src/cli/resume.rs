//! `resume`: replay a journal, and go on from its end.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use super::args::{RunFlags, ScreenArgs, engine, iterations};
use super::failure::Usage;
use super::flow::{FlowRunFlags, SeatOverrides};
use super::report::{drive_and_report, start_and_report};
use super::saved::Saved;
use super::{follow_up, images};
use crate::config::Settings;
use crate::launch::OpenRun;
use crate::protocol::{FlowResumption, Resumption, Work, WorkerProfile};
use crate::worker::{Overrides, Profiles};

#[derive(Args)]
pub(super) struct ResumeArgs {
    /// A run's id, or the start of it [default: this repository's newest]
    run: Option<String>,
    /// How many steps the model may take in all, those already taken included
    #[arg(long, value_name = "N", value_parser = iterations())]
    max_iterations: Option<u32>,
    /// Read keys and settings from this file too
    #[arg(long, value_name = "FILE")]
    env_file: Option<PathBuf>,
    /// Tell the worker this. On a run that has finished, it starts a follow-up in the same session
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Change who works from now on
    #[arg(long, value_name = "ENGINE")]
    worker: Option<String>,
    #[command(flatten)]
    any_run: RunFlags,
    #[command(flatten)]
    workflow: FlowRunFlags,
    #[command(flatten)]
    seats: SeatOverrides,
    #[command(flatten)]
    screen: ScreenArgs,
}

pub(super) fn run(args: &ResumeArgs) -> Result<ExitCode> {
    let saved = Saved::named(args.run.as_deref(), Settings::load(args.env_file.as_deref())?)?;
    let (mut resumption, Saved { settings, store, folder, .. }) = (changes(args, &saved)?, &saved);
    store.refuse_an_agent("resume")?;
    let is_complete = saved.is_complete();
    if !is_complete {
        resumption.flow.pull = args.workflow.pull_on_resuming(&saved)?;
    }
    if let Some(note) = resumption.flow.note.as_deref().filter(|_| is_complete) {
        let mut setup = follow_up::setup(&saved, note, &resumption)?;
        follow_up::propose(&saved, &mut setup, &args.workflow)?;
        setup.set_prompt_timeout(args.screen.patience_ms());
        return start_and_report(setup, settings, &args.any_run, &args.screen);
    }
    let run = OpenRun::resume(folder, resumption, args.screen.patience_ms(), settings, store)?;
    drive_and_report(run, &args.any_run, &args.screen)
}

/// What the flags change in the run.
fn changes(args: &ResumeArgs, saved: &Saved) -> Result<Resumption> {
    let (id, setup, record) = (saved.folder.short_id(), &saved.journal.setup, &saved.record);
    let profiles = Profiles::new(&saved.settings, &setup.repo, args.any_run.own_setup);
    let worker = args.worker.as_deref().map(|name| installed(name, &profiles)).transpose()?;
    let given = args.workflow.read()?;
    let mut flow = given.clone();
    if args.any_run.own_setup {
        let seats = record.roster.seats.iter();
        flow.seats = seats.map(|(seat, old)| (seat.clone(), profiles.renewed(old))).collect();
    }
    let terminal = match &setup.work {
        Work::Step(_) => {
            ensure!(
                given == FlowResumption::default() && args.seats == SeatOverrides::default(),
                Usage::bare(format!(
                    "run {id} is not a workflow, so workflow flags do not apply; its limits are \
                     --max-iterations and --max-cost"
                ))
            );
            flow.seats.extend(worker.clone().map(|it| (it.engine.slot().name().to_owned(), it)));
            args.any_run.has_a_person()
        }
        Work::Flow(begun) => {
            ensure!(
                args.max_iterations.is_none(),
                Usage::bare(format!(
                    "run {id} is a workflow, whose limits are --max-calls, --max-steps and --max-cost"
                ))
            );
            let builders = begun.workflow.builder_seats().into_iter();
            flow.seats.extend(builders.filter_map(|seat| Some((seat, worker.clone()?))));
            args.seats.apply(begun, &profiles, &mut flow)?;
            crate::process::has_a_person()
        }
    };
    flow.note = args.note.as_deref().map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned);
    (flow.max_cost, flow.proving) = (args.any_run.max_cost, args.any_run.proving());
    let known = &record.conversations.images;
    Ok(Resumption {
        max_iterations: args.max_iterations,
        terminal,
        flow,
        worker: worker.map(|profile| profile.engine.slot()),
        engines: profiles.installed(),
        limits: args.any_run.limit_terms(),
        images: images::named(known.clone(), &args.any_run.image)?.split_off(known.len()),
    })
}

fn installed(name: &str, profiles: &Profiles<'_>) -> Result<WorkerProfile> {
    let profile = profiles.of(engine(name, profiles.settings)?, &Overrides::default());
    ensure!(profile.installed, "{name} is not installed; install it, or name another");
    Ok(profile)
}

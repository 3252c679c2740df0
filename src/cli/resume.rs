//! `resume`: replay a journal, and go on from its end.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use super::args::{RunFlags, ScreenArgs, iterations};
use super::failure::Usage;
use super::flow::{FlowRunFlags, SeatOverrides};
use super::report::drive_and_report;
use crate::config::Settings;
use crate::launch::OpenRun;
use crate::protocol::{FlowResumption, Resumption, Work};
use crate::run::{Store, journal};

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
    #[command(flatten)]
    any_run: RunFlags,
    #[command(flatten)]
    workflow: FlowRunFlags,
    /// Send the work back to the builder with these words
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    seats: SeatOverrides,
    #[command(flatten)]
    screen: ScreenArgs,
}

pub(super) fn run(args: &ResumeArgs) -> Result<ExitCode> {
    let settings = Settings::load(args.env_file.as_deref())?;
    let store = Store::of(&settings)?;
    let folder = store.find(args.run.as_deref(), &settings)?;
    let note = args.note.as_deref().map(str::trim).filter(|note| !note.is_empty());
    let mut flow = FlowResumption { note: note.map(str::to_owned), ..args.workflow.read()? };
    let id = folder.short_id();
    match journal::setup(&folder.journal())?.work {
        Work::Step(_) => ensure!(
            flow == FlowResumption::default() && args.seats == SeatOverrides::default(),
            Usage::bare(format!(
                "run {id} is no workflow, so leave out the flags for one; its limits are \
                 --max-iterations and --max-cost"
            ))
        ),
        Work::Flow(begun) => {
            ensure!(
                args.max_iterations.is_none(),
                Usage::bare(format!(
                    "run {id} is a workflow, whose limits are --max-calls, --max-steps and --max-cost"
                ))
            );
            args.seats.apply(&begun, &settings, &mut flow)?;
        }
    }
    (flow.max_cost, flow.proving) = (args.any_run.max_cost, args.any_run.proving());
    let terminal = args.any_run.has_a_person();
    let resumption = Resumption { max_iterations: args.max_iterations, terminal, flow };
    let run = OpenRun::resume(&folder, resumption, args.screen.prompt_timeout, &settings, &store)?;
    drive_and_report(run, &args.any_run, &args.screen)
}

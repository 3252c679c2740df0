//! `resume`: replay a journal, and go on from its end.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::args::{ScreenArgs, iterations};
use super::failure::Usage;
use super::flow::{Recast, Reporter, Terms, flow_of, take_over};
use super::orchestrate::{drive, next_steps, report};
use crate::config::Settings;
use crate::protocol::{FlowResumption, Resumption, RunKind, Status, Work};
use crate::run::journal;
use crate::run::{Executor, Opening, RunFolder, Runner, Store, TraceFile};
use crate::step::StepDriver;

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
    terms: Terms,
    /// Send the work back to the builder with these words
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    recast: Recast,
    #[command(flatten)]
    screen: ScreenArgs,
}

pub(super) fn run(args: &ResumeArgs) -> Result<ExitCode> {
    let settings = Settings::load(args.env_file.as_deref())?;
    let store = Store::new(settings.state_dir()?);
    let folder = store.find(args.run.as_deref())?;
    let note = args.note.as_deref().map(str::trim).filter(|note| !note.is_empty());
    let flow = FlowResumption { note: note.map(str::to_owned), ..args.terms.read()? };
    let resumption = Resumption {
        max_iterations: args.max_iterations,
        terminal: io::stdin().is_terminal(),
        flow,
    };
    match journal::header(&folder.journal())?.kind {
        RunKind::Step => step_loop(args, resumption, &store, &folder, settings),
        RunKind::Flow => workflow(args, resumption, &folder, settings),
    }
}

fn step_loop(
    args: &ResumeArgs,
    resumption: Resumption,
    store: &Store,
    folder: &RunFolder,
    settings: Settings,
) -> Result<ExitCode> {
    let id = folder.short_id();
    ensure!(
        resumption.flow == FlowResumption::default()
            && args.recast == Recast::default()
            && !args.terms.json
            && !args.terms.page,
        Usage::bare(format!(
            "run {id} is no workflow; of the limits, it takes only --max-iterations"
        ))
    );
    let (writer, journal, setup) = folder.reopen(args.screen.prompt_timeout)?;
    ensure!(
        journal.ending().is_none_or(|ending| ending.status != Status::Finished),
        "run {id} has finished; see it with `dev-agent show {id}`, or start another"
    );
    settings.require_endpoint(&setup.router, "start another run with --provider rules")?;
    let _lock = store.lock(&setup.repo)?;
    let Work::Step(options) = &setup.work else { bail!("the journal of run {id} is damaged") };
    let trace = TraceFile::reopen(&setup.repo.join(&options.trace))?;
    let driver = StepDriver::new(&setup, options);
    let opening = Opening::Resume { writer, journal: Box::new(journal), resumption };
    let executor = Executor::new(setup, folder.clone(), settings)?;
    let ending = drive(
        Runner::open(Box::new(driver), executor, Some(trace), opening)?,
        folder,
        args.terms.front_ends(&args.screen),
    )?;
    Ok(report(&ending, next_steps(folder, Some(ending.status))))
}

fn workflow(
    args: &ResumeArgs,
    mut resumption: Resumption,
    folder: &RunFolder,
    settings: Settings,
) -> Result<ExitCode> {
    let id = folder.short_id();
    ensure!(
        resumption.max_iterations.is_none(),
        Usage::bare(format!(
            "run {id} is a workflow, whose limits are --max-calls, --max-steps and --max-cost"
        ))
    );
    let setup = journal::setup(&folder.journal())?;
    args.recast.apply(flow_of(&setup)?, &settings, &mut resumption.flow)?;
    resumption.flow = settings.masker().mask_all(resumption.flow)?;
    let runner = take_over(folder, resumption, args.screen.prompt_timeout, settings)?;
    let reporter = Reporter::new(args.terms.json)?;
    let ending = drive(runner, folder, args.terms.front_ends(&args.screen))?;
    reporter.finish(folder, &ending)
}

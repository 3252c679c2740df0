//! Running a workflow from its set-up to its last words.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::args::{DeliverArgs, FlowArgs, FlowCommand, FlowFlags};
use super::catalog::{self, Source};
use super::report::Reporter;
use super::team::Team;
use crate::cli::args::folder;
use crate::cli::orchestrate::drive;
use crate::config::Settings;
use crate::flow::FlowDriver;
use crate::protocol::{Ending, Setup, Work};
use crate::run::{Executor, Opening, RunFolder, Runner, Store};
use crate::ui::FrontEnds;

pub(in crate::cli) fn run(args: FlowArgs) -> Result<ExitCode> {
    match args.command {
        FlowCommand::Run { flow, input, flags } => return run_one(&flow, input.as_deref(), &flags),
        FlowCommand::Check { flow } => catalog::check(&flow)?,
        FlowCommand::List => catalog::list()?,
        FlowCommand::Show { flow } => catalog::show(&flow)?,
    }
    Ok(ExitCode::SUCCESS)
}

pub(in crate::cli) fn deliver(args: &DeliverArgs) -> Result<ExitCode> {
    run_one(&args.flow, Some(&args.ticket), &args.flags)
}

fn run_one(flow: &str, input: Option<&str>, flags: &FlowFlags) -> Result<ExitCode> {
    let (repo, settings) = (folder(Path::new("."))?, flags.provider.settings()?);
    let profile = |spec: &_| catalog::profile(&settings, spec);
    let setup = Team::new(repo, Source::find(flow)?, flags, &settings, &profile)?.resolve(input)?;
    let (store, reporter) = (Store::new(settings.state_dir()?), Reporter::new(flags.terms.json)?);
    let (folder, ending) = launch(setup, settings, &store, flags.terms.front_ends(&flags.screen))?;
    reporter.finish(&folder, &ending)
}

/// It has a worktree of its own, so it takes no lock on the checkout and leaves no trace there.
pub(super) fn launch(
    setup: Setup,
    settings: Settings,
    store: &Store,
    front_ends: FrontEnds,
) -> Result<(RunFolder, Ending)> {
    let Work::Flow(flow) = &setup.work else { bail!("run {} is no workflow", setup.id) };
    let (driver, folder) = (FlowDriver::new(&setup, flow), store.create(&setup.id)?);
    let executor = Executor::new(setup, folder.clone(), settings)?;
    let runner = Runner::open(driver, executor, None, Opening::New { started: Timestamp::now() })?;
    let ending = drive(runner, &folder, front_ends)?;
    Ok((folder, ending))
}

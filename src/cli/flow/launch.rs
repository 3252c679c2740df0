//! Running a workflow from its set-up to its last words.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::args::{DeliverArgs, FlowArgs, FlowCommand, FlowFlags};
use super::backlog::{self, BacklogFlags};
use super::catalog::{self, Source};
use super::report::Reporter;
use super::runner;
use super::team::Team;
use crate::cli::failure::Usage;
use crate::cli::here::project_folder;
use crate::cli::orchestrate::drive;
use crate::config::Settings;
use crate::protocol::{Ending, Setup};
use crate::run::{RunFolder, Store};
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
    let Some(ticket) = args.ticket.as_deref().filter(|it| !Path::new(it).is_dir()) else {
        return backlog::deliver(args);
    };
    ensure!(
        args.backlog == BacklogFlags::default(),
        Usage::bare(format!(
            "`{ticket}` is no folder; --keep-going, --jobs, --shard and --finish need one, or --next"
        ))
    );
    run_one(&args.flow, Some(ticket), &args.flags)
}

fn run_one(flow: &str, input: Option<&str>, flags: &FlowFlags) -> Result<ExitCode> {
    let (repo, settings) = (project_folder()?, flags.provider.settings()?);
    let profile = |spec: &_| catalog::profile(&settings, spec);
    let setup = Team::new(repo, Source::find(flow)?, flags, &settings, &profile)?.resolve(input)?;
    let (store, reporter) = (Store::new(settings.state_dir()?), Reporter::new(flags.terms.json)?);
    let (folder, ending) = launch(setup, settings, &store, flags.terms.front_ends(&flags.screen))?;
    reporter.finish(&folder, &ending)
}

pub(super) fn launch(
    setup: Setup,
    settings: Settings,
    store: &Store,
    front_ends: FrontEnds,
) -> Result<(RunFolder, Ending)> {
    let (folder, runner) = runner::start(setup, settings, store)?;
    let ending = drive(runner, &folder, front_ends)?;
    Ok((folder, ending))
}

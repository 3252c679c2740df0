//! What `flow` and `deliver` do with their arguments.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::args::{DeliverArgs, FlowArgs, FlowCommand, FlowFlags};
use super::backlog::{self, BacklogFlags};
use super::catalog;
use super::team::Team;
use crate::cli::failure::Usage;
use crate::cli::report::start_and_report;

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
            "`{ticket}` is not a folder; --keep-going, --jobs, --shard and --finish need one, or --next"
        ))
    );
    run_one(&args.flow, Some(ticket), &args.flags)
}

fn run_one(flow: &str, input: Option<&str>, flags: &FlowFlags) -> Result<ExitCode> {
    let settings = flags.provider.settings()?;
    let setup = Team::here(flow, flags, &settings)?.resolve(input)?;
    start_and_report(setup, &settings, &flags.any_run, &flags.screen)
}

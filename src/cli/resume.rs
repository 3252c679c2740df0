//! `resume`: replay a journal, and go on from its end.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use super::args::{ScreenArgs, iterations};
use super::orchestrate::{drive, next_steps, report};
use crate::config::Settings;
use crate::protocol::{Resumption, Status, Work};
use crate::run::journal::Writer;
use crate::run::{Executor, Opening, Runner, Store, TraceFile};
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
    screen: ScreenArgs,
}

pub(super) fn run(args: &ResumeArgs) -> Result<ExitCode> {
    let settings = Settings::load(args.env_file.as_deref())?;
    let store = Store::new(settings.state_dir()?);
    let folder = store.find(args.run.as_deref())?;
    let (writer, journal) = Writer::reopen(&folder.journal())?;
    ensure!(
        journal.ending().is_none_or(|ending| ending.status != Status::Finished),
        "run {0} has finished; see it with `dev-agent show {0}`, or start another",
        folder.short_id()
    );
    let mut setup = journal.setup.clone();
    setup.prompt_timeout_ms = args.screen.prompt_timeout.unwrap_or(setup.prompt_timeout_ms);
    ensure!(
        setup.repo.is_dir(),
        "{} is gone; put it back to resume this run",
        setup.repo.display()
    );
    let _lock = store.lock(&setup.repo)?;

    let Work::Step(options) = &setup.work else { anyhow::bail!("this run is a workflow") };
    let trace = TraceFile::reopen(&setup.repo.join(&options.trace))?;
    let driver = StepDriver::new(&setup, options);
    let resumption = Resumption {
        max_iterations: args.max_iterations,
        terminal: io::stdin().is_terminal(),
        ..Resumption::default()
    };
    let opening = Opening::Resume { writer, journal: Box::new(journal), resumption };
    let executor = Executor::new(setup, folder.clone(), settings)?;
    let ending =
        drive(Runner::open(driver, executor, Some(trace), opening)?, &folder, args.screen.plain)?;
    Ok(report(&ending, next_steps(&folder, Some(ending.status))))
}
